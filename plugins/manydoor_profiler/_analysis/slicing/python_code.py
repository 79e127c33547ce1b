"""Fills a passage with the lines of Python code, and links them to each other."""

import ast
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from manydoor_profiler._analysis.shared_state import Definition
from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.clauses import Clause, clauses_of
from manydoor_profiler._analysis.slicing.passages import Line, Passage
from manydoor_profiler._analysis.syntax import assigned_in, is_operation

_SHORT_STATEMENT_LINES = 6
_SHORT_COMMENT_LINES = 2
#: Of a branch that was not taken, this many lines show what it would have done.
_SKIPPED_LINES = 2
_MAX_ASSIGNMENTS_OF_USE = 6
#: A text such as "-author__name", and not a sentence.
_NAMES_IN_TEXT = r"-?\w+"


def fill(
    passage: Passage, statements: Sequence[ast.stmt], source: Sequence[str], lines_run: set[int] | None = None
) -> None:
    """Add the lines of one definition, or of a script's statements. Without `lines_run`, all count as run."""
    clauses = list(clauses_of(statements, source))
    not_run = set() if lines_run is None else _not_run(clauses, lines_run)
    lines_in: dict[ast.AST | None, list[Line]] = {None: []}
    skipped = 0
    for clause in clauses:
        numbers = [number for number in clause.span if source[number - 1].strip()]
        lines_in[clause.node] = [passage.add(number, source[number - 1]) for number in numbers]
        for line in lines_in[clause.node]:
            line.has_run = clause.node not in not_run
            skipped = 0 if line.has_run else skipped + 1
            line.is_aside = skipped > _SKIPPED_LINES
    if len(statements) == 1 and clauses:
        _name_head(passage, statements[0])
    for clause in clauses:
        _note_names(clause, passage)
        _link_clause(lines_in[clause.node], lines_in[clause.parent])
        _add_lines_above(lines_in[clause.node][0], source)
        _link_to_head(clause.node, lines_in[clause.node][0])
    if passage.kind == "function":
        _link_variables(clauses, passage)


def _not_run(clauses: list[Clause], lines_run: set[int]) -> set[ast.AST]:
    """Return the statements of a function that did not run. Python does not report all that do."""
    not_run = {clause.node for clause in clauses if clause.parent and lines_run.isdisjoint(clause.span)}
    for clause, following in reversed(list(pairwise(clauses))):
        if _has_no_instruction(clause.node) and following.node not in not_run:
            not_run.discard(clause.node)
    class_bodies: set[ast.AST] = set()
    for clause in clauses:
        if isinstance(clause.parent, ast.ClassDef) or clause.parent in class_bodies:
            class_bodies.add(clause.node)
            if clause.parent not in not_run:
                not_run.discard(clause.node)
    return not_run


def _has_no_instruction(node: ast.AST) -> bool:
    """Whether a statement only declares something, so that Python never reports its line."""
    return isinstance(node, ast.Global | ast.Nonlocal) or (isinstance(node, ast.AnnAssign) and not node.value)


def _name_head(passage: Passage, statement: ast.stmt) -> None:
    passage.head = passage.lines[statement.lineno]
    if isinstance(statement, Definition | ast.ClassDef):
        passage.head.description = ast.get_docstring(statement) or ""


def _nodes_with_lines(clause: Clause, passage: Passage) -> Iterator[tuple[Line, ast.AST]]:
    return ((passage.lines[number], node) for number, node in clause.nodes() if number in passage.lines)


def _note_names(clause: Clause, passage: Passage) -> None:
    for line, node in _nodes_with_lines(clause, passage):
        line.operations += is_operation(node)
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                line.defines.add(name)
            case ast.Name(name, ast.Store()) if passage.kind == "class":
                line.defines.add(name)
            case ast.Attribute(_, name, ast.Store()) | ast.keyword(str(name)):
                line.defines.add(name)
            case ast.Subscript(_, ast.Constant(str(name)), ast.Store()):
                line.defines.add(name)
            case ast.Dict(keys):
                _note_keys(keys, passage)
            case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()):
                line.uses.add(name)
            case ast.Constant(str(text)) if re.fullmatch(_NAMES_IN_TEXT, text):
                line.uses.update(text.lstrip("-").split("__"))


