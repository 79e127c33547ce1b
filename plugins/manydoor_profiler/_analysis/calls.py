"""The time that queries and other outgoing calls took, by the line that made them."""

from collections.abc import Iterator

from manydoor_profiler._analysis.database_hints import explain_command
from manydoor_profiler._analysis.hot_lines import blocked_ms, sampled_ms
from manydoor_profiler._analysis.points import Point, Quote, with_callers
from manydoor_profiler._analysis.profiles import (
    Entry,
    Profile,
    Stack,
    call_collectors,
    entries,
    file_and_line,
)
from manydoor_profiler._analysis.repetition import by_shape, is_housekeeping, is_repeated, shape
from manydoor_profiler._analysis.wording import counted, duration, one_line, short_event

#: The most that a library is taken to spend on preparing one repeated call and reading its result,
#: on a busy machine and with cold caches.
_OVERHEAD_MS = 20
#: The same for a store of keys and values, whose client builds no query and no connection.
_KEY_VALUE_OVERHEAD_MS = 0.5
#: Connecting, a first query and the end of a transaction may take this long with nothing amiss.
_ROUTINE_MS = 100
_NOUNS = {
    "sql": ("query", "queries"),
    "http": ("HTTP call", "HTTP calls"),
    "redis": ("Redis command", "Redis commands"),
    "threads": ("task in a thread", "tasks in threads"),
    "mail": ("mail", "mails"),
    "subprocess": ("subprocess", "subprocesses"),
}


class _Line:
    """The calls of one collector from one line, and the samples that were taken there."""

    def __init__(self, collector: str) -> None:
        self.collector = collector
        self.entries: list[Entry] = []
        self.ms = 0.0
        self.stacks: list[Stack] = []
        self.nearby_ms = 0.0

    @property
    def repeats(self) -> int:
        return sum(entry["count"] for entry in self.entries if is_repeated(self.collector, entry))

    @property
    def places(self) -> list[str]:
        return [self.entries[0][key] for key in ("site", "via") if key in self.entries[0]]


def calls(profile: Profile) -> tuple[list[Point], list[Stack]]:
    """Return a point for each line that made calls, and the sampled stacks that those do not explain."""
    lines = sorted(_lines(profile), key=lambda line: -line.ms)
    by_site: dict[str | None, list[Stack]] = {}
    for stack in profile.stacks:
        by_site.setdefault(next(iter(stack["places"]), None), []).append(stack)
    by_site[None] = _share_out([line for line in lines if not line.places], by_site.get(None, []))
    for line in lines:
        if line.places and (at_site := by_site.get(line.places[0])):
            line.stacks = _claimed(line, at_site)
            by_site[line.places[0]] = [stack for stack in at_site if stack not in line.stacks]
    sites = {line.places[0] for line in lines if line.places}
    rest = [stack for stacks in by_site.values() for stack in stacks]
    for line in lines:
        if nearby := _orm_work_nearby(line, rest, sites):
            line.nearby_ms = sampled_ms(nearby)
            rest = [stack for stack in rest if stack not in nearby]
    return [_point(line, profile) for line in lines if not _is_routine(line, profile)], rest


def noun(collector: str, count: int) -> str:
    """Return a count of a collector's events in words, such as "3 queries"."""
    return counted(count, *_NOUNS.get(collector, (f"{collector} call",)))


def _lines(profile: Profile) -> Iterator[_Line]:
    for collector in call_collectors(profile.parts):
        merged = by_shape(profile.parts, collector)
        # Calls that ran side by side took longer in sum than the work waited for them.
        summed_ms = sum(entry.get("ms", 0) for entry in merged)
        scale = min(1, profile.parts[collector]["ms"] / summed_ms) if summed_ms else 0
        lines: dict[tuple[object, ...], _Line] = {}
        for entry in merged:
            key = entry.get("site") or shape(collector, entry), entry.get("via"), entry.get("relation")
            line = lines.setdefault(key, _Line(collector))
            line.entries.append(entry)
            line.ms += entry.get("ms", 0) * scale
        yield from lines.values()


def _claimed(line: _Line, at_site: list[Stack]) -> list[Stack]:
    """Choose the samples that belong to a line's calls: the library's own work, but no unrelated work."""
    places = line.places
    here = [stack for stack in at_site if stack["places"][: len(places)] == places]
    overhead_ms = _KEY_VALUE_OVERHEAD_MS if line.collector in ("cache", "redis") else _OVERHEAD_MS
    own = [stack for stack in here if _is_work_for(line.collector, stack)]
    # An ORM's work can be told from the rest of the line's, which joins it only if it is the lesser part.
    is_mostly_other_work = line.collector == "sql" and sampled_ms(here) > 2 * max(sampled_ms(own), line.ms)
    most_ms = 2 * line.ms + overhead_ms * line.repeats
    if sampled_ms(here) <= most_ms and not is_mostly_other_work:
        return here
    if sampled_ms(own) <= most_ms:
        return own
    return [stack for stack in here if stack.get("event") == line.collector]


def _is_work_for(collector: str, stack: Stack) -> bool:
    """Whether a sample was taken in a collector's call, or in the ORM that makes such calls."""
    return stack.get("event") == collector or (collector == "sql" and "in_orm" in stack)


def _share_out(lines: list[_Line], stacks: list[Stack]) -> list[Stack]:
    """Divide samples among calls by the calls' time, since no line ties the two together. Return the rest."""
    for collector in {line.collector for line in lines if line.ms}:
        sharing = [line for line in lines if line.collector == collector]
        total_ms = sum(line.ms for line in sharing)
        shared = [stack for stack in stacks if _is_work_for(collector, stack)]
        stacks = [stack for stack in stacks if stack not in shared]
        for line in sharing:
            line.stacks = [{**stack, "ms": stack["ms"] * line.ms / total_ms} for stack in shared]
    return stacks


