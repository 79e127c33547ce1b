"""The `app` plugin. Its searches read snapshots, so they answer when the app will not boot."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from manydoor import Context, Failure, Plugin
from manydoor.toolkit import PAGE_BYTES, fit_page, suggest
from manydoor_app._differences import reconcile
from manydoor_app._reports import About, Detail, Evaluation, Match, Matches, Refresh, Source
from manydoor_app._searching import Entry, best_matches, similar_ids
from manydoor_app._settings import Settings
from manydoor_app._snapshots import Snapshot, choose_app, read_all, redact, write

plugin = Plugin(
    "app",
    development=True,
    instructions=(
        "Use to see how a Django, Flask or FastAPI app is really wired. The handler of a URL, or a "
        "middleware, setting, model or signal receiver: `manydoor tools call app_search --query TEXT`. "
        "If the app has not run yet, or to learn why it will not start: `manydoor tools call app_refresh`. "
        "app_source shows the installed code of a dotted name, and app_eval runs Python in the app."
    ),
    skills="skills",
    settings=Settings,
)

Kind = Literal["route", "middleware", "setting", "model", "receiver", "dependency", "command", "task"]
Offset = Annotated[int, Field(ge=0)]

_SETUP = """\
There is no snapshot of an app in {root}.
Call app_refresh; or add one line to the app, restart it from that folder, and make a request.
Django (with DEBUG on): "manydoor_profiler.DjangoMiddleware" first in MIDDLEWARE
FastAPI, Starlette: app.add_middleware(manydoor_profiler.AsgiMiddleware)
Flask: app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)"""
_NO_COMMANDS = "An earlier release took this snapshot, without the app's commands. app_refresh adds them."
_HOW_TASKS_ARE_FOUND = (
    "Tasks are read from the source in the folders that the app imports from, by their decorators, their "
    "base classes and calls of `enqueue`. A task that a library defines is not listed."
)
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
    """Find an app's routes, middleware, settings, models, signal receivers, dependencies, commands and tasks.

    Args:
        query: Words that must all occur, in any letter case; or a URL path, such as /orders/7.
        kind: Only entries of this kind. The project's own come first; middleware outermost first.
        app: The app's name, where a project has several. By default the one that started last.
        limit: Most entries to return.
        offset: How many matches to skip.
    """
    snapshot, about = _open(ctx, app)
    seeks_any_kind = kind is None and not query.startswith("/")
    known = _with_tasks(ctx, snapshot) if kind == "task" or seeks_any_kind else snapshot["entries"]
    entries = [entry for entry in known if not kind or entry["id"].startswith(f"{kind}:")]
    found = best_matches(entries, query, ctx.redactor)
    page = fit_page(map(_match, found[offset : offset + limit]), beside=about)
    result: Matches = {"entries": page, "counts": _counts(found), "snapshot": about}
    notes = []
    if (end := offset + len(page)) < len(found):
        notes.append(f"{len(found) - end} more match; repeat the call with offset {end}.")
    elif not found:
        held = ", ".join(f"{kind} ({count})" for kind, count in _counts(known).items())
        notes.append(f"Nothing matches. The snapshot holds: {held or 'nothing'}.")
    if kind == "task" and not found:
        notes.append(_HOW_TASKS_ARE_FOUND)
    if (kind == "command" or seeks_any_kind) and _lacks_commands(snapshot):
        notes.append(_NO_COMMANDS)
    if notes:
        result["note"] = " ".join(notes)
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
    entry = ctx.redactor.data(_entry_by_id(ctx, snapshot, id))[0]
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
        ctx, "actions:take_snapshot", {}, time_limit=settings.timeout, app=app, settings=settings, anew=True
    )
    if outcome.error:
        result: Refresh = {"booted": False, "error": outcome.error}
        if outcome.app in snapshots:
            result["snapshot"] = _open(ctx, outcome.app)[1]
            kept = "app_search and app_get still answer from this last good snapshot."
            result["note"] = " ".join(filter(None, [outcome.ignored_note, kept]))
        return result
    snapshot = outcome.result
    snapshot["app"] = outcome.app or snapshot["app"]
    redact(snapshot, ctx.redactor)
    last = snapshots.get(snapshot["app"])
    note = reconcile(snapshot, last, outcome.lacking) if last else None
    write(ctx.root, snapshot)
    counts = _counts(_with_tasks(ctx, snapshot))
    result = {"booted": True, "counts": counts, "snapshot": _open(ctx, snapshot["app"])[1]}
    if notes := list(filter(None, [outcome.ignored_note, note])):
        result["note"] = " ".join(notes)
    return result


@plugin.tool(name="eval", destructive=True, privileged=True, untrusted=True)
async def evaluate(
    code: Annotated[str, Field(min_length=1)],
    ctx: Context,
    settings: Settings,
    seconds: Annotated[float, Field(gt=0, le=3600)] = 30,
    app: str | None = None,
) -> Evaluation:
    """Run Python in the booted app, and get the last expression's value, what it printed and its queries.

    The models are imported, and SQLAlchemy apps have `select` and `session`. Each call is a new process on
    the app's real database, so what the code saves stays saved.

    Args:
        code: Statements, which may use `await`.
        seconds: The time limit, counted from the end of the boot.
        app: The app's name, where a project has several. By default the one that started last.
    """
    from manydoor_app._booting import run_action
    from manydoor_app._columns import SecretColumns

    columns = SecretColumns(ctx, "app_eval")
    arguments = {"code": code, "suspects": columns.suspects}
    outcome = await run_action(
        ctx,
        "actions.evaluating:evaluate",
        arguments,
        time_limit=seconds,
        app=app,
        settings=settings,
        columns=columns,
    )
    if not outcome.booted:
        raise outcome.failure()
    done = outcome.redactor.data(outcome.result or {})[0]
    result: Evaluation = {"value": done["value"], "type": done["type"]} if "value" in done else {}
    if outcome.error:
        result["error"] = outcome.error
    if outcome.output:
        result["output"] = outcome.output
    if done.get("queries"):
        result["queries"] = done["queries"]
    if notes := list(filter(None, [*done.get("notes", ()), _migration_note(outcome.error), outcome.note])):
        result["note"] = " ".join(notes)
    return result


@plugin.tool(idempotent=True, untrusted=True)
async def source(
    name: Annotated[str, Field(max_length=300)], ctx: Context, settings: Settings, app: str | None = None
) -> Source:
    """Get the file, line, signature, docstring and code of a name, in the versions that the app uses.

    It boots the app as app_refresh does. A module that the app has not imported is read, and not run.

    Args:
        name: A dotted name, such as `django.db.models.QuerySet.filter`. It may start at a model: `User.save`.
        app: The app's name, where a project has several. By default the one that started last.

    Raises:
        Failure: The name is malformed or means nothing, or the app does not boot.
    """
    from manydoor_app._booting import run_action
    from manydoor_app._columns import SecretColumns

    dotted = name.strip().removesuffix("()").replace(":", ".")
    if not re.fullmatch(r"\w+(\.\w+)*", dotted):
        raise Failure(f"{name!r} is not a dotted name, such as json.dumps.", "invalid_argument")
    outcome = await run_action(
        ctx,
        "actions.sources:look_up",
        {"name": dotted},
        time_limit=settings.timeout,
        app=app,
        settings=settings,
        columns=SecretColumns(ctx, "app_source"),
    )
    found = outcome.checked_result()
    if "missing" in found:
        raise Failure(_no_such_name(**found), "not_found")
    described: Source = outcome.redactor.data(found)[0]
    return described


def _migration_note(error: dict[str, Any]) -> str | None:
    if not error:
        return None
    from manydoor_app.database.inside.migrating import MISSING

    return (
        "db_migrations shows whether a migration is unapplied." if MISSING.search(error["message"]) else None
    )


def _no_such_name(missing: str, rivals: list[str], note: str | None, owner: str | None = None) -> str:
    problem = f"{owner} has no {missing!r}." if owner else f"There is no module or model {missing!r}."
    return f"{problem}{suggest(missing, rivals)} {note or ''}".strip()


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
    # The files of Django's commands are read, and not imported.
    commands = [
        entry for entry in snapshot["entries"] if entry["id"].startswith("command:") and "source" in entry
    ]
    files = dict.fromkeys([*snapshot["files"], *(entry["source"].rpartition(":")[0] for entry in commands)])
    if changed := [file for file in files if _has_changed(ctx.root / file, taken)]:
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


def _with_tasks(ctx: Context, snapshot: Snapshot) -> list[Entry]:
    from manydoor_app._tasks import find_tasks

    return [*snapshot["entries"], *find_tasks(ctx.root, snapshot)]


def _lacks_commands(snapshot: Snapshot) -> bool:
    return snapshot["framework"] in ("django", "flask") and not snapshot.get("has_commands")


def _entry_by_id(ctx: Context, snapshot: Snapshot, id: str) -> Entry:
    entries: dict[str, Entry] = {entry["id"]: entry for entry in snapshot["entries"]}
    if id not in entries:
        entries = {entry["id"]: entry for entry in _with_tasks(ctx, snapshot)}
    if id in entries:
        return entries[id]
    similar = similar_ids(id, entries)
    if len(similar) == 1:
        return entries[similar[0]]
    suggestion = suggest(id, similar or entries)
    advice = _NO_COMMANDS if _lacks_commands(snapshot) else "app_search lists them."
    raise Failure(f"{snapshot['app']} has no entry {id!r}.{suggestion} {advice}", "not_found")


def _match(entry: Entry) -> Match:
    match = Match(id=entry["id"], summary=entry["summary"])
    if "source" in entry:
        match["source"] = entry["source"]
    return match


def _counts(entries: Iterable[Entry]) -> dict[str, int]:
    """Count entries by their kind."""
    return dict(Counter(entry["id"].partition(":")[0] for entry in entries))
