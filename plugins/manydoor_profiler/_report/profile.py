"""All that the page shows of one profile, as JSON data."""

from typing import Any

from manydoor_profiler._analysis import queries, verdict
from manydoor_profiler._analysis.findings import time_by_collector
from manydoor_profiler._analysis.orientation import orientation
from manydoor_profiler._analysis.points import Point, Quote, telling_proof
from manydoor_profiler._analysis.profiles import (
    NO_RUN,
    Entry,
    Profile,
    call_collectors,
    entries,
    event_collectors,
)
from manydoor_profiler._analysis.repetition import repeated
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import name_of, short_event
from manydoor_profiler._report.flame import flame

Data = dict[str, Any]

#: Bytes for the list of the code that ran, which is more than a reply can spare.
_ORIENTATION_BYTES = 2500
#: A cause with a smaller share is quoted without the lines round it.
_MINOR_SHARE = 0.1
#: The flame graph and the verdict stand for these parts.
_DRAWN_PARTS = ("python", "trail", "running")


def profile_data(profile: Profile, sources: Sources) -> Data:
    """Return a profile's verdict, events, samples and other parts. The caller redacts them."""
    row, parts = profile.row, profile.parts
    drawn = (*_DRAWN_PARTS, *event_collectors(parts))
    other_parts = {name: part for name, part in parts.items() if name not in drawn and part}
    if background := other_parts.get("background"):
        other_parts["background"] = {key: value for key, value in background.items() if key != "stacks"}
    return {
        **queries.summary(row),
        "name": name_of(row),
        "kind": row["kind"],
        "state": row["state"],
        "total_ms": profile.total_ms,
        "time_ms": time_by_collector(parts, row["ms"]),
        "time_remarks": " ".join(verdict.outside_its_own_time(profile, sources)),
        "verdict": _verdict(profile, sources),
        "sites": [site for name in event_collectors(parts) for site in _sites(profile, name, sources)],
        "samples": parts.get("python", {}).get("samples"),
        "flame": flame(profile, sources),
        "parts": other_parts,
    }


def _verdict(profile: Profile, sources: Sources) -> Data:
    problems, slow = verdict.points_of(profile)
    points = [*problems, *slow]
    remarks = list(verdict.other_time(profile, slow, []))
    return {
        "points": [_point(point, profile, sources) for point in points],
        "remarks": remarks if points else [verdict.NOTHING_STANDS_OUT, *remarks],
        "orientation": "\n".join(orientation(profile, NO_RUN, sources, _ORIENTATION_BYTES)),
        "blind_spots": list(verdict.blind_spots(profile.parts)),
    }


def _point(point: Point, profile: Profile, sources: Sources) -> Data:
    recorded = profile.row["time"]
    proof = dict.fromkeys(telling_proof(point, sources, recorded))
    data: Data = {
        "topic": point.topic,
        "headline": verdict.headline_of(point, profile),
        "place": point.place,
        "proof": [_proof_line(item) for item in proof],
    }
    if point.is_cause:
        data["share"], data["ms"] = verdict.share_of(point, profile)
    is_minor = point.is_cause and data["share"] < _MINOR_SHARE
    if point.place and not is_minor and (excerpt := sources.excerpt(point.place, recorded)):
        data["excerpt"] = excerpt._asdict()
    return data


def _proof_line(item: str | Quote) -> Data:
    if isinstance(item, Quote):
        return {"text": item.label, "place": item.place, "code": item.code}
    return {"text": item}


def _sites(profile: Profile, collector: str, sources: Sources) -> list[Data]:
    """Group a collector's entries by the line that made them, the costliest line first."""
    parts, recorded = profile.parts, profile.row["time"]
    by_site: dict[str | None, list[Entry]] = {}
    for entry in entries(parts, collector):
        by_site.setdefault(entry.get("site"), []).append(entry)
    is_call = collector in call_collectors(parts)
    repeating = {entry.get("site") for entry in repeated(parts, collector)} if is_call else set()
    sites: list[Data] = []
    for place, group in by_site.items():
        count = sum(entry["count"] for entry in group)
        group.sort(key=lambda entry: -entry.get("ms", 0))
        sites.append(
            {
                "collector": collector,
                "place": place,
                "code": sources.code(place, recorded) if place else "",
                "count": count,
                "ms": round(sum(entry.get("ms", 0) for entry in group), 2),
                "is_repeated": place in repeating,
                "entries": [{**entry, "short": short_event(collector, entry["text"])} for entry in group],
            }
        )
    return sorted(sites, key=lambda site: -site["ms"])
