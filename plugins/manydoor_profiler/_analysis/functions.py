"""What the source of a project's function shows: how much it computes, and which lines make its result."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from manydoor_profiler._analysis.profiles import file_and_line
from manydoor_profiler._analysis.sources import Sources

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_OPERATIONS = (ast.Compare, ast.BinOp, ast.BoolOp, ast.IfExp, ast.comprehension, ast.Slice, ast.AugAssign)
#: Calls that choose, order, count or convert.
_COMPUTING_CALL = (
    r"filter\w*|exclude|where|order_by|distinct|annotate|aggregate|limit|offset|join|sorted|sort|sum|min|max"
    r"|round|quantize|int|any|all|replace|astimezone|timedelta|sub|split|\w?strip|lower|upper|setdefault"
)
_SIMPLE_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return)


class Function:
    """A function of the project. It has no `node` if its source cannot be read."""

    def __init__(self, place: str, node: _Definition | None = None, module: ast.Module | None = None) -> None:
        self.place = place
        self.node = node
        self.module = module

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and other.place == self.place

    def __hash__(self) -> int:
        return hash(self.place)

    @cached_property
    def operations(self) -> int:
        """How many conditions, sums, filters and conversions it holds."""
        return sum(map(_operations, self.node.body)) if self.node else 0

    def mentions(self, word: str) -> bool:
        """Whether it uses a name that a word ends with, such as `Order` for the table `shop_order`."""
        plain = word.replace("_", "").lower().removesuffix("s")
        names = {name.lower().removesuffix("s") for name in _names(self.node)} if self.node else set()
        return any(len(name) > 3 and plain.endswith(name) for name in names)

    def statement_at(self, place: str) -> str:
        """Return where the statement that holds a place begins."""
        file, line = file_and_line(place)
        holding = [node for node in self._statements if node.lineno <= line <= (node.end_lineno or 0)]
        return f"{file}:{holding[0].lineno}" if holding else place

    def workings(self, place: str, lines_run: set[int]) -> list[str]:
        """Return the places above a return that ran and computed something, those that feed it first."""
        file, line = file_and_line(place)
        statements = self._statements
        wanted = {name for node in statements if node.lineno == line for name in _names(node)}
        weights = {}
        for node in reversed([node for node in statements if node.lineno < line]):
            has_run = not lines_run.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
            if isinstance(node, ast.Return) or not has_run:
                continue
            feeds = not wanted.isdisjoint(_assigned(node))
            if feeds:
                wanted |= _names(node)
            operations = _operations(node)
            has_call = any(isinstance(inner, ast.Call) for inner in ast.walk(node))
            if operations or (feeds and has_call):
                weights[f"{file}:{node.lineno}"] = min(operations, 3) + 2 * feeds
        return sorted(weights, key=lambda found: -weights[found])

    def condition_of(self, place: str) -> str | None:
        """Return where the innermost `if` is whose first branch holds a place."""
        file, line = file_and_line(place)
        branches = [node for node in ast.walk(self.node) if isinstance(node, ast.If)] if self.node else []
        holding = [
            node for node in branches if node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0)
        ]
        return f"{file}:{holding[-1].test.lineno}" if holding else None

    def caches(self) -> list[str]:
        """Return the places of its decorators that remember results, which may then be stale or shared."""
        file = file_and_line(self.place)[0]
        decorators = self.node.decorator_list if self.node else []
        return [f"{file}:{node.lineno}" for node in decorators if re.search("cache|memo", ast.unparse(node))]

    def constants_in(self, places: list[str]) -> list[str]:
        """Return where its module sets the upper-case names that the statements at some places use."""
        file = file_and_line(self.place)[0]
        chosen = [node for node in self._statements if f"{file}:{node.lineno}" in places]
        used = {name for node in chosen for name in _names(node) if name.isupper()}
        top_level = self.module.body if self.module else []
        return [f"{file}:{node.lineno}" for node in top_level if not used.isdisjoint(_assigned(node))]

    @cached_property
    def _statements(self) -> list[ast.stmt | ast.expr]:
        """Its simple statements and the conditions of its branches, from the top."""
        found: list[ast.stmt | ast.expr] = []
        for node in ast.walk(self.node) if self.node else ():
            if isinstance(node, _SIMPLE_STATEMENTS):
                found.append(node)
            elif isinstance(node, ast.If | ast.While):
                found.append(node.test)
            elif isinstance(node, ast.For):
                found.append(node.iter)
        return sorted(found, key=lambda node: node.lineno)


#: A reply has one `Sources`, so each file is parsed once however many profiles the reply is about.
_parsed: WeakKeyDictionary[Sources, dict[str, list[tuple[range, Function]]]] = WeakKeyDictionary()


class Functions:
    """Finds the function that holds a place, in the files as they were at the time `recorded`."""

    def __init__(self, sources: Sources, recorded: float) -> None:
        self._sources = sources
        self._recorded = recorded
        self._in_file = _parsed.setdefault(sources, {})

    def at(self, place: str) -> Function:
        """Return the innermost function round a place, or one that stands for that place alone."""
        file, line = file_and_line(place)
        if not file.endswith(".py") or not self._sources.lines(place, self._recorded):
            return Function(place)
        if file not in self._in_file:
            self._in_file[file] = list(self._parse(file))
        holding = [function for lines, function in self._in_file[file] if line in lines]
        return holding[-1] if holding else Function(place)

    def _parse(self, file: str) -> Iterator[tuple[range, Function]]:
        """Yield each function of a file with its lines, outer ones first."""
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.parse("\n".join(self._sources.lines(f"{file}:1", self._recorded)))
        except (SyntaxError, ValueError, RecursionError):  # The app's Python may be newer than this one.
            return
        for node in ast.walk(module):
            if isinstance(node, _Definition):
                lines = range(_first(node), (node.end_lineno or 0) + 1)
                yield lines, Function(f"{file}:{node.lineno}", node, module)


def _first(node: _Definition) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _operations(tree: ast.AST) -> int:
    return sum(isinstance(node, _OPERATIONS) or _is_computing_call(node) for node in ast.walk(tree))


def _is_computing_call(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    return bool(re.fullmatch(_COMPUTING_CALL, name))


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {"self", "cls"}


def _assigned(statement: ast.AST) -> set[str]:
    """Return the names that a statement sets, or may change by calling a method."""
    if isinstance(statement, ast.Assign):
        return {name for target in statement.targets for name in _names(target)}
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        return _names(statement.target)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return _names(statement.value.func)
    return set()
