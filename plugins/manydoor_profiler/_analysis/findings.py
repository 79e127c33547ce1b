"""The findings of a profile as data, for programs. The verdict is what a reader wants."""

from typing import Any, cast

from manydoor_profiler._analysis.failures import app_frames, failed_calls, outcome_of, warnings
from manydoor_profiler._analysis.profiles import Entry, Parts, entries, event_collectors
from manydoor_profiler._analysis.repetition import repeated
from manydoor_profiler._analysis.reports import Crash, Event, Findings
from manydoor_profiler._analysis.verdict import not_kept
from manydoor_profiler._analysis.wording import clip
from manydoor_profiler._privacy.columns import folded

_MAX_CALLERS = 5
_MAX_REPEATED_QUERIES = 5
_MAX_EVENTS = 3
_MAX_STATEMENT = 160


def crash(exception: dict[str, Any]) -> Crash:
    """Describe an exception by the innermost line of the app that it, or else a cause, passed through."""
    result = Crash(type=exception["type"], message=clip(exception["message"], 600))
    causes = exception.get("causes", [])
    for error in (exception, *causes):
        if frames := app_frames(error):
            innermost, *callers = (frame["at"] for frame in frames)
            result["at"] = innermost
            result["code"] = clip(frames[0].get("code", ""))
            if callers:
                result["called_from"] = callers[:_MAX_CALLERS]
            break
    root_cause = crash(causes[-1]) if causes else result
    # Django wraps a driver's error in one that says the same.
    says_nothing_new = root_cause.items() <= result.items()
    if not says_nothing_new:
        where = f" (at {root_cause['at']})" if "at" in root_cause else ""
        result["caused_by"] = f"{root_cause['type']}: {clip(root_cause['message'])}{where}"
    return result


def findings(parts: Parts, total_ms: float) -> Findings:
    """Pick out what matters. Kinds of finding with nothing to say are absent."""
    left_out = not_kept(parts)

    def first_few(found: list[Entry], what: str, limit: int = _MAX_EVENTS) -> list[Event]:
        if len(found) > limit:
            left_out.append(f"{len(found) - limit} more {what}.")
        return [_event(entry) for entry in found[:limit]]

    failed = [entry for _, entry in failed_calls(parts)]
    failed_with_reasons = [{**entry, "error": outcome_of(entry)} for entry in failed]
    repeated_queries = repeated(parts, "sql")
    shown = failed[:_MAX_EVENTS] + repeated_queries[:_MAX_REPEATED_QUERIES]
    already_shown = {(entry["text"], entry.get("site")) for entry in shown}
    slowest = sorted(entries(parts, "sql"), key=lambda entry: -entry.get("max_ms", 0))[:_MAX_EVENTS]
    found = {
        "exception": crash(parts["exception"]) if "exception" in parts else None,
        "failed_calls": first_few(failed_with_reasons, "failed calls"),
        "repeated_queries": first_few(
            repeated_queries, "repeated queries, in collector sql", _MAX_REPEATED_QUERIES
        ),
        "repeated_http": first_few(repeated(parts, "http"), "repeated calls, in collector http"),
        "slowest_queries": [
            _event(entry) for entry in slowest if (entry["text"], entry.get("site")) not in already_shown
        ],
        "time_ms": time_by_collector(parts, total_ms),
        "warnings": first_few(warnings(parts), "warnings, in collector logs"),
        "handler": parts["request"].get("handler"),
        "left_out": left_out,
    }
    return cast(Findings, {kind: finding for kind, finding in found.items() if finding})


def timeline(parts: Parts) -> dict[str, Any]:
    """Merge every collector's events in the order in which each first happened."""
    events = [
        {"at_ms": entry["at_ms"], "collector": name, **_event(entry), "text": clip(_text(entry), 120)}
        for name in event_collectors(parts)
        for entry in entries(parts, name)
    ]
    return {"entries": sorted(events, key=lambda event: event["at_ms"])}


def _event(entry: Entry) -> Event:
    kept = {key: entry[key] for key in Event.__annotations__ if key in entry}
    kept["text"] = _text(entry)
    if entry["count"] == 1:
        kept.pop("max_ms", None)
    return cast(Event, {key: clip(value) if isinstance(value, str) else value for key, value in kept.items()})


def _text(entry: Entry) -> str:
    is_statement = entry["text"].upper().startswith(("SELECT ", "INSERT ", "UPDATE ", "WITH "))
    return folded(entry["text"], _MAX_STATEMENT) if is_statement else str(entry["text"])


def time_by_collector(parts: Parts, total_ms: float) -> dict[str, float]:
    """Return the time of each collector's events, and as `other` the rest, largest first."""
    spent = {name: part["ms"] for name, part in parts.items() if "entries" in part and part["ms"]}
    spent["other"] = round(max(0.0, total_ms - sum(spent.values())), 2)
    return dict(sorted(spent.items(), key=lambda item: -item[1]))
