"""The `profiler` plugin. It reads the store alone, so it answers when the app will not boot."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from manydoor import REDACTED, Context, Failure, Plugin, Redactor, View, load_config
from manydoor.toolkit import fit_page, parse_time
from manydoor_profiler._analysis import findings, queries
from manydoor_profiler._analysis.changes import changes
from manydoor_profiler._analysis.profiles import Profile, Run
from manydoor_profiler._analysis.ranking import ranking
from manydoor_profiler._analysis.reports import Comparison, Listing, Ranking, Report, SavedPage
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.verdict import verdict
from manydoor_profiler._run.tool import run
from manydoor_profiler._settings import Settings
from manydoor_profiler._store import reading

if TYPE_CHECKING:
    from manydoor_profiler._report.pages import Page

_INSTRUCTIONS = """\
When a request, test, job or script is slow, fails, hangs or gives a wrong value, begin with \
`manydoor run --symptom 'WHAT IS WRONG' -- COMMAND`, before you search or read. Say what is wrong in the \
words of the report, and give the command that shows it. Stderr then ends with a verdict, with measured \
shares of the time, and the numbered source of the code that really ran, likeliest cause first.
- The reply is about 10 kB, so do not cut it with head or tail. It is both the present source and the proof: \
when a quoted line explains the symptom, that is the cause. It needs no search, query or experiment to \
confirm it, since the same command checks the fix.
- Reading the code is quicker only if a traceback already shows the mistake.
- A request: `manydoor run --symptom 'WHAT IS WRONG' --start 'SERVER' -- curl -sS -m 20 -o /dev/null URL`. \
SERVER is its usual command, which is started and stopped for you. Give a worker a `--start` of its own. \
Leave `--start` out if `manydoor run -- SERVER` is already running.
- Several steps or a pipe: `-- sh -c 'FIRST; SECOND | grep FIELD'`. Include the step that stored the value.
- A failing test: `-- pytest PATH`, with its whole file, since the tests that pass narrow the cause down.
- A hang: give the command a limit (`curl -m 5`, `timeout 10 COMMAND`). The verdict shows where it waits.
- To see values, add `--watch FILE:LINE` (its variables) or `--watch module.function` (arguments, result).
- Recorded earlier: `manydoor tools call profiler_get --name URL_OR_NAME`; the worst of all: \
`manydoor tools call profiler_summary`. With no shell, profiler_run takes the place of run."""

plugin = Plugin(
    "profiler", development=True, instructions=_INSTRUCTIONS, skills="skills", settings=dataclass(Settings)
)

_SETUP = """\
Nothing has been recorded in {root}.
From that folder, run the server, test or script with: manydoor run -- COMMAND (or the tool profiler_run).
To record requests however the server is started, add one line to the app instead.
Django (with DEBUG on): "manydoor_profiler.DjangoMiddleware" first in MIDDLEWARE
FastAPI, Starlette: app.add_middleware(manydoor_profiler.AsgiMiddleware)
Flask: app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)"""

_STATUS = re.compile(r"[1-5](\d\d|xx)")
_PROFILE_ID = re.compile(r"[0-9a-f]{17}")
_MAX_LISTED = 200

Kind = Literal["request", "test", "job", "command", "block"]
State = Literal["running", "ok", "failed", "skipped"]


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
    kind: Kind | None = None,
    name: str | None = None,
    state: State | None = None,
) -> Listing:
    """List recorded requests, tests, jobs and commands, newest first, with outcome, time and query count.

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
        kind: Only this kind of work.
        name: Text that the name of a test, job or command contains. It is the same filter as url.
        state: Only work that is still running, or that ended so.
    """
    _check_cursor(cursor)
    conditions = {
        "method = upper(?)": method,
        **_conditions(kind, _one_text(url, name), status, state, since, app),
        "ip = ?": ip,
        "time <= ?": parse_time(until, name="until", end=True) if until else None,
        "ms >= ?": min_duration,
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


def _view() -> str:
    from manydoor_profiler._report.documents import view_page

    return view_page()


# The page is Manydoor's own text, so it needs no check for secrets.
@plugin.tool(read_only=True, untrusted=True, view=View(_view, border=True, reveals_secrets=True))
def get(
    ctx: Context,
    id: str | None = None,
    collector: str | None = None,
    offset: Annotated[int, Field(ge=0)] = 0,
    app: str | None = None,
    url: str | None = None,
    name: str | None = None,
    kind: Kind | None = None,
    status: int | str | None = None,
    state: State | None = None,
    symptom: str = "",
) -> Report:
    """Explain why a request, test, job or command failed, hangs or was slow, with the lines to open.

    Args:
        id: From a reply or the X-Manydoor-Profile header. By default the latest that the filters match.
        collector: Show this part in full in place of the verdict, such as request, exception, sql, http,
            python, logs or timeline.
        offset: How many of the collector's entries to skip.
        app: The app's name, where a project has several.
        url: Text that the path and query contain.
        name: Text that the name of a test, job or command contains. It is the same filter as url.
        kind: Only this kind of work.
        status: A status such as 500, or a class such as 5xx.
        state: Only work that is still running, or that ended so.
        symptom: What is wrong, in plain words. The verdict then quotes the code that it depends on.
    """
    conditions = _conditions(kind, _one_text(url, name), status, state, None, app)
    with _store(ctx) as db:
        found = queries.load(db, id, conditions)
    if collector is None:
        return _verdict_report(found, _sources(ctx), symptom)
    return _collector_report(found, collector, offset)


@plugin.tool(read_only=True, untrusted=True, visibility="app")
def view_data(ctx: Context, id: str) -> dict[str, Any]:
    """What the view of profiler_get draws. It is long: to read a profile, call profiler_get.

    Args:
        id: A profile's id.
    """
    from manydoor_profiler._report.profile import profile_data

    with _store(ctx) as db:
        found = queries.load(db, id)
    return {"profile": profile_data(found, _sources(ctx))}


@plugin.tool(read_only=True, untrusted=True)
def summary(
    ctx: Context,
    since: str | None = None,
    kind: Kind | None = None,
    app: str | None = None,
    url: str | None = None,
    name: str | None = None,
    limit: Annotated[int, Field(ge=1, le=10)] = 3,
) -> Ranking:
    """Rank the worst endpoints, tests and jobs, and the errors, N+1 queries and hot lines across profiles.

    Args:
        since: Earliest start: an age such as 15m, a date or an ISO time.
        kind: Only this kind of work.
        app: The app's name, where a project has several.
        url: Text that the path and query contain.
        name: Text that the name of a test, job or command contains. It is the same filter as url.
        limit: Most entries in each ranking.
    """
    conditions = _conditions(kind, _one_text(url, name), None, None, since, app)
    with reading(ctx.root) as db:
        if db is None:
            return {"note": _SETUP.format(root=ctx.root)}
        return ranking(db, conditions, _sources(ctx), limit)


@plugin.tool(read_only=True, untrusted=True)
def compare(
    ctx: Context, before: str | None = None, after: str | None = None, name: str | None = None
) -> Comparison:
    """Show whether a fix worked, by comparing the outcome, causes and time of two runs of the same work.

    Args:
        before: A profile's id. By default the run of the same URL or name that came before `after`.
        after: A profile's id. By default the latest, of the same URL or name as `before` if that is given.
        name: With no ids, take the latest profile whose URL or name contains this.
    """
    with _store(ctx) as db:
        old, new = queries.load_pair(db, before, after, queries.url_condition(name))
        return {
            "changes": changes(db, old, new),
            "before": queries.summary(old.row),
            "after": queries.summary(new.row),
        }


@plugin.tool
def report(
    ctx: Context,
    id: str | None = None,
    before: str | None = None,
    since: str | None = None,
    kind: Kind | None = None,
    app: str | None = None,
    name: str | None = None,
    status: int | str | None = None,
) -> SavedPage:
    """Write an HTML page for a person, with verdict, timeline, flame graph and queries, and return its path.

    Args:
        id: A profile's id, or latest. With neither this nor before, the page is an index of recent profiles.
        before: A profile to show beside it: an id, or previous for the run of the same work before it.
        since: Earliest start: an age such as 15m, a date or an ISO time.
        kind: Only this kind of work.
        app: The app's name, where a project has several.
        name: Text that the URL, or the name of a test, job or command, contains.
        status: A status such as 500, or a class such as 5xx.
    """
    from manydoor_profiler._report.saving import save

    page = _page(ctx, id, before, _conditions(kind, name, status, None, since, app))
    path = save(ctx.root, page)
    note = "For a person to open in a browser. To read the findings yourself, call profiler_get."
    return {"path": str(path), "url": path.as_uri(), "shows": page.shows, "note": note}


plugin.tool(destructive=True, privileged=True, untrusted=True)(run)


@plugin.resource("profiler://profile/{id}", untrusted=True)
def profile(id: str, ctx: Context) -> Report:
    """The verdict and findings of one profile. The id may be `latest`."""
    return get(ctx, id)


@plugin.resource("profiler://profile/{id}/{collector}", untrusted=True)
def profile_part(id: str, collector: str, ctx: Context) -> Report:
    """One collector's part of a profile, such as sql, logs, exception or timeline."""
    return get(ctx, id, collector)


