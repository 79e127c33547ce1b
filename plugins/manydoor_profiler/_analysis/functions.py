"""The project's functions, and what their source shows to outlive a call."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from manydoor_profiler._analysis.bindings import Bindings
from manydoor_profiler._analysis.modules import Modules
from manydoor_profiler._analysis.points import Quote, quoted
from manydoor_profiler._analysis.profiles import file_and_line
from manydoor_profiler._analysis.shared_state import Definition, SharedState, defaults_of, is_container
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.syntax import last_name, lines_of, statements_in

_SIMPLE_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.Delete, ast.Assert)
#: A default that calls one of these keeps the moment of its import.
_MOMENT = r"(?:utc)?now|today|time|uuid\d|rand\w*|choice"


class Function:
    """A function of the project."""

    def __init__(self, file: str, node: Definition, owner: ast.ClassDef | None) -> None:
        self.file = file
        self.node = node
        self.name = node.name
        #: From its first decorator to its end.
        self.lines = lines_of(node)
        #: The class whose method it is.
        self.owner = owner
        self.is_async = isinstance(node, ast.AsyncFunctionDef)

    def shared_changes(self, lines_run: set[int]) -> list[str]:
        """Return the places of the statements that ran and changed something that outlives the call."""
        return [self._place(node) for node in self._changes if not lines_run.isdisjoint(lines_of(node))]

    def lasting_defaults(self) -> list[str]:
        """Return the places of its defaults that were probably meant to be made for each call."""
        defaults = defaults_of(self.node).values()
        return [self._place(value) for value in defaults if is_container(value) or _keeps_moment(value)]

    def caches(self) -> list[str]:
        """Return the places of its decorators that remember results, which may then be stale or shared."""
        decorators = self.node.decorator_list
        return [self._place(node) for node in decorators if re.search("cache|memo", ast.unparse(node))]

    def _place(self, node: ast.stmt | ast.expr) -> str:
        return f"{self.file}:{node.lineno}"

    @cached_property
    def _changes(self) -> list[ast.stmt]:
        state = SharedState(self.node, self.owner)
        statements = (node for node in ast.walk(self.node) if isinstance(node, _SIMPLE_STATEMENTS))
        return sorted(filter(state.is_changed_by, statements), key=lambda node: node.lineno)


class Functions:
    """Finds the functions of the project's files, as they were at the time `recorded`."""

    def __init__(self, sources: Sources, recorded: float, loaded_settings: Collection[str] = ()) -> None:
        self._sources = sources
        self._recorded = recorded
        self.modules = Modules(sources, recorded, loaded_settings)
        self.bindings = Bindings(self.modules)
        self._in_file: dict[str, list[Function]] = {}
        self._at_line: dict[str, dict[int, Function]] = {}

    def at(self, place: str) -> Function | None:
        """Return the innermost function round a place."""
        file, line = file_and_line(place)
        if file not in self._at_line:
            defined = self.defined_in(file)
            self._at_line[file] = {number: function for function in defined for number in function.lines}
        return self._at_line[file].get(line)

    def defined_in(self, file: str) -> list[Function]:
        """Return the functions of a file, outer ones first."""
        if file not in self._in_file:
            self._in_file[file] = list(self._functions_in(file))
        return self._in_file[file]

    def that_ran(self, file: str, lines_run: set[int]) -> list[Function]:
        """Return the functions of a file whose bodies have some lines. A `def` itself runs without a call."""
        holders = ((line, self.at(f"{file}:{line}")) for line in sorted(lines_run))
        called = (function for line, function in holders if function and line >= function.node.body[0].lineno)
        return list(dict.fromkeys(called))

    def source(self, file: str) -> list[str]:
        """Return the lines of a file without its secrets, or none if they cannot be quoted."""
        return self._sources.redacted(file, self._recorded)

    def quoted(self, quote: Quote) -> str:
        """Return a quote's label, place and source as one line."""
        return quoted(quote, self._sources, self._recorded)

    def _functions_in(self, file: str) -> Iterator[Function]:
        """Yield each function of a file, outer ones first."""
        owners: dict[ast.AST, ast.ClassDef] = {}
        for node in statements_in(self.modules.tree(file)):
            if isinstance(node, ast.ClassDef):
                owners |= dict.fromkeys(node.body, node)
            elif isinstance(node, Definition):
                yield Function(file, node, owners.get(node))


def _keeps_moment(default: ast.expr) -> bool:
    calls = (node for node in ast.walk(default) if isinstance(node, ast.Call))
    return any(re.fullmatch(_MOMENT, last_name(call.func)) for call in calls)
