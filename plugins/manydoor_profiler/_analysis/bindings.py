"""Follows a name to the assignment or the class that it stands for, through the project's imports."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from manydoor_profiler._analysis.modules import Modules

_MAX_IMPORTS_FOLLOWED = 3
#: A class as a setting names it, such as "shop.paging.Pages".
_IMPORT_PATH = r"(?:[a-z_]\w*\.)+[A-Z]\w*"
_SETTINGS = r"(?:\w+\.)*(?:settings|config|conf)"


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
                return _last_binding(file, owner.body, name)
            case ast.Attribute(value=holder, attr=name) | ast.Subscript(holder, ast.Constant(str(name))):
                if name.isupper() and re.fullmatch(_SETTINGS, ast.unparse(holder)):
                    return self._setting(name)
                if isinstance(holder, ast.Name):
                    return self._in_imported_module(file, holder.id, name)
        return None

    def _find_in_module(
        self, file: str, name: str, imports_left: int = _MAX_IMPORTS_FOLLOWED
    ) -> Binding | None:
        if binding := _last_binding(file, self._modules.tree(file).body, name):
            return binding
        for module, original in self._imports(file, name) if imports_left else ():
            if source := self._modules.find(module, file):
                return self._in_module(source, original, imports_left - 1)
        return None

    def _in_imported_module(self, file: str, alias: str, name: str) -> Binding | None:
        for package, module in self._imports(file, alias):
            if source := self._modules.find(package / module, file):
                return self._in_module(source, name)
        return None

    def _find_setting(self, name: str) -> Binding | None:
        """Return where a setting is assigned. If several files do that, nobody can tell which counts."""
        found = []
        for file in self._modules.settings_files:
            body = self._modules.tree(file).body
            class_bodies = [node.body for node in body if isinstance(node, ast.ClassDef)]
            found += [_last_binding(file, statements, name) for statements in (body, *class_bodies)]
        bindings = [binding for binding in found if binding]
        return bindings[0] if len(bindings) == 1 else None

    def _imports(self, file: str, name: str) -> Iterator[tuple[PurePosixPath, str]]:
        """Yield the module that a name is imported from, as a path, with the name that it has there."""
        for statement in self._modules.tree(file).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                module = getattr(statement, "module", None) or ""
                parents = [".."] * (getattr(statement, "level", 0) - 1)
                for alias in statement.names:
                    if (alias.asname or alias.name) == name:
                        yield PurePosixPath(*parents, *module.split(".")), alias.name


def binding_made_by(file: str, statement: ast.stmt) -> Binding | None:
    """Return the binding that a statement makes, if it is a class or assigns one name."""
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return Binding(file, name, statement, value)
        case ast.ClassDef(name):
            return Binding(file, name, statement, None)
    return None


def _last_binding(file: str, body: list[ast.stmt], name: str) -> Binding | None:
    bindings = (binding_made_by(file, statement) for statement in reversed(body))
    return next((binding for binding in bindings if binding and binding.name == name), None)