def _note_keys(keys: Sequence[ast.expr | None], passage: Passage) -> None:
    for key in keys:
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.lineno in passage.lines:
            passage.lines[key.lineno].defines.add(key.value)


def _link_clause(lines: list[Line], opening: list[Line]) -> None:
    """Link the lines of a clause to each other, and to the `opening` of the block that holds it."""
    first = lines[0]
    is_short = len(lines) <= _SHORT_STATEMENT_LINES
    strength = weights.WITHIN_SHORT_STATEMENT if is_short else weights.WITHIN_LONG_STATEMENT
    for line in lines:
        needed = lines if is_short else [first, lines[-1]]
        for other in needed:
            line.link(other, strength)
        first.link(line, strength)
        line.context += [*needed, *opening[:1]]
    if opening and first.passage.head not in opening:
        opening[0].link(first, weights.TO_BRANCH)
        for line in lines:
            line.link(opening[0], weights.TO_CONDITION)


def _add_lines_above(first: Line, source: Sequence[str]) -> None:
    """Add the comment that says what a clause is meant to do, and an `else`, which has no node."""
    number = first.number - 1
    while number > 0 and source[number - 1].lstrip().startswith("#"):
        number -= 1
    comment = range(number + 1, first.number)
    first.description += " ".join(source[above - 1] for above in comment)
    shown = list(comment) if first.has_run and len(comment) <= _SHORT_COMMENT_LINES else []
    if number > 0 and source[number - 1].strip() in ("else:", "finally:"):
        shown.append(number)
    for above in shown:
        line = first.passage.add(above, source[above - 1])
        line.has_run, line.is_aside = first.has_run, first.is_aside
        line.context.append(first)
        first.context.append(line)


def _link_to_head(node: ast.AST, line: Line) -> None:
    """Link the line that names a function or a class to a clause of its body."""
    head = line.passage.head
    if head is None:
        return
    if line.passage.kind != "function":
        head.link(line, weights.TO_ATTRIBUTE)
    else:
        head.link(line, _part_in_outcome(node))
        line.link(head, weights.TO_DEF)


def _part_in_outcome(node: ast.AST) -> float:
    match node:
        case ast.Return() | ast.Raise() | ast.Expr(ast.Yield() | ast.YieldFrom()):
            return weights.TO_RESULT
        case ast.Expr() | ast.Assign([ast.Attribute() | ast.Subscript(), *_]) | ast.AugAssign() | ast.If():
            return weights.TO_EFFECT
    return weights.TO_OTHER_LINE


def _link_variables(clauses: list[Clause], passage: Passage) -> None:
    """Link each use of a local variable to the nearest lines that set or change it, and those to the use."""
    local, parameters = set(), set()
    setters: dict[str, dict[Line, None]] = defaultdict(dict)
    users: dict[str, dict[Line, None]] = defaultdict(dict)
    for clause in clauses:
        changed = assigned_in(clause.node)
        # `totals["a"] = 1` changes `totals`, and does not depend on its other items.
        targets = getattr(clause.node, "targets", ())
        holders = [target.value for target in targets if isinstance(target, ast.Subscript)]
        for line, node in _nodes_with_lines(clause, passage):
            match node:
                case ast.arg(name):
                    parameters.add(name)
                    setters[name][line] = None
                case ast.Name(name, ast.Store()):
                    local.add(name)
                    setters[name][line] = None
                case ast.Name(name) if node in holders:
                    setters[name][line] = None
                case ast.Name(name):
                    users[name][line] = None
                    if name in changed:
                        setters[name][line] = None
    for name in sorted((local | parameters) - {"self", "cls"}):
        if name in parameters:
            passage.parameter_users += users[name]
        candidates = [line for line in setters[name] if line is not passage.head]
        for user in users[name]:
            user.uses.discard(name)
            for setter in _nearest(candidates, user):
                user.link(setter, weights.TO_ASSIGNMENT)
                setter.link(user, weights.TO_USE)


def _nearest(lines: list[Line], to: Line) -> list[Line]:
    """Return those of some lines, which are in order, that lie just above another, and the next below."""
    after = bisect_right(lines, to.number, key=lambda line: line.number)
    return lines[max(0, after - _MAX_ASSIGNMENTS_OF_USE) : after + 1]
