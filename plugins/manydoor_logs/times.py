"""Times as logs write them. A zone of None is the machine's own."""

import re
from datetime import datetime, tzinfo

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?: ?(?:Z\b|UTC\b|[AP]M\b|[+-]\d\d:?\d\d\b))?"
_YEAR_FIRST = r"\d{4}[-/]\d\d[-/]\d\d[T ]"
_YEAR_LAST = r"\d\d[-/.]\w{2,3}[-/.]\d{2,4}[: ]"
_SYSLOG_DAY = r"\w{3} [ \d]\d "
# This also matches times that are ambiguous or have no year. They begin an entry, but are left unread.
TIME = rf"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_SYSLOG_DAY})?{_CLOCK}"

# Seconds, or thousandths, millionths or billionths of a second, since 1970.
_EPOCH = re.compile(r"\d{10}(\.\d+|(\d{3})*)")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_NO_YEAR = 1900  # What `strptime` gives when the format has no year.


def read_time(value: object, zone: tzinfo | None, datefmt: str | None = None) -> datetime | None:
    """Return the time of a log entry, in `zone` unless it names its own; None if the value is not a time."""
    try:
        text = str(value).strip()
        if datefmt:
            moment = datetime.strptime(text, datefmt)
        elif _EPOCH.fullmatch(text):
            seconds, fraction = text[:10], text[10:].lstrip(".")
            return datetime.fromtimestamp(float(f"{seconds}.{fraction}")).astimezone(zone)
        else:
            moment = datetime.fromisoformat(_as_iso(text))
        if moment.year == _NO_YEAR:
            return None
        if moment.tzinfo:
            return moment
        return moment.replace(tzinfo=zone) if zone else moment.astimezone()
    except (ValueError, OverflowError, OSError):
        return None


def iso_text(moment: datetime) -> str:
    """Return a time as replies give it: to the millisecond if it has a fraction, else to the second."""
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def _as_iso(text: str) -> str:
    if text[2:3] == "/":  # An access log's 01/Mar/2024:10:00:00.
        day, month_name, year, clock = text[:2], text[3:6], text[7:11], text[12:]
        month = _MONTHS.index(month_name) // 3 + 1
        text = f"{year}-{month:02}-{day} {clock}"
    text = text.replace("/", "-").replace("UTC", "Z")
    return text.replace(" Z", "Z").replace(" +", "+").replace(" -", "-")
