"""Finds where a name is defined by reading source files, for code that must not be imported."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

#: The value of what has only been read, and not run.
NOT_RUN: Any = object()

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

# Importing any other module of the standard library only defines things.
_ACTS_ON_IMPORT = re.compile(r"(?:__\w+__|antigravity|idlelib|test|this|turtledemo)\b|.*\.__main__")


class Module:
    """A module's file, with the module itself if it has been imported."""

    def __init__(self, name: str, file: str | None, folders: list[str], value: Any = NOT_RUN) -> None:
        self.name = name
        self.file = file
        self.folders = folders
        self.value = value

    @cached_property
    def text(self) -> str:
        """The source, or "" if there is none."""
        with suppress(OSError, SyntaxError, ValueError):
            if self.file and self.file.endswith(".py"):
                return importlib.util.decode_source(Path(self.file).read_bytes())
        return ""

    @cached_property
    def tree(self) -> ast.Module:
        """The parsed source. Raises `SyntaxError` if the file has one."""
        return ast.parse(self.text, self.file or "")


class Definition(NamedTuple):
    """A module, or something that one defines."""

    module: Module
    path: str = ""
    """The dotted name within the module."""
    node: Any = None
    value: Any = NOT_RUN

    @property
    def name(self) -> str:
        """The whole dotted name."""
        return f"{self.module.name}.{self.path}" if self.path else self.module.name


@cache
def find_module(name: str) -> Module | None:
    """Return a module, or None. Only a module of the standard library is imported for this."""
    if name not in sys.modules:
        spec = _find_spec(name)
        if not spec:
            return None
        unimported = Module(name, spec.origin, list(spec.submodule_search_locations or ()))
        if not is_standard(unimported) or _ACTS_ON_IMPORT.match(name):
            return unimported
        try:
            importlib.import_module(name)
        except ImportError:  # It is for another system.
            return unimported
    value = sys.modules[name]
    namespace = getattr(value, "__dict__", {})
    return Module(name, namespace.get("__file__"), list(namespace.get("__path__", ())), value)


def _find_spec(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this does not import the packages that hold the module."""
    package_name, _, short_name = name.rpartition(".")
    if not package_name:
        return importlib.util.find_spec(name) if name else None
    package = find_module(package_name)
    return PathFinder.find_spec(short_name, package.folders) if package else None


def is_standard(module: Module) -> bool:
    """Whether a module is the standard library's, and not a file of the same name that shadows it."""
    if module.name.partition(".")[0] not in sys.stdlib_module_names:
        return False
    if module.file in (None, "built-in", "frozen"):
        return not module.folders or module.value is not NOT_RUN
    return Path(module.file or "").is_relative_to(Path(ast.__file__).parent)


def bindings(scope: Any) -> Iterator[tuple[str, Any]]:
    """Yield each name that a module's or class's body binds, with its statement. The last one counts."""
    for node in scope.body:
        if isinstance(node, (ast.ClassDef, *FUNCTIONS)):
            decorators = [getattr(decorator, "attr", None) for decorator in node.decorator_list]
            if "setter" not in decorators and "deleter" not in decorators:
                yield node.name, node
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from ((alias.asname or alias.name.partition(".")[0], node) for alias in node.names)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            yield from ((name, node) for name in assigned_names(node))
        elif isinstance(node, (ast.If, ast.Try, ast.With)):
            # The fallbacks go first, so that the usual branch wins.
            for branch in (*getattr(node, "handlers", ()), ast.Module(getattr(node, "orelse", []), []), node):
                yield from bindings(branch)


def assigned_names(node: ast.Assign | ast.AnnAssign) -> list[str]:
    """Return the variables that a statement assigns."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = [part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def in_module(module: Module, name: str, visited: frozenset[str] = frozenset()) -> Definition | None:
    """Return what a module binds to a name, following its imports, or else its submodule of that name."""
    whole_name = f"{module.name}.{name}"
    if whole_name not in visited:
        for bound, node in reversed(list(bindings(module.tree))):
            if bound not in (name, "*"):
                continue
            if not isinstance(node, (ast.Import, ast.ImportFrom)):
                return Definition(module, name, node)
            if found := _imported(module, node, name, visited | {whole_name}):
                return found
    if submodule := find_module(whole_name):
        return Definition(submodule)
    is_compiled = not module.text and name in getattr(module.value, "__dict__", ())
    return Definition(module, name) if is_compiled else None


def in_class(owner: Definition, name: str) -> Definition | None:
    """Return what a class's own body binds to a name."""
    node = dict(bindings(owner.node)).get(name) if isinstance(owner.node, ast.ClassDef) else None
    return node and Definition(owner.module, f"{owner.path}.{name}", node)


def _imported(
    module: Module, node: ast.Import | ast.ImportFrom, name: str, visited: frozenset[str]
) -> Definition | None:
    original = next((alias.name for alias in node.names if alias.asname == name), name)
    if isinstance(node, ast.Import):
        origin = find_module(original)
        return Definition(origin) if origin else None
    package = module.name if module.folders else module.name.rpartition(".")[0]
    try:
        origin = find_module(importlib.util.resolve_name("." * node.level + (node.module or ""), package))
    except ImportError:
        return None
    return in_module(origin, original, visited) if origin else None
