"""The time that went on imports and on starting a framework, which is seldom what a reader came for."""

from manydoor_profiler._analysis.hot_lines import notable_lines
from manydoor_profiler._analysis.points import Point, Quote
from manydoor_profiler._analysis.profiles import Profile
from manydoor_profiler._analysis.wording import duration

SUBJECT = "start-up"
_SLOW_MS = 1000


def is_mostly_startup(profile: Profile) -> bool:
    """Whether start-up is slow, and took more time than all else."""
    return profile.startup_ms >= max(_SLOW_MS, profile.work_ms)


def startup_point(profile: Profile) -> Point:
    """Return start-up as one cause, with the project's lines that have a notable part of it."""
    lines = notable_lines(profile.startup_stacks)
    proof = [Quote(place, f"{duration(ms)} at") for place, ms in lines]
    place = lines[0][0] if lines else None
    return Point("python", "start-up and imports", place, proof, SUBJECT, profile.startup_ms)


def startup_remark(profile: Profile) -> str:
    """Return one line on start-up, for a profile that has other causes."""
    remark = f"Shares leave out {duration(profile.startup_ms)} of start-up and imports"
    for place, ms in notable_lines(profile.startup_stacks)[:1]:
        remark += f" ({duration(ms)} at {place})"
    return f"{remark}."
