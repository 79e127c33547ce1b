"""The layouts of an entry's first line that are known without configuration or learning.

They are matched against a line whose time has been replaced by `TIME_MARK`, so each takes any notation.
"""

import re
from typing import NamedTuple

from manydoor_logs.levels import CLEAR_WORDS, STATUS_BY_PHRASE, WORD_ALPHABET, Alphabet, any_of
from manydoor_logs.times import find_time

TIME_MARK = "\x00"  # Cleaning leaves none in a line.
REQUEST = r'"(?P<method>[A-Z]+) (?P<path>\S+) HTTP/[\d.]+" (?P<status>\d{3})\b'
LOGFMT = r"(?=[\w.@-]+=)(?:.{0,1000}? )?(?:time|ts|timestamp|level|lvl|msg|event)="
#: Text in square brackets, such as a thread's name, which may hold another pair.
BRACKETED = r"\[(?:[^\[\]\x00]|\[[^\[\]\x00]*+\])*+\]"

_LEVEL_NAMES = any_of(CLEAR_WORDS)
# In capitals or in brackets, because a sentence may begin with "Error".
_LEVEL = rf"(?:\[ *|(?=[A-Z]{{3}}))(?P<level>(?i:{_LEVEL_NAMES}))\b(?: *\])?"
_TIME = r"\[?(?P<time>\x00)\]?"
_GAP = r"(?: *+[-|:] *+|\s++|$)"
_NAME = r"[A-Za-z_][\w.-]*+"
_LOGGER = rf"(?P<logger>{_NAME})"
_PROCESS_AND_THREAD = rf"(?:(?:\[\d+\]|\d++|\[?Main(?:Process|Thread)\]?){_GAP}){{0,2}}"
_MESSAGE = r"(?P<message>.*)"
_LEVEL_THEN_MESSAGE = rf"{_PROCESS_AND_THREAD}{_LEVEL}{_GAP}{_MESSAGE}"
# No sentence begins with these: something in brackets, a number, or a name with a sign inside it.
_HEADER_FIELD = rf"(?:{BRACKETED}|\d++|\w++[.@#][^\s|:]*+)"
_PHRASES = any_of(STATUS_BY_PHRASE)
_BEFORE_PATH = r"(?: \(.*\))?: (?=/)"
_FAILED_REQUEST = rf"(?P<phrase>{_PHRASES}){_BEFORE_PATH}(?P<path>\S+)"
#: How Django reports a request that it answered with 4xx or 5xx.
FAILED_REQUEST = re.compile(_FAILED_REQUEST)


class Layout(NamedTuple):
    """A pattern with a `message` group, and any of `time`, `level` and `logger`. Other groups are fields."""

    pattern: re.Pattern[str]
    #: The logger that writes this layout without naming itself.
    logger: str | None = None
    #: The `strptime` format of the time, if it is not one of the usual ones.
    datefmt: str | None = None
    alphabet: Alphabet = WORD_ALPHABET


def mark_time(line: str) -> tuple[str, str]:
    """Return a line with `TIME_MARK` in place of its first time, and that time, which is empty if none."""
    found = find_time(line)
    return (line[: found.start()] + TIME_MARK + line[found.end() :], found[0]) if found else (line, "")


def _layout(pattern: str, logger: str | None = None) -> Layout:
    return Layout(re.compile(pattern), logger)


MONOLOG = _layout(rf"{_TIME} (?P<logger>[\w.-]+)\.{_LEVEL}: {_MESSAGE}")

#: The layouts of particular programs. The first to match wins.
PARTICULAR = [
    # The common log format.
    _layout(rf"(?:INFO:{_LOGGER}:)?(?P<client>\S+) \S+ \S+ {_TIME} (?P<message>{REQUEST}.*)", "access"),
    _layout(rf"{_TIME} (?P<message>{REQUEST}.*)", "django.server"),
    _layout(rf"(?P<message>{_FAILED_REQUEST}) *$", "django.request"),
    _layout(rf"INFO: +(?P<message>(?P<client>\S+) - {REQUEST}.*)", "uvicorn.access"),
    # Uvicorn pads the level and its colon to nine characters.
    _layout(rf"(?=[A-Z: ]{{9}} \S){_LEVEL}: +{_MESSAGE}", "uvicorn.error"),
    _layout(rf"(?=\[){_TIME} \[\d+\] {_LEVEL} {_MESSAGE}", "gunicorn.error"),
    MONOLOG,
    _layout(rf"{_TIME} {_LEVEL} in (?P<logger>\w+): {_MESSAGE}"),  # Flask
    _layout(rf"{_TIME}: {_LEVEL}/[\w-]+\] {_MESSAGE}"),  # Celery
    _layout(rf"{_LEVEL} {_TIME} {_LOGGER} \d+ \d+ {_MESSAGE}"),  # Django's "verbose"
    _layout(rf"(?:{_TIME}[: ])?{_LEVEL}:{_LOGGER}:{_MESSAGE}"),  # logging.basicConfig
]
#: A logger and a level with only spaces round them. A message can look the same: "Found ERROR in output".
BARE_LOGGER = _layout(rf"{_TIME}{_GAP}{_PROCESS_AND_THREAD}(?P<logger>[A-Za-z]+) +{_LEVEL} +{_MESSAGE}")
_NO_BARE_LOGGER = r"(?![A-Za-z]+ +[A-Z]+ +[^-|: ])"
#: Time, logger and level in the usual orders, with any usual separator.
GENERAL = [
    _layout(rf"{_TIME}{_GAP}{_LEVEL_THEN_MESSAGE}"),
    _layout(
        rf"{_TIME}{_GAP}{_PROCESS_AND_THREAD}{_NO_BARE_LOGGER}\[?{_LOGGER}(?::\d+)?\]?{_GAP}{_LEVEL_THEN_MESSAGE}"
    ),
    _layout(rf"{_TIME}{_GAP}(?P<header>(?:{_HEADER_FIELD}{_GAP}?){{1,4}}?){_LEVEL}{_GAP}{_MESSAGE}"),
    _layout(rf"{_LEVEL}{_GAP}(?:{_TIME}{_GAP})?{_MESSAGE}"),
]
#: For a line in which nothing but the time is known.
TIME_ONLY = _layout(rf"{_TIME}{_GAP}?{_MESSAGE}")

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
    r'(?P<access>(?:\S+ \S+ \S+ \[\x00\]|\[\x00\]|INFO: +\S+ -) "[A-Z]+ )'
    r"|(?P<server>INFO: {5}|\[\x00\] \[\d+\] \[INFO\])"
    # PostgreSQL gives each detail of an error the same header as the error.
    r"|(?P<detail>\x00.{0,100} (?:DETAIL|HINT|QUERY|CONTEXT|STATEMENT):  )"
    rf"| {{0,3}}(?:\[?\x00|(?:{_LEVEL_NAMES})[\s:|]|\[ *(?i:{_LEVEL_NAMES}) *\])"
    rf"|(?:{_PHRASES}){_BEFORE_PATH}\S+ *$"
    rf'|(?P<record>\{{ ?"(?:.{{0,1000}}?")?(?:level|msg|message|event|time|text|@timestamp|\x00)|{LOGFMT})'
)
