"""The lines of templates that may have made a wrong page."""

import re
from collections.abc import Iterator, Sequence

from manydoor_profiler._analysis.points import Quote, quoted
from manydoor_profiler._analysis.profiles import Entry, Profile
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import byte_size, one_line

_MAX_OF_A_KIND = 2
#: How far a value may stand from its label, and a condition from what it decides.
_NEAR_LINES = 3
_HTML_TAG = r"<[^<>{}]*>"
_PRINTS = r"\{\{"
_DECIDES = r"\{%[-+]?\s*(?:if|elif|for)\b"


def template_lines(profiles: Sequence[Profile], searched: set[str], sources: Sources, room: int) -> list[str]:
    """Quote the lines that printed a missing name, and those beside a `searched` word, in `room` bytes."""
    recorded = profiles[0].row["time"]
    trails = [profile.parts.get("trail", {}) for profile in profiles]
    files = dict.fromkeys(file for trail in trails for file in trail.get("templates", ()))
    beside = [place for file in files for place in _beside_words(file, searched, sources, recorded)]
    blanks = {blank["at"]: blank for trail in trails for blank in trail.get("blanks", ())}
    # Templates often leave out an optional variable, but seldom ask an object for what it does not have.
    telling = [blank for blank in blanks.values() if blank["at"] in beside or "of" in blank]
    telling.sort(key=lambda blank: blank["at"] not in beside)
    quotes = [
        Quote(blank["at"], _missing(blank)) for blank in (telling or [*blanks.values()])[:_MAX_OF_A_KIND]
    ]
    told = {quote.place for quote in quotes}
    others = [place for place in dict.fromkeys(beside) if place not in told][:_MAX_OF_A_KIND]
    quotes += [Quote(place, "Beside the word that you searched for:") for place in others]
    lines: list[str] = []
    for quote in quotes:
        line = quoted(quote, sources, recorded)
        if byte_size(*lines, line) <= room:
            lines.append(line)
    return lines


def _missing(blank: Entry) -> str:
    name = f"{blank['of']}.{blank['name']}" if "of" in blank else blank["name"]
    return f"A template printed nothing for {one_line(name, 80)}, which does not exist:"


def _beside_words(file: str, words: set[str], sources: Sources, recorded: float) -> Iterator[str]:
    """For each line whose text has one of some words, yield the nearest that print and that decide."""
    lines = sources.lines(f"{file}:1", recorded) if words else []
    for index, line in enumerate(lines):
        if words.isdisjoint(re.findall(r"\w+", re.sub(_HTML_TAG, " ", line))):
            continue
        below = range(index, min(index + _NEAR_LINES + 1, len(lines)))
        above = range(index, max(index - _NEAR_LINES - 1, -1), -1)
        for pattern, near in ((_PRINTS, below), (_DECIDES, above)):
            yield from [f"{file}:{other + 1}" for other in near if re.search(pattern, lines[other])][:1]
