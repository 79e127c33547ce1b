"""The text that opens a reply about one profile: what failed, where the time went, and what was not seen."""

from collections.abc import Iterator

from manydoor_profiler._analysis import startup
from manydoor_profiler._analysis.causes import QUICK_MS, causes, least_notable_ms
from manydoor_profiler._analysis.database_hints import with_migration
from manydoor_profiler._analysis.failures import failures
from manydoor_profiler._analysis.orientation import orientation
from manydoor_profiler._analysis.points import Point, Quote, quoted, written
from manydoor_profiler._analysis.profiles import NO_RUN, Parts, Profile, Run
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.topic import is_about_value
from manydoor_profiler._analysis.wording import byte_size, counted, duration, one_line, title

VERDICT_BYTES = 1500
NOTHING_STANDS_OUT = "Nothing stands out: no failure, repetition or slow line was recorded."
_MAX_NOTES = 3
#: Where the question is about a result, lesser costs must leave room for the code that made it.
_ROOM_FOR_TRIFLES = 400
_NOTABLE_REST = 0.15
#: Less time than this would only take room from the code behind a failure.
_SLOW_BESIDE_FAILURE_MS = 500


def verdict(profile: Profile, sources: Sources, size: int = VERDICT_BYTES, run: Run = NO_RUN) -> str:
    """Explain a profile in about `size` bytes. The gravest failure and the largest cause are always told."""
    problems, slow = points_of(profile)
    lines = [title(profile.row), *outside_its_own_time(profile, sources)]
    if handler := profile.parts["request"].get("handler"):
        lines.append(f"Handler: {one_line(handler)}")
    ending = list(blind_spots(profile.parts))
    texts = [told(point, profile, sources) for point in (*problems, *slow)]
    wants_value = is_about_value(run)
    # To someone who asks about a value, even the largest cause is news only if it is slow.
    is_cause_news = not wants_value or any(point.ms >= QUICK_MS for point in slow)
    essential = {0} if problems else set()
    if is_cause_news:
        essential.add(len(problems))
    untold: list[Point] = []
    for index, (point, text) in enumerate(zip((*problems, *slow), texts, strict=True)):
        is_trifle = point.is_cause and (wants_value or (problems and point.ms < QUICK_MS))
        limit = _ROOM_FOR_TRIFLES if is_trifle else size
        if index in essential or byte_size(*lines, text, *ending) <= limit:
            lines.append(text)
        else:
            untold.append(point)
    lines += other_time(profile, [point for point in slow if point not in untold], untold)
    if not texts:
        lines.append(NOTHING_STANDS_OUT)
    lines += orientation(profile, run, sources, size - byte_size(*lines, *ending))
    return "\n".join([*lines, *ending])


def points_of(profile: Profile) -> tuple[list[Point], list[Point]]:
    """Return what went wrong in a profile, and where its time went."""
    problems, slow = failures(profile), causes(profile)
    # Where work hangs, its time says the same again.
    hangs_at = {point.place for point in problems if point.topic == "unfinished"}
    slow = [point for point in slow if point.topic != "python" or point.place not in hangs_at]
    if any(point.topic in ("failure", "refusal") for point in problems):
        # A repeat explains the failure of a test that limits the number of queries.
        message = profile.parts.get("exception", {}).get("message", "")
        is_test = profile.row["kind"] == "test"
        counts_queries = is_test and "queries" in message
        slow = [
            point
            for point in slow
            if (point.ms >= _SLOW_BESIDE_FAILURE_MS and not is_test) or (point.repeats and counts_queries)
        ]
    return problems, slow


def other_time(profile: Profile, shown: list[Point], untold: list[Point]) -> Iterator[str]:
    """Account for the findings that had no room, and for the time that the causes shown do not explain."""
    if any(point.subject == startup.SUBJECT for point in shown):
        return
    rest_ms = profile.work_ms - sum(point.ms for point in shown)
    untold_ms = min(sum(point.ms for point in untold), profile.work_ms)
    sentences = []
    if untold:
        share = f", with {untold_ms / profile.work_ms:.0%} of the time" if untold_ms else ""
        sentences.append(f"Left out: {counted(len(untold), 'lesser finding')}{share}.")
    thin_ms = rest_ms - untold_ms
    is_slow = any(point.ms >= QUICK_MS for point in shown)
    if is_slow and "inner" not in profile.parts and thin_ms >= _NOTABLE_REST * profile.work_ms:
        sentences.append(f"The other {thin_ms / profile.work_ms:.0%} is spread thinly.")
    if profile.startup_ms >= least_notable_ms(profile) and (shown or profile.startup_ms >= QUICK_MS):
        sentences.append(startup.startup_remark(profile))
    if sentences:
        yield " ".join(sentences)


def told(point: Point, profile: Profile, sources: Sources) -> str:
    """Write a point out. A cause is led by its share of the profile's time."""
    prefix = "- "
    if point.is_cause:
        share, ms = share_of(point, profile)
        prefix += f"{share:.0%} ({duration(ms)}) "
    point = point._replace(headline=headline_of(point, profile))
    return written(with_migration(point, profile, sources.root), sources, profile.row["time"], prefix)


def share_of(cause: Point, profile: Profile) -> tuple[float, float]:
    """Return a cause's part of the profile's time, as a fraction and in milliseconds."""
    whole_ms = profile.total_ms if cause.subject == startup.SUBJECT else profile.work_ms
    ms = min(cause.ms, whole_ms)
    return (ms / whole_ms if ms else 0), ms


def headline_of(point: Point, profile: Profile) -> str:
    """Return a point's headline, which for a cheap repetition also says why it is shown."""
    if point.repeats and point.ms < least_notable_ms(profile):
        return f"{point.headline}. It is cheap today, but may grow with the data"
    return point.headline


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


def outside_its_own_time(profile: Profile, sources: Sources) -> Iterator[str]:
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
