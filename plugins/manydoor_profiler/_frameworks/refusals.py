"""Why a request was refused. Each framework's collector notes what it sees, and one reason is chosen."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

from manydoor import REDACTED
from manydoor_profiler._places.handled import HANDLED, note_handled, raised_at, safe_message
from manydoor_profiler._places.handlers import HANDLER
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording

# Keys in `Recording.state`, each of one `Refusal`.
#: A permission, a throttle, the CSRF check or a demand to log in said no.
DENIED = "denied"
#: A form, serializer or model was invalid.
INVALID = "invalid"
#: The framework made a response of an exception.
ANSWERED = "answered"

NO_ROUTE = "no route matches"
MAX_FIELDS = 20

_BUILT = "built response"
_CAUSE = "cause of the refusal at a place"
_RAISED_AT = "validation messages"
_STATUS_PARAMETERS = frozenset({"status", "status_code"})
_INVALID_STATUSES = (400, 422)
_SHORTEST_TELLING_VALUE = 3
_MAX_VALUES = 2000
_MAX_MESSAGE = 10_000
# These build a response for whoever calls them.
_RESPONSE_BUILDERS = (
    *("django.http", "django.shortcuts", "django.template", "rest_framework.response"),
    *("flask.", "werkzeug.", "starlette.responses", "fastapi.", "manydoor_profiler."),
)


class Problem(NamedTuple):
    """One field that failed."""

    name: str
    error: str
    at: str | None
    #: What was submitted for it, which the error may quote. It is never stored.
    values: list[str]


class Refusal(NamedTuple):
    """A candidate for the `refusal` part."""

    reason: str
    at: str | None = None
    by: str | None = None
    fields: tuple[Problem, ...] = ()


def write_parts(recording: Recording) -> None:
    """Add the `handled` and `refusal` parts where there is something to say, without any submitted value."""
    with guard("explain a refusal"):
        status, _ = recording.state.get("response", (500, ()))
        refusal = _choose(recording, status) if status < 500 else None
        if refusal:
            _write_refusal(recording, refusal)
        if HANDLED in recording.state:
            _write_handled(recording, refusal)


def note_answered(recording: Recording, error: BaseException, by: str | None = None) -> None:
    """Note an exception that a framework is about to turn into a response."""
    recording.handled = error, error.__traceback__
    noted = note_handled(recording, error, _detail(error))
    answered = Refusal(f"{noted.type}: {noted.message}".rstrip(": "), noted.at, by)
    recording.state[ANSWERED] = answered
    recording.state[_CAUSE, answered.at] = _cause(recording, error.__cause__ or error.__context__)


def _cause(recording: Recording, cause: BaseException | None) -> Refusal | None:
    """Describe the exception that was being handled when a refusal took its place."""
    if cause is None:
        return None
    reason = f"{type(cause).__qualname__}: {safe_message(recording, cause)}".rstrip(": ")
    return Refusal(reason, raised_at(recording.sites, cause))


def note_invalid(recording: Recording, by: str | None, problems: Iterable[Problem]) -> None:
    """Note the fields of a form, serializer or model that failed."""
    fields = tuple(problems)
    if fields:
        names = ", ".join(dict.fromkeys(field.name for field in fields[:MAX_FIELDS]))
        recording.state[INVALID] = Refusal(f"invalid input: {names}", fields[0].at, by, fields)


def note_response(recording: Recording, status: int, place: str | None = None) -> None:
    """Note who is building a response, if it is a 4xx: a line of the project, or else a library."""
    if not 400 <= status < 500:
        return
    start = sys._getframe()
    frame: Any = start
    while frame and frame.f_globals.get("__name__", "").startswith(_RESPONSE_BUILDERS):
        frame = frame.f_back
    # A function such as `error(message, status)` only builds the response. Its caller refuses.
    while frame and _is_given_status(recording, frame) and frame.f_back:
        start = frame = frame.f_back
    place = place or recording.sites.nearest(start)
    is_library = frame and not recording.sites.app_file(frame.f_code.co_filename)
    library = frame.f_globals.get("__name__") if is_library and not place else None
    built = Refusal(_status_text(status), place, library)
    if place or (_BUILT, status) not in recording.state:
        recording.state[_BUILT, status] = built
    # A response that is built in an `except` block answers that exception.
    if place and ANSWERED not in recording.state:
        recording.suspect(sys.exception())
        recording.state[_CAUSE, place] = _cause(recording, sys.exception())


def _is_given_status(recording: Recording, frame: FrameType) -> bool:
    code = frame.f_code
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    files = [code.co_filename, frame.f_back.f_code.co_filename if frame.f_back else ""]
    return not _STATUS_PARAMETERS.isdisjoint(parameters) and all(map(recording.sites.app_file, files))


def note_validator(recording: Recording, messages: Iterable[object], depth: int = 3) -> None:
    """Note where a validation error is being made, if by the project. Frameworks keep only its messages.

    Args:
        recording: The work.
        messages: The error's messages, which are read only if the project made it.
        depth: How many frames lie between this one and the code that makes the error.
    """
    frame = sys._getframe(depth)
    if file := recording.sites.app_file(frame.f_code.co_filename):
        places = recording.state.setdefault(_RAISED_AT, {})
        if len(places) < _MAX_VALUES:
            places.update(dict.fromkeys(map(str, messages), f"{file}:{frame.f_lineno}"))


def validator_place(recording: Recording, message: object) -> str | None:
    """Return the project's line that made a validation message, if one did."""
    place: str | None = recording.state.get(_RAISED_AT, {}).get(str(message))
    return place


