"""A copy of the recorder inside the project, for an app in a container that has the project mounted."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from manydoor.toolkit import give_to_owner
from manydoor_profiler._folders import make_folder
from manydoor_profiler._run.lending import STARTUP_FOLDER, lent

_FOLDER = Path(".manydoor", "recorder")
_ENGINES = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl")
_CONTAINER_FILES = ("Dockerfile*", "Containerfile", "compose*.y*ml", "docker-compose*.y*ml", ".devcontainer")


def is_container_command(command: Sequence[str]) -> bool:
    """Whether the command is that of a container engine."""
    return Path(command[0]).stem in _ENGINES


def uses_containers(root: Path) -> bool:
    """Whether the project has files that describe a container."""
    return any(any(root.glob(pattern)) for pattern in _CONTAINER_FILES)


def has_copy(root: Path) -> bool:
    """Whether the project has a copy, which must then keep up with this Manydoor."""
    return os.path.isdir(root / _FOLDER)


def advice(root: Path) -> str:
    """Make the copy, and say how a container uses it."""
    try:
        copy_recorder(root)
    except OSError as error:
        return f"The recorder could not be copied for a container: {error}."
    owner = root.stat()
    return (
        f"To record an app in a container, mount {root} there, say at /app, and set "
        f"PYTHONPATH=/app/{_FOLDER.as_posix()} in the container, before any PYTHONPATH of its own. "
        f"Run the code from that mount, as root or with --user {owner.st_uid}:{owner.st_gid}."
    )


def copy_recorder(root: Path) -> None:
    """Make or refresh the copy. Raises `OSError` if it cannot be written."""
    launch = lent()
    sources = dict(_files(Path(STARTUP_FOLDER), Path()))
    for name, home in launch["packages"].items():
        # Under this name, the recorder's code does not count as the project's.
        sources.update(_files(Path(home, name), Path("site-packages", name)))
        if Path(home, f"{name}.py").is_file():
            sources[Path("site-packages", f"{name}.py")] = Path(home, f"{name}.py")
    launch["sources"] = [len(sources), max(source.stat().st_mtime_ns for source in sources.values())]
    folder = make_folder(root, _FOLDER.name)
    description = folder / "launch.json"
    if description.is_file() and description.read_text() == json.dumps(launch):
        return
    import shutil

    shutil.rmtree(folder)
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    description.write_text(json.dumps(launch))
    give_to_owner(root, [folder])


def _files(source: Path, destination: Path) -> Iterator[tuple[Path, Path]]:
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        target = destination / os.path.relpath(folder, source)
        for name in names:
            yield target / name, Path(folder, name)
