"""Ranks the project's functions that ran by how likely each is to have made the outcome, and quotes them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.points import Quote
from manydoor_profiler._analysis.profiles import Profile, file_and_line, is_test_file
from manydoor_profiler._analysis.syntax import lines_of
from manydoor_profiler._analysis.weights import Clues, telling_lines, weighed
from manydoor_profiler._analysis.wording import byte_size, one_line
from manydoor_profiler._trail import MAX_RETURNS

#: Code that runs for every request or test, whatever it is about.
_PLUMBING = (
    r"(?i)middleware|auth(?!or\b|ors)|login|session|token|api_?key|password|csrf|decorator|wrapper|locale"
    r"|context_processor|before_request|load_user|current_user|get_db|conftest|settings|config|create_app"
    r"|migrations/|\.setUp|\btest_\w+$|__(?:str|repr)__"
)
_DESCRIBING = ("__str__", "__repr__", "emit")
_MAX_OPERATIONS = 4
_MAX_CONSTANTS = 2
_MAX_STATEMENTS = 7
_ON_TOPIC, _NAMES_TOPIC = 5, 2
#: A statement's weight counts for this much less with each function that ranks above its own.
_PER_RANK = 0.8
#: The weights of a function's return, of a sign of lasting state, and of its other details.
_RETURN, _LASTING, _DETAIL = 3.5, 8, 3.5
_LEAST_WEIGHT = 1
_INDENT = "   "
_MADE_AT = "of the object made at"


class Ran(NamedTuple):
    """A function that returned."""

    function: Function
    name: str
    #: The statements at which it returned, the latest last.
    returns: list[str]
    callers: set[Function]
    #: The lines that called it.
    call_sites: set[str]
    #: Between 0 and 1, for the first and the last to return.
    lateness: float
    #: Whether it was no longer followed, and so may have gone on returning to the end.
    is_frequent: bool
    #: Whether an exception was being handled when it returned.
    was_handling: bool
    #: The lines of its file that ran.
    lines: set[int]
    remark: str = ""
    #: The words that the question seems to be about, and whether this function has to do with one.
    topic: frozenset[str] = frozenset()
    is_on_topic: bool = False
    #: For a method, the statement that made an object of its class, if just one did.
    made_at: str | None = None
    #: Whether it ran only while modules were imported.
    was_importing: bool = False
    #: Whether it is plumbing of the kind that failed, and so as likely a cause as any other code.
    is_akin: bool = False
    #: How well each line of its file sets failed tests apart.
    spectrum: Mapping[int, float] = {}

    @property
    def is_plumbing(self) -> bool:
        """Whether it runs for all work alike, going by its name, its file and when it ran."""
        return self.was_importing or is_plumbing(self.function.place, self.name)

    @property
    def apartness(self) -> float:
        """How well its most telling line sets failed tests apart, up to 1."""
        # What describes a failure runs only in the tests that fail.
        if self.function.name in _DESCRIBING:
            return 0
        return max((self.spectrum.get(line, 0) for line in self.function.lines), default=0)

    @property
    def interest(self) -> float:
        """How much it looks like code that computes a result. A getter has 0, and plumbing less."""
        function = self.function
        remembers = function.caches() or function.lasting_defaults() or function.shared_changes(self.lines)
        names_topic = not self.topic.isdisjoint(function.fields)
        bonus = 2 * bool(remembers) + _ON_TOPIC * self.is_on_topic + _NAMES_TOPIC * names_topic
        penalty = 5 if self.is_plumbing and not self.is_akin else 0
        return min(function.operations, _MAX_OPERATIONS) + bonus - penalty


def is_plumbing(place: str, name: str) -> bool:
    """Whether a function's file or name shows it to run for all work alike."""
    return is_test_file(file_and_line(place)[0]) or bool(re.search(_PLUMBING, f"{place} {name}"))


def trail_of(profiles: Sequence[Profile], functions: Functions) -> list[Ran]:
    """Return each function that returned in some profiles, the latest last."""
    steps = [step for profile in profiles for step in profile.parts.get("trail", {}).get("steps", ())]
    found: dict[Function, Ran] = {}
    lines_in: dict[str, set[int]] = defaultdict(set)
    for profile in profiles:
        for file, numbers in profile.parts.get("trail", {}).get("lines", {}).items():
            lines_in[file].update(numbers)
    for number, step in enumerate(steps, 1):
        function = functions.at(step["at"])
        place = function.statement_at(step["at"])
        earlier = found.pop(function, None)
        returns = [other for other in earlier.returns if other != place] if earlier else []
        callers = earlier.callers if earlier else set()
        call_sites = earlier.call_sites if earlier else set()
        if "from" in step:
            callers.add(functions.at(step["from"]))
            call_sites.add(step["from"])
        name = step["function"].rpartition("<locals>.")[2]
        found[function] = Ran(
            function,
            name,
            [*returns, place],
            callers,
            call_sites,
            number / len(steps),
            step["count"] >= MAX_RETURNS,
            "handling" in step,
            lines_in[file_and_line(place)[0]],
            was_importing="importing" in step and (earlier is None or earlier.was_importing),
        )
    makers = {ran.function.owner: ran.call_sites for ran in found.values() if ran.function.name == "__init__"}
    return [_with_maker(ran, makers.get(ran.function.owner, set())) for ran in found.values()]


