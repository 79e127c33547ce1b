"""The `profiler` plugin. It reads the store alone, so it answers when the app will not boot."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from manydoor import REDACTED, Context, Failure, Plugin
from manydoor.toolkit import fit_page, parse_time
from manydoor_profiler._analysis import findings, queries
from manydoor_profiler._analysis.changes import changes
from manydoor_profiler._analysis.queries import Profile
from manydoor_profiler._analysis.reports import Comparison, Listing, Report
from manydoor_profiler._run.tool import run
from manydoor_profiler._settings import Settings
from manydoor_profiler._store import reading

plugin = Plugin(
    "profiler",
    development=True,
    instructions=(
        "Use when a web request failed or was slow. profiler_list finds the request, profiler_get names the "
        "line behind its exception or repeated queries, and profiler_compare shows whether a fix worked."
    ),
    skills="skills",
    settings=dataclass(Settings),
)

_SETUP = """\
No request has been recorded in {root}.
Add one line to the app, restart it from that folder, and make a request.
Django (with DEBUG on): "manydoor_profiler.DjangoMiddleware" first in MIDDLEWARE
FastAPI, Starlette: app.add_middleware(manydoor_profiler.AsgiMiddleware)
Flask: app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)"""

_STATUS = re.compile(r"[1-5](\d\d|xx)")
_PROFILE_ID = re.compile(r"[0-9a-f]{17}")
_MAX_LISTED = 200


@plugin.tool(name="list", read_only=True, untrusted=True)
def list_profiles(
    ctx: Context,
    method: str | None = None,
    url: str | None = None,
    status: int | str | None = None,
    ip: str | None = None,
    since: str | None = None,
    until: str | None = None,
    min_duration: float | None = None,
    app: str | None = None,
    limit: Annotated[int, Field(ge=1)] = 20,
    cursor: str | None = None,
) -> Listing:
    """List recorded web requests, newest first, with status, duration, query count and exception.

    Args:
        method: HTTP method.
        url: Text that the path and query contain, in any letter case.
        status: A status such as 500, or a class such as 5xx.
        ip: The client's address.
        since: Earliest start: an age such as 15m, a date or an ISO time.
        until: Latest start, in the same forms.
        min_duration: Least duration, in milliseconds.
        app: The app's name, where a project has several.
        limit: Most profiles to return.
        cursor: From the previous reply, to get the next page.
    """
    status_pattern = _status_pattern(status)
    _check_cursor(cursor)
    conditions = {
        "method = upper(?)": method,
        **queries.url_condition(url),
        "status LIKE ?": status_pattern,
        "ip = ?": ip,
        "time >= ?": parse_time(since) if since else None,
        "time <= ?": parse_time(until, name="until", end=True) if until else None,
        "ms >= ?": min_duration,
        "app = ?": app,
        "id < ?": cursor,
    }
    with reading(ctx.root) as db:
        if db is None:
            return {"profiles": [], "note": _SETUP.format(root=ctx.root)}
        page = fit_page(queries.summaries(db, conditions, min(limit, _MAX_LISTED)))
        if not page:
            note = queries.no_match(db)
            if url:
                note += (
                    f" A secret in a URL is not stored: leave it out of `url`, or write {REDACTED} for it."
                )
            return {"profiles": [], "note": note}
        last_id = page[-1]["id"]
        if older := queries.count(db, conditions | {"id < ?": last_id}):
            note = f"{older} older profiles match too; repeat the call with this cursor."
            return {"profiles": page, "cursor": last_id, "note": note}
    return {"profiles": page}


@plugin.tool(read_only=True, untrusted=True)
def get(
    ctx: Context,
    id: str | None = None,
    collector: str | None = None,
    offset: Annotated[int, Field(ge=0)] = 0,
    app: str | None = None,
) -> Report:
    """Show what a request did: its exception and app line, repeated queries (N+1), slow queries, time spent.

    Args:
        id: From profiler_list or the X-Manydoor-Profile response header. By default the latest request.
        collector: Show this part in full in place of the findings: request, response, exception, sql,
            logs, timeline, memory, http, templates, cache or mail.
        offset: How many of the collector's entries to skip.
        app: With no id, take the latest request of this app.
    """
    with _store(ctx) as db:
        found = queries.load(db, id, app)
    if collector is None:
        return _findings_report(found)
    return _collector_report(found, collector, offset)


@plugin.tool(read_only=True, untrusted=True)
def compare(ctx: Context, before: str | None = None, after: str | None = None) -> Comparison:
    """Show whether a fix worked, by comparing status, exception, repeated queries and time of two requests.

    Args:
        before: A profile's id. By default the request to the same URL that came before `after`.
        after: A profile's id. By default the latest request, to the same URL as `before` if that is given.
    """
    with _store(ctx) as db:
        if before and not after:
            old = queries.load(db, before)
            new = queries.load_similar(db, old, "later")
        else:
            new = queries.load(db, after)
            if queries.is_latest(before):
                old = queries.load_similar(db, new, "earlier")
            else:
                old = queries.load(db, before)
    return {"changes": changes(old, new), "before": old.summary, "after": new.summary}


plugin.tool(destructive=True, privileged=True, untrusted=True)(run)


@plugin.resource("profiler://profile/{id}", untrusted=True)
def profile(id: str, ctx: Context) -> Report:
    """The findings of one recorded request. The id may be `latest`."""
    return get(ctx, id)


@plugin.resource("profiler://profile/{id}/{collector}", untrusted=True)
def profile_part(id: str, collector: str, ctx: Context) -> Report:
    """One collector's part of a recorded request, such as sql, logs, exception or timeline."""
    return get(ctx, id, collector)


