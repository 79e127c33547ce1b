"""The text that opens a reply about one profile: what failed, where the time went, and what was not seen."""

import re
from collections.abc import Iterator

from manydoor_profiler._analysis.causes import QUICK_MS, causes, least_notable_ms
from manydoor_profiler._analysis.failures import failures
from manydoor_profiler._analysis.points import Point, Quote, quoted, written
from manydoor_profiler._analysis.profiles import Entry, Parts, Profile, call_collectors, file_and_line
from manydoor_profiler._analysis.repetition import by_shape, is_housekeeping, is_repeated
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import counted, duration, one_line, short_event, title

VERDICT_BYTES = 1500
_MAX_STATEMENTS = 4
_MAX_NOTES = 3
_PLACE_OF_HANDLER = r"\((.+:\d+)\)$"


def verdict(profile: Profile, sources: Sources, size: int = VERDICT_BYTES) -> str:
    """Explain a profile in about `size` bytes. The gravest failure and the largest cause are always told."""
    problems, slow = points_of(profile)
    lines = [title(profile.row), *_outside_its_own_time(profile, sources)]
    if handler := profile.parts["request"].get("handler"):
        lines.append(f"Handler: {one_line(handler)}")
    ending = list(blind_spots(profile.parts))
    texts = [told(point, profile, sources) for point in (*problems, *slow)]
    essential = {0, len(problems)}
    untold = 0
    for index, text in enumerate(texts):
        if index in essential or byte_size(*lines, text, *ending) <= size:
            lines.append(text)
        else:
            untold += 1
    if untold:
        lines.append(f"Left out: {counted(untold, 'lesser finding')}. The collectors have the detail.")
    if not texts:
        lines.append("Nothing stands out: no failure, repetition or slow line was recorded.")
    if not _has_answer(profile, problems, slow):
        lines += _orientation(profile, sources, size - byte_size(*lines, *ending))
    return "\n".join([*lines, *ending])


def points_of(profile: Profile) -> tuple[list[Point], list[Point]]:
    """Return what went wrong in a profile, and where its time went."""
    problems, slow = failures(profile), causes(profile)
    # Where work hangs, its time says the same again.
    hangs_at = {point.place for point in problems if point.topic == "unfinished"}
    slow = [point for point in slow if point.topic != "python" or point.place not in hangs_at]
    if any(point.topic in ("failure", "refusal") for point in problems):
        slow = [point for point in slow if point.ms >= QUICK_MS or (point.repeats and point.place)]
    return problems, slow


def told(point: Point, profile: Profile, sources: Sources) -> str:
    """Write a point out. A cause is led by its share of the profile's time."""
    prefix = "- "
    if point.topic in ("repetition", "call", "python"):
        ms = min(point.ms, profile.total_ms)
        share = ms / profile.total_ms if ms else 0
        prefix += f"{share:.0%} ({duration(ms)}) "
        if point.repeats and point.ms < least_notable_ms(profile):
            point = point._replace(
                headline=f"{point.headline}. It is cheap today, but may grow with the data"
            )
    return written(point, sources, profile.row["time"], prefix)


def blind_spots(parts: Parts) -> Iterator[str]:
    """Yield a sentence for each thing that the profile could not hold."""
    unrecorded = parts.get("unrecorded", {})
    if libraries := unrecorded.get("libraries"):
        yield f"Loaded but not recorded, so their calls are not counted: {one_line(', '.join(libraries))}."
    for note in unrecorded.get("notes", [])[:_MAX_NOTES]:
        yield one_line(note, 400)
    yield from not_kept(parts)


def not_kept(parts: Parts) -> list[str]:
    """Return a sentence for each collector that had more kinds of event than it keeps."""
    return [
        f"{part['not_kept']} of {part['count']} {name} events were too varied to keep."
        for name, part in parts.items()
        if "entries" in part and part.get("not_kept")
    ]


def byte_size(*lines: str) -> int:
    """Return the size of lines once they are joined."""
    return sum(len(line.encode()) + 1 for line in lines)


def _outside_its_own_time(profile: Profile, sources: Sources) -> Iterator[str]:
    """Tell of notable time before or after the work proper."""
    parts, least_ms = profile.parts, least_notable_ms(profile)
    ms = parts.get("background", {}).get("ms", 0)
    if ms >= least_ms:
        yield f"After the response, {duration(ms)} more ran in the background. Shares are of both together."
    for phase in ("setup", "teardown"):
        if (ms := parts.get("test", {}).get(f"{phase}_ms", 0)) >= least_ms:
            yield f"Its {phase} took {duration(ms)} of that."
    if inner := parts.get("inner"):
        slowest = max(inner["profiles"], key=lambda listed: listed["ms"])
        held = f"{counted(inner['count'], 'profile')} with {counted(inner['queries'], 'query', 'queries')}"
        named = title({"method": None, "status": None, **slowest})
        yield f"Inside it, and judged apart: {held}. The slowest is {named}."
    block = parts.get("python", {}).get("loop_blocked_before", {})
    if block.get("places"):
        label = f"Just before it began, other work blocked the event loop for {duration(block['ms'])} at"
        yield quoted(Quote(block["places"][0], label), sources, profile.row["time"])


def _has_answer(profile: Profile, problems: list[Point], slow: list[Point]) -> bool:
    """Whether the points are likely to be what the reader came for, and not a wrong value."""
    if "watches" in profile.parts:
        return True
    has_failure = any(point.place and point.topic != "warning" for point in problems)
    return has_failure or any(point.place and point.ms >= QUICK_MS for point in slow)


def _orientation(profile: Profile, sources: Sources, room: int) -> list[str]:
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
