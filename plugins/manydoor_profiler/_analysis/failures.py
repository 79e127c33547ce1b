"""What failed, was refused or has not ended, in a profile."""

import time
from collections.abc import Iterator
from typing import Any

from manydoor_profiler._analysis.calls import noun
from manydoor_profiler._analysis.points import CALLED_FROM, Point, Quote, with_callers
from manydoor_profiler._analysis.profiles import Entry, Parts, Profile, Stack, call_collectors, entries
from manydoor_profiler._analysis.wording import clip, duration, one_line, short_event
from manydoor_profiler._sampling.liveness import has_died

_MAX_FIELDS = 4
_CAUGHT = "Caught, and not raised again"
#: The label of the line at which the exception behind another was raised.
_CAUSED_AT = "raised at"
_MAX_OF_A_KIND = 2
_WARNING_LEVELS = ("CRITICAL", "ERROR", "WARNING")  # Gravest first.
# These only repeat the status or the exception.
_ECHOING_LOGGERS = ("django.request", "django.server", "uvicorn.error", "werkzeug")


def failures(profile: Profile) -> list[Point]:
    """Return what went wrong, gravest first."""
    parts = profile.parts
    return [
        *(_with_hidden_route(point, parts) for point in (*_exceptions(profile), *_refusal(profile))),
        *_inner_failures(profile),
        *_unfinished(profile),
        *_stopped(profile),
        *_uncommitted(profile),
        *_failed_calls(parts),
        *_swallowed(parts),
        *_logged(parts),
    ]


def failed_calls(parts: Parts) -> list[tuple[str, Entry]]:
    """Return the collector and entry of each call that raised, or ended with a status of failure."""
    return [
        (collector, entry)
        for collector in (*call_collectors(parts), "threads")
        for entry in entries(parts, collector)
        if "error" in entry
        or "exit_status" in entry
        or (collector == "http" and entry.get("status", 0) >= 400)
    ]


def outcome_of(entry: Entry) -> str:
    """Return how a failed call failed."""
    if "error" in entry:
        return str(entry["error"])
    return f"exit status {entry['exit_status']}" if "exit_status" in entry else f"status {entry['status']}"


def warnings(parts: Parts) -> list[Entry]:
    """Return the log entries of level warning and above, gravest first."""
    found = [entry for entry in entries(parts, "logs") if entry["level"] in _WARNING_LEVELS]
    return sorted(found, key=lambda entry: _WARNING_LEVELS.index(entry["level"]))