@plugin.resource("profiler://report/{id}{?before}", mime_type="text/html", untrusted=True)
def report_page(id: str, ctx: Context, before: str | None = None) -> bytes:
    """The page of profiler_report, to save on another machine. It is large. The id may be `index`."""
    # Its data is redacted already. Bytes are not redacted again, which could alter its script.
    return _page(ctx, None if id == "index" else id, before, {}).html.encode()


def _page(ctx: Context, id: str | None, before: str | None, conditions: queries.Conditions) -> "Page":
    from manydoor_profiler._report.pages import Pages

    with _store(ctx) as db:
        pages = Pages(db, _sources(ctx), ctx.redactor)
        if before:
            earlier = None if before == "previous" else before
            return pages.comparison(*queries.load_pair(db, earlier, id, conditions))
        if id:
            return pages.profile(queries.load(db, id, conditions))
        return pages.index(conditions)


@contextmanager
def _store(ctx: Context) -> Iterator[sqlite3.Connection]:
    with reading(ctx.root) as db:
        if db is None:
            raise Failure(_SETUP.format(root=ctx.root), "not_found")
        yield db


def _sources(ctx: Context) -> Sources:
    return Sources(ctx.root, Redactor.for_project(load_config(ctx.root)))


def _one_text(url: str | None, name: str | None) -> str | None:
    if url and name:
        raise Failure("url and name are the same filter; give one of them.", "invalid_argument")
    return url or name


