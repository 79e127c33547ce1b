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
    load: Callable[[], list[Plugin]]
    cacheable: bool = True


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
    return from_factory(point.name, point.value, point.load, cacheable=True)


def from_factory(name: str, origin: str, make: Callable[[], object], *, cacheable: bool = False) -> Source:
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

    return Source(name, origin, load, cacheable)


class _FileLoader(SourceFileLoader):
    def path_stats(self, path: str) -> dict[str, int]:
        """Tie the .pyc to the content: by time, it would miss a same-size edit within one second."""
        source = self.get_data(path)
        return {"mtime": zlib.crc32(source), "size": len(source)}


def from_file(file: Path, root: Path) -> Source:
    def load() -> list[Plugin]:
        # By `type`, since `isinstance` wakes lazy objects such as Django's.
        held = [one for one in vars(_import(file, root)).values() if issubclass(type(one), Plugin)]
        if not held:
            raise DefinitionError('it holds no plugin; add `plugin = Plugin("name")` at module level')
        return list(dict.fromkeys(held))

    return Source(None, str(file), load)


def _import(file: Path, root: Path) -> ModuleType:
    """Run a file under the name that others import it by, so that there is one of it and of its plugin."""
    top = next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)
    # Appended, so the file can import its neighbours and the project but cannot shadow a library.
    folders = dict.fromkeys(map(str, (top, file.parent, root)))
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    steps = file.relative_to(top).with_suffix("").parts
    name = ".".join(steps).removesuffix(".__init__")
    if not _leads_to(steps[0], file if top == file.parent else top / steps[0] / "__init__.py"):
        name = f"manydoor_loaded_{steps[-1].replace('.', '_')}_{os.urandom(4).hex()}"
    package, _, last = name.rpartition(".")
    parent = import_module(package) if package else None
    if name not in sys.modules:
        loader = _FileLoader(name, str(file))
        spec = spec_from_file_location(name, file, loader=loader)
        assert spec
        module = sys.modules[name] = module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        if parent:
            vars(parent).setdefault(last, module)
    return sys.modules[name]


def _leads_to(name: str, file: Path) -> bool:
    """Whether `import name` would give this file."""
    try:
        found = name.isidentifier() and find_spec(name)
    except ValueError:
        return False
    return bool(found and found.origin and Path(found.origin).resolve() == file)


def _name_of(metadata: str) -> str:
    """Read the name without `Distribution.name`, whose mail parser costs a fifth of a whole call."""
    return metadata.partition("\nName: ")[2].partition("\n")[0].lower().replace("_", "-")
