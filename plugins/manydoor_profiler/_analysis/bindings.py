"""Follows a name to the assignment or the class that it stands for, through the project's imports."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from manydoor_profiler._analysis.modules import Modules
from manydoor_profiler._analysis.syntax import last_name

_MAX_IMPORTS_FOLLOWED = 3
#: A class as a setting names it, such as "shop.paging.Pages".
_IMPORT_PATH = r"(?:[a-z_]\w*\.)+[A-Z]\w*"
_SETTINGS = ("settings", "config", "conf")


class Binding(NamedTuple):
    """An assignment or a class, in the body of a module or of a class."""

    file: str
    name: str
    statement: ast.stmt
    #: What is assigned. A class has none.
    value: ast.expr | None


class Bindings:
    """Finds what the names in the project's code stand for."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        # Each use of a name asks again.
        self._in_body = cache(_bindings_in)
        self._imports = cache(self._find_imports)
        self._in_module = cache(self._find_in_module)
        self._setting = cache(self._find_setting)

    def of(self, file: str, node: ast.AST, owner: ast.ClassDef | None = None) -> Binding | None:
        """Return what a name, an attribute, a key or a path stands for. `owner` is the class of `self`."""
        match node:
            case ast.Name(id=name):
                return self._in_module(file, name)
            case ast.Constant(str(path)) if re.fullmatch(_IMPORT_PATH, path):
                *module, name = path.split(".")
                source = self._modules.find(PurePosixPath(*module), file)
                return self._in_module(source, name) if source else None
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name) if owner:
                return self._in_body(file, owner).get(name)
            case ast.Attribute(value=holder, attr=name) | ast.Subscript(holder, ast.Constant(str(name))):
                if name.isupper() and last_name(holder) in _SETTINGS:
                    return self._setting(name)
                if isinstance(holder, ast.Name):
                    return self._in_imported_module(file, holder.id, name)
        return None

    def _find_in_module(
        self, file: str, name: str, imports_left: int = _MAX_IMPORTS_FOLLOWED
    ) -> Binding | None:
        if binding := self._in_body(file, self._modules.tree(file)).get(name):
            return binding
        for module, original in self._imports(file).get(name, ()) if imports_left else ():
            if source := self._modules.find(module, file):
                return self._in_module(source, original, imports_left - 1)
        return None

    def _in_imported_module(self, file: str, alias: str, name: str) -> Binding | None:
        for package, module in self._imports(file).get(alias, ()):
            if source := self._modules.find(package / module, file):
                return self._in_module(source, name)
        return None

    def _find_setting(self, name: str) -> Binding | None:
        """Return where a setting is assigned. If several files do that, nobody can tell which counts."""
        found = []
        for file in self._modules.settings_files:
            module = self._modules.tree(file)
            classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
            found += [self._in_body(file, holder).get(name) for holder in (module, *classes)]
        bindings = [binding for binding in found if binding]
        return bindings[0] if len(bindings) == 1 else None

    def _find_imports(self, file: str) -> dict[str, list[tuple[PurePosixPath, str]]]:
        """For each imported name, return its module as a path, with the name that it has there."""
        imports = defaultdict(list)
        for statement in self._modules.tree(file).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                module = getattr(statement, "module", None) or ""
                parents = [".."] * (getattr(statement, "level", 0) - 1)
                path = PurePosixPath(*parents, *module.split("."))
                for alias in statement.names:
                    imports[alias.asname or alias.name].append((path, alias.name))
        return imports


def _binding_made_by(file: str, statement: ast.stmt) -> Binding | None:
    """Return the binding that a statement makes, if it is a class or assigns one name."""
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return Binding(file, name, statement, value)
        case ast.ClassDef(name):
            return Binding(file, name, statement, None)
    return None


def _bindings_in(file: str, holder: ast.Module | ast.ClassDef) -> dict[str, Binding]:
    """Return the last binding of each name in a body."""
    bindings = (_binding_made_by(file, statement) for statement in holder.body)
    return {binding.name: binding for binding in bindings if binding}
