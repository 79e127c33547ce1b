"""Splits Python code into clauses: simple statements, and the lines that open compound ones."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manydoor_profiler._analysis.shared_state import Definition
from manydoor_profiler._analysis.syntax import blocks_of, lines_of


class Clause(NamedTuple):
    """A simple statement, or the opening of a compound one such as `if found:`."""

    node: ast.AST
    #: The numbers of its lines.
    span: range
    #: Its expressions, without the statements beneath it.
    parts: list[ast.AST]
    #: The statement whose block holds it.
    parent: ast.AST | None

    def nodes(self) -> Iterator[tuple[int, ast.AST]]:
        """Yield each node with the number of its line. In a chain of calls, each stands at its name."""
        inner_nodes = (node for part in self.parts for node in ast.walk(part))
        for node in (self.node, *inner_nodes):
            named = node.func if isinstance(node, ast.Call) else node
            number = getattr(named, "end_lineno" if isinstance(named, ast.Attribute) else "lineno", None)
            if number:
                yield number, node


def clauses_of(statements: Sequence[ast.stmt], source: Sequence[str]) -> Iterator[Clause]:
    """Yield the clauses of some statements from the top.

    Docstrings and methods are left out. Of an inner function, which is a passage of its own, the `def` stays.
    """
    waiting: list[tuple[ast.AST, ast.AST | None]] = [(node, None) for node in reversed(statements)]
    while waiting:
        node, parent = waiting.pop()
        if _is_docstring(node):
            continue
        children = blocks_of(node)
        parts = [part for part in ast.iter_child_nodes(node) if not _is_in_block(part)]
        first = _first_line(node)
        last = _end_of_opening(first, children[0], source) if children else getattr(node, "end_lineno", first)
        yield Clause(node, range(first, last + 1), parts, parent)
        if isinstance(node, Definition) and parent:
            continue
        is_class = isinstance(node, ast.ClassDef)
        waiting += [
            (child, node) for child in reversed(children) if not (is_class and isinstance(child, Definition))
        ]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value is not ...


def _is_in_block(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case)


def _first_line(node: ast.AST) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    return lines_of(node).start if isinstance(node, ast.stmt) else getattr(node, "lineno", 1)


def _end_of_opening(first: int, first_child: ast.AST, source: Sequence[str]) -> int:
    """Return the last line above a block that is neither blank nor a comment."""
    last = _first_line(first_child) - 1
    while last > first and source[last - 1].lstrip()[:1] in ("", "#"):
        last -= 1
    return max(first, last)
