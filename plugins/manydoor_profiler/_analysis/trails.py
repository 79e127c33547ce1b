"""Ranks the project's functions that ran by how likely each is to have made the outcome, and quotes them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.points import Quote
from manydoor_profiler._analysis.profiles import Profile, file_and_line
from manydoor_profiler._analysis.wording import byte_size, one_line
from manydoor_profiler._trail import MAX_RETURNS

#: Code that runs for every request or test, whatever it is about.
_PLUMBING = (
    r"(?i)middleware|auth(?!or\b|ors)|login|session|token|api_?key|password|csrf|decorator|wrapper|locale"
    r"|context_processor|before_request|load_user|current_user|get_db|conftest|settings|config|create_app"
    r"|migrations/|\.setUp|\btest_\w+$|__(?:str|repr)__"
)
_MAX_OPERATIONS = 4
_MAX_DETAILS = 2
_WITH_MORE_DETAILS = 2
_INDENT = "   "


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

    @property
    def is_plumbing(self) -> bool:
        """Whether its name or file shows it to run for all work alike."""
        return bool(re.search(_PLUMBING, f"{self.function.place} {self.name}"))

    @property
    def interest(self) -> float:
        """How much it looks like code that computes a result. A getter has 0, and plumbing less."""
        function = self.function
        remembers = function.caches() or function.lasting_defaults() or function.shared_changes(self.lines)
        bonus = 2 * bool(remembers) + 5 * self.is_on_topic
        penalty = 5 if self.is_plumbing else 0
        return min(function.operations, _MAX_OPERATIONS) + bonus - penalty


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
    """Quote as many functions as fit in `room` bytes, best first."""
    lines = [headline]
    for rank, ran in enumerate(ranked):
        details = _details(ran, functions, _MAX_DETAILS if rank < _WITH_MORE_DETAILS else 1)
        head = _INDENT + functions.quoted(_head(ran))
        if byte_size(*lines, head) > room:
            break
        lines.append(head)
        for quote in details:
            line = f"{_INDENT}  {functions.quoted(quote)}"
            if byte_size(*lines, line) <= room:
                lines.append(line)
    return lines if len(lines) > 1 else []


def listed_with_watch(headline: str, ranked: Sequence[Ran], functions: Functions, room: int) -> list[str]:
    """As `listed`, and offer to watch the best two."""
    watches = " ".join(f"--watch {ran.returns[-1]}" for ran in ranked[:2])
    hint = f"To see the values there: manydoor run {watches} -- COMMAND"
    lines = listed(headline, ranked, functions, room - byte_size(hint))
    return [*lines, hint] if lines else []


def _head(ran: Ran) -> Quote:
    return Quote(ran.returns[-1], one_line(f"{ran.name}(){ran.remark}:"))


def _details(ran: Ran, functions: Functions, most: int) -> list[Quote]:
    """Return the lines that say most about a function's result: `most` workings, and as many constants."""
    function, last = ran.function, ran.returns[-1]
    changes = function.shared_changes(ran.lines)[:1]
    on_topic = function.places_naming(ran.topic, ran.lines)[:1]
    workings = dict.fromkeys([*on_topic, *function.workings(last, ran.lines)])
    chosen = [place for place in workings if place not in (last, *changes)][:most]
    constants = function.constants_behind([*changes, last, *chosen], functions.constants, most)
    return [
        *(Quote(place, "or") for place in ran.returns[-2:-1]),
        *(Quote(place, "cached by") for place in function.caches()),
        *(Quote(place, "with a default that is made once at") for place in function.lasting_defaults()[:1]),
        *(Quote(place, "changing shared state at") for place in changes if place != last),
        *(Quote(place, "after") for place in chosen),
        *(Quote(place, "using") for place in constants),
        *([Quote(ran.made_at, "of the object made at")] if ran.made_at else []),
    ]