def _with_maker(ran: Ran, places: set[str]) -> Ran:
    is_clear = len(places) == 1 and ran.function.owner is not None
    return ran._replace(made_at=min(places)) if is_clear else ran


def beneath(trail: Sequence[Ran], roots: Iterable[Function]) -> dict[Function, int]:
    """Return what some functions called, directly or not, each with the number of calls that lead to it."""
    called = defaultdict(list)
    for ran in trail:
        for caller in ran.callers:
            called[caller].append(ran.function)
    queue = [(root, 0) for root in roots]
    depths: dict[Function, int] = {}
    for function, depth in queue:
        for callee in called[function]:
            if callee not in depths:
                depths[callee] = depth + 1
                queue.append((callee, depth + 1))
    return depths


def listed(headline: str, ranked: Sequence[Ran], functions: Functions, room: int) -> list[str]:
    """Quote the weightiest lines of some functions, each under its function, in `room` bytes."""
    heads = [_INDENT + functions.quoted(_head(ran)) for ran in ranked]
    # An offer with no quote is of the function's return alone.
    offers: list[tuple[float, int, Quote | None]] = [
        (weight - _PER_RANK * rank, rank, quote)
        for rank, ran in enumerate(ranked)
        for quote, weight in _details(ran, functions).items()
    ]
    offers += [(_RETURN - _PER_RANK * rank if rank else math.inf, rank, None) for rank in range(len(ranked))]
    chosen: dict[int, dict[Quote, str]] = {}
    room -= byte_size(headline)
    for _, rank, quote in sorted(offers, key=lambda offer: -offer[0]):
        file = ranked[rank].function.file
        details = {quote: f"{_INDENT}  {functions.quoted(quote, inside=file)}"} if quote else {}
        size = byte_size(*details.values()) + (0 if rank in chosen else byte_size(heads[rank]))
        if size <= room:
            room -= size
            chosen.setdefault(rank, {}).update(details)
    lines = [headline]
    for rank in sorted(chosen):
        lines += [heads[rank], *(chosen[rank][quote] for quote in sorted(chosen[rank], key=_reading_order))]
    return lines if chosen else []


def listed_with_watch(headline: str, ranked: Sequence[Ran], functions: Functions, room: int) -> list[str]:
    """As `listed`, and offer to watch the best two."""
    lines = listed(headline, ranked, functions, room - byte_size(_watch_hint(ranked)))
    shown = [ran for ran in ranked if _INDENT + functions.quoted(_head(ran)) in lines]
    return [*lines, _watch_hint(shown)] if lines else []


def _watch_hint(ranked: Sequence[Ran]) -> str:
    watches = " ".join(f"--watch {ran.returns[-1]}" for ran in ranked[:2])
    return f"To see the values there: manydoor run {watches} -- COMMAND"


def _head(ran: Ran) -> Quote:
    return Quote(ran.returns[-1], one_line(f"{ran.name}(){ran.remark}:"))


def _reading_order(quote: Quote) -> tuple[bool, tuple[str, int]]:
    return quote.label in ("using", _MADE_AT), file_and_line(quote.place)


def _details(ran: Ran, functions: Functions) -> dict[Quote, float]:
    """Return the lines that say something about a function's result, each with its weight."""
    function, last = ran.function, ran.returns[-1]
    changes = function.shared_changes(ran.lines)[:1]
    statements = statements_behind(last, Clues(ran.lines, ran.topic, ran.spectrum), functions)
    for place in (*changes, *ran.returns[-2:]):
        statements.pop(place, None)
    best = sorted(statements, key=lambda place: -statements[place])[:_MAX_STATEMENTS]
    constants = function.constants_behind([*changes, last, *best[:2]], functions.constants, _MAX_CONSTANTS)
    lasting = [
        *(Quote(place, "cached by") for place in function.caches()),
        *(Quote(place, "with a default that is made once at") for place in function.lasting_defaults()[:1]),
        *(Quote(place, "changing shared state at") for place in changes if place != last),
    ]
    others = [
        *(Quote(place, "or") for place in ran.returns[-2:-1]),
        *(Quote(place, "using") for place in constants),
        *([Quote(ran.made_at, _MADE_AT)] if ran.made_at and not ran.is_plumbing else []),
    ]
    ending = next(
        (lines_of(node) for node in function.statements if node.lineno == file_and_line(last)[1]), ()
    )
    after = {
        Quote(place, "with" if file_and_line(place)[1] in ending else "after"): statements[place]
        for place in best
    }
    return dict.fromkeys(lasting, _LASTING) | after | dict.fromkeys(others, _DETAIL)


def statements_behind(place: str, clues: Clues, functions: Functions) -> dict[str, float]:
    """Weigh the statements that ran before a place in its function, and what a quote would cut off them."""
    function = functions.at(place)
    _, line = file_and_line(place)
    weights = weighed(function, line, clues)
    heaviest = max(weights.values(), default=_RETURN)
    for node in function.that_ran(clues.lines_run | {line}):
        if len(lines_of(node)) == 1:
            continue
        shown = functions.code(f"{function.file}:{node.lineno}")
        for part, weight in sorted(telling_lines(node, clues.topic).items()):
            code = functions.code(f"{function.file}:{part}")
            if part > node.lineno and code not in shown:
                shown += code
                weights[part] = weights.get(node.lineno, heaviest) - 1 + weight / 2
    return {f"{function.file}:{line}": weight for line, weight in weights.items() if weight > _LEAST_WEIGHT}
