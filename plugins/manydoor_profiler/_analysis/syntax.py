"""What a piece of a syntax tree names, sets and computes."""

import ast
import re

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_OPERATIONS = (ast.Compare, ast.BinOp, ast.BoolOp, ast.IfExp, ast.comprehension, ast.Slice, ast.AugAssign)
#: Calls that choose, order, count or convert.
_COMPUTING_CALL = (
    r"filter\w*|exclude|where|order_by|distinct|annotate|aggregate|limit|offset|join|sorted|sort|sum|min|max"
    r"|round|quantize|int|any|all|replace|astimezone|timedelta|sub|split|\w?strip|lower|upper|setdefault"
)


def lines_of(node: ast.stmt) -> range:
    """Return the numbers of a statement's lines, with those of its decorators."""
    decorators = getattr(node, "decorator_list", ())
    first = decorators[0].lineno if decorators else node.lineno
    return range(first, (node.end_lineno or 0) + 1)


def blocks_of(node: ast.AST) -> list[ast.AST]:
    """Return the statements, `except` clauses and `case` clauses directly beneath a statement."""
    return [child for block in _BLOCKS for child in getattr(node, block, ())]


def statements_in(module: ast.Module) -> list[ast.AST]:
    """Return all statements of a module, outer ones first."""
    found = blocks_of(module)
    for node in found:
        found += blocks_of(node)
    return found


def is_operation(node: ast.AST) -> bool:
    """Whether a node itself compares, computes, chooses or converts."""
    if not isinstance(node, ast.Call):
        return isinstance(node, _OPERATIONS)
    return bool(re.fullmatch(_COMPUTING_CALL, last_name(node.func)))


def last_name(node: ast.AST) -> str:
    """Return the name that a variable or an attribute ends with, or "" for any other node."""
    name: str = getattr(node, "attr", None) or getattr(node, "id", "")
    return name


def names_in(tree: ast.AST) -> set[str]:
    """Return the variables that a tree uses."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {"self", "cls"}


def assigned_in(statement: ast.AST) -> set[str]:
    """Return the names that a statement sets, or may change by calling a method."""
    if isinstance(statement, ast.Assign):
        return {name for target in statement.targets for name in names_in(target)}
    if isinstance(statement, ast.AnnAssign | ast.AugAssign | ast.For):
        return names_in(statement.target)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return names_in(statement.value.func)
    return set()
