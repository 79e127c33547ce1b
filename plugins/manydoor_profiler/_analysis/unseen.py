"""The functions that a failed statement depends on, found by name where the trail was cut short."""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.profiles import file_and_line
from manydoor_profiler._analysis.syntax import Statement
from manydoor_profiler._analysis.trails import Ran

_MAX_FILES = 30
_MAX_DEPTH = 2
_REMARK = ", found by its name"


def called_by_name(place: str, functions: Functions) -> list[Ran]:
    """Return what the statement at a place and those that fed it call, and what that calls, nearest first.

    A function is looked for in the caller's file and in the project's modules that it imports. A name that
    is defined there more than once is passed over.
    """
    failing = functions.at(place)
    places = {failing.statement_at(place), *failing.feeding(place, set(failing.lines))}
    lines = {file_and_line(found)[1] for found in places}
    statements = [node for node in reversed(failing.statements) if node.lineno in lines]
    found: dict[Function, Ran] = {}
    callers = [(failing, statements)]
    for depth in range(_MAX_DEPTH):
        callees = [
            (caller, callee) for caller, nodes in callers for callee in _callees(caller, nodes, functions)
        ]
        for caller, callee in callees:
            found.setdefault(callee, _as_ran(callee, caller, 1 / (depth + 1)))
        callers = [(callee, callee.statements) for _, callee in callees]
    return [ran for ran in found.values() if ran.function != failing]


def _as_ran(function: Function, caller: Function, lateness: float) -> Ran:
    name = f"{function.owner.name}.{function.name}" if function.owner else function.name
    end = f"{function.file}:{function.statements[-1].lineno}"
    return Ran(function, name, [end], {caller}, set(), lateness, False, False, set(function.lines), _REMARK)


def _callees(caller: Function, statements: list[Statement], functions: Functions) -> Iterator[Function]:
    files = list(dict.fromkeys([caller.file, *_imported(caller.file, functions)]))[:_MAX_FILES]
    defined = [function for file in files for function in functions.defined_in(file) if function.statements]
    for name in dict.fromkeys(name for statement in statements for name in _called_names(statement)):
        matches = [function for function in defined if function.name == name]
        if len(matches) == 1:
            yield matches[0]


def _called_names(statement: Statement) -> Iterator[str]:
    """Yield the names that a statement calls, and its attributes, any of which may be a property."""
    for node in ast.walk(statement):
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
