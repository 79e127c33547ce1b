"""`plugins new`: writes a plugin package from the files in `template/`."""

import json
import re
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


def write_package(name: str, folder: Path) -> tuple[list[str], list[str]]:
    """Return the files written and the commands to run next. Never touches a folder that holds anything."""
    package = f"manydoor_{name.replace('-', '_')}"
    try:
        Plugin(name)
    except DefinitionError as error:
        raise Failure(str(error), "invalid_argument") from None
    if len(name) > 48 or re.search("--|-$", name):
        raise Failure(
            "Keep the name within 48 characters, with no doubled or closing hyphen.", "invalid_argument"
        )
    if find_spec(package):
        raise Failure(f"{package} is installed already. Choose another name.", "invalid_argument")
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty. Name another folder.", "invalid_argument")
    places = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"src/{package}/__init__.py",
        "SKILL.md": f"src/{package}/skills/{name}-guide/SKILL.md",
        "test_plugin.py": "tests/test_plugin.py",
    }
    values = {"name": name, "package": package, "source": shlex.quote(_source())}
    try:
        for template, place in places.items():
            text = Path(__file__).with_name("template").joinpath(f"{template}.in").read_text(encoding="utf-8")
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            replace_file(folder / place, Template(text).substitute(values).encode())
    except OSError:
        _remove(folder, places.values())  # Half a package would make the next attempt refuse the folder.
        raise
    return list(places.values()), [
        f"cd {shlex.quote(str(folder))}",
        f"python -m pip install {shlex.quote(_source())}  # manydoor is on no public index",
        "python -m pip install -e '.[test]'",
        f"manydoor tools call {name}_greet --person Ada",
        "python -m pytest",
    ]


def _remove(folder: Path, places: Iterable[str]) -> None:
    for place in places:
        top = folder / Path(place).parts[0]
        if top.is_dir():
            shutil.rmtree(top)
        else:
            top.unlink(missing_ok=True)


def _source() -> str:
    """Where this very manydoor was installed from, as pip recorded it, less any credentials."""
    origin = json.loads(distribution("manydoor").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", "PATH-OR-GIT-URL-OF-MANYDOOR"))
    if url.scheme.startswith("http"):
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{url.geturl()}"
    return url2pathname(url.path) if url.scheme == "file" else url.geturl()