def leaves(data: object, depth: int = 8) -> Iterator[str]:
    """Yield the texts and numbers in submitted data. No other object is looked into."""
    if isinstance(data, str | int | float):
        yield str(data)
    elif isinstance(data, Mapping | list | tuple) and depth:
        # A dictionary of form data shows only the last value of a name, but holds a list of them.
        members = dict.values(data) if isinstance(data, dict) else data
        for member in members.values() if isinstance(members, Mapping) else members:
            yield from leaves(member, depth - 1)


def _detail(error: BaseException) -> str | None:
    """Return what an HTTP exception tells the client, which its `str` may lack or bury."""
    if not type(error).__module__.startswith(("fastapi", "starlette", "rest_framework")):
        return None
    return "; ".join(leaves(getattr(error, "detail", None))) or None


def _status_text(status: int) -> str:
    from http import HTTPStatus

    phrases = {known.value: known.phrase for known in HTTPStatus}
    return f"answered {status} {phrases.get(status, '')}".rstrip()


def _choose(recording: Recording, status: int) -> Refusal | None:
    state = recording.state
    invalid: Refusal | None = state.get(INVALID)
    denied: Refusal | None = state.get(DENIED)
    if status < 400:
        return (denied if status >= 300 else None) or invalid
    answered: Refusal | None = state.get(ANSWERED)
    built: Refusal | None = state.get((_BUILT, status))
    # A view may put up with an invalid form, and then refuse for a reason of its own.
    is_for_input = status in _INVALID_STATUSES and (not answered or "ValidationError" in answered.reason)
    refusal = denied or (invalid if is_for_input else None) or answered or built or invalid
    is_unrouted = status == 404 and HANDLER not in state and not recording.parts["request"].get("route")
    if is_unrouted and not (refusal and refusal.at):
        return Refusal(NO_ROUTE)
    return refusal or Refusal(_status_text(status))


def _write_refusal(recording: Recording, refusal: Refusal) -> None:
    submitted = _submitted(recording)
    handler = recording.state.get(HANDLER)
    fields = [
        {
            "name": field.name,
            "error": _without(recording.clean_message(field.error), [*field.values, *submitted]),
            "at": field.at or None,
        }
        for field in refusal.fields[:MAX_FIELDS]
    ]
    cause = None if fields else recording.state.get((_CAUSE, refusal.at))
    # A cause with no line of the project is a library's own business.
    has_cause = cause and cause.at not in (None, refusal.at)
    recording.parts["refusal"] = {
        # The reason for invalid input holds only declared names.
        "reason": refusal.reason if fields else _without_values(recording, refusal.reason, submitted),
        "at": refusal.at or (handler and handler.place) or None,
        "by": refusal.by,
        "cause": {"reason": _without_values(recording, cause.reason, submitted), "at": cause.at}
        if cause and has_cause
        else None,
        "fields": fields or None,
        "fields_not_kept": len(refusal.fields[MAX_FIELDS:]) or None,
    }


def _write_handled(recording: Recording, refusal: Refusal | None) -> None:
    places = _nearer_places(recording.state.get(ANSWERED), refusal)
    failure = recording.exception
    submitted = _submitted(recording)
    entries: Any = [
        {
            "type": noted.type,
            "message": _without_values(recording, noted.message, submitted),
            "at": noted.at if noted.swallowed_at else places.get(noted.at, noted.at),
            "swallowed_at": noted.swallowed_at,
            "called_from": noted.called_from,
            "by_library": noted.by_library or None,
        }
        for noted in recording.state[HANDLED]
        if (noted.identity, noted.type) != (id(failure), type(failure).__qualname__)
        # Where the work went wrong, a library has not kept silent.
        and not (noted.by_library and (failure or refusal))
    ]
    if entries:
        recording.parts["handled"] = entries
    else:
        recording.parts.pop("handled", None)


def _nearer_places(answered: Refusal | None, refusal: Refusal | None) -> dict[str | None, str]:
    """Move what a framework raises for a permission or a field to the line of that permission or field."""
    if answered is None or refusal is None or not refusal.at:
        return {}
    is_for_fields = bool(refusal.fields) and "ValidationError" in answered.reason
    return {answered.at: refusal.at} if is_for_fields or refusal.reason == answered.reason else {}


def _submitted(recording: Recording) -> list[str]:
    values = recording.submitted.values()[:_MAX_VALUES]
    return [value for value in values if len(value) >= _SHORTEST_TELLING_VALUE]


def _without_values(recording: Recording, text: str, submitted: list[str]) -> str:
    """Take the body's values out of a message, and also the short ones of any field that failed."""
    invalid = recording.state.get(INVALID)
    failed = [value for field in invalid.fields[:MAX_FIELDS] for value in field.values] if invalid else []
    # The redactor goes first, since a value may be the name that marks another secret.
    return _without(recording.clean_message(text), [*submitted, *failed])


def _without(text: str, values: list[str]) -> str:
    """Replace each value, in any letter case. A short value counts only as a whole word."""
    text = text[:_MAX_MESSAGE]
    spellings = {spelling.strip().lower() for value in values for spelling in (value, repr(value)[1:-1])}
    lowered = text.lower()
    present = sorted((value for value in spellings if value and value in lowered), key=len, reverse=True)
    patterns = [
        re.escape(value) if len(value) > 2 * _SHORTEST_TELLING_VALUE else rf"(?<!\w){re.escape(value)}(?!\w)"
        for value in present
    ]
    return re.sub("|".join(patterns), REDACTED, text, flags=re.IGNORECASE) if patterns else text