def _conditions(
    kind: Kind | None,
    text: str | None,
    status: int | str | None,
    state: State | None,
    since: str | None,
    app: str | None,
) -> queries.Conditions:
    return {
        "kind = ?": kind,
        **queries.url_condition(text),
        "status LIKE ?": _status_pattern(status),
        "state = ?": state,
        "time >= ?": parse_time(since) if since else None,
        "app = ?": app,
    }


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


def _verdict_report(found: Profile, sources: Sources, symptom: str = "") -> Report:
    parts = found.parts
    text = verdict(found, sources, run=Run(symptom=symptom))
    report: Report = {"verdict": text, "profile": queries.summary(found.row)}
    if "watches" in parts:
        report["watches"] = parts["watches"]
    report["findings"] = findings.findings(parts, found.row["ms"])
    report["note"] = f"For detail, pass this id and a collector: {', '.join(parts)}, timeline."
    return report


def _collector_report(found: Profile, collector: str, offset: int) -> Report:
    summary = queries.summary(found.row)
    parts = {**found.parts, "timeline": findings.timeline(found.parts)}
    if collector not in parts:
        message = f"Profile {summary['id']} has nothing from {collector!r}. It has: {', '.join(parts)}."
        raise Failure(message, "not_found")
    detail = parts[collector]
    if isinstance(detail, list):
        detail = {"entries": detail}
    paged_key = "stacks" if collector == "python" else "entries"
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
