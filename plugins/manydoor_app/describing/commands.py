"""Django's management commands and Flask's CLI commands. None is imported."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .code import Code
from .entries import Entry, entry

_COMMAND_CLASS = re.compile(r"(?m)^class Command\b")
_HELP = re.compile(r"""(?m)^\s+help\s*=\s*[_(\s]*("{3}|'{3}|"|')\s*(.+?)(?:\1|$)""")
_MAX_HELP = 200


def of_django(app_configs: list[Any], code: Code) -> Iterator[Entry]:
    """Yield the commands of the installed apps and of Django. Of two with one name, the first counts."""
    packages = [(config.name, config.path) for config in app_configs]
    packages.append(("django.core", next(iter(sys.modules["django.core"].__path__))))
    found: dict[str, Entry] = {}
    for package, path in packages:
        folder = os.path.join(path, "management", "commands")
        with suppress(OSError):
            for file in sorted(os.listdir(folder)):
                name, extension = os.path.splitext(file)
                if extension == ".py" and not name.startswith("_") and name not in found:
                    found[name] = _django_command(name, package, folder, code)
    yield from found.values()


def _django_command(name: str, package: str, folder: str, code: Code) -> Entry:
    module = f"{package}.management.commands.{name}"
    project_folder = code.project_file(folder)
    if not project_folder:
        return entry("command", name, f"of {package}", None, module=module)
    text = Path(folder, f"{name}.py").read_text("utf-8-sig", errors="replace")
    start = found.start() if (found := _COMMAND_CLASS.search(text)) else 0
    line = text.count("\n", 0, start) + 1
    summary = found[2][:_MAX_HELP] if (found := _HELP.search(text, start)) else f"of {package}"
    return entry("command", name, summary, f"{project_folder}/{name}.py:{line}", module=module)


def of_flask(group: Any, code: Code, prefix: str = "") -> Iterator[Entry]:
    """Yield the commands of an app's `cli`, with those of its groups."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from of_flask(command, code, f"{prefix}{name} ")
        elif command.callback:
            summary = (command.help or "").strip().partition("\n")[0][:_MAX_HELP]
            function = code.name(command.callback)
            yield entry(
                "command",
                prefix + name,
                summary or function,
                code.source(command.callback),
                function=function,
            )
