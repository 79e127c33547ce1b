"""Which of several bindings of a name in a module is the one that ran. None of the app's code is run."""

import ast
import os
from typing import Any, NamedTuple

_PLAIN_TYPES = (str, bool, int, float, type(None))
_READS_VARIABLE = ("os.getenv", "os.environ.get", "getenv", "environ.get")
_UNKNOWN = object()


class Condition(NamedTuple):
    """What must be so for a branch to run. The `test` of an `except` or a `case` is None."""

    test: ast.expr | None
    must_be: bool = True


class Binding(NamedTuple):
    """An assignment, `def` or `class`, with the branches that it lies in."""

    line: int
    value: ast.expr | None
    conditions: tuple[Condition, ...]


def line_that_ran(bindings: list[Binding], name: str, namespace: dict[str, Any]) -> int | None:
    """Return the line of the last binding that ran, or None if none did.

    Simple conditions are worked out. Where they cannot be, the binding whose literals are most like the
    name's value is taken.
    """
    candidates = []
    # A condition on the name itself saw an earlier value.
    others = {other: value for other, value in namespace.items() if other != name}
    for binding in reversed(bindings):
        holds = [_holds(condition, others) for condition in binding.conditions]
        if False not in holds:
            candidates.append(binding)
        if all(holds):
            break
    value = namespace.get(name, _UNKNOWN)
    best = max(candidates, key=lambda binding: _likeness(binding.value, value), default=None)
    return best.line if best else None


def _holds(condition: Condition, namespace: dict[str, Any]) -> bool | None:
    value = _value(condition.test, namespace)
    return None if value is _UNKNOWN else bool(value) == condition.must_be


def _value(node: ast.expr | None, namespace: dict[str, Any]) -> Any:
    """Return the value of a simple expression, or `_UNKNOWN`."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if type(namespace.get(name, _UNKNOWN)) in _PLAIN_TYPES:
            return namespace[name]
        case ast.UnaryOp(ast.Not(), operand):
            inner = _value(operand, namespace)
            return _UNKNOWN if inner is _UNKNOWN else not inner
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            sides = _value(left, namespace), _value(right, namespace)
            if _UNKNOWN not in sides:
                return (sides[0] == sides[1]) == isinstance(operator, ast.Eq)
        case ast.Call(function, [ast.Constant(str(variable)), *default], []):
            if ast.unparse(function) in _READS_VARIABLE:
                return os.environ.get(variable, _value(default[0], namespace) if default else None)
    return _UNKNOWN


def _likeness(node: ast.expr | None, value: Any) -> int:
    """Count the literals of an expression that a value has in the same position, less those that differ."""
    match node:
        case ast.Constant(literal) if value is not _UNKNOWN:
            return 1 if type(value) is type(literal) and value == literal else -1
        case ast.Dict(keys, items) if type(value) is dict:
            pairs = zip(keys, items, strict=True)
            named = [(key.value, item) for key, item in pairs if isinstance(key, ast.Constant)]
            return sum(_likeness(item, value[key]) if key in value else -1 for key, item in named)
        case ast.List(items) | ast.Tuple(items) if type(value) in (list, tuple):
            return sum(map(_likeness, items, value))
    return 0
