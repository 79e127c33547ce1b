"""Profiles on disk: one SQLite file that many workers write and the tools read."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from manydoor import Failure
from manydoor.toolkit import data_dir

VERSION = 1
FILE = Path(".manydoor", "profiler", "profiles.db")

# Ids sort by start time. The index holds every listed column, so a list never reads a profile's body.
COLUMNS = "id, time, app, method, url, status, ip, ms, queries, exception"
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE profiles (
    id TEXT, time REAL, app TEXT, method TEXT, url TEXT, status INTEGER, ip TEXT, ms REAL,
    queries INTEGER, exception TEXT, body BLOB
);
CREATE INDEX listing ON profiles ({COLUMNS});
PRAGMA user_version = {VERSION};
COMMIT;
"""
_INSERT = """
INSERT INTO profiles
VALUES (:id, :time, :app, :method, :url, :status, :ip, :ms, :queries, :exception, :body)
"""
# The row that was just written stays, even if it alone is over the limit.
_DELETE_OLDEST = "DELETE FROM profiles WHERE rowid = (SELECT min(rowid) FROM profiles) AND rowid < :newest"


def _has_schema(db: sqlite3.Connection, path: Path) -> bool:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise Failure(
            f"{path} has format {version}, and this Manydoor knows format {VERSION}. "
            "Upgrade Manydoor; the file was left as it is."
        )
    return bool(version)


@contextmanager
def reading(root: Path) -> Iterator[sqlite3.Connection | None]:
    """Open the project's store read-only; yield None if nothing was ever recorded.

    Raises:
        Failure: The store is damaged, or a newer release wrote it.
    """
    path = root.absolute() / FILE
    if not path.exists():
        yield None
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            yield db if _has_schema(db, path) else None
    except sqlite3.DatabaseError as error:
        raise Failure(f"Cannot read {path}: {error}. If it is damaged, delete its folder.") from error


class Writer:
    """Appends profiles and drops the oldest. Safe across threads, processes and forks."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        self._root = root
        self._path = root / FILE
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._max_pages = 0
        if hasattr(os, "register_at_fork"):
            release = self._lock.release
            os.register_at_fork(before=self._before_fork, after_in_parent=release, after_in_child=release)

    def write(self, row: dict[str, Any]) -> None:
        """Store a row of `COLUMNS` and `body`, in place of any with the same id.

        Raises:
            Failure: A newer release wrote the store.
            OSError: Its folder cannot be made or locked.
            sqlite3.Error: It is damaged, locked for too long, or the disk is full.
        """
        with self._lock, self._connection() as db:
            db.execute("DELETE FROM profiles WHERE id = :id", row)
            newest = db.execute(_INSERT, row).lastrowid
            while self._used_pages(db) > self._max_pages:
                if not db.execute(_DELETE_OLDEST, {"newest": newest}).rowcount:
                    break

    @staticmethod
    def _used_pages(db: sqlite3.Connection) -> int:
        (total,) = db.execute("PRAGMA page_count").fetchone()
        (free,) = db.execute("PRAGMA freelist_count").fetchone()
        return int(total - free)

    def _before_fork(self) -> None:
        # A connection that crosses a fork believes that it holds the parent's file locks.
        self._lock.acquire()
        self._close()

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _connection(self) -> sqlite3.Connection:
        # People delete the store while the app runs, and an open connection would write to the deleted file.
        try:
            if self._db and os.stat(self._path).st_ino == self._inode:
                return self._db
        except FileNotFoundError:
            pass
        from filelock import FileLock

        self._close()
        data_dir(self._root)
        self._path.parent.mkdir(exist_ok=True)
        # SQLite does not wait for another writer while it switches a new file to WAL, so workers take turns.
        with FileLock(self._path.with_suffix(".lock"), timeout=2):
            db = sqlite3.connect(self._path, timeout=2, check_same_thread=False, isolation_level="IMMEDIATE")
            try:
                if not _has_schema(db, self._path):
                    db.executescript(_SCHEMA)
            except BaseException:
                db.close()
                raise
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304")
        self._max_pages = self._max_bytes // db.execute("PRAGMA page_size").fetchone()[0]
        self._db, self._inode = db, os.stat(self._path).st_ino
        return db
