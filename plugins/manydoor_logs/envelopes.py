"""Take a line out of what a container runtime, a process manager or a system log wrapped it in."""

import re
from typing import Any, NamedTuple

from manydoor_logs.cleaning import clean
from manydoor_logs.levels import CLEAR_WORDS, any_of, level_of_priority
from manydoor_logs.structured import json_object

#: In the raw bytes of a line whose text a search cannot see: it is one part of a line, or a list of bytes.
HIDDEN_TEXT = r'std(?:out|err) P |(?:[^n]|[^\\]n)", ?"stream"|CONTAINER_PARTIAL_MESSAGE|"MESSAGE" ?: ?\['

_MAX_DEPTH = 3
_ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_SYSLOG_TIME = (
    r"[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?"  # Mar  1 10:00:00
    r"|[A-Z][a-z]{2} [\d-]{10} \d\d:\d\d:\d\d \S{3,5}"  # Fri 2024-03-01 10:00:00 UTC
)
_NO_LEVEL = rf"(?!(?i:{any_of(CLEAR_WORDS)})[ :\[])"
_HOST = rf"{_NO_LEVEL}(?P<host>\w[\w.@/:-]*+)"
_TAG = rf"{_NO_LEVEL}(?P<service>[\w/(][^\s\[:]*+)"
_PROCESS = r"\[(?P<process>[\w.]+)\]"
_STRUCTURED_DATA = r"(?:-|(?:\[(?:[^\]\\]|\\.)*+\])++)"
_PRIORITY = r"<(?P<priority>\d{1,3})>"

# Each is followed by a space, unless the line inside is empty. The first to match wins.
_PREFIXES = [
    # The CRI format of Kubernetes.
    rf"(?P<time>{_ISO_TIME}) (?P<process>stdout|stderr) (?:F|(?P<partial>P))",
    # Syslog, and journalctl's short formats.
    rf"(?P<time>{_SYSLOG_TIME}) {_HOST} {_TAG}(?:{_PROCESS})?:",
    rf"(?P<time>{_ISO_TIME}|\d{{10}}\.\d{{6}}) (?:{_HOST} )?{_TAG}{_PROCESS}:",
    rf"(?P<time>{_ISO_TIME})(?<!Z) (?![A-Z][a-z]){_HOST} {_TAG}:",
    rf"\[ *\d+\.\d{{6}}\] {_HOST} {_TAG}{_PROCESS}:",
    # Syslog by RFC 5424.
    rf"{_PRIORITY}1 (?P<time>\S+) (?P<host>\S+) (?P<service>\S+) (?P<process>\S+) \S+ {_STRUCTURED_DATA}",
    # The --timestamps of docker and kubectl.
    r"(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d))",
    # kubectl --prefix.
    r"\[pod/(?P<service>[^\s\]]+)\]",
    # Compose, honcho and foreman.
    rf"{_NO_LEVEL}(?P<service>[A-Za-z][\w.@-]*(?:[-_]\d+|(?=  ))) +\|",
    r"(?P<time>\d\d:\d\d:\d\d) (?P<service>[\w-]+\.\d+|system) +\|",
]
_PATTERNS = [*(f"{prefix}(?: |$)" for prefix in _PREFIXES), _PRIORITY]
# One test for them all, since most lines have no envelope. An empty group tells which one matched.
_ANY_PREFIX = re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) + "()" for pattern in _PATTERNS))
_DOCKER_LINE = re.compile(r'\{ ?"(?:log"|(?:stream|time)":.*"log") ?: ?"')
_OMITTED = "(journalctl left out this long message; export it with --all)"


