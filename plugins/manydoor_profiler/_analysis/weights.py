"""How likely each statement of a function is to have made its outcome."""

import ast
from collections.abc import Mapping
from typing import NamedTuple

from manydoor_profiler._analysis.functions import Function
from manydoor_profiler._analysis.syntax import (
    Statement,
    assigned_in,
    field_of,
    fields_in,
    is_operation,
    lines_of,
    names_in,
    operations_in,
)

# What each fact about a statement adds to its weight.
_PER_OPERATION, _MAX_OPERATIONS = 1, 2
_FEEDS = 1.5
_FEEDS_DIRECTLY = 2.5
_COULD_HAVE_LEFT = 0.75
_IS_CONDITION = 1
_LED_HERE = 2
_NAMES_TOPIC = 3
_GUARDS_TOPIC = 2
_HAS_EFFECT = 0.5
_IS_NEAR = 1
_SETS_FAILURES_APART = 4

_LEAVING = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Clues(NamedTuple):
    """What a run shows about the lines of one file."""

    lines_run: set[int]
    #: The words that the question seems to be about.
    topic: frozenset[str] = frozenset()
    #: How well each line sets failed tests apart, up to 1.
    spectrum: Mapping[int, float] = {}


def weighed(function: Function, line: int, clues: Clues) -> dict[int, float]:
    """Weigh the statements that ran in a function which ended at a line. Each goes by its first line."""
    wanted = _names_at(function, line)
    unassigned = set(wanted)
    around = [condition for condition, branch in function.branches.items() if line in lines_of(branch)]
    nearest = max(around, key=lambda condition: condition.lineno, default=None)
    loops = [function.branches[node] for node in around if not isinstance(function.branches[node], ast.If)]
    # What follows a line in a loop has run before it too.
    last_line = max([line, *(lines_of(loop)[-1] for loop in loops)])
    earlier = [node for node in function.that_ran(clues.lines_run) if line not in lines_of(node)]
    weights: dict[int, float] = {}
    for distance, node in enumerate(reversed(earlier), 1):
        whole = function.branches.get(node, node)
        feeds = node.lineno <= last_line and not wanted.isdisjoint(_assigned_under(whole))
        replaced = unassigned & _replaced_by(node) if feeds else set()
        is_direct = bool(replaced) or (feeds and _added_to(node) in unassigned)
        if node.lineno < line:
            unassigned -= replaced
        if feeds or whole is not node:
            wanted |= names_in(node)
        weight = _IS_NEAR / distance + _FEEDS * feeds + _FEEDS_DIRECTLY * is_direct
        weight += _LED_HERE * ((node in around) + (node is nearest))
        weights[node.lineno] = weight + _own_weight(node, whole, clues)
    return weights


def _names_at(function: Function, line: int) -> set[str]:
    """Return the variables of the statement at a line. Inside a long one, those of the line alone will do."""
    holding = [node for node in function.statements if line in lines_of(node)]
    inner = [part for node in holding if node.lineno < line for part in ast.walk(node)]
    on_line = {part.id for part in inner if isinstance(part, ast.Name) and part.lineno == line}
    return on_line - {"self", "cls"} or {name for node in holding for name in names_in(node)}


def _own_weight(node: Statement, whole: Statement, clues: Clues) -> float:
    """Weigh what a statement shows by itself. For a condition, `whole` is its `if` or its loop."""
    # A wrong condition runs in the tests that pass too, and only its branch sets the others apart.
    apartness = max(clues.spectrum.get(number, 0) for number in lines_of(whole))
    return (
        _PER_OPERATION * min(operations_in(node), _MAX_OPERATIONS)
        + _IS_CONDITION * (whole is not node)
        + _COULD_HAVE_LEFT * _could_leave(whole)
        + _HAS_EFFECT * _has_effect(node)
        + _topic_weight(node, whole, clues.topic)
        + _SETS_FAILURES_APART * apartness
    )


def telling_lines(statement: Statement, topic: frozenset[str]) -> dict[int, float]:
    """Weigh the lines of one long statement that compute something or name the topic."""
    weights: dict[int, float] = {}
    for node in ast.walk(statement):
        weight = _NAMES_TOPIC * (field_of(node) in topic) or _PER_OPERATION * is_operation(node)
        # In a chain of calls each begins where the first does, so a call stands where its name does.
        part = node.func if isinstance(node, ast.Call) else node
        line = getattr(part, "end_lineno" if isinstance(part, ast.Attribute) else "lineno", None)
        if weight and line:
            weights[line] = max(weight, weights.get(line, 0))
    return weights


def _topic_weight(node: Statement, whole: Statement, topic: frozenset[str]) -> float:
    if not topic.isdisjoint(fields_in(node) | names_in(node)):
        return _NAMES_TOPIC
    return _GUARDS_TOPIC * (not topic.isdisjoint(fields_in(whole)))


def _assigned_under(statement: Statement) -> set[str]:
    """Return the names that a statement sets, also in branches that did not run."""
    return {name for node in ast.walk(statement) for name in assigned_in(node)}


def _replaced_by(statement: Statement) -> set[str]:
    """Return the variables that a statement gives a new value, and does not just change."""
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AugAssign) else ()
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _added_to(statement: Statement) -> str | None:
    """Return the variable whose collection a statement adds to, as `rows.append(row)` does."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "add" | "update"))):
            return name
    return None


def _could_leave(statement: Statement) -> bool:
    """Whether a statement is a check that ends the function or skips an item when it holds."""
    return isinstance(statement, ast.If) and isinstance(statement.body[-1], _LEAVING)


def _has_effect(node: Statement) -> bool:
    """Whether a statement calls something for its effect, or sets an attribute or an item."""
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await)
    targets = node.targets if isinstance(node, ast.Assign) else []
    return is_call or any(isinstance(target, ast.Attribute | ast.Subscript) for target in targets)
