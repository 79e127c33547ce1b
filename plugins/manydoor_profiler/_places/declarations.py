"""Where the project declares a class, a field or a parameter. Only the source has these lines."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache
from sys import modules
from types import CodeType
from typing import TYPE_CHECKING, Any

from manydoor_profiler._places.caching import cached
from manydoor_profiler._places.interfaces import Sites

if TYPE_CHECKING:
    import ast


# Lists in a class's body that bring a field into being by naming it.
_FIELD_LISTS = ("fields", "model_fields", "list_display", "api_fields")


@cached
def class_place(sites: Sites, cls: type) -> str:
    """Return the place of a class, or "" if it is not the project's."""
    file, node = _class_source(sites, cls)
    return f"{file}:{node.lineno}" if node else ""


@cached
def member_place(sites: Sites, cls: type, *names: str) -> str:
    """Return the place at which a class or a base declares the first of some names that it has.

    A field that only a list such as `Meta.fields` names is placed in that list. If no project class has any
    of the names, the answer is the place of the class.
    """
    sources = [(file, node) for file, node in (_class_source(sites, base) for base in cls.__mro__) if node]
    for find in (_declaration_line, _listing_line):
        for name in names:
            for file, node in sources:
                if line := find(node, name):
                    return f"{file}:{line}"
    return class_place(sites, cls)


def function_place(sites: Sites, function: object) -> str:
    """Return the place of a function's first line, or "" if it is not the project's."""
    code = getattr(function, "__code__", None)
    file = sites.app_file(code.co_filename) if code else ""
    return f"{file}:{code.co_firstlineno}" if code and file else ""


def parameter_place(sites: Sites, function: object, name: str) -> str:
    """Return the place of a function's parameter, or else that of the function."""
    file, node = _function_source(sites, getattr(function, "__code__", None))
    parameters = [*node.args.args, *node.args.kwonlyargs] if node else []
    lines = [parameter.lineno for parameter in parameters if parameter.arg == name]
    return f"{file}:{lines[0]}" if lines else function_place(sites, function)


def return_place(sites: Sites, function: object, answer: Collection[object]) -> str:
    """Return the place of the `return` that spells out most of an answer's values, or "" for a tie."""
    import ast

    scores = {
        place: sum(isinstance(node, ast.Constant) and node.value in answer for node in ast.walk(statement))
        for place, statement in _returns(sites, function)
    }
    best_score = max(scores.values(), default=0)
    best = [place for place, score in scores.items() if score == best_score]
    return best[0] if best_score and len(best) == 1 else ""


def denial_place(sites: Sites, function: object) -> str:
    """Return the place of the only `return` by which a function can say no, or else that of the function."""
    places = [
        place
        for place, statement in _returns(sites, function)
        if getattr(statement.value, "value", None) is not True
    ]
    return places[0] if len(places) == 1 else function_place(sites, function)


def _returns(sites: Sites, function: object) -> Iterator[tuple[str, ast.Return]]:
    import ast

    file, node = _function_source(sites, getattr(function, "__code__", None))
    for statement in ast.walk(node) if node else ():
        if isinstance(statement, ast.Return):
            yield f"{file}:{statement.lineno}", statement


def _class_source(sites: Sites, cls: type) -> tuple[str, Any]:
    filename = getattr(modules.get(cls.__module__), "__file__", None) or ""
    file = sites.app_file(filename)
    return file, _definitions(filename).get(cls.__qualname__) if file else None


def _function_source(sites: Sites, code: CodeType | None) -> tuple[str, Any]:
    file = sites.app_file(code.co_filename) if code else ""
    return file, _definitions(code.co_filename).get(code.co_firstlineno) if code and file else None


@lru_cache(maxsize=32)
def _definitions(filename: str) -> dict[str | int, ast.AST]:
    """Return a file's classes by qualified name, and its functions by first line. A broken file has none."""
    import ast
    from importlib.util import decode_source

    from manydoor_profiler._parsing import parse

    found: dict[str | int, ast.AST] = {}

    def visit(parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.ClassDef):
                found[prefix + node.name] = node
                visit(node, f"{prefix}{node.name}.")
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])] = node
                visit(node, f"{prefix}{node.name}.<locals>.")
            elif not isinstance(node, ast.expr):
                visit(node, prefix)

    try:
        with open(filename, "rb") as source:
            visit(parse(decode_source(source.read())), "")
    except (OSError, SyntaxError, ValueError):
        return {}
    return found


def _declared_name(statement: Any) -> str | None:
    """Return the name that an assignment, an annotation or a definition gives."""
    target = statement.targets[0] if hasattr(statement, "targets") else getattr(statement, "target", None)
    return getattr(target, "id", None) or getattr(statement, "name", None)


def _declaration_line(node: ast.ClassDef, name: str) -> int | None:
    return next((statement.lineno for statement in node.body if _declared_name(statement) == name), None)


def _listing_line(node: ast.ClassDef, name: str) -> int | None:
    import ast

    options = [
        inner for statement in node.body if isinstance(statement, ast.ClassDef) for inner in statement.body
    ]
    for statement in [*node.body, *options]:
        if _declared_name(statement) in _FIELD_LISTS:
            for entry in ast.walk(statement):
                if isinstance(entry, ast.Constant) and entry.value in (name, "__all__"):
                    return entry.lineno
    return None