class Envelope(NamedTuple):
    """What the wrappers of a line say about it. Whatever they leave unsaid is empty."""

    host: str = ""
    service: str = ""
    #: Tells apart the writers within a service: a process id, or stdout and stderr.
    process: str = ""
    time: str = ""
    level: str = ""
    #: Whether the line goes on in the next one from the same writer.
    is_partial: bool = False
    #: Whether the line was written as a list of bytes.
    is_encoded: bool = False
    #: The text before the line, or the fields around it.
    wrapping: str | dict[str, Any] = ""

    @property
    def is_journal(self) -> bool:
        """Whether this is journald's JSON."""
        return isinstance(self.wrapping, dict) and "__REALTIME_TIMESTAMP" in self.wrapping

    def is_same_write(self, other: "Envelope") -> bool:
        """Whether two lines have the same level and second, as the lines of one message do."""
        return self.level == other.level and self.time.partition(".")[0] == other.time.partition(".")[0]


def unwrap(line: str) -> tuple[Envelope | None, str]:
    """Return a line's envelopes as one, or None if it has none, and the line inside."""
    envelope = None
    if line.startswith("{") and (unwrapped := _unwrap_json(line)):
        return unwrapped
    for _ in range(_MAX_DEPTH):
        found = _ANY_PREFIX.match(line)
        prefix = re.match(_PATTERNS[found.lastindex - 1], line) if found and found.lastindex else None
        if not prefix:
            break
        envelope = _with_prefix(envelope or Envelope(), prefix)
        line = line[prefix.end() :]
    if envelope and "#0" in line:  # Syslog writes control characters in octal.
        line = line.replace("#012", "\n").replace("#011", "\t").replace("#033[", "\x1b[")
    return envelope, clean(line) if envelope else line


def _with_prefix(outer: Envelope, prefix: re.Match[str]) -> Envelope:
    parts = prefix.groupdict("")
    return Envelope(
        host=outer.host or parts.get("host", ""),
        service=outer.service or parts.get("service", ""),
        process=outer.process + parts.get("process", ""),
        time=outer.time or parts.get("time", ""),
        level=outer.level or level_of_priority(parts.get("priority", "")) or "",
        is_partial=outer.is_partial or bool(parts.get("partial")),
        wrapping=f"{outer.wrapping}{prefix[0]}",
    )


def _unwrap_json(line: str) -> tuple[Envelope, str] | None:
    if _DOCKER_LINE.match(line):
        data = json_object(line) or {}
        if isinstance(data.get("log"), str) and data.keys() <= {"log", "stream", "time", "attrs"}:
            return _from_docker(data)
    if '"__REALTIME_TIMESTAMP"' in line and "MESSAGE" in (data := json_object(line) or {}):
        return _from_journald(data)
    return None


def _from_docker(data: dict[str, Any]) -> tuple[Envelope, str]:
    text = data.pop("log")
    envelope = Envelope(
        process=str(data.get("stream", "")),
        time=str(data.get("time", "")),
        is_partial=not text.endswith("\n"),
        wrapping=data,
    )
    return envelope, clean(text)


def _from_journald(data: dict[str, Any]) -> tuple[Envelope, str]:
    microseconds = str(data.get("__REALTIME_TIMESTAMP", ""))
    envelope = Envelope(
        host=str(data.get("_HOSTNAME", "")),
        service=str(data.get("CONTAINER_NAME") or data.get("SYSLOG_IDENTIFIER") or data.get("_COMM") or ""),
        process=str(data.get("_PID", "")),
        time=f"{microseconds[:-6]}.{microseconds[-6:]}",
        level=level_of_priority(str(data.get("PRIORITY"))) or "",
        is_partial=data.get("CONTAINER_PARTIAL_MESSAGE") == "true",
        is_encoded=isinstance(data["MESSAGE"], list),
        wrapping=data,
    )
    message = data.pop("MESSAGE")
    # A message that holds a control character, such as a colour, is exported as a list of bytes.
    if isinstance(message, list) and all(isinstance(byte, int) and 0 <= byte < 256 for byte in message):
        message = bytes(message).decode(errors="replace")
    return envelope, _OMITTED if message is None else clean(str(message))
