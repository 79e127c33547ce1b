"""What a verdict says when nothing stands out, as when a value is wrong."""

import re

from manydoor_profiler._analysis.points import Point, Quote, written
from manydoor_profiler._analysis.profiles import Entry, Profile, call_collectors, file_and_line
from manydoor_profiler._analysis.repetition import by_shape, is_housekeeping, is_repeated
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import byte_size, short_event

_MAX_STATEMENTS = 4
_PLACE_OF_HANDLER = r"\((.+:\d+)\)$"


def orientation(profile: Profile, sources: Sources, room: int) -> list[str]:
    """Say what the work asked of its databases and services, and how to see its values."""
    recorded = profile.row["time"]
    handler = re.search(_PLACE_OF_HANDLER, profile.parts["request"].get("handler", ""))
    place = sources.last_return(handler[1], recorded) if handler else None
    hint = (
        f"For a wrong value, see a line's variables: manydoor run --watch {place or 'FILE:LINE'} -- COMMAND"
    )
    calls = _main_calls(profile, file_and_line(handler[1])[0] if handler else "")
    for number in range(min(len(calls), _MAX_STATEMENTS), 0, -1):
        proof: list[str | Quote] = []
        for collector, entry in sorted(calls[:number], key=lambda call: call[1]["at_ms"]):
            proof += [Quote(entry["site"]), f"  {short_event(collector, entry['text'], 240)}"]
        headline = "Its calls:" if number == len(calls) else f"{number} of its {len(calls)} calls:"
        text = written(Point("call", headline, proof=proof), sources, recorded)
        if byte_size(text, hint) <= room:
            return [text, hint]
    return [hint]


def _main_calls(profile: Profile, handler_file: str) -> list[tuple[str, Entry]]:
    """Return the single calls from the project's lines, those that are likely to shape the reply first."""

    def order(call: tuple[str, Entry]) -> tuple[bool, bool, float]:
        entry = call[1]
        site_file, via_file = (file_and_line(entry.get(key, "?"))[0] for key in ("site", "via"))
        # The first calls usually authenticate, and the later ones fetch what the reply shows.
        return site_file != handler_file, via_file != handler_file, -entry["at_ms"]

    calls = [
        (collector, entry)
        for collector in call_collectors(profile.parts)
        for entry in by_shape(profile.parts, collector)
        if "site" in entry and not is_repeated(collector, entry) and not is_housekeeping(collector, entry)
    ]
    return sorted(calls, key=order)
