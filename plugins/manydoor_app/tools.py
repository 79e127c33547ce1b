"""The `app` plugin. It reads snapshots, so it answers when the app will not boot."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from manydoor import Context, Failure, Plugin
from manydoor.toolkit import PAGE_BYTES, fit_page, suggest
from manydoor_app._differences import reconcile
from manydoor_app._reports import About, Detail, Match, Matches, Refresh
from manydoor_app._searching import Entry, best_matches, similar_ids
from manydoor_app._settings import Settings
from manydoor_app._snapshots import Snapshot, choose_app, read_all, redact, write

plugin = Plugin(
    "app",
    development=True,
    instructions=(
        "Use to see how a Django, Flask or FastAPI app is really wired. The handler of a URL, or a "
        "middleware, setting, model or signal receiver: `manydoor tools call app_search --query TEXT`. "
        "To boot the app anew, or learn why it will not start: `manydoor tools call app_refresh`."
    ),
    skills="skills",
    settings=Settings,
)

Kind = Literal["route", "middleware", "setting", "model", "receiver", "dependency"]
Offset = Annotated[int, Field(ge=0)]

_SETUP = """\
There is no snapshot of an app in {root}.
Call app_refresh; or add one line to the app, restart it from that folder, and make a request.
Django (with DEBUG on): "manydoor_profiler.DjangoMiddleware" first in MIDDLEWARE
FastAPI, Starlette: app.add_middleware(manydoor_profiler.AsgiMiddleware)
Flask: app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)"""
_AGE_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_MAX_CHANGED_FILES = 3


@plugin.tool(read_only=True, untrusted=True)
def search(
    ctx: Context,
    query: Annotated[str, Field(max_length=500)] = "",
    kind: Kind | None = None,
    app: str | None = None,
    limit: Annotated[int, Field(ge=1)] = 50,
    offset: Offset = 0,
) -> Matches:
    """Find an app's routes, middleware, settings, models, signal receivers and dependencies.

    Args:
        query: Words that must all occur, in any letter case; or a URL path, such as /orders/7.
        kind: Only entries of this kind. The project's own come first; middleware outermost first.
        app: The app's name, where a project has several. By default the one that started last.
        limit: Most entries to return.
        offset: How many matches to skip.
    """
    snapshot, about = _open(ctx, app)
    entries = [entry for entry in snapshot["entries"] if not kind or entry["id"].startswith(f"{kind}:")]
    found = best_matches(entries, query, ctx.redactor)
    page = fit_page(map(_match, found[offset : offset + limit]), beside=about)
    result: Matches = {"entries": page, "counts": _counts(found), "snapshot": about}
    if (end := offset + len(page)) < len(found):
        result["note"] = f"{len(found) - end} more match; repeat the call with offset {end}."
    elif not found:
        held = ", ".join(f"{kind} ({count})" for kind, count in _counts(snapshot["entries"]).items())
        result["note"] = f"Nothing matches. The snapshot holds: {held or 'nothing'}."
    return result


@plugin.tool(read_only=True, untrusted=True)
def get(id: str, ctx: Context, app: str | None = None, offset: Offset = 0) -> Detail:
    """Show one entry in full: a model's fields, relations and indexes, a setting's value, a route's handlers.

    Args:
        id: From app_search, such as `model:shop.Order` or `setting:DATABASES`.
        app: The app's name, where a project has several. By default the one that started last.
        offset: Where to go on from, for an entry that comes in parts.
    """
    snapshot, about = _open(ctx, app)
    entry = ctx.redactor.data(_entry_by_id(snapshot, id))[0]
    text = json.dumps(entry)
    if len(text) <= PAGE_BYTES:
        return {"entry": entry, "snapshot": about}
    end = offset + PAGE_BYTES // 2  # Escapes may double it.
    result: Detail = {"part": text[offset:end], "snapshot": about}
    if end < len(text):
        result["note"] = f"This entry's JSON has {len(text)} characters; repeat the call with offset {end}."
    return result


@plugin.tool(idempotent=True, untrusted=True)
async def refresh(ctx: Context, settings: Settings, app: str | None = None) -> Refresh:
    """Boot the app in a subprocess to take a new snapshot, or return its boot error with the guilty line.

    This runs the app's import-time code. A failed boot keeps the last good snapshot.

    Args:
        app: The app's name, where a project has several. By default the one that started last.
    """
    from manydoor_app._booting import run_action

    snapshots = read_all(ctx.root)
    outcome = await run_action(
        ctx, "actions:take_snapshot", {}, time_limit=settings.timeout, app=app, settings=settings
    )
    if outcome.error:
        result: Refresh = {"booted": False, "error": outcome.error}
        if outcome.app in snapshots:
            result["snapshot"] = _open(ctx, outcome.app)[1]
            result["note"] = "app_search and app_get still answer from this last good snapshot."
        return result
    snapshot = outcome.result
    snapshot["app"] = outcome.app or snapshot["app"]
    redact(snapshot, ctx.redactor)
    last = snapshots.get(snapshot["app"])
    note = reconcile(snapshot, last, outcome.lacking) if last else None
    write(ctx.root, snapshot)
    counts = _counts(snapshot["entries"])
    result = {"booted": True, "counts": counts, "snapshot": _open(ctx, snapshot["app"])[1]}
    if note:
        result["note"] = note
    return result


def _open(ctx: Context, app: str | None) -> tuple[Snapshot, About]:
    snapshots = read_all(ctx.root)
    if not snapshots:
        raise Failure(_SETUP.format(root=ctx.root), "not_found")
    snapshot = snapshots.pop(choose_app(app, list(snapshots)) or "")
    taken = snapshot["time"]
    about: About = {
        "app": snapshot["app"],
        "framework": snapshot["framework"],
        "taken": datetime.fromtimestamp(taken).astimezone().isoformat(timespec="seconds"),
        "age": _age(max(0, time.time() - taken)),
    }
    if changed := [file for file in snapshot["files"] if _has_changed(ctx.root / file, taken)]:
        names = ", ".join(changed[:_MAX_CHANGED_FILES])
        if len(changed) > _MAX_CHANGED_FILES:
            names += f" and {len(changed) - _MAX_CHANGED_FILES} more"
        about["stale"] = f"{names} changed since; app_refresh takes a new snapshot."
    if "note" in snapshot:
        about["note"] = snapshot["note"]
    if snapshots:
        about["other_apps"] = list(snapshots)[:20]
    return snapshot, about


def _age(seconds: float) -> str:
    for unit, unit_seconds in _AGE_UNITS:
        if seconds >= unit_seconds:
            return f"{int(seconds // unit_seconds)} {unit}"
    return f"{int(seconds)} s"


def _has_changed(file: Path, since: float) -> bool:
    return not file.exists() or file.stat().st_mtime > since


def _entry_by_id(snapshot: Snapshot, id: str) -> Entry:
    entries: dict[str, Entry] = {entry["id"]: entry for entry in snapshot["entries"]}
    if id in entries:
        return entries[id]
    similar = similar_ids(id, entries)
    if len(similar) == 1:
        return entries[similar[0]]
    suggestion = suggest(id, similar or entries)
    raise Failure(f"{snapshot['app']} has no entry {id!r}.{suggestion} app_search lists them.", "not_found")


def _match(entry: Entry) -> Match:
    match = Match(id=entry["id"], summary=entry["summary"])
    if "source" in entry:
        match["source"] = entry["source"]
    return match


def _counts(entries: Iterable[Entry]) -> dict[str, int]:
    """Count entries by their kind."""
    return dict(Counter(entry["id"].partition(":")[0] for entry in entries))
