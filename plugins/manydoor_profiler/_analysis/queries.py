"""The questions that the tools ask of the store. Each raises `sqlite3.DatabaseError` if it is damaged."""

import re
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, cast

from manydoor import REDACTED, Failure
from manydoor_profiler._analysis.profiles import Profile
from manydoor_profiler._analysis.reports import Summary
from manydoor_profiler._analysis.wording import clip
from manydoor_profiler._store import COLUMNS

#: SQL conditions with one `?` each, and the value for it. One whose value is None is left out.
Conditions = dict[str, object]

_LEFT_OUT_OF_URL = re.compile(rf"{re.escape(REDACTED)}|%5Bredacted%5D| … ", re.IGNORECASE)
_LIKE_SYNTAX = re.compile(r"[%_\\]")


def url_condition(url: str | None) -> Conditions:
    """Match a part of a URL. If it was copied from a reply, a secret or its middle may be left out."""
    pieces = _LEFT_OUT_OF_URL.split(url or "")
    if len(pieces) == 1 or not any(pieces):
        return {"instr(lower(url), lower(?))": url}
    literals = [_LIKE_SYNTAX.sub(r"\\\g<0>", piece) for piece in pieces]
    return {r"url LIKE ? ESCAPE '\'": f"%{'%'.join(literals)}%"}


def summaries(db: sqlite3.Connection, conditions: Conditions, limit: int) -> Iterator[Summary]:
    """Return the profiles that meet the conditions, newest first."""
    where, values = where_clause(conditions)
    rows = db.execute(f"SELECT {COLUMNS} FROM profiles {where} ORDER BY id DESC LIMIT ?", [*values, limit])
    return map(summary, rows)


def count(db: sqlite3.Connection, conditions: Conditions) -> int:
    """Return how many profiles meet the conditions."""
    where, values = where_clause(conditions)
    return int(db.execute(f"SELECT count(*) FROM profiles {where}", values).fetchone()[0])


def load(db: sqlite3.Connection, id: str | None, conditions: Conditions | None = None) -> Profile:
    """Return the profile with an id. For None or "latest", return the latest that meets the conditions.

    Raises:
        Failure: There is no such profile.
    """
    if is_latest(id):
        profile = newest(db, conditions or {})
        if profile is None:
            raise Failure(no_match(db), "not_found")
        return profile
    profile = newest(db, {"id = lower(trim(?))": id})
    if profile is None:
        message = f"No profile {id!r}; old ones are dropped as the store fills. profiler_list shows the rest."
        raise Failure(message, "not_found")
    return profile


def load_pair(
    db: sqlite3.Connection, before: str | None, after: str | None, conditions: Conditions
) -> tuple[Profile, Profile]:
    """Return two profiles to compare. One that is not named is the other's earlier or later run.

    Raises:
        Failure: Either is missing.
    """
    if before and not after:
        old = load(db, before)
        return old, _load_similar(db, old, "later")
    new = load(db, after, conditions)
    return _load_similar(db, new, "earlier") if is_latest(before) else load(db, before), new


def _load_similar(db: sqlite3.Connection, to: Profile, when: Literal["earlier", "later"]) -> Profile:
    """Return the latest of the earlier, or of the later, profiles of the same work.

    Raises:
        Failure: There is none.
    """
    id = to.row["id"]
    is_same_work = "(app, kind, method, url) IS (SELECT app, kind, method, url FROM profiles WHERE id = ?)"
    is_in_order = "id < ?" if when == "earlier" else "id > ?"
    profile = newest(db, {is_same_work: id, is_in_order: id})
    if profile is None:
        message = f"No profile like {id} to compare it with. Make it again, or pass both before and after."
        raise Failure(message, "not_found")
    return profile


def is_latest(id: str | None) -> bool:
    """Whether an argument asks for the latest profile, and not for one by its id."""
    return id in (None, "latest")


def no_match(db: sqlite3.Connection) -> str:
    """Return sentences that say that nothing matches, and what the store holds."""
    rows = db.execute("SELECT app, count(*) FROM profiles GROUP BY app LIMIT 20")
    apps = ", ".join(f"{app} ({total})" for app, total in rows)
    return f"No profile matches. Recorded, by app: {apps or 'none'}."


def newest(db: sqlite3.Connection, conditions: Conditions) -> Profile | None:
    """Return the latest profile that meets the conditions, if there is one."""
    where, values = where_clause(conditions)
    query = f"SELECT {COLUMNS}, body FROM profiles {where} ORDER BY id DESC LIMIT 1"
    row = db.execute(query, values).fetchone()
    return Profile.of(row) if row else None


def where_clause(conditions: Conditions) -> tuple[str, list[object]]:
    """Return the WHERE clause of the conditions that have a value, and those values."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(["WHERE true", *given]), list(given.values())


def summary(row: sqlite3.Row) -> Summary:
    """Return a row as a list shows it. A request's status says its kind and how it ended."""
    fields = {key: row[key] for key in Summary.__annotations__ if row[key] is not None}
    fields["time"] = datetime.fromtimestamp(row["time"]).astimezone().isoformat(timespec="seconds")
    fields["url"] = clip(row["url"])
    if row["kind"] == "request":
        del fields["kind"]
        if row["state"] != "running":
            fields.pop("state", None)
    return cast(Summary, fields)
