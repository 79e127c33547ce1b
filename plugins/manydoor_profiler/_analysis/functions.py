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
from manydoor_profiler._analysis.syntax import (
    Statement,
    assigned_in,
    field_of,
    fields_in,
    lines_of,
    names_in,
    operations_in,
)

_SIMPLE_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.Delete, ast.Assert)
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
        return sum(map(operations_in, self.node.body)) if self.node else 0

    @cached_property
    def fields(self) -> set[str]:
        """Its own name, the attributes, keys and keywords that it names, and the classes that it calls."""
        if self.node is None:
            return set()
        return {self.name} | fields_in(self.node) - {ast.get_docstring(self.node, clean=False)}

    def texts_with(self, words: set[str]) -> set[str]:
        """Return its string literals that hold one of some words."""
        return {field for field in self.fields if not words.isdisjoint(re.findall(r"\w+", field))}

    def fields_at(self, place: str) -> set[str]:
        """Return the fields of the statement at a place, and the class whose method holds it."""
        statement = self.statement_at(place)
        nodes = [node for node in self.statements if self._place(node) == statement]
        owners = {self.owner.name} if self.owner else set()
        return owners.union(*map(fields_in, nodes))

    def places_naming(self, words: frozenset[str], lines_run: set[int]) -> list[str]:
        """Return the lines of the statements that ran and name one of some words.

        Of a long statement, such as a dict with an item on each line, only the line with the word counts.
        """
        lines: list[int] = []
        for statement in self.that_ran(lines_run):
            naming = [node for node in ast.walk(statement) if field_of(node) in words]
            span = range(statement.lineno, (statement.end_lineno or 0) + 1)
            if len(span) > _SHORT_STATEMENT_LINES:
                lines += (getattr(node, "lineno", statement.lineno) for node in naming)
            elif naming:
                lines += span
        return [f"{self.file}:{line}" for line in lines]

    def shared_changes(self, lines_run: set[int]) -> list[str]:
        """Return the places of the statements that ran and changed something that outlives the call."""
        state = self._shared_state
        return [self._place(node) for node in self.that_ran(lines_run) if state and state.is_changed_by(node)]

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
        names = {name.lower().removesuffix("s") for name in names_in(self.node)} if self.node else set()
        return any(len(name) > 3 and plain.endswith(name) for name in names)

    def statement_at(self, place: str) -> str:
        """Return where the statement that holds a place begins."""
        file, line = file_and_line(place)
        holding = [node for node in self.statements if node.lineno <= line <= (node.end_lineno or 0)]
        return f"{file}:{holding[0].lineno}" if holding else place

    def feeding(self, place: str, lines_run: set[int]) -> list[str]:
        """Return the assignments that ran and fed a place with a call's result, latest first."""
        _, line = file_and_line(place)
        wanted = {name for node in self.statements if line in lines_of(node) for name in names_in(node)}
        places = []
        for node in reversed(self.that_ran(lines_run)):
            is_above = lines_of(node).stop <= line
            if is_above and not isinstance(node, ast.Expr) and not wanted.isdisjoint(assigned_in(node)):
                wanted |= names_in(node)
                if any(isinstance(inner, ast.Call) for inner in ast.walk(node)):
                    places.append(self._place(node))
        return places

    def condition_of(self, place: str) -> str | None:
        """Return where the innermost `if` is whose first branch holds a place."""
        file, line = file_and_line(place)
        branches = [node for node in ast.walk(self.node) if isinstance(node, ast.If)] if self.node else []
        holding = [
            node for node in branches if node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0)
        ]
        return f"{file}:{holding[-1].test.lineno}" if holding else None

    def is_condition_at(self, place: str) -> bool:
        """Whether the condition of an `if` holds a place."""
        _, line = file_and_line(place)
        return any(
            line in lines_of(node) and isinstance(branch, ast.If) for node, branch in self.branches.items()
        )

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
            statements = [node for node in self.statements if self._place(node) == place]
            if found := constants.read_by(self.file, statements, self.owner, hidden):
                return [constant.place for constant in constants.chain(found[0], most)]
        return []

    def _place(self, node: Statement) -> str:
        return f"{self.file}:{node.lineno}"

    def that_ran(self, lines_run: set[int]) -> list[Statement]:
        """Return its statements that have one of some lines."""
        return [node for node in self.statements if not lines_run.isdisjoint(lines_of(node))]

    @cached_property
    def _shared_state(self) -> SharedState | None:
        return SharedState(self.node, self.owner) if self.node else None

    @cached_property
    def statements(self) -> list[Statement]:
        """Its simple statements and the conditions of its branches, from the top."""
        nodes = ast.walk(self.node) if self.node else ()
        simple = [node for node in nodes if isinstance(node, _SIMPLE_STATEMENTS)]
        return sorted([*simple, *self.branches], key=lambda node: node.lineno)

    @cached_property
    def branches(self) -> dict[Statement, ast.stmt]:
        """Each `if` and loop that it holds, by its condition or its items."""
        found: dict[Statement, ast.stmt] = {}
        for node in ast.walk(self.node) if self.node else ():
            if isinstance(node, ast.If | ast.While):
                found[node.test] = node
            elif isinstance(node, ast.For):
                found[node.iter] = node
        return found


#: A reply has one `Sources`, so each file is parsed once however many profiles the reply is about.
_parsed: WeakKeyDictionary[Sources, dict[str, list[Function]]] = WeakKeyDictionary()


class Functions:
    """Finds the function that holds a place, in the files as they were at the time `recorded`."""

    def __init__(self, sources: Sources, recorded: float) -> None:
        self._sources = sources
        self._recorded = recorded
        self.modules = Modules(sources, recorded)
        self.constants = Constants(self.modules)
        self._in_file = _parsed.setdefault(sources, {})

    def at(self, place: str) -> Function:
        """Return the innermost function round a place, or one that stands for that place alone."""
        file, line = file_and_line(place)
        if not file.endswith(".py") or not self._sources.lines(place, self._recorded):
            return Function(place)
        holding = [function for function in self.defined_in(file) if line in function.lines]
        return holding[-1] if holding else Function(place)

    def code(self, place: str) -> str:
        """Return the source that is quoted for a place."""
        return self._sources.code(place, self._recorded)

    def lines(self, place: str) -> list[str]:
        """Return the lines of a place's file."""
        return self._sources.lines(place, self._recorded)

    def defined_in(self, file: str) -> list[Function]:
        """Return the functions of a file, outer ones first."""
        if file not in self._in_file:
            self._in_file[file] = list(self._functions_in(file))
        return self._in_file[file]

    def quoted(self, quote: Quote, inside: str = "") -> str:
        """Return a quote's label, place and source as one line. The file `inside` is not named again."""
        file, line = file_and_line(quote.place)
        if file == inside:
            return f"{quote.label} line {line}  {self.code(quote.place)}"
        return quoted(quote, self._sources, self._recorded)

    def _functions_in(self, file: str) -> Iterator[Function]:
        """Yield each function of a file, outer ones first."""
        owners: dict[ast.AST, ast.ClassDef] = {}
        for node in ast.walk(self.modules.tree(file)):
            if isinstance(node, ast.ClassDef):
                owners |= dict.fromkeys(node.body, node)
            elif isinstance(node, Definition):
                yield Function(f"{file}:{node.lineno}", node, owners.get(node))


def _first(node: Definition) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno
