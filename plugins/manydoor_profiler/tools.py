"""The `profiler` plugin. It reads the store alone, so it answers when the app will not boot."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, NotRequired

from pydantic import Field
from pydantic_core import from_json
from typing_extensions import TypedDict

from manydoor import REDACTED, Context, Failure, Plugin, fit_page, parse_time

from . import _findings
from ._findings import Findings, Parts, Summary
from ._settings import Settings
from ._store import COLUMNS, reading

plugin = Plugin(
    "profiler",
    development=True,
    instructions=(
        "Use when a web request failed or was slow. profiler_list finds the request, profiler_get names the "
        "line behind its exception or repeated queries, and profiler_compare shows whether a fix worked."
    ),
    skills="skills",
    settings=Settings,
)

_SETUP = """\
No request has been recorded in {root}.
Add one line to the app, restart it from that folder, and make a request.
Django (with DEBUG on): "manydoor_profiler.DjangoMiddleware" first in MIDDLEWARE
FastAPI, Starlette: app.add_middleware(manydoor_profiler.AsgiMiddleware)
Flask: app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)"""

_LEFT_OUT = re.compile(rf"{re.escape(REDACTED)}|%5Bredacted%5D| … ", re.IGNORECASE)
_LIKE_SYNTAX = re.compile(r"[%_\\]")


class Listing(TypedDict):
    profiles: list[Summary]
    cursor: NotRequired[str]
    note: NotRequired[str]


class Report(TypedDict):
    findings: NotRequired[Findings]
    detail: NotRequired[dict[str, Any]]
    profile: Summary
    note: NotRequired[str]


class Comparison(TypedDict):
    changes: list[str]
    before: Summary
    after: Summary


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
    if status is not None and not re.fullmatch(r"[1-5](\d\d|xx)", str(status).lower()):
        raise Failure(
            f"status is {status!r}; give a code such as 500 or a class such as 5xx.", "invalid_argument"
        )
    if cursor is not None and not re.fullmatch(r"[0-9a-f]{17}", cursor):
        raise Failure("Pass the cursor of the previous reply as it is, or leave it out.", "invalid_argument")
    where, values = _where(
        {
            "method = upper(?)": method,
            **_url_condition(url),
            "status LIKE ?": status and str(status).lower().replace("x", "_"),
            "ip = ?": ip,
            "time >= ?": parse_time(since) if since else None,
            "time <= ?": parse_time(until, name="until", end=True) if until else None,
            "ms >= ?": min_duration,
            "app = ?": app,
            "id < ?": cursor,
        }
    )
    with reading(ctx.root) as db:
        if db is None:
            return {"profiles": [], "note": _SETUP.format(root=ctx.root)}
        rows = db.execute(
            f"SELECT {COLUMNS} FROM profiles {where} ORDER BY id DESC LIMIT {min(limit, 200)}", values
        )
        page = fit_page(map(_summary, rows))
        if not page:
            note = f"No profile matches. {_inventory(db)}"
            if url:
                note += (
                    f" A secret in a URL is not stored: leave it out of `url`, or write {REDACTED} for it."
                )
            return {"profiles": [], "note": note}
        older = f"SELECT count(*) FROM profiles {where} AND id < ?"
        if rest := db.execute(older, (*values, page[-1]["id"])).fetchone()[0]:
            note = f"{rest} older profiles match too; repeat the call with this cursor."
            return {"profiles": page, "cursor": page[-1]["id"], "note": note}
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
        profile, parts = _load(db, id, {"app = ?": app})
    if collector is None:
        names = (f"{name} ({part['count']})" if "entries" in part else name for name, part in parts.items())
        note = f"For detail, pass this id and a collector: {', '.join(names)}, timeline."
        return {"findings": _findings.findings(parts, profile["ms"]), "profile": profile, "note": note}
    parts["timeline"] = _findings.timeline(parts)
    if collector not in parts:
        message = f"Profile {profile['id']} has nothing from {collector!r}. It has: {', '.join(parts)}."
        raise Failure(message, "not_found")
    detail = parts[collector]
    key = "frames" if collector == "exception" else "entries"
    if collector == "exception":
        # One list, innermost frame first and each cause after its effect, so that it can be paged.
        frames = detail["frames"][::-1]
        for cause in detail.pop("causes", ()):
            frames += [{"caused_by": cause["type"], "message": cause["message"]}, *cause["frames"][::-1]]
        detail["frames"] = frames
    if key in detail:
        every, detail[key] = detail[key], []
        detail[key] = fit_page(every[offset:], beside=detail)
        if (end := offset + len(detail[key])) < len(every):
            call = f"profiler_get with id {profile['id']}, collector {collector} and offset {end}"
            return {"detail": detail, "profile": profile, "note": f"{len(every) - end} more: call {call}."}
    return {"detail": detail, "profile": profile}


@plugin.tool(read_only=True, untrusted=True)
def compare(ctx: Context, before: str | None = None, after: str | None = None) -> Comparison:
    """Show whether a fix worked, by comparing status, exception, repeated queries and time of two requests.

    Args:
        before: A profile's id. By default the request to the same URL that came before `after`.
        after: A profile's id. By default the latest request, to the same URL as `before` if that is given.
    """
    with _store(ctx) as db:
        if before and not after:
            old = _load(db, before)
            new = _load(db, None, _twin(old[0], ">"))
        else:
            new = _load(db, after)
            old = _load(db, before, _twin(new[0], "<"))
    return {"changes": _findings.changes(*old, *new), "before": old[0], "after": new[0]}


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


def _where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    given = {test: value for test, value in conditions.items() if value is not None}
    return " AND ".join(["WHERE true", *given]), list(given.values())


def _url_condition(url: str | None) -> dict[str, object]:
    """Match a URL that was copied from a reply, where a secret or the middle of it may be left out."""
    pieces = _LEFT_OUT.split(url or "")
    if len(pieces) == 1 or not any(pieces):
        return {"instr(lower(url), lower(?))": url}
    literals = [_LIKE_SYNTAX.sub(r"\\\g<0>", piece) for piece in pieces]
    return {r"url LIKE ? ESCAPE '\'": f"%{'%'.join(literals)}%"}


def _twin(of: Summary, direction: str) -> dict[str, object]:
    same = "(app, method, url) = (SELECT app, method, url FROM profiles WHERE id = ?)"
    return {same: of["id"], f"id {direction} ?": of["id"]}


def _load(
    db: sqlite3.Connection, id: str | None, latest: dict[str, object] | None = None
) -> tuple[Summary, Parts]:
    """Return the profile with an id, or else the latest one that meets the conditions."""
    named = id not in (None, "latest")
    where, values = _where({"id = lower(trim(?))": id} if named else latest or {})
    row = db.execute(
        f"SELECT {COLUMNS}, body FROM profiles {where} ORDER BY id DESC LIMIT 1", values
    ).fetchone()
    if row:
        return _summary(row), from_json(row["body"])
    if named:
        message = f"No profile {id!r}; old ones are dropped as the store fills. profiler_list shows the rest."
    elif len(values) > 1:
        message = (
            f"No request like {values[0]} to compare it with. Make it again, or pass both before and after."
        )
    else:
        message = f"No profile matches. {_inventory(db)}"
    raise Failure(message, "not_found")


def _inventory(db: sqlite3.Connection) -> str:
    apps = db.execute("SELECT app, count(*) FROM profiles GROUP BY app LIMIT 20")
    return f"Recorded, by app: {', '.join(f'{app} ({count})' for app, count in apps) or 'none'}."


def _summary(row: sqlite3.Row) -> Any:
    fields: Any = {key: row[key] for key in Summary.__annotations__ if row[key] is not None}
    fields["time"] = datetime.fromtimestamp(row["time"]).astimezone().isoformat(timespec="seconds")
    fields["url"] = _findings.clip(row["url"])
    return fields
