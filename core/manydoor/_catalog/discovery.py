"""Finds where plugins, hooks and doors come from, and imports none of them unasked."""

import os
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.metadata import EntryPoint, distributions
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from manydoor._model.plugin import PLUGIN_NAME, DefinitionError, Plugin


class Source(NamedTuple):
    """Somewhere plugins come from."""

    name: str | None
    """The one plugin that it holds; None for a file, which must run before its plugins are known."""
    origin: str
    """The entry point's value, the file's path, or words for where else it is from."""
    load: Callable[[], list[Plugin]]
    """Imports or makes the plugins. It raises whatever their code does."""
    cacheable: bool = True
    """False for a plugin that is made at run time, such as a mount."""
    is_default: bool = False
    """Whether it gives way to any other plugin of its name."""
    recall: Callable[[], Plugin | None] | None = None
    """Gives a plugin that will do for a list, if it can do so without `load`."""


def entry_points() -> dict[str, list[EntryPoint]]:
    """Return the `manydoor.*` groups. Only distributions that mention one are parsed."""
    groups: dict[str, list[EntryPoint]] = {}
    seen = set()
    for distribution in distributions():
        if "[manydoor." not in (distribution.read_text("entry_points.txt") or ""):
            continue
        name = _name_of(distribution.read_text("METADATA") or "") or distribution.name
        if name not in seen:  # As with imports, the first on the path wins.
            seen.add(name)
            for point in distribution.entry_points:
                if point.group.startswith("manydoor."):
                    groups.setdefault(point.group.removeprefix("manydoor."), []).append(point)
    return groups


def from_entry_point(point: EntryPoint) -> Source:
    """The source of an installed plugin."""
    return from_factory(point.name, point.value, point.load, cacheable=True)


def from_factory(name: str, origin: str, make: Callable[[], object], *, cacheable: bool = False) -> Source:
    """The source of the one plugin that `make` returns, which must be called `name`."""

    def load() -> list[Plugin]:
        if not PLUGIN_NAME.fullmatch(name):
            raise DefinitionError(
                "a name has lower-case letters, digits and hyphens, and starts with a letter"
            )
        plugin = make()
        if not isinstance(plugin, Plugin):
            raise DefinitionError(f"{origin} is a {type(plugin).__name__}; point to the Plugin object")
        if plugin.name != name:
            raise DefinitionError(f"{origin} is Plugin({plugin.name!r}); give its entry point that name")
        return [plugin]

    return Source(name, origin, load, cacheable, recall=getattr(make, "recall", None))


class _FileLoader(SourceFileLoader):
    def path_stats(self, path: str) -> dict[str, int]:
        """Tie the .pyc to the content: by time, it would miss a same-size edit within one second."""
        source = self.get_data(path)
        return {"mtime": zlib.crc32(source), "size": len(source)}


def from_file(file: Path, root: Path) -> Source:
    """The source of every plugin that a Python file holds at module level."""

    def load() -> list[Plugin]:
        module = _import(file, root)
        # By `type`, since `isinstance` wakes lazy objects such as Django's.
        held = [value for value in vars(module).values() if issubclass(type(value), Plugin)]
        if not held:
            raise DefinitionError('it holds no plugin; add `plugin = Plugin("name")` at module level')
        return list(dict.fromkeys(held))

    return Source(None, str(file), load)


def _import(file: Path, root: Path) -> ModuleType:
    """Run a file under the name that others import it by, so that there is one of it and of its plugin."""
    import_root = _folder_above_packages(file)
    # Appended, so the file can import its neighbours and the project but cannot shadow a library.
    for folder in map(str, (import_root, file.parent, root)):
        if folder not in sys.path:
            sys.path.append(folder)

    name = _module_name(file, import_root)
    package, _, own_name = name.rpartition(".")
    parent = import_module(package) if package else None
    if name not in sys.modules:  # The package's `__init__` may just have imported it.
        module = _run(file, name)
        if parent:
            vars(parent).setdefault(own_name, module)
    return sys.modules[name]


def _folder_above_packages(file: Path) -> Path:
    for folder in file.parents:
        if not (folder / "__init__.py").exists():
            return folder
    return file.parent


def _module_name(file: Path, import_root: Path) -> str:
    """The file's dotted name, or a made-up one if importing that would give another module."""
    steps = file.relative_to(import_root).with_suffix("").parts
    outermost = steps[0]
    outermost_file = file if import_root == file.parent else import_root / outermost / "__init__.py"
    if _leads_to(outermost, outermost_file):
        return ".".join(steps).removesuffix(".__init__")
    return f"manydoor_loaded_{file.stem.replace('.', '_')}_{os.urandom(4).hex()}"


def _run(file: Path, name: str) -> ModuleType:
    loader = _FileLoader(name, str(file))
    spec = spec_from_file_location(name, file, loader=loader)
    assert spec  # There is always one when a loader is given.
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _leads_to(name: str, file: Path) -> bool:
    """Whether `import name` would give this file."""
    if not name.isidentifier():
        return False
    try:
        found = find_spec(name)
    except ValueError:  # A module of that name is loaded and has no spec, as `__main__` may.
        return False
    return bool(found and found.origin and Path(found.origin).resolve() == file)


def _name_of(metadata: str) -> str:
    """Read the name without `Distribution.name`, whose mail parser costs a fifth of a whole call."""
    _, _, rest = metadata.partition("\nName: ")
    name, _, _ = rest.partition("\n")
    return name.lower().replace("_", "-")
