"""The functions that some code may have called, found by their names where the trail does not tell."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from manydoor_profiler._analysis.functions import Function, Functions

_MAX_FILES = 30
_MAX_DEPTH = 2
_MAX_FOUND = 60


def called_by_name(callers: Iterable[Function], functions: Functions) -> list[Function]:
    """Return what some functions call, and what that calls, nearest first.

    A function is looked for in the caller's file and in the project's modules that it imports. A name that
    is defined there more than once is passed over.
    """
    found: dict[Function, None] = {}
    latest = list(callers)
    for _ in range(_MAX_DEPTH):
        latest = [callee for caller in latest[:_MAX_FOUND] for callee in _callees(caller, functions)]
        found.update(dict.fromkeys(latest))
    return list(found)[:_MAX_FOUND]


def _callees(caller: Function, functions: Functions) -> Iterator[Function]:
    files = list(dict.fromkeys([caller.file, *_imported(caller.file, functions)]))[:_MAX_FILES]
    defined = [function for file in files for function in functions.defined_in(file)]
    for name in dict.fromkeys(_called_names(caller.node)):
        matches = [function for function in defined if function.name == name]
        if len(matches) == 1:
            yield matches[0]


def _called_names(tree: ast.AST) -> Iterator[str]:
    """Yield the names that some code calls, and its attributes, any of which may be a property."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) | ast.Call(func=ast.Name(id=name)):
                yield name


def _imported(file: str, functions: Functions) -> Iterator[str]:
    """Yield the project's files that a file imports at its top level."""
    for node in functions.modules.tree(file).body:
        if isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            continue
        for name in filter(None, names):
            if found := functions.modules.find(PurePosixPath(*name.split(".")), file):
                yield found
