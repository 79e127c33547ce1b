"""Times as callers type them, for tools that filter by `since` and `until`."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from manydoor._model.errors import Failure

_SECONDS_BY_INITIAL = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?"
_SPAN = rf"(\d{{1,6}}(?:\.\d+)?) ?({_UNIT}) ?"
_AGE = f"(?:{_SPAN})+"
_EPOCH_SECONDS = r"\d{10}(\.\d+)?"
_TIME_OF_DAY = r"\d\d:\d\d(:\d\d)?"
_DATE = r"\d{4}-?\d\d-?\d\d"
_SPACE_BEFORE_OFFSET = r" (?=[+-])"
_UTC_SUFFIX = r" ?(?:utc|z)$"
_LONGEST_QUOTED = 100


def parse_time(text: str, zone: tzinfo | None = None, *, name: str = "since", end: bool = False) -> float:
    """Read an age (`15m`), a date, a time of today or an ISO time as seconds since 1970.

    Args:
        text: What the caller typed.
        zone: The zone of a time that names none. By default it is the machine's.
        name: The parameter that the error message names.
        end: Take a date to mean the end of that day.

    Raises:
        Failure: `invalid_argument` for anything else, such as the ambiguous 01/02/2027.
    """
    now = datetime.now(zone)
    words = text.strip().lower().removesuffix(" ago").replace("/", "-")
    if words == "now":
        return now.timestamp()
    if re.fullmatch(_AGE, words):
        return now.timestamp() - _seconds_in(words)
    if re.fullmatch(_EPOCH_SECONDS, words):
        return float(words)
    try:
        moment = datetime.fromisoformat(_as_iso(words, now.date(), end))
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone)
        return moment.timestamp()
    except (ValueError, OverflowError, OSError):
        raise Failure(
            f"`{name}` is not a time: {text[:_LONGEST_QUOTED]!r}. Give an age (15m, 2h, 7d), "
            "a date (2027-03-01) or an ISO time (2027-03-01T14:30:00+01:00).",
            "invalid_argument",
        ) from None


def _seconds_in(age: str) -> float:
    return sum(float(amount) * _SECONDS_BY_INITIAL[unit[0]] for amount, unit in re.findall(_SPAN, age))


def _as_iso(words: str, today: date, end: bool) -> str:
    """Rewrite a lower-case date or time in the form that `datetime.fromisoformat` reads."""
    if words == "today":
        words = str(today)
    elif words == "yesterday":
        words = str(today - timedelta(days=1))
    elif re.fullmatch(_TIME_OF_DAY, words):
        words = f"{today} {words}"
    if end and re.fullmatch(_DATE, words):
        words += f" {time.max}"
    words = re.sub(_SPACE_BEFORE_OFFSET, "", words)
    return re.sub(_UTC_SUFFIX, "Z", words).upper()
