"""The environment variables that shaped a server's settings, kept so that a refresh can boot as it did."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from manydoor import Redactor
from manydoor_app._secrets import is_plain_variable

_QUOTED_NAME = r"""["']([A-Z][A-Z0-9_]+)["']"""
_READ_NAME = rf"env[\w.]*[(\[]\s*{_QUOTED_NAME}"
# These describe the machine or steer the interpreter, and a refresh keeps its own.
_NOT_THE_APPS = r"PATH|HOME|USER|PWD|TMPDIR|TERM|RUN_MAIN|(?:PYTHON|LD_|DYLD_|MANYDOOR_|WERKZEUG_).*"
_DOTENV_FILES = (".env", ".flaskenv")


def of_server(root: Path, snapshot: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """Describe this process's variables that the project's code names, or that are named as a setting is.

    `values` has those that are plainly no secret. The others are only named, as `hidden` or `unset`.
    """
    code = _text_of(root / file for file in snapshot["files"])
    # The app reads these files again at a refresh, and they may have been edited by then.
    dotenv = _text_of(folder / name for folder in {root, Path.cwd()} for name in _DOTENV_FILES)
    quoted = set(re.findall(_QUOTED_NAME, code))
    ids = (entry["id"] for entry in snapshot["entries"] if "source" in entry)
    settings = [id.removeprefix("setting:").upper() for id in ids if id.startswith("setting:")]
    prefixes = ["", "FLASK_", *re.findall(r"""env_prefix\s*=\s*["'](\w+)""", code)]
    named = quoted | {prefix.upper() + name for prefix in prefixes for name in settings}
    values, hidden = {}, []
    for name in sorted(named & os.environ.keys()):
        value = os.environ[name]
        line = rf"""(?m)^\s*(?:export\s+)?{re.escape(name)}\s*=\s*["']?{re.escape(value)}["']?\s*(?:#.*)?$"""
        if re.fullmatch(_NOT_THE_APPS, name) or re.search(line, dotenv):
            continue
        if is_plain_variable(name, value, redactor):
            values[name] = value
        else:
            hidden.append(name)
    unset = sorted(set(re.findall(_READ_NAME, code)) - os.environ.keys())
    return {"values": values, "hidden": hidden, "unset": unset}


def for_refresh(server: Mapping[str, Any], configured: Mapping[str, str]) -> dict[str, str]:
    """Return this process's environment, made as like the server's as can be, with the configured on top."""
    variables = dict(os.environ)
    for name in (*server.get("unset", ()), *server.get("values", ())):
        if re.fullmatch(_NOT_THE_APPS, name):
            continue
        variables.pop(name, None)
        if name in server["values"]:
            variables[name] = server["values"][name]
    return {**variables, **configured}


def lacking(server: Mapping[str, Any], configured: Mapping[str, str]) -> list[str]:
    """Return the variables whose values the server kept to itself, and which a boot from here lacks."""
    return [name for name in server.get("hidden", ()) if name not in os.environ and name not in configured]


def ignored(server: Mapping[str, Any], configured: Mapping[str, str]) -> list[str]:
    """Return the variables that are set here, and that a boot drops or changes to be like the server."""
    booted = for_refresh(server, configured)
    changed = [name for name, value in os.environ.items() if booted.get(name) != value]
    return sorted(name for name in changed if name not in configured)


def _text_of(files: Iterable[Path]) -> str:
    texts = []
    for file in files:
        with suppress(OSError):
            texts.append(file.read_text("utf-8-sig", errors="replace"))
    return "\n".join(texts)
