"""What the source of a project's function shows: how much it computes, and which lines make its result."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from manydoor_profiler._analysis.constants import Constants
from manydoor_profiler._analysis.modules import Modules
from manydoor_profiler._analysis.points import Quote, quoted
from manydoor_profiler._analysis.profiles import file_and_line
from manydoor_profiler._analysis.shared_state import (
    Definition,
    SharedState,
    defaults_of,
    is_container,
    local_names,
)
from manydoor_profiler._analysis.sources import Sources

_OPERATIONS = (ast.Compare, ast.BinOp, ast.BoolOp, ast.IfExp, ast.comprehension, ast.Slice, ast.AugAssign)
#: Calls that choose, order, count or convert.
_COMPUTING_CALL = (
    r"filter\w*|exclude|where|order_by|distinct|annotate|aggregate|limit|offset|join|sorted|sort|sum|min|max"
    r"|round|quantize|int|any|all|replace|astimezone|timedelta|sub|split|\w?strip|lower|upper|setdefault"
)
_SIMPLE_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.Delete)
_SHORT_STATEMENT_LINES = 4
#: A default that holds one of these keeps the moment of its import.
_MOMENT = r"now\(|today\(|time\(\)|uuid|random"


class Function:
    """A function of the project. It has no `node` if its source cannot be read."""

    def __init__(self, place: str, node: Definition | None = None, owner: ast.ClassDef | None = None) -> None:
        self.place = place
        self.file = file_and_line(place)[0]
        self.node = node
        self.name = node.name if node else ""
        #: From its first decorator to its end.
        self.lines = range(_first(node), (node.end_lineno or 0) + 1) if node else range(0)
        #: The class whose method it is.
        self.owner = owner

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and other.place == self.place

    def __hash__(self) -> int:
        return hash(self.place)

    @cached_property
    def operations(self) -> int:
        """How many conditions, sums, filters and conversions it holds."""
        return sum(map(_operations, self.node.body)) if self.node else 0

    @cached_property
    def fields(self) -> set[str]:
        """Its own name, the attributes, keys and keywords that it names, and the classes that it calls."""
        return {self.name} | _fields(self.node) if self.node else set()

    def fields_at(self, place: str) -> set[str]:
        """Return the fields of the statement at a place, and the class whose method holds it."""
        statement = self.statement_at(place)
        nodes = [node for node in self._statements if self._place(node) == statement]
        owners = {self.owner.name} if self.owner else set()
        return owners.union(*map(_fields, nodes))

    def places_naming(self, words: frozenset[str], lines_run: set[int]) -> list[str]:
        """Return the lines of the statements that ran and name one of some words.

        Of a long statement, such as a dict with an item on each line, only the line with the word counts.
        """
        lines: list[int] = []
        for statement in self._that_ran(lines_run):
            naming = [node for node in ast.walk(statement) if _field_of(node) in words]
            span = range(statement.lineno, (statement.end_lineno or 0) + 1)
            if len(span) > _SHORT_STATEMENT_LINES:
                lines += (getattr(node, "lineno", statement.lineno) for node in naming)
            elif naming:
                lines += span
        return [f"{self.file}:{line}" for line in lines]

    def shared_changes(self, lines_run: set[int]) -> list[str]:
        """Return the places of the statements that ran and changed something that outlives the call."""
        state = self._shared_state
        return [
            self._place(node) for node in self._that_ran(lines_run) if state and state.is_changed_by(node)
        ]

    def lasting_defaults(self) -> list[str]:
        """Return the places of its defaults that were probably meant to be made for each call."""
        defaults = defaults_of(self.node).values() if self.node else ()
        lasting = [
            value for value in defaults if is_container(value) or re.search(_MOMENT, ast.unparse(value))
        ]
        # FastAPI's `Query(default_factory=...)` and its like are made once on purpose.
        return [self._place(value) for value in lasting if "factory" not in ast.unparse(value)]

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

    def workings(self, place: str, lines_run: set[int], *, only_feeding: bool = False) -> list[str]:
        """Return the places above a return that ran and computed something, those that feed it first."""
        _, line = file_and_line(place)
        wanted = {name for node in self._statements if node.lineno == line for name in _names(node)}
        weights = {}
        for node in reversed(self._that_ran(lines_run)):
            if node.lineno >= line or isinstance(node, ast.Return):
                continue
            feeds = not wanted.isdisjoint(_assigned(node))
            if only_feeding and not feeds:
                continue
            if feeds:
                wanted |= _names(node)
            operations = _operations(node)
            has_call = any(isinstance(inner, ast.Call) for inner in ast.walk(node))
            if operations or (feeds and has_call):
                weights[self._place(node)] = min(operations, 3) + 2 * feeds
        return sorted(weights, key=lambda found: -weights[found])

    def condition_of(self, place: str) -> str | None:
        """Return where the innermost `if` is whose first branch holds a place."""
        file, line = file_and_line(place)
        branches = [node for node in ast.walk(self.node) if isinstance(node, ast.If)] if self.node else []
        holding = [
            node for node in branches if node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0)
        ]
        return f"{file}:{holding[-1].test.lineno}" if holding else None

    def raises_at(self, place: str) -> bool:
        """Whether a `raise` statement holds a place."""
        _, line = file_and_line(place)
        raises = [node for node in ast.walk(self.node) if isinstance(node, ast.Raise)] if self.node else []
        return any(node.lineno <= line <= (node.end_lineno or 0) for node in raises)

    def caches(self) -> list[str]:
        """Return the places of its decorators that remember results, which may then be stale or shared."""
        decorators = self.node.decorator_list if self.node else []
        return [self._place(node) for node in decorators if re.search("cache|memo", ast.unparse(node))]

    def constants_behind(self, places: Iterable[str], constants: Constants, most: int) -> list[str]:
        """Return the places of the first constant that some statements read, and of what it is made from."""
        hidden = local_names(self.node) if self.node else ()
        for place in places:
            statements = [node for node in self._statements if self._place(node) == place]
            if found := constants.read_by(self.file, statements, self.owner, hidden):
                return [constant.place for constant in constants.chain(found[0], most)]
        return []

    def _place(self, node: ast.stmt | ast.expr) -> str:
        return f"{self.file}:{node.lineno}"

    def _that_ran(self, lines_run: set[int]) -> list[ast.stmt | ast.expr]:
        return [
            node
            for node in self._statements
            if not lines_run.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
        ]

    @cached_property
    def _shared_state(self) -> SharedState | None:
        return SharedState(self.node, self.owner) if self.node else None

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
_parsed: WeakKeyDictionary[Sources, dict[str, list[Function]]] = WeakKeyDictionary()


class Functions:
    """Finds the function that holds a place, in the files as they were at the time `recorded`."""

    def __init__(self, sources: Sources, recorded: float) -> None:
        self._sources = sources
        self._recorded = recorded
        self._modules = Modules(sources, recorded)
        self.constants = Constants(self._modules)
        self._in_file = _parsed.setdefault(sources, {})

    def at(self, place: str) -> Function:
        """Return the innermost function round a place, or one that stands for that place alone."""
        file, line = file_and_line(place)
        if not file.endswith(".py") or not self._sources.lines(place, self._recorded):
            return Function(place)
        if file not in self._in_file:
            self._in_file[file] = list(self._functions_in(file))
        holding = [function for function in self._in_file[file] if line in function.lines]
        return holding[-1] if holding else Function(place)

    def quoted(self, quote: Quote) -> str:
        """Return a quote's label, place and source as one line."""
        return quoted(quote, self._sources, self._recorded)

    def _functions_in(self, file: str) -> Iterator[Function]:
        """Yield each function of a file, outer ones first."""
        owners: dict[ast.AST, ast.ClassDef] = {}
        for node in ast.walk(self._modules.tree(file)):
            if isinstance(node, ast.ClassDef):
                owners |= dict.fromkeys(node.body, node)
            elif isinstance(node, Definition):
                yield Function(f"{file}:{node.lineno}", node, owners.get(node))


def _first(node: Definition) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _fields(tree: ast.AST) -> set[str]:
    return {field for node in ast.walk(tree) if (field := _field_of(node))}


def _field_of(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
            return name
        case ast.Call(func=ast.Name(id=name)) if name[0].isupper():
            return name
    return None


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
