"""Tell which entries report one and the same failure.

A failed request may leave an exception, the same exception from a second logger, Django's "Internal Server
Error" line and an access line. These count once, as the exception.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

from manydoor_logs.file_scan import Match
from manydoor_logs.fingerprints import exception_identity
from manydoor_logs.layouts import FAILED_REQUEST, REQUEST
from manydoor_logs.levels import STATUS_BY_PHRASE

_WINDOW = 32  # How many other failures may be reported between two reports of one.
_MAX_SECONDS = 2.0
_MAX_BYTES = 2048
_MAX_REQUEST = 300
_REQUEST = re.compile(REQUEST)
# How Flask and gunicorn name the request whose exception follows.
_NAMED_PATH = re.compile(r"(?:Exception on|Error handling request(?: [A-Z]+)?) (?P<path>/\S*)")
# How nginx names the request in an error.
_QUOTED_REQUEST = re.compile(r', request: "[A-Z]+ (?P<path>/\S*) HTTP/')
# These servers write the access line before the traceback. Others write it after.
_ACCESS_FIRST = re.compile(r"Exception in ASGI application|Traceback \(|Error on request:")

# The kinds of report, the most telling first.
_EXCEPTION, _ERROR_LINE, _ACCESS_LINE, _OTHER = range(4)


class Incident(NamedTuple):
    """The entry that best tells of a failure, and what the other entries add."""

    cause: Match
    time: datetime | None
    #: The method, path and status from an access line that was merged into the cause.
    request: str | None


class _Report(NamedTuple):
    match: Match
    kind: int
    path: str = ""
    status: str = ""
    #: An exception's identity, or an access line's request.
    detail: str = ""


def failures(matches: Iterable[Match]) -> Iterator[Incident]:
    """Yield one failure for each set of matches that report the same one. The matches come newest first."""
    pending: deque[list[_Report]] = deque()
    for report in map(_report, matches):
        if (same := _same_failure(report, pending)) is not None:
            same.append(report)
            continue
        pending.append([report])
        if len(pending) > _WINDOW:
            yield _failure(pending.popleft())
    yield from map(_failure, pending)


def _report(match: Match) -> _Report:
    record = match.record
    first_line = record.message[:_MAX_BYTES].partition("\n")[0]
    failed = FAILED_REQUEST.match(first_line)
    status = STATUS_BY_PHRASE[failed["phrase"]] if failed else ""
    named = failed or _NAMED_PATH.match(first_line) or _QUOTED_REQUEST.search(first_line)
    path = _plain_path(named["path"]) if named else ""
    if identity := exception_identity(record):
        return _Report(match, _EXCEPTION, path, status, identity)
    if named:
        return _Report(match, _ERROR_LINE, path, status)
    request = found.groupdict() if (found := _REQUEST.search(first_line)) else record.fields
    if {"method", "path", "status"} <= request.keys():
        method, path, status = (str(request[name])[:_MAX_REQUEST] for name in ("method", "path", "status"))
        return _Report(match, _ACCESS_LINE, _plain_path(path), status, f"{method} {path} {status}")
    return _Report(match, _OTHER)


def _plain_path(path: str) -> str:
    return unquote(path.partition("?")[0])


def _same_failure(report: _Report, pending: deque[list[_Report]]) -> list[_Report] | None:
    """Return the nearest reports that a report belongs with."""

    def is_same(reports: list[_Report]) -> bool:
        is_possible = all(_may_agree(report, other) for other in reports)
        return is_possible and any(_are_tied(report, other) for other in reports)

    return None if report.kind == _OTHER else next(filter(is_same, reversed(pending)), None)


def _may_agree(older: _Report, newer: _Report) -> bool:
    """Whether nothing shows two reports to be of different failures."""
    if newer.kind == _OTHER or (older.path and newer.path and older.path != newer.path):
        return False
    if older.status and newer.status and older.status != newer.status:
        return False
    if older.kind != newer.kind:
        return True
    first, second = older.match.record, newer.match.record
    # Two handlers of one logger differ in their layouts.
    is_another_writer = first.logger != second.logger or bool(first.time) != bool(second.time)
    return older.kind == _EXCEPTION and older.detail == newer.detail and is_another_writer


def _are_tied(older: _Report, newer: _Report) -> bool:
    """Whether two reports name the same path at the same time, or else stand together in one file."""
    first, second = older.match.record, newer.match.record
    have_times = first.time and second.time
    if first.time and second.time and abs((first.time - second.time).total_seconds()) > _MAX_SECONDS:
        return False
    if older.path and newer.path and have_times:
        return True
    earlier, later = sorted((older, newer), key=lambda report: report.match.offset)
    are_neighbours = (
        older.match.file == newer.match.file
        and first.context.get("service") == second.context.get("service")
        and later.match.offset - earlier.match.end <= _MAX_BYTES
    )
    if not are_neighbours or older.kind == newer.kind:
        return are_neighbours
    if older.path and newer.path:
        return earlier.kind < later.kind
    # An exception that names no request is tied only to a server error.
    exception, other = sorted((older, newer), key=lambda report: report.kind)
    comes_last = bool(_ACCESS_FIRST.match(exception.match.record.message))
    return other.status.startswith("5") and (exception is later) == comes_last


def _failure(reports: list[_Report]) -> Incident:
    reports.sort(key=lambda report: (report.kind, -report.match.offset))
    times = (report.match.record.time for report in reports)
    requests = (report.detail for report in reports[1:] if report.kind == _ACCESS_LINE)
    return Incident(reports[0].match, next(filter(None, times), None), next(requests, None))