def _orm_work_nearby(line: _Line, stacks: list[Stack], sites: set[str]) -> list[Stack]:
    """Choose the samples of an N+1 that fell on other lines of its function, as when one builds the query."""
    if line.collector != "sql" or not line.repeats or not line.places or not line.stacks:
        return []
    functions = {_file_and_function(stack) for stack in line.stacks}
    library_calls = {stack["beneath"] for stack in line.stacks if "beneath" in stack}
    nearby = []
    for stack in stacks:
        if stack["places"] and _file_and_function(stack) in functions:
            beneath = stack.get("beneath", "")
            # A line that makes calls of its own keeps its own work in the ORM.
            only_builds = "in_orm" in stack and stack["places"][0] not in sites
            if only_builds or beneath in library_calls:
                nearby.append(stack)
    return nearby if sampled_ms(nearby) <= _OVERHEAD_MS * line.repeats else []


def _file_and_function(stack: Stack) -> tuple[str, str | None]:
    return file_and_line(stack["places"][0])[0], stack.get("function")


def _is_routine(line: _Line, profile: Profile) -> bool:
    """Whether a line's little time went on a first query, which also connects, or on a transaction."""
    if line.collector != "sql" or line.repeats or max(line.ms, sampled_ms(line.stacks)) >= _ROUTINE_MS:
        return False
    slowest = max(line.entries, key=lambda entry: entry.get("ms", 0))
    is_first = slowest["at_ms"] == min(entry["at_ms"] for entry in entries(profile.parts, "sql"))
    return is_first or is_housekeeping("sql", slowest)


def _point(line: _Line, profile: Profile) -> Point:
    collector = line.collector
    repeated = [entry for entry in line.entries if is_repeated(collector, entry)]
    slowest = max(line.entries, key=lambda entry: entry.get("ms", 0))
    # A line may run one slow statement, and repeat a quick one.
    is_repetition = sum(entry.get("ms", 0) for entry in repeated) * 4 >= slowest.get("ms", 0) and repeated
    main = repeated[0] if is_repetition else slowest
    ms = min(max(line.ms, sampled_ms(line.stacks)) + line.nearby_ms, profile.total_ms)
    heaviest = max(line.stacks, key=lambda stack: stack["ms"], default=None)
    places = heaviest["places"] if heaviest and line.places else line.places
    proof: list[str | Quote] = [*with_callers(places, shows_loop=bool(is_repetition))]
    counted_entries = _in_headline(line, main, bool(is_repetition))
    proof += _statements(line, main, counted_entries)
    proof += _cure(main) if is_repetition else []
    if main.get("background"):
        proof.append("This ran after the response.")
    if phase := main.get("phase"):
        proof.append(f"This ran in the test's {phase}.")
    proof += explain_command(slowest, profile) if collector == "sql" else []
    return Point(
        "repetition" if is_repetition else "call",
        _headline(line, main, counted_entries, bool(is_repetition)),
        main.get("site"),
        proof,
        subject=f"{collector} {shape(collector, main)}",
        ms=ms,
        repeats=main["count"] if is_repetition else 0,
        blocked_ms=blocked_ms(line.stacks),
    )


def _is_one_slow_call(line: _Line, main: Entry) -> bool:
    return bool(main["count"] == 1 and main.get("ms", 0) >= max(line.ms / 2, _ROUTINE_MS))


def _in_headline(line: _Line, main: Entry, is_repetition: bool) -> list[Entry]:
    """Return the entries whose calls a line's headline counts."""
    if _is_one_slow_call(line, main) or (is_repetition and line.collector == "sql"):
        return [main]
    return [entry for entry in line.entries if not is_repetition or is_repeated(line.collector, entry)]


def _headline(line: _Line, main: Entry, counted_entries: list[Entry], is_repetition: bool) -> str:
    count = sum(entry["count"] for entry in counted_entries)
    if _is_one_slow_call(line, main):
        headline = noun(line.collector, 1).replace("1", "one slow", 1)
    elif not is_repetition:
        headline = noun(line.collector, count)
    elif line.collector == "sql":
        headline = f"N+1: the same query {count:,} times"
    else:
        headline = f"repeated: {noun(line.collector, count)} from one line"
    if relation := main.get("relation"):
        headline += f", for {one_line(relation)}"
    if through := main.get("through"):
        headline += f", through {one_line(through)}"
    if "site" not in main:
        headline += ", made by library code"
    return headline


def _statements(line: _Line, main: Entry, counted_entries: list[Entry]) -> list[str]:
    text = short_event(line.collector, main["text"])
    if len(counted_entries) > 1:
        text += " (and others)"
    elif main.get("variants", 1) > 1:
        text += " (and others like it)"
    others = [entry for entry in line.entries if entry not in counted_entries and not entry.get("varied")]
    if not others:
        return [text]
    count = sum(entry["count"] for entry in others)
    ms = sum(entry.get("ms", 0) for entry in others)
    return [text, f"The line also made {noun(line.collector, count)} ({duration(ms)})."]


def _cure(entry: Entry) -> list[str | Quote]:
    cure, origin = entry.get("cure"), entry.get("origin")
    if cure and origin:
        return [Quote(origin, f"Cure: {one_line(cure)}, for the rows from")]
    if origin:
        return [Quote(origin, "The rows come from")]
    return [f"Cure: {one_line(cure)}"] if cure else []
