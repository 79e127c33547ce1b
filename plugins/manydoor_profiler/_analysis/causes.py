"""Where a profile's time went, without the trifles."""

from itertools import pairwise

from manydoor_profiler._analysis.calls import calls
from manydoor_profiler._analysis.hot_lines import GARBAGE, hot_lines
from manydoor_profiler._analysis.points import MIN_BLOCKED_MS, Point
from manydoor_profiler._analysis.profiles import Profile, Stack, call_collectors, entries, file_and_line
from manydoor_profiler._analysis.startup import is_mostly_startup, startup_point

#: A cause has at least this share of the time, and this many milliseconds.
_MIN_SHARE, MIN_MS = 0.1, 30
#: Work that is quicker than this has no slowness yet, so a repetition in it matters for how it will grow.
QUICK_MS = 300
#: In slower work a repetition needs this share, or this many repeats.
_MIN_REPETITION_SHARE, _MANY_REPEATS = 0.05, 50


def causes(profile: Profile) -> list[Point]:
    """Return what took a notable share of the time or will grow with the data, largest first."""
    least_ms = least_notable_ms(profile)
    points = _points(profile, least_ms)
    notable = [
        point
        for point in points
        if point.ms >= least_ms or point.blocked_ms >= MIN_BLOCKED_MS or _will_grow(point, profile)
    ]
    # Nobody can act on a library's own cheap repetitions, so the largest stands for them all.
    trifles = [point for point in notable if point.repeats and not point.place and point.ms < least_ms]
    for point in sorted(trifles, key=lambda point: -point.ms)[1:]:
        notable.remove(point)
    has_other_cause = any(point.ms >= QUICK_MS or point.repeats for point in notable if point.place)
    if is_mostly_startup(profile) and not has_other_cause:
        return [startup_point(profile)]
    # A pause of the garbage collector says nothing about the code.
    return sorted(notable, key=lambda point: (point.subject == GARBAGE, -point.ms))


def measured(profile: Profile) -> list[Point]:
    """Return all that took time, however small its share, largest first."""
    points = [*_points(profile, 0), startup_point(profile)]
    return sorted(points, key=lambda point: -point.ms)


def least_notable_ms(profile: Profile) -> float:
    """Return the time below which a cause is a trifle in this profile."""
    return max(MIN_MS, _MIN_SHARE * profile.work_ms)


def _points(profile: Profile, least_ms: float) -> list[Point]:
    points, stacks = calls(profile)
    stacks = [stack for stack in stacks if not _is_told_elsewhere(stack, profile)]
    points += hot_lines(stacks, least_ms)
    if "python" not in profile.parts:
        points.append(_unsampled(profile))
    return points


def _is_told_elsewhere(stack: Stack, profile: Profile) -> bool:
    # Django's error page is slow, but it is an effect of the failure. An inner profile tells its own time.
    waits_for_inner = "inner" in profile.parts and stack.get("beneath", "").startswith(
        "starlette.testclient."
    )
    return waits_for_inner or stack.get("event") in ("debug_page", "inner")


def _will_grow(point: Point, profile: Profile) -> bool:
    if not point.repeats or _is_test_data(point, profile):
        return False
    is_quick = profile.work_ms < QUICK_MS
    return is_quick or point.repeats >= _MANY_REPEATS or point.ms >= _MIN_REPETITION_SHARE * profile.work_ms


def _is_test_data(point: Point, profile: Profile) -> bool:
    """Whether a test's own code repeats a call, as it does to make its rows."""
    file, _ = file_and_line(point.place or "test")
    return profile.row["kind"] == "test" and "test" in file


def _unsampled(profile: Profile) -> Point:
    """Account for the time outside all calls, in a profile that has no samples."""
    parts = profile.parts
    collectors = call_collectors(parts)
    ms = profile.total_ms - sum(parts[name]["ms"] for name in (*collectors, "debug_page") if name in parts)
    events = [entry for name in collectors for entry in entries(parts, name) if "site" in entry]
    moments = sorted((entry["at_ms"], entry["site"]) for entry in events)
    moments = [(0, "the start"), *moments, (profile.total_ms, "the end")]
    (_, before), (_, after) = max(pairwise(moments), key=lambda gap: gap[1][0] - gap[0][0])
    proof = [f"The longest stretch with no new call is from {before} to {after}."] if events else []
    headline = "outside the recorded calls. This profile has no samples, so record it again to get the line"
    return Point("python", headline, None, proof, "unsampled", ms)
