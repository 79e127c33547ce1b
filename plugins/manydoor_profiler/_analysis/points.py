"""One thing that a verdict says, and how it is written out with its source lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from manydoor_profiler._analysis.profiles import is_launcher
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import duration

Topic = Literal["failure", "refusal", "unfinished", "warning", "repetition", "call", "python"]

#: An event loop that is held up for this long is worth a word, whatever the share of the time.
MIN_BLOCKED_MS = 75

_INDENT = "   "
CALLED_FROM = "called from"
_MAX_CALLERS = 2
_MAX_CALLERS_OF_FAILURE = 3
#: The line of a decorator or middleware that only hands the call on.
_PASSES_THROUGH = r"\*\w*args, \*\*\w+\)|\b(?:get_response|call_next)\(request\)|execute_from_command_line\("
#: The name of an exception's class, at the start of a reason or a message.
_EXCEPTION_NAME = r"[\w.]*[A-Z]\w*(?=:|$)"


class Quote(NamedTuple):
    """A line of the project that a point shows, after a few words such as "called from"."""

    place: str
    label: str = ""
    code: str = ""
    """The source, if the profile holds it."""
    shows_loop: bool = False
    """Whether the loop round the line is shown too."""


class Point(NamedTuple):
    """A failure or a cause of slowness, with its proof."""

    topic: Topic
    headline: str
    place: str | None = None
    """The line to open first."""
    proof: Sequence[str | Quote] = ()
    subject: str = ""
    """What it is about, in words that stay the same when lines move."""
    ms: float = 0
    repeats: int = 0
    blocked_ms: float = 0
    """For how long it held up an event loop."""

    @property
    def is_cause(self) -> bool:
        """Whether it accounts for time, and is no failure or warning."""
        return self.topic in ("repetition", "call", "python")

    @property
    def is_grave(self) -> bool:
        """Whether the work failed, was refused or did not end."""
        return self.topic in ("failure", "refusal", "unfinished")

    @property
    def places(self) -> list[str]:
        """The lines that it quotes, innermost first."""
        quoted_places = [item.place for item in self.proof if isinstance(item, Quote)]
        return quoted_places or ([self.place] if self.place else [])

    @property
    def identity(self) -> tuple[str, str]:
        """What is equal for the same point in several profiles."""
        if not self.place:
            return self.topic, self.subject
        return self.topic, f"{self.place} {self._sort_of_error(self.place)}"

    def _sort_of_error(self, place: str) -> str:
        """Return what tells the errors of one line apart, without the values that vary in a message."""
        if self.is_cause:
            return ""
        if self.topic == "failure":
            # Whatever fails in library code passes through a launcher's line.
            return re.sub(r"\d+", "?", self.headline) if is_launcher(place) else self.subject
        name = re.match(_EXCEPTION_NAME, self.subject)
        return name[0] if name else ""


def with_callers(places: Sequence[str], *, shows_loop: bool = False) -> list[Quote]:
    """Quote a stack's places. Only the callers that tell something are written out."""
    return [
        Quote(place, CALLED_FROM if depth else "", shows_loop=shows_loop)
        for depth, place in enumerate(places)
    ]


def written(point: Point, sources: Sources, recorded: float, prefix: str = "") -> str:
    """Return a point's headline, and beneath it its proof with the source as it was at `recorded`."""
    proof = dict.fromkeys(
        quoted(item, sources, recorded) if isinstance(item, Quote) else item
        for item in telling_proof(point, sources, recorded)
    )
    return "\n".join([prefix + point.headline, *(_INDENT + line for line in proof)])


def quoted(quote: Quote, sources: Sources, recorded: float) -> str:
    """Return a quote's label, place and source as one line."""
    return f"{quote.label} {quote.place}  {_code_of(quote, sources, recorded)}".strip()


def _code_of(quote: Quote, sources: Sources, recorded: float) -> str:
    """Return the source that the profile holds, unless it has none or the file's own hides more."""
    if quote.code and not sources.is_masked(quote.place, recorded):
        return quote.code
    return sources.code(quote.place, recorded)


def telling_proof(point: Point, sources: Sources, recorded: float) -> Iterator[str | Quote]:
    """Yield the proof that is worth showing: the nearest callers, the loop round them, and the remarks."""
    quoted_places = {item.place for item in point.proof if isinstance(item, Quote)}
    callers_left = _MAX_CALLERS_OF_FAILURE if point.topic == "failure" else _MAX_CALLERS
    has_loop = False
    for item in point.proof:
        if isinstance(item, str):
            yield item
            continue
        item = item._replace(code=_code_of(item, sources, recorded))
        loop = sources.loop_around(item.place, recorded) if item.shows_loop else None
        if item.label == CALLED_FROM:
            is_wanted = callers_left > 0 and not re.search(_PASSES_THROUGH, item.code)
            # The nearest loop explains a count or a time, however far out it lies.
            if not is_wanted and (has_loop or not loop):
                continue
            callers_left = 0 if loop else callers_left - 1
        yield item
        if loop and loop not in quoted_places:
            has_loop = True
            yield Quote(loop, "in the loop at", sources.code(loop, recorded))
    if point.blocked_ms >= MIN_BLOCKED_MS:
        yield f"It blocked the event loop for {duration(point.blocked_ms)}, so no other task could run."
