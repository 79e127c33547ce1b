"""Ranked search with stemming, on SQLite's FTS5."""

import contextlib
import hashlib
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from manydoor._model.errors import Failure
from manydoor._model.folders import cache_dir
from manydoor._model.spec import Spec

Texts = tuple[str, str, str]
"""A name, a description and the rest, which count for less in that order."""

_VERSION = 1
_MOST_WORDS = 64
_MOST_INDEXES = 16
_FILLER = re.compile("an?|and|are|do|for|how|i|in|is|it|my|of|on|or|the|to|what|when|why|with", re.IGNORECASE)


def search_tools(specs: Sequence[Spec], words: str) -> list[Spec]:
    """Return the specs that match any of `words`, best first: "order" finds `shop_search_orders`."""

    def texts(key: str) -> Texts:
        spec = specs[int(key)]
        members = spec.input_schema.get("properties", {})
        notes = [one.get("description", "") for one in members.values() if isinstance(one, dict)]
        return spec.name, f"{spec.title or ''} {spec.description}", " ".join([*members, *notes])

    with contextlib.closing(_open(":memory:")) as database:
        keys = _search(database, _terms(words), [str(at) for at in range(len(specs))], texts)
    return [specs[int(key)] for key in keys]


class Index:
    """One project's index, in the user's cache or else in memory."""

    def __init__(self, root: Path) -> None:
        self._name = f"{_VERSION}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:32]}"
        self._guard = threading.Lock()
        self._memory: bytes | None = None

    def search(self, words: str, keys: Collection[str], texts: Callable[[str], Texts]) -> list[str]:
        """Rank `keys`. A key must change with its texts, which are read only for new keys."""
        terms = _terms(words)
        file = cache_dir() / "skills" / self._name
        with self._guard:
            try:
                if not file.exists():
                    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-_MOST_INDEXES]:
                        old.unlink()
                with contextlib.closing(_open(file)) as database:
                    return _search(database, terms, keys, texts)
            except (OSError, sqlite3.Error, UnicodeError) as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    with contextlib.suppress(OSError):
                        file.unlink()
            with contextlib.closing(_open(":memory:")) as database:
                if self._memory:
                    database.deserialize(self._memory)
                found = _search(database, terms, keys, texts)
                self._memory = database.serialize()
                return found


def _open(file: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=10, isolation_level=None)


def _terms(words: str) -> list[str]:
    found = list(dict.fromkeys(re.findall(r"[^\W_]+", words)))
    if not words.strip() or len(found) > _MOST_WORDS:
        raise Failure(f"Search for 1 to {_MOST_WORDS} words.", "invalid_argument")
    return [word for word in found if not _FILLER.fullmatch(word)] or found


def _search(
    database: sqlite3.Connection, terms: list[str], keys: Iterable[str], texts: Callable[[str], Texts]
) -> list[str]:
    # One transaction, so that no other process changes the index between its refresh and the query.
    database.executescript(
        """BEGIN IMMEDIATE;
        CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY, key TEXT);
        CREATE VIRTUAL TABLE IF NOT EXISTS texts
        USING fts5(name, description, rest, tokenize = 'porter unicode61 remove_diacritics 2');"""
    )
    stored: dict[str, int] = dict(database.execute("SELECT key, id FROM keys"))
    ids = {}
    for key in keys:
        if (row := stored.pop(key, None)) is None:
            row = database.execute("INSERT INTO keys (key) VALUES (?)", (key,)).lastrowid
            name, *rest = texts(key)
            name += " " + " ".join(re.findall(r"[A-Z]?[a-z]+", name)) if not name.islower() else ""
            database.execute(
                "INSERT INTO texts (rowid, name, description, rest) VALUES (?,?,?,?)", (row, name, *rest)
            )
        ids[row] = key
    for table in ("keys", "texts"):
        database.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(row,) for row in stored.values()])
    hits: list[tuple[float, str]] = []
    for ending in ("", "*") if terms else ():  # Beginnings of words count only when no whole word matches.
        query = " OR ".join(f'"{term}"{ending}' for term in terms)
        rows = database.execute(
            "SELECT bm25(texts, 12, 5, 0.2), rowid FROM texts WHERE texts MATCH ?", (query,)
        )
        if hits := [(score, ids[row]) for score, row in rows if row in ids]:
            break
    database.execute("COMMIT")
    return [key for _, key in sorted(hits)]
