"""The `app` plugin. It reads snapshots, so it answers when the app will not boot."""

import json
import os
import re
import time
from collections import Counter
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from manydoor import PAGE_BYTES, REDACTED, Context, Failure, Plugin, fit_page, suggest
from manydoor_app._settings import Settings
from manydoor_app._snapshots import Snapshot, read_all, write

plugin = Plugin(
    "app",
    development=True,
    instructions=(
        "Use to see how a Django, Flask or FastAPI app is really wired: which handler serves a URL, the "
        "middleware order, settings, models, signal receivers and dependencies. app_search finds an entry, "
        "app_get shows it, and app_refresh boots the app anew or says why it will not start."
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


class About(TypedDict):
    app: str
    framework: str
    taken: str
    age: str
    stale: NotRequired[str]
    other_apps: NotRequired[list[str]]


class Match(TypedDict):
    id: str
    summary: str
    source: NotRequired[str]


class Matches(TypedDict):
    entries: list[Match]
    counts: dict[str, int]
    snapshot: About
    note: NotRequired[str]


class Detail(TypedDict):
    entry: NotRequired[dict[str, Any]]
    part: NotRequired[str]
    snapshot: About
    note: NotRequired[str]


class Refresh(TypedDict):
    booted: bool
    error: NotRequired[dict[str, Any]]
    counts: NotRequired[dict[str, int]]
    snapshot: NotRequired[About]
    note: NotRequired[str]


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
    words = query.lower().split()
    entries = [one for one in snapshot["entries"] if not kind or one["id"].startswith(f"{kind}:")]
    # Matched again after redaction, so that a search cannot confirm a secret that the writer did not know.
    entries = ctx.redactor.data([one for one in entries if _rank(one, words) is not None])[0]
    ranked = [(rank, one) for one in entries if (rank := _rank(one, words)) is not None]
    found = [one for _, one in sorted(ranked, key=lambda pair: pair[0])]
    rows: Any = ({key: one[key] for key in Match.__annotations__ if key in one} for one in found[offset:])
    page = fit_page(islice(rows, min(limit, len(found))), beside=about)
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
    entries = {one["id"]: one for one in snapshot["entries"]}
    typed = id.strip().lower()
    near = [key for key in entries if typed in (key.lower(), key.lower().partition(":")[2])]
    near = near or [key for key in entries if key.lower().endswith((f".{typed}", f" {typed}"))]
    if id not in entries and len(near) != 1:
        message = f"{about['app']} has no entry {id!r}.{suggest(id, near or entries)} app_search lists them."
        raise Failure(message, "not_found")
    entry = ctx.redactor.data(entries.get(id) or entries[near[0]])[0]
    if len(text := json.dumps(entry)) <= PAGE_BYTES:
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
    from manydoor_app._refreshing import boot

    snapshots = read_all(ctx.root)
    if isinstance(settings.boot, dict):
        name = _choose(app, [*snapshots, *settings.boot])
        target = settings.boot.get(name or "")
    else:
        same = [name for name, one in snapshots.items() if one["boot"]["target"] == settings.boot]
        owner = next(iter(same or (snapshots if len(snapshots) == 1 else ())), None)
        name = _choose(app, list(snapshots)) if app else owner
        target = settings.boot if name == owner or not snapshots[name or ""]["boot"]["target"] else None
    report = await boot(ctx.root, target, snapshots.get(name or "", {}).get("boot", {}), settings)
    if snapshot := report.get("snapshot"):
        snapshot["app"] = name or snapshot["app"]
        write(ctx.root, snapshot, ctx.redactor)
        counts = _counts(snapshot["entries"])
        return {"booted": True, "counts": counts, "snapshot": _open(ctx, snapshot["app"])[1]}
    result: Refresh = {"booted": False, "error": _brief(ctx.redactor.data(report["error"])[0])}
    if name in snapshots:
        result["snapshot"] = _open(ctx, name)[1]
        result["note"] = "app_search and app_get still answer from this last good snapshot."
    return result


def _choose(app: str | None, known: list[str]) -> str | None:
    if app is not None and app not in known:
        names = ", ".join(dict.fromkeys(known)) or "none"
        raise Failure(f"There is no app called {app!r}. Known apps: {names}.", "not_found")
    return app or next(iter(known), None)


def _open(ctx: Context, app: str | None) -> tuple[Snapshot, About]:
    if not (snapshots := read_all(ctx.root)):
        raise Failure(_SETUP.format(root=ctx.root), "not_found")
    snapshot = snapshots.pop(_choose(app, list(snapshots)) or "")
    taken, seconds = snapshot["time"], max(0, time.time() - snapshot["time"])
    size, unit = next(((n, u) for n, u in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= n), (1, "s"))
    about: About = {
        "app": snapshot["app"],
        "framework": snapshot["framework"],
        "taken": datetime.fromtimestamp(taken).astimezone().isoformat(timespec="seconds"),
        "age": f"{seconds // size:.0f} {unit}",
    }
    files = ((file, ctx.root / file) for file in snapshot["files"])
    if edited := [file for file, path in files if not path.exists() or os.path.getmtime(path) > taken]:
        more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
        about["stale"] = f"{', '.join(edited[:3])}{more} changed since; app_refresh takes a new snapshot."
    if snapshots:
        about["other_apps"] = list(snapshots)[:20]
    return snapshot, about


def _rank(entry: dict[str, Any], words: list[str]) -> tuple[int, bool] | None:
    """Lower is better, and None is no match. Entries of one rank keep their order."""
    if len(words) == 1 and words[0].startswith("/"):
        url = words[0].partition("?")[0]
        # A slash too many or too few at the end is the commonest 404.
        for rank, spelling in enumerate((url, url[:-1] if url.endswith("/") else f"{url}/")):
            if _serves(entry.get("path"), spelling):
                return rank, False
    # A word that was copied from a reply may have the marker where the snapshot has other text.
    words = [piece for word in words for piece in word.split(REDACTED) if piece] or words
    name = entry["id"].lower()
    in_name = all(word in name for word in words)
    if not in_name and not all(word in _text(entry).lower() for word in words):
        return None
    # Django's admin alone fills a page. Middleware keeps its order, which is what a reader asks about.
    library = "source" not in entry and not name.startswith("middleware:")
    return (2 if in_name else 4) + bool(entry.get("default")), library


def _text(value: Any, top: bool = True) -> str:
    """What a search sees: values, and the keys within a setting, but not the names of our own fields."""
    if isinstance(value, dict):
        inner = (f"{key * (not top)} {_text(item, top and key != 'value')}" for key, item in value.items())
        return " ".join(inner)
    return " ".join(_text(item, top) for item in value) if isinstance(value, list) else str(value)


def _serves(template: str | None, url: str) -> bool:
    """Whether the URL has the shape of the route. Parameters' types are not checked."""
    if not template:
        return False
    glob = re.sub(r"\(\?P<[^()]*\)|<[^>]*>|\{[^}]*\}", "?*", template).replace("\\", "").lower()
    spans_slashes = re.search(r"<path:|:path\}|>\.[*+]", template)
    return fnmatchcase(url, glob) and bool(spans_slashes or url.count("/") == glob.count("/"))


def _counts(entries: list[dict[str, Any]]) -> dict[str, int]:
    return dict(Counter(one["id"].partition(":")[0] for one in entries))


def _brief(error: dict[str, Any]) -> dict[str, Any]:
    """Lead with the app's innermost frame, and fit a page."""
    frames = [{**one, "code": (one["code"] or "")[:300]} for one in error.get("frames", ())[:10]]
    brief = {"type": error["type"], "message": error["message"][:2000], **(frames[0] if frames else {})}
    rest = {"causes": [cause[:1000] for cause in error.get("causes", ())[:3]], "called_from": frames[1:]}
    return brief | {key: value for key, value in rest.items() if value}
