"""The names and source lines of an app's functions, classes and settings."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from .branches import Binding, Condition, line_that_ran
from .objects import module_namespaces, unwrap


class Code:
    """Tells a project's code from its libraries, and finds definitions in it."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._python_folders = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "scripts")]
        self._definitions = cache(_definitions)
        #: Returns a file's path from the project's root, or "" if the file is not the project's.
        self.project_file = cache(self._project_file)
        #: The project's imported modules.
        self.modules = {
            name: sys.modules[name]
            for name, namespace in module_namespaces()
            if isinstance(file := namespace.get("__file__"), str) and self.project_file(file)
        }

    def name(self, value: object) -> str:
        """Return the dotted name of the function or class behind a value."""
        definition = unwrap(value)
        return f"{definition.__module__}.{_qualified_name(definition).replace('<locals>.', '')}"

    def source(self, value: object) -> str | None:
        """Return the `file:line` of the function or class behind a value; None if it is a library's."""
        definition = unwrap(value)
        if type(definition) is not FunctionType:
            return self.source_of_name(definition.__module__, _qualified_name(definition))
        file, first_line = definition.__code__.co_filename, definition.__code__.co_firstlineno
        if not self.project_file(file):
            return None
        decorated = self._definitions(file).get(first_line)
        return f"{self.project_file(file)}:{decorated[0].line if decorated else first_line}"

    def name_and_source(self, value: object) -> str:
        """Return the dotted name behind a value, followed by its `file:line` if it is the project's."""
        return f"{self.name(value)} {self.source(value) or ''}".strip()

    def source_of_name(self, module: str, name: str) -> str | None:
        """Return the `file:line` where a module of the project last defined or assigned a name, or None."""
        if module not in self.modules:
            return None
        namespace = vars(self.modules[module])
        file = namespace["__file__"]
        bindings = self._definitions(file).get(name)
        line = bindings and line_that_ran(bindings, name, namespace)
        return f"{self.project_file(file)}:{line}" if line else None

    def source_of_setting(self, name: str, value: object, modules: Iterable[str]) -> str | None:
        """Return the `file:line` in the first of the modules that binds this name to this value, or None."""
        for module in modules:
            namespace = vars(self.modules[module]) if module in self.modules else {}
            has_value = name in namespace and namespace[name] is value
            if has_value and (source := self.source_of_name(module, name)):
                return source
        return None

    def _project_file(self, file: str) -> str:
        if "site-packages" in file or "dist-packages" in file or file.startswith("<"):
            return ""
        path = Path(os.path.realpath(file))
        if not path.is_relative_to(self._root) or any(map(path.is_relative_to, self._python_folders)):
            return ""
        return path.relative_to(self._root).as_posix()


def _qualified_name(definition: Any) -> str:
    """A class that a decorator made from a function may have taken only its short name."""
    qualified, short = str(definition.__qualname__), str(definition.__name__)
    return qualified if qualified.endswith(short) else short


def _definitions(file: str) -> dict[str | int, list[Binding]]:
    """Return bindings by qualified name, and each `def` or `class` by the line of its first decorator."""
    bindings: dict[str | int, list[Binding]] = {}

    def walk(parent: ast.AST, prefix: str, outer: tuple[Condition, ...]) -> None:
        for node in ast.iter_child_nodes(parent):
            conditions = (*outer, *_conditions(parent, node, is_global=not prefix))
            is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
            if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
                first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                for key in (prefix + node.name, first_line):
                    bindings.setdefault(key, []).append(Binding(node.lineno, None, conditions))
                joint = "." if isinstance(node, ast.ClassDef) else ".<locals>."
                walk(node, prefix + node.name + joint, conditions)
            elif isinstance(node, ast.Name) and is_assigned:
                value = parent.value if isinstance(parent, (ast.Assign, ast.AnnAssign)) else None
                bindings.setdefault(prefix + node.id, []).append(Binding(node.lineno, value, conditions))
            elif is_assigned or not isinstance(node, ast.expr):  # A tuple of targets, or a statement.
                walk(node, prefix, conditions)

    with suppress(OSError, SyntaxError, ValueError):
        walk(ast.parse(Path(file).read_bytes()), "", ())
    return bindings


def _conditions(parent: ast.AST, node: ast.AST, *, is_global: bool) -> list[Condition]:
    """Return what must be so for a node to run, given that its parent does."""
    if isinstance(parent, ast.If):
        # In a function or class, a test may read names that are not the module's.
        return [Condition(parent.test if is_global else None, node not in parent.orelse)]
    return [Condition(None)] if isinstance(parent, (ast.ExceptHandler, ast.match_case)) else []
