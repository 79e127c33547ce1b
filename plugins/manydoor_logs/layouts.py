"""The layouts of an entry's first line that are known without configuration."""

import re
from typing import NamedTuple

from manydoor_logs.levels import ALIASES, RANKS
from manydoor_logs.times import TIME

REQUEST = r'"(?P<method>[A-Z]+) (?P<path>\S+) HTTP/[\d.]+" (?P<status>\d{3})\b'
LOGFMT = r"(?=[\w.@-]+=)(?:.{0,1000}? )?(?:time|ts|timestamp|level|lvl|msg|event)="

_LEVEL_NAMES = "|".join([*RANKS, *ALIASES])
# In capitals or in brackets, because a sentence may begin with "Error".
_LEVEL = rf"(?:\[|(?=[A-Z]{{4}}))(?P<level>(?i:{_LEVEL_NAMES}))\b(?: *\])?"
_TIME = rf"\[?(?P<time>{TIME})\]?"
_GAP = r"(?: *+[-|:] *+| ++|$)"
_NAME = r"[A-Za-z_][\w.-]*+"
_LOGGER = rf"(?P<logger>{_NAME})"
_PROCESS_AND_THREAD = rf"(?:(?:\[\d+\]|\d++|\[?Main(?:Process|Thread)\]?){_GAP}){{0,2}}"
_LEVEL_THEN_MESSAGE = rf"{_PROCESS_AND_THREAD}{_LEVEL}{_GAP}(?P<message>.*)"
_MESSAGE = r"(?P<message>.*)"


class Layout(NamedTuple):
    """A pattern with a `message` group, and any of `time`, `level` and `logger`. Other groups are fields."""

    pattern: re.Pattern[str]
    #: The logger that writes this layout without naming itself.
    logger: str | None = None
    #: The `strptime` format of the time, if it is not one of the usual ones.
    datefmt: str | None = None


def _layout(pattern: str, logger: str | None = None) -> Layout:
    return Layout(re.compile(pattern), logger)


MONOLOG = _layout(rf"{_TIME} (?P<logger>[\w.-]+)\.{_LEVEL}: {_MESSAGE}")

# The first to match wins, so the particular come before the general.
KNOWN = [
    # The common log format.
    _layout(rf"(?:INFO:{_LOGGER}:)?(?P<client>\S+) \S+ \S+ {_TIME} (?P<message>{REQUEST}.*)", "access"),
    _layout(rf"{_TIME} (?P<message>{REQUEST}.*)", "django.server"),
    _layout(rf"INFO: +(?P<message>(?P<client>\S+) - {REQUEST}.*)", "uvicorn.access"),
    # Uvicorn pads the level and its colon to nine characters.
    _layout(rf"(?=[A-Z: ]{{9}} \S){_LEVEL}: +{_MESSAGE}", "uvicorn.error"),
    _layout(rf"(?=\[){_TIME} \[\d+\] {_LEVEL} {_MESSAGE}", "gunicorn.error"),
    MONOLOG,
    _layout(rf"{_TIME} {_LEVEL} in (?P<logger>\w+): {_MESSAGE}"),  # Flask
    _layout(rf"{_TIME}: {_LEVEL}/[\w-]+\] {_MESSAGE}"),  # Celery
    _layout(rf"{_LEVEL} {_TIME} {_LOGGER} \d+ \d+ {_MESSAGE}"),  # Django's "verbose"
    _layout(rf"(?:{_TIME}[: ])?{_LEVEL}:{_LOGGER}:{_MESSAGE}"),  # logging.basicConfig
    # Time, logger and level in the usual orders, with any usual separator.
    _layout(rf"{_TIME}{_GAP}{_LEVEL_THEN_MESSAGE}"),
    _layout(rf"{_TIME}{_GAP}{_PROCESS_AND_THREAD}\[?{_LOGGER}(?::\d+)?\]?{_GAP}{_LEVEL_THEN_MESSAGE}"),
    _layout(rf"{_LEVEL}{_GAP}(?:{_TIME}{_GAP})?{_MESSAGE}"),
    _layout(rf"{_TIME}{_GAP}{_MESSAGE}"),
]

# A logger's name at the start of what a general layout took for the message.
LEADING_LOGGER = re.compile(
    rf"\[({_NAME})(?::\d+)?\]:? +(?:- )?"  # [shop.orders:12] message
    rf"|({_NAME})(?::[\w<>]+){{0,2}} +[-|] "  # shop.orders:pay:12 - message
    r"|([a-z_][\w.]*+)(?::\d+)?: "  # shop: message
    r"|(root|__main__|[a-z_]\w*+(?:\.\w++)++) +"  # shop.orders message
)
# Structlog's console puts the logger after the message.
TRAILING_LOGGER = re.compile(rf" \[({_NAME})\](?= +\w+=| *$)")

# One cheap test for whether a line begins an entry. A named group marks a kind of entry that has one line,
# unless indented lines or a traceback follow. Any other entry lasts until the next such line.
ENTRY_START = re.compile(
    rf'(?P<access>(?:\S+ \S+ \S+ \[{TIME}\]|\[{TIME}\]|INFO: +\S+ -) "[A-Z]+ )'
    rf"|(?P<server>INFO: {{5}}|\[{TIME}\] \[\d+\] \[INFO\])"
    rf"|\[?{TIME}|(?:{_LEVEL_NAMES})[ :]|\[(?i:{_LEVEL_NAMES}) *\]"
    rf'|(?P<record>\{{ ?"(?:.{{0,1000}}?")?(?:level|msg|message|event|time|text|@timestamp)|{LOGFMT})'
)
