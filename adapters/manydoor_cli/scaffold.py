"""`plugins new`: writes a plugin package from the files in `template/`."""

import json
import shlex
import shutil
from collections.abc import Iterable
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from string import Template
from urllib.parse import urlsplit
from urllib.request import url2pathname

from manydoor import DefinitionError, Failure, Plugin
from manydoor.toolkit import replace_file

_TEMPLATES = Path(__file__).with_name("template")
_LONGEST_NAME = 48


def write_package(name: str, folder: Path) -> tuple[list[str], list[str]]:
    """Write the package of the plugin `name`. Returns the files written and the commands to run next.

    Raises:
        Failure: The name is unfit or taken, or the folder is not empty.
        OSError: A file could not be written. The others have been removed.
    """
    package = f"manydoor_{name.replace('-', '_')}"
    _check_name(name, package)
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty. Name another folder.", "invalid_argument")
    places = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"src/{package}/__init__.py",
        "SKILL.md": f"src/{package}/skills/{name}-guide/SKILL.md",
        "test_plugin.py": "tests/test_plugin.py",
    }
    source = shlex.quote(_source())
    try:
        for template_name, place in places.items():
            template = Template((_TEMPLATES / f"{template_name}.in").read_text(encoding="utf-8"))
            file = folder / place
            file.parent.mkdir(parents=True, exist_ok=True)
            replace_file(file, template.substitute(name=name, package=package, source=source).encode())
    except OSError:
        _remove(folder, places.values())  # Half a package would make the next attempt refuse the folder.
        raise
    next_commands = [
        f"cd {shlex.quote(str(folder))}",
        f"python -m pip install {source}  # manydoor is on no public index",
        "python -m pip install -e '.[test]'",
        f"manydoor tools call {name}_greet --person Ada",
        "python -m pytest",
    ]
    return list(places.values()), next_commands


def _check_name(name: str, package: str) -> None:
    try:
        Plugin(name)
    except DefinitionError as error:
        raise Failure(str(error), "invalid_argument") from None
    # The name also goes into those of a skill and a distribution, whose rules are stricter.
    if len(name) > _LONGEST_NAME or "--" in name or name.endswith("-"):
        message = f"Keep the name within {_LONGEST_NAME} characters, with no doubled or closing hyphen."
        raise Failure(message, "invalid_argument")
    if find_spec(package):
        raise Failure(f"{package} is installed already. Choose another name.", "invalid_argument")


def _remove(folder: Path, places: Iterable[str]) -> None:
    for place in places:
        top = folder / Path(place).parts[0]
        if top.is_dir():
            shutil.rmtree(top)
        else:
            top.unlink(missing_ok=True)


def _source() -> str:
    """Where the running manydoor was installed from, as pip recorded it, less any credentials."""
    origin = json.loads(distribution("manydoor").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", "PATH-OR-GIT-URL-OF-MANYDOOR"))
    if url.scheme.startswith("http"):
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{url.geturl()}"
    return url2pathname(url.path) if url.scheme == "file" else url.geturl()
