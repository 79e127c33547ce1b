"""From a stored profile to what a reader wants first: what failed, what repeated, what was slow."""

from typing import Any, cast

from manydoor_profiler._analysis.reports import Crash, Event, Findings

_MIN_REPEATS = 3
_MAX_CALLERS = 5
_MAX_REPEATED_QUERIES = 5
_MAX_EVENTS = 3
_CALL_COLLECTORS = ("sql", "http", "cache", "mail")
_WARNING_LEVELS = ("CRITICAL", "ERROR", "WARNING")  # Gravest first.

#: A stored profile: each collector's part, by its name.
Parts = dict[str, Any]
#: Equal events from one place, as they are stored.
Entry = dict[str, Any]


def clip(text: str, size: int = 300) -> str:
    """Shorten stored, and so already redacted, text to its start and end, in about `size` bytes."""
    data = text.encode()
    if len(data) <= size:
        return text
    start = data[: size // 2].decode(errors="ignore")
    end = data[-size // 2 :].decode(errors="ignore")
    return f"{start} … {end}"


def entries(parts: Parts, collector: str) -> list[Entry]:
    """Return a collector's entries; none if it recorded nothing."""
    return list(parts.get(collector, {}).get("entries", ()))


def repeated(parts: Parts, collector: str) -> list[Entry]:
    """Return the entries that one place issued again and again, most frequent first."""
    found = (entry for entry in entries(parts, collector) if entry["count"] >= _MIN_REPEATS)
    return sorted(found, key=lambda entry: -entry["count"])


def crash(exception: dict[str, Any]) -> Crash:
    """Describe an exception by the innermost line of the app that it, or else a cause, passed through."""
    result = Crash(type=exception["type"], message=clip(exception["message"], 600))
    causes = exception.get("causes", [])
    for error in (exception, *causes):
        app_frames = [frame for frame in reversed(error["frames"]) if frame.get("app")]
        if app_frames:
            innermost, *callers = dict.fromkeys(frame["at"] for frame in app_frames)
            result["at"] = innermost
            result["code"] = clip(app_frames[0]["code"])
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
    left_out = [
        f"{part['not_kept']} of {part['count']} {name} events were too varied to keep."
        for name, part in parts.items()
        if part.get("not_kept")
    ]

    def first_few(found: list[Entry], what: str, limit: int = _MAX_EVENTS) -> list[Event]:
        if len(found) > limit:
            left_out.append(f"{len(found) - limit} more {what}.")
        return [_event(entry) for entry in found[:limit]]

    failed = _failed_calls(parts)
    failed_with_reasons = [{"error": f"status {entry.get('status')}", **entry} for entry in failed]
    repeated_queries = repeated(parts, "sql")
    already_shown = failed[:_MAX_EVENTS] + repeated_queries[:_MAX_REPEATED_QUERIES]
    slowest = sorted(entries(parts, "sql"), key=lambda entry: -entry["max_ms"])[:_MAX_EVENTS]
    found = {
        "exception": crash(parts["exception"]) if "exception" in parts else None,
        "failed_calls": first_few(failed_with_reasons, "failed calls"),
        "repeated_queries": first_few(
            repeated_queries, "repeated queries, in collector sql", _MAX_REPEATED_QUERIES
        ),
        "repeated_http": first_few(repeated(parts, "http"), "repeated calls, in collector http"),
        "slowest_queries": [_event(entry) for entry in slowest if entry not in already_shown],
        "time_ms": _time_by_collector(parts, total_ms),
        "warnings": first_few(_warnings(parts), "warnings, in collector logs"),
        "handler": parts["request"].get("handler"),
        "left_out": left_out,
    }
    return cast(Findings, {kind: finding for kind, finding in found.items() if finding})


def timeline(parts: Parts) -> dict[str, Any]:
    """Merge every collector's events in the order in which each first happened."""
    events = [
        {"at_ms": entry["at_ms"], "collector": name, **_event(entry), "text": clip(entry["text"], 120)}
        for name in parts
        for entry in entries(parts, name)
    ]
    return {"entries": sorted(events, key=lambda event: event["at_ms"])}


def _event(entry: Entry) -> Event:
    kept = {key: entry[key] for key in Event.__annotations__ if key in entry}
    if entry["count"] == 1:
        kept.pop("max_ms", None)
    return cast(Event, {key: clip(value) if isinstance(value, str) else value for key, value in kept.items()})


def _failed_calls(parts: Parts) -> list[Entry]:
    calls = [entry for collector in _CALL_COLLECTORS for entry in entries(parts, collector)]
    return [entry for entry in calls if "error" in entry or entry.get("status", 0) >= 500]


def _warnings(parts: Parts) -> list[Entry]:
    warnings = [entry for entry in entries(parts, "logs") if entry["level"] in _WARNING_LEVELS]
    return sorted(warnings, key=lambda entry: _WARNING_LEVELS.index(entry["level"]))


def _time_by_collector(parts: Parts, total_ms: float) -> dict[str, float]:
    spent = {name: part["ms"] for name, part in parts.items() if "entries" in part and part["ms"]}
    spent["other"] = round(max(0.0, total_ms - sum(spent.values())), 2)
    return dict(sorted(spent.items(), key=lambda item: -item[1]))
