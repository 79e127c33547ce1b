"""The functions that some code may have called, found by their names where the trail does not tell."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePosixPath

from manydoor_profiler._analysis.functions import Function, Functions

_MAX_FILES = 30
_MAX_DEPTH = 2
_MAX_FOUND = 60


def called_by_name(callers: Iterable[Function], functions: Functions) -> list[Function]:
    """Return what some functions call, and what that calls, nearest first."""
    found: dict[Function, None] = {}
    latest = list(callers)
    for _ in range(_MAX_DEPTH):
        callees = (named_by([caller.node], caller.file, functions) for caller in latest[:_MAX_FOUND])
        latest = list(chain.from_iterable(callees))
        found.update(dict.fromkeys(latest))
    return list(found)[:_MAX_FOUND]


def named_by(code: Iterable[ast.AST], file: str, functions: Functions) -> Iterator[Function]:
    """Yield the functions that some code of a file names. A name that several have is passed over."""
    by_name = defaultdict(list)
    for function in defined_near([file], functions):
        by_name[function.name].append(function)
    for name in dict.fromkeys(name for tree in code for name in _called_names(tree)):
        if len(by_name[name]) == 1:
            yield by_name[name][0]


def defined_near(files: Sequence[str], functions: Functions) -> list[Function]:
    """Return the functions of some files, and of the project's modules that those import."""
    imported = (module for file in files for module in _imported(file, functions))
    near = list(dict.fromkeys([*files, *imported]))[:_MAX_FILES]
    return [function for file in near for function in functions.defined_in(file)]


def _called_names(tree: ast.AST) -> Iterator[str]:
    """Yield the names that some code calls, and its attributes, any of which may be a property."""
    if isinstance(tree, ast.Name):  # A bare decorator.
        yield tree.id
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
