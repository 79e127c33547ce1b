"""Times as callers type them, for tools that filter by `since` and `until`."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from manydoor._model.errors import Failure

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = r"(\d{1,6}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"


def parse_time(text: str, zone: tzinfo | None = None, *, name: str = "since", end: bool = False) -> float:
    """Read an age (`15m`), a date, a time of today or an ISO time as seconds since 1970.

    A time without a zone is in `zone`, or the machine's. With `end`, a date means the end of that day.
    Raises `invalid_argument`, naming the parameter `name`, for anything else, such as 01/02/2027.
    """
    now = datetime.now(zone)
    words = text.strip().lower().removesuffix(" ago").replace("/", "-")
    if words == "now" or re.fullmatch(f"(?:{_SPAN})+", words):
        return now.timestamp() - sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_SPAN, words))
    if re.fullmatch(r"\d{10}(\.\d+)?", words):
        return float(words)
    if words in ("today", "yesterday"):
        words = str(now.date() - timedelta(days=words == "yesterday"))
    elif re.fullmatch(r"\d\d:\d\d(:\d\d)?", words):
        words = f"{date.isoformat(now)} {words}"
    if end and re.fullmatch(r"\d{4}-?\d\d-?\d\d", words):
        words += f" {time.max}"
    try:
        moment = datetime.fromisoformat(re.sub(r" ?(?:utc|z)$", "Z", re.sub(r" (?=[+-])", "", words)).upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise Failure(
            f"`{name}` is not a time: {text[:100]!r}. Give an age (15m, 2h, 7d), a date (2027-03-01) "
            "or an ISO time (2027-03-01T14:30:00+01:00).",
            "invalid_argument",
        ) from None