def app_frames(error: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the project's frames that one exception passed through, innermost first and each once."""
    frames = {frame["at"]: frame for frame in reversed(error.get("frames", ())) if frame.get("app")}
    return list(frames.values())


def _described(error: dict[str, Any]) -> str:
    return one_line(f"{error['type']}: {error.get('message', '')}".removesuffix(": "), 300)


def _exceptions(profile: Profile) -> Iterator[Point]:
    parts, row = profile.parts, profile.row
    late = parts.get("background", {}).get("exception")
    if "exception" in parts:
        phase = parts.get("test", {}).get("failed_in", "call")
        lead = "Failed" if phase == "call" else f"Failed in {phase}"
        if row["kind"] == "request" and parts["exception"]["type"] == "CancelledError":
            lead = "Cancelled, as when the client leaves"
        yield _exception(parts["exception"], lead)
    elif row["state"] == "failed" and not late and "signal" not in parts.get("command", {}):
        reason = _reason_without_exception(profile)
        place = parts.get("command", {}).get("at")
        proof: list[str | Quote] = [Quote(place)] if place else []
        yield Point("failure", f"Failed: {reason}", place, proof, f"{row['route'] or row['url']} {reason}")
    if late:
        yield _exception(late, "Failed in the background, after the response")


def _reason_without_exception(profile: Profile) -> str:
    if status := profile.row["status"]:
        return f"the app itself answered {status}, with no exception"
    if status := profile.parts.get("command", {}).get("exit_status"):
        return f"it exited with status {status}"
    return one_line(profile.parts.get("test", {}).get("message", "no exception was recorded"))


def _exception(error: dict[str, Any], lead: str) -> Point:
    causes = error.get("causes", [])
    frames = next(filter(None, map(app_frames, (error, *causes))), [])
    proof: list[str | Quote] = [
        Quote(frame["at"], CALLED_FROM if depth else "", clip(frame.get("code", ""), 150))
        for depth, frame in enumerate(frames)
    ]
    place = frames[0]["at"] if frames else None
    if error.get("frames") and not error["frames"][-1].get("app"):
        innermost = error["frames"][-1]
        proof.append(f"raised in {innermost['function']} ({innermost['at']})")
    if causes:
        proof += _root_cause(error, causes[-1], place)
    return Point("failure", f"{lead}: {_described(error)}", place, proof, error["type"])


def _root_cause(error: dict[str, Any], cause: dict[str, Any], place: str | None) -> Iterator[str | Quote]:
    # Django and SQLAlchemy wrap a driver's error in one that says the same.
    is_same_message = cause["message"] and cause["message"] in error["message"]
    frames = [frame for frame in app_frames(cause)[:1] if frame["at"] != place]
    if frames or not is_same_message:
        yield f"caused by {_described(cause)}"
    for frame in frames:
        yield Quote(frame["at"], _CAUSED_AT, clip(frame.get("code", ""), 150))


def _refusal(profile: Profile) -> Iterator[Point]:
    refusal, status = profile.parts.get("refusal"), profile.row["status"] or 0
    if refusal is None:
        if 400 <= status < 500:
            is_routed = profile.row["route"] or profile.parts["request"].get("handler")
            reason = "no route matched" if status == 404 and not is_routed else "no reason was recorded"
            yield Point("refusal", f"Refused with {status}: {reason}.", subject=f"{status} {reason}")
        return
    yield _refused(refusal, "Refused")


def _with_hidden_route(point: Point, parts: Parts) -> Point:
    hidden = parts["request"].get("hidden_handler")
    if not hidden:
        return point
    remark = f"Its route comes first, and hides one that fits the path better: {one_line(hidden)}"
    return point._replace(proof=[*point.proof, remark])


def _inner_failures(profile: Profile) -> Iterator[Point]:
    """Tell why the latest requests or jobs inside failed work went wrong, as behind `assert 403 == 200`."""
    if profile.row["state"] != "failed":
        return
    listed = profile.parts.get("inner", {}).get("profiles", ())
    wrong = [inner for inner in listed if "exception" in inner or "refusal" in inner]
    raised_at = [frame["at"] for frame in app_frames(profile.parts.get("exception", {}))]
    points: dict[tuple[str, str], Point] = {}
    for inner in reversed(wrong):
        name = f"Its {inner.get('method', inner['kind'])} {one_line(inner['url'])} (id {inner['id']})"
        if error := inner.get("exception"):
            proof = [Quote(error["at"])] if "at" in error else []
            point = Point(
                "failure", f"{name} raised {_described(error)}", error.get("at"), proof, error["type"]
            )
        else:
            point = _refused(inner["refusal"], f"{name} was refused")
        if point.place not in raised_at:
            points.setdefault(point.identity, point)
    yield from list(points.values())[:_MAX_OF_A_KIND]


def _refused(refusal: dict[str, Any], lead: str) -> Point:
    by = f" by {one_line(refusal['by'])}" if "by" in refusal else ""
    reason = one_line(refusal.get("reason", "no reason was recorded"), 300)
    proof: list[str | Quote] = [Quote(refusal["at"])] if "at" in refusal else []
    if cause := refusal.get("cause"):
        proof += [f"caused by {one_line(cause['reason'])}", Quote(cause["at"], _CAUSED_AT)]
    fields = refusal.get("fields", [])
    for field in fields[:_MAX_FIELDS]:
        proof.append(one_line(f"field {field['name']}: {field.get('error', 'invalid')}"))
        if field.get("at") not in (None, refusal.get("at")):
            proof.append(Quote(field["at"], "at"))
    if len(fields) > _MAX_FIELDS:
        proof.append(f"{len(fields) - _MAX_FIELDS} more fields are in the collector refusal.")
    return Point("refusal", f"{lead}{by}: {reason}", refusal.get("at"), proof, reason)


def _unfinished(profile: Profile) -> Iterator[Point]:
    in_background = profile.parts.get("background", {}).get("running")
    running = in_background or profile.parts.get("running")
    if running is None:
        return
    doing = _doing(running)
    if has_died(running):
        headline = f"Never finished: process {running['pid']} ended while this was {doing}"
    else:
        when = "in the background " if in_background else ""
        age = duration((time.time() - profile.row["time"]) * 1000)
        headline = f"Still running {when}after {age}, in process {running['pid']}: {doing}"
    places = running.get("places", [])
    yield Point(
        "unfinished", headline, next(iter(places), None), with_callers(places, shows_loop=True), doing
    )


def _stopped(profile: Profile) -> Iterator[Point]:
    """Say where a signal found a command, as when `timeout` ends one that hangs."""
    command = profile.parts.get("command", {})
    if "signal" in command and profile.row["state"] == "failed":
        places = command.get("places", [])
        there = [stack for stack in profile.stacks if stack["places"][:1] == places[:1]]
        stack = max(there, key=lambda stack: stack["ms"], default={"places": places})
        proof = with_callers(stack["places"], shows_loop=True)
        headline = f"Never finished: {command['signal']} ended it while it was {_doing(stack)}"
        yield Point("unfinished", headline, next(iter(places), None), proof, _doing(stack))


def _doing(stack: Stack) -> str:
    activity: str = stack.get("activity", "running")
    return f"{activity} inside {one_line(stack['beneath'])}" if "beneath" in stack else activity


def _uncommitted(profile: Profile) -> Iterator[Point]:
    """Tell of changes that were dropped although the work succeeded. A test drops its own on purpose."""
    dropped, row = profile.parts.get("uncommitted"), profile.row
    if dropped is None or row["state"] != "ok" or row["kind"] == "test" or (row["status"] or 0) >= 400:
        return
    place = dropped.get("written_at")
    what = f"changes to {one_line(', '.join(dropped['models']))}" if "models" in dropped else "its writes"
    headline = f"Never committed: a database session was closed, which dropped {what}"
    yield Point("warning", headline, place, [Quote(place, "written at")] if place else [], "uncommitted")


def _failed_calls(parts: Parts) -> Iterator[Point]:
    groups: dict[tuple[str, str | None, str], list[Entry]] = {}
    for collector, entry in failed_calls(parts):
        groups.setdefault((collector, entry.get("site"), outcome_of(entry)), []).append(entry)
    raised = parts.get("exception", {})
    raised_at = {frame["at"] for frame in app_frames(raised)}
    for (collector, site, outcome), group in list(groups.items())[:_MAX_OF_A_KIND]:
        count = sum(entry["count"] for entry in group)
        places = [group[0][key] for key in ("site", "via") if key in group[0] and site not in raised_at]
        proof: list[str | Quote] = [*with_callers(places), short_event(collector, group[0]["text"])]
        headline = f"{noun(collector, count)} failed: {one_line(outcome)}"
        yield Point("warning", headline, site, proof, outcome)
    if len(groups) > _MAX_OF_A_KIND:
        yield Point("warning", f"Calls failed in {len(groups) - _MAX_OF_A_KIND} more ways or places.")


def _swallowed(parts: Parts) -> Iterator[Point]:
    raised = parts.get("exception", {})
    told = {(error.get("type"), error.get("message")) for error in (raised, *raised.get("causes", ()))}
    errors = [
        error for error in parts.get("handled", ()) if (error["type"], error.get("message")) not in told
    ]
    # The last exception that a refused request reported is the refusal itself.
    reported = [error for error in errors if "swallowed_at" not in error]
    if "refusal" in parts and reported:
        errors.remove(reported[-1])
    if cause := parts.get("refusal", {}).get("cause"):
        errors = [error for error in errors if error.get("at") != cause["at"]]
    for error in errors[-_MAX_OF_A_KIND:]:
        place = error.get("at")
        proof: list[str | Quote] = [*with_callers([place, *error.get("called_from", ())])] if place else []
        outermost = error.get("swallowed_at")
        if error.get("by_library"):
            proof += [Quote(outermost, CALLED_FROM)] if outermost != place else []
            proof.append("silenced by the library that called this")
        elif outermost and outermost != place:
            proof.append(Quote(outermost, "silenced at"))
        yield Point("warning", f"{_CAUGHT}: {_described(error)}", place, proof, error["type"])


def _logged(parts: Parts) -> Iterator[Point]:
    has_exception = "exception" in parts or "handled" in parts
    news = [
        entry
        for entry in warnings(parts)
        if entry.get("logger") not in _ECHOING_LOGGERS and not (has_exception and "exception" in entry)
    ]
    for entry in news[:_MAX_OF_A_KIND]:
        times = f" {entry['count']:,} times" if entry["count"] > 1 else ""
        proof: list[str | Quote] = [Quote(entry["site"])] if "site" in entry else []
        if "exception" in entry:
            proof.append(one_line(entry["exception"]))
        headline = f"Logged {entry['level']}{times}: {one_line(entry['text'])}"
        yield Point("warning", headline, entry.get("site"), proof, entry["text"])
