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
        return f"{self.project_file(file)}:{self._definitions(file).get(first_line, first_line)}"

    def name_and_source(self, value: object) -> str:
        """Return the dotted name behind a value, followed by its `file:line` if it is the project's."""
        return f"{self.name(value)} {self.source(value) or ''}".strip()

    def source_of_name(self, module: str, name: str) -> str | None:
        """Return the `file:line` where a module of the project last defines or assigns a name, or None."""
        if module not in self.modules:
            return None
        file = vars(self.modules[module])["__file__"]
        line = self._definitions(file).get(name)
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


def _definitions(file: str) -> dict[str | int, int]:
    """Return lines by qualified name, and each `def` or `class` line by the line of its first decorator."""
    lines: dict[str | int, int] = {}

    def walk(parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
            if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
                first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                lines[prefix + node.name] = lines[first_line] = node.lineno
                joint = "." if isinstance(node, ast.ClassDef) else ".<locals>."
                walk(node, prefix + node.name + joint)
            elif isinstance(node, ast.Name) and is_assigned:
                lines[prefix + node.id] = node.lineno
            elif is_assigned or not isinstance(node, ast.expr):  # A tuple of targets, or a statement.
                walk(node, prefix)

    with suppress(OSError, SyntaxError, ValueError):
        walk(ast.parse(Path(file).read_bytes()), "")
    return lines
