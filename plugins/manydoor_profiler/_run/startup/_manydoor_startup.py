"""Makes the recorder importable in an app's process, and starts it. Python 3.7 can read this file."""

from __future__ import annotations

import gc
import json
import marshal
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, all_suffixes
from importlib.util import MAGIC_NUMBER, find_spec, spec_from_file_location

TYPE_CHECKING = False  # This spares an older Python, and a launcher, the import of `typing`.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType
    from typing import Any

_OLDEST_PYTHON = (3, 11)
# These only start the program of interest, which inherits the environment.
_LAUNCHERS = ("poetry", "pdm", "pipenv", "hatch", "pipx", "conda", "tox", "nox")


def start(folder: str) -> None:
    """Record this process, or leave a note of why that cannot be done. It raises nothing."""
    launch = _read_launch(folder)
    if not launch or _is_launcher():
        return
    loaded_before = set(sys.modules)
    # All that the recorder's imports allocate stays, so collecting meanwhile would only cost time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        problem = _attach(launch)
    except Exception as error:
        problem = f"The recorder did not start in {sys.executable}: {type(error).__name__}."
    finally:
        # Together, these two move it all to the oldest generation, which is seldom searched.
        gc.freeze()
        gc.unfreeze()
        if was_collecting:
            gc.enable()
    if problem:
        _leave_note(launch["project"], problem)
    _make_way_for_app(set(sys.modules) - loaded_before | {"json"})


def _read_launch(folder: str) -> dict[str, Any]:
    try:
        with open(os.path.join(folder, "launch.json"), "rb") as file:
            launch: dict[str, Any] = json.load(file)
    except FileNotFoundError:
        return dict(json.loads(os.environ.get("MANYDOOR_RUN", "{}")))
    # This is the copy in PROJECT/.manydoor/recorder, and a container may have PROJECT at any path.
    launch["project"] = os.path.dirname(os.path.dirname(folder))
    launch["packages"] = dict.fromkeys(launch["packages"], os.path.join(folder, "site-packages"))
    os.environ["MANYDOOR_RUN"] = json.dumps(launch)
    return launch


def _is_launcher() -> bool:
    program, *words = getattr(sys, "argv", [""])
    name = os.path.basename(program)
    return name in _LAUNCHERS or (name == "manydoor" and words[:1] == ["run"])


def _attach(launch: dict[str, Any]) -> str | None:
    """Start the recorder, or return why not."""
    if sys.version_info < _OLDEST_PYTHON:
        version = sys.version.split()[0]
        return f"{sys.executable} is Python {version}, and recording needs 3.11 or later."
    own = find_spec("manydoor_profiler")
    if own and own.origin and not os.path.isdir(os.path.join(os.path.dirname(own.origin), "_run")):
        return (
            f"{sys.executable} has an older Manydoor of its own, which cannot record a whole command. "
            "Upgrade or uninstall it there."
        )
    # What the app has installed stays the app's.
    missing = {name: folder for name, folder in launch["packages"].items() if not find_spec(name)}
    if missing:
        sys.meta_path.insert(0, _Lender(missing, os.path.join(launch["project"], ".manydoor", "bytecode")))
    from manydoor_profiler import _watch_state
    from manydoor_profiler._recording.extensions import follow_watches
    from manydoor_profiler._work.automatic import attach

    attach()
    # A watched line may be reached before the first profile begins.
    follow_watches(launch["project"])
    if _watch_state.trace_this_thread:
        _watch_state.trace_this_thread()
    return None


def _leave_note(project: str, text: str) -> None:
    """Write a file for `manydoor run` to find. Equal notes share one."""
    from zlib import crc32

    data = text.encode(errors="replace")
    try:
        with open(os.path.join(project, ".manydoor", "notes", f"{crc32(data):08x}.txt"), "wb") as file:
            file.write(data)
    except OSError:
        print(f"manydoor: {text}", file=sys.stderr)


def _make_way_for_app(loaded: set[str]) -> None:
    """Forget the modules that the recorder loaded and the app has its own of, such as a `queue.py`.

    The script's folder is not on `sys.path` yet, so the recorder got those of the standard library.
    """
    script = getattr(sys, "argv", [""])[0]
    if getattr(sys.flags, "safe_path", False):
        return
    folder = os.path.dirname(os.path.realpath(script)) if os.path.isfile(script) else os.curdir
    try:
        files = os.listdir(folder)
    except OSError:
        return
    for file in files:
        name, dot, suffix = file.partition(".")
        if name not in loaded or name in sys.builtin_module_names:
            continue
        if dot + suffix in all_suffixes() or os.path.isfile(os.path.join(folder, file, "__init__.py")):
            for module in [module for module in sys.modules if module.partition(".")[0] == name]:
                del sys.modules[module]


class _Lender:
    """Finds the recorder's packages, and nothing else of the environment that they are installed in."""

    def __init__(self, folder_of: dict[str, str], cache: str) -> None:
        self._folder_of = folder_of
        self._cache = cache
        can_write = all(os.access(folder, os.W_OK) for folder in folder_of.values())
        self._python_caches = can_write and not sys.dont_write_bytecode

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        folder = self._folder_of.get(name.partition(".")[0])
        if folder is None:
            return None
        # Nearly all are plain files in a package, which `PathFinder` takes far longer to find.
        file = f"{path[0]}{os.sep}{name.rpartition('.')[2]}.py" if path else ""
        if os.path.isfile(file):
            spec = spec_from_file_location(
                name, file, loader=SourceFileLoader(name, file), submodule_search_locations=None
            )
        else:
            spec = PathFinder.find_spec(name, path or [folder])
        if spec and isinstance(spec.loader, SourceFileLoader) and not self._python_caches:
            spec.loader = _CachingLoader(name, spec.loader.path, self._cache)
        return spec


class _CachingLoader(SourceFileLoader):
    """Keeps bytecode in the project where Python would keep none, and so would compile at every start."""

    def __init__(self, name: str, path: str, cache: str) -> None:
        super().__init__(name, path)
        self._cache = cache

    def get_code(self, fullname: str) -> CodeType | None:
        source = os.stat(self.path)
        # With the inode in it, a file that came with a repository never passes for ours.
        stamp = MAGIC_NUMBER + ascii((self.path, source.st_ino, source.st_mtime_ns, source.st_size)).encode()
        file = os.path.join(self._cache, f"{fullname}.{sys.implementation.cache_tag}-{sys.flags.optimize}")
        try:
            cached = self.get_data(file)
        except OSError:
            cached = b""
        if cached.startswith(stamp):
            return marshal.loads(cached[len(stamp) :])  # type: ignore[no-any-return]
        code = super().get_code(fullname)
        if os.path.isdir(self._cache):
            self.set_data(file, stamp + marshal.dumps(code))
        return code
