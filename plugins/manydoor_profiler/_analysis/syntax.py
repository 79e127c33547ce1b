"""What a piece of a syntax tree names, sets and computes."""

import ast
import re

#: A simple statement, or the condition or the items of a branch or a loop.
Statement = ast.stmt | ast.expr

_STATUSES = range(200, 600)
_OPERATIONS = (ast.Compare, ast.BinOp, ast.BoolOp, ast.IfExp, ast.comprehension, ast.Slice, ast.AugAssign)
#: Calls that choose, order, count or convert.
_COMPUTING_CALL = (
    r"filter\w*|exclude|where|order_by|distinct|annotate|aggregate|limit|offset|join|sorted|sort|sum|min|max"
    r"|round|quantize|int|any|all|replace|astimezone|timedelta|sub|split|\w?strip|lower|upper|setdefault"
)


def lines_of(node: Statement) -> range:
    """Return the numbers of a node's lines."""
    return range(node.lineno, (node.end_lineno or 0) + 1)


def fields_in(tree: ast.AST) -> set[str]:
    """Return the attributes, keys, keywords, HTTP statuses and classes that a tree names."""
    return {field for node in ast.walk(tree) if (field := field_of(node))}


def field_of(node: ast.AST) -> str | None:
    """Return the field that a node itself names, if any."""
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
            return name
        case ast.Constant(value=int(status)) if status in _STATUSES:
            return str(status)
        case ast.Name(id=name) if name[0].isupper():
            return name
    return None


def operations_in(tree: ast.AST) -> int:
    """Return how many conditions, sums, filters and conversions a tree holds."""
    return sum(map(is_operation, ast.walk(tree)))


def is_operation(node: ast.AST) -> bool:
    """Whether a node itself compares, computes, chooses or converts."""
    if not isinstance(node, ast.Call):
        return isinstance(node, _OPERATIONS)
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    return bool(re.fullmatch(_COMPUTING_CALL, name))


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