@contextmanager
def _store(ctx: Context) -> Iterator[sqlite3.Connection]:
    with reading(ctx.root) as db:
        if db is None:
            raise Failure(_SETUP.format(root=ctx.root), "not_found")
        yield db


def _status_pattern(status: int | str | None) -> str | None:
    """Return a status or a class of statuses as a pattern for SQL's LIKE.

    Raises:
        Failure: It is neither.
    """
    if status is None:
        return None
    text = str(status).lower()
    if not _STATUS.fullmatch(text):
        message = f"status is {status!r}; give a code such as 500 or a class such as 5xx."
        raise Failure(message, "invalid_argument")
    return text.replace("x", "_")


def _check_cursor(cursor: str | None) -> None:
    if cursor is not None and not _PROFILE_ID.fullmatch(cursor):
        raise Failure("Pass the cursor of the previous reply as it is, or leave it out.", "invalid_argument")


def _findings_report(found: Profile) -> Report:
    summary, parts = found
    collectors = [f"{name} ({part['count']})" if "entries" in part else name for name, part in parts.items()]
    note = f"For detail, pass this id and a collector: {', '.join(collectors)}, timeline."
    return {"findings": findings.findings(parts, summary["ms"]), "profile": summary, "note": note}


def _collector_report(found: Profile, collector: str, offset: int) -> Report:
    summary = found.summary
    parts = {**found.parts, "timeline": findings.timeline(found.parts)}
    if collector not in parts:
        message = f"Profile {summary['id']} has nothing from {collector!r}. It has: {', '.join(parts)}."
        raise Failure(message, "not_found")
    detail = parts[collector]
    paged_key = "entries"
    if collector == "exception":
        detail, paged_key = _with_one_list_of_frames(detail), "frames"
    report: Report = {"detail": detail, "profile": summary}
    if paged_key in detail:
        items = detail[paged_key]
        detail[paged_key] = fit_page(items[offset:], beside={**detail, paged_key: []})
        end = offset + len(detail[paged_key])
        if end < len(items):
            call = f"profiler_get with id {summary['id']}, collector {collector} and offset {end}"
            report["note"] = f"{len(items) - end} more: call {call}."
    return report


def _with_one_list_of_frames(exception: dict[str, Any]) -> dict[str, Any]:
    """List the frames innermost first, and each cause after its effect, so that they can be paged."""
    detail = dict(exception)
    frames = detail["frames"][::-1]
    for cause in detail.pop("causes", ()):
        frames.append({"caused_by": cause["type"], "message": cause["message"]})
        frames += reversed(cause["frames"])
    return {**detail, "frames": frames}
