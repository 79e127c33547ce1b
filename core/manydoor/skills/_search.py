"""Ranked search with stemming, on SQLite's FTS5."""

import hashlib
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from manydoor._model.folders import cache_dir
from manydoor._search.words import query_words

_VERSION = 1
_MOST_INDEXES = 16
_BUSY_SECONDS = 10
_CAMEL_CASE_PART = re.compile(r"[A-Z]?[a-z]+")
_CREATE_TABLES = """
    CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY, key TEXT);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts
    USING fts5(name, description, rest, tokenize = 'porter unicode61 remove_diacritics 2');
"""
# The numbers weigh the three columns. A lower score is a better match.
_SCORE_MATCHES = "SELECT bm25(texts, 12, 5, 0.2), rowid FROM texts WHERE texts MATCH ?"


class Texts(NamedTuple):
    """What is indexed of one skill. A match counts for less in each field than in the one before."""

    name: str
    description: str
    rest: str


class Index:
    """One project's index, in the user's cache or, if that cannot be used, in memory."""

    def __init__(self, root: Path) -> None:
        self._name = f"{_VERSION}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:32]}"
        self._guard = threading.Lock()
        self._in_memory: bytes | None = None

    def search(self, words: str, keys: Collection[str], texts: Callable[[str], Texts]) -> list[str]:
        """The keys that match, best first. A key must change with its texts, as only new keys are read.

        Raises:
            Failure: There are no words, or too many.
        """
        terms = query_words(words)
        file = cache_dir() / "skills" / self._name
        with self._guard:
            try:
                if not file.exists():
                    _make_room(file.parent)
                with closing(_open(file)) as database:
                    return _search(database, terms, keys, texts)
            except (OSError, sqlite3.Error, UnicodeError) as error:
                is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not is_busy:  # It may be damaged, so the next search builds it afresh.
                    with suppress(OSError):
                        file.unlink()
            return self._search_in_memory(terms, keys, texts)

    def _search_in_memory(
        self, terms: list[str], keys: Collection[str], texts: Callable[[str], Texts]
    ) -> list[str]:
        with closing(_open(":memory:")) as database:
            if self._in_memory:
                database.deserialize(self._in_memory)
            found = _search(database, terms, keys, texts)
            self._in_memory = database.serialize()
            return found


def _make_room(folder: Path) -> None:
    """Make the folder of all projects' indexes, and keep only the newest ones in it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    oldest_first = sorted(folder.iterdir(), key=os.path.getmtime)
    for file in oldest_first[:-_MOST_INDEXES]:
        file.unlink()


def _open(file: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)


def _search(
    database: sqlite3.Connection, terms: list[str], keys: Iterable[str], texts: Callable[[str], Texts]
) -> list[str]:
    # One transaction, so that no other process changes the index between its refresh and the query.
    database.executescript(f"BEGIN IMMEDIATE; {_CREATE_TABLES}")
    keys_by_row = _refresh(database, keys, texts)
    whole_words = [f'"{term}"' for term in terms]
    ranked = _rank(database, whole_words, keys_by_row)
    if not ranked:
        prefixes = [f"{word}*" for word in whole_words]
        ranked = _rank(database, prefixes, keys_by_row)
    database.execute("COMMIT")
    return ranked


def _refresh(
    database: sqlite3.Connection, keys: Iterable[str], texts: Callable[[str], Texts]
) -> dict[int | None, str]:
    """Make the index hold just `keys`, and return the key of each row."""
    stale: dict[str, int] = dict(database.execute("SELECT key, id FROM keys"))
    keys_by_row = {}
    for key in keys:
        row = stale.pop(key, None)
        if row is None:
            row = _insert(database, key, texts(key))
        keys_by_row[row] = key
    for table in ("keys", "texts"):
        database.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(row,) for row in stale.values()])
    return keys_by_row


def _insert(database: sqlite3.Connection, key: str, texts: Texts) -> int | None:
    row = database.execute("INSERT INTO keys (key) VALUES (?)", (key,)).lastrowid
    name = texts.name
    if not name.islower():  # So that "order" finds `getOrder`.
        name = " ".join([name, *_CAMEL_CASE_PART.findall(name)])
    database.execute(
        "INSERT INTO texts (rowid, name, description, rest) VALUES (?,?,?,?)",
        (row, name, texts.description, texts.rest),
    )
    return row


def _rank(database: sqlite3.Connection, phrases: list[str], keys_by_row: dict[int | None, str]) -> list[str]:
    if not phrases:
        return []
    scores = database.execute(_SCORE_MATCHES, (" OR ".join(phrases),))
    hits = [(score, keys_by_row[row]) for score, row in scores if row in keys_by_row]
    return [key for _, key in sorted(hits)]
