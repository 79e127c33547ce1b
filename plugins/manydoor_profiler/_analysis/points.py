"""One thing that a verdict says, and how it is written out with its source lines."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from manydoor_profiler._analysis.sources import Sources

Topic = Literal["failure", "refusal", "unfinished", "warning", "repetition", "call", "python"]

_INDENT = "   "
_MAX_CALLERS = 2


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

    @property
    def identity(self) -> tuple[str, str]:
        """What is equal for the same point in several profiles."""
        return self.topic, self.place or self.subject


def with_callers(places: Sequence[str], *, shows_loop: bool = False) -> list[Quote]:
    """Quote the first of a stack's places, and the nearest of those that called it."""
    return [
        Quote(place, "called from" if depth else "", shows_loop=shows_loop)
        for depth, place in enumerate(places[: 1 + _MAX_CALLERS])
    ]


def written(point: Point, sources: Sources, recorded: float, prefix: str = "") -> str:
    """Return a point's headline, and beneath it its proof with the source as it was at `recorded`."""
    proof = dict.fromkeys(_proof_lines(point, sources, recorded))
    return "\n".join([prefix + point.headline, *(_INDENT + line for line in proof)])


def quoted(quote: Quote, sources: Sources, recorded: float) -> str:
    """Return a quote's label, place and source as one line."""
    code = quote.code or sources.code(quote.place, recorded)
    return f"{quote.label} {quote.place}  {code}".strip()


def _proof_lines(point: Point, sources: Sources, recorded: float) -> Iterator[str]:
    shown = {item.place for item in point.proof if isinstance(item, Quote)}
    for item in point.proof:
        if isinstance(item, str):
            yield item
            continue
        yield quoted(item, sources, recorded)
        loop = sources.loop_around(item.place, recorded) if item.shows_loop else None
        if loop and loop not in shown:
            yield quoted(Quote(loop, "in the loop at"), sources, recorded)
