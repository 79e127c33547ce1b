"""Profiles on disk: one SQLite file that many workers write and the tools read.

It uses `_sqlite3`, since the package round that would load its own collector in every recorded process.
"""

import os
import threading
from _sqlite3 import Connection, DatabaseError, Row, connect
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from manydoor import Failure
from manydoor.toolkit import give_to_owner
from manydoor_profiler._folders import access_problem, is_shared, make_folder

VERSION = 2
FILE = Path(".manydoor", "profiler", "profiles.db")

# Ids sort by start time. The index holds every listed column, so a list never reads a profile's body.
# For work that is no request, `url` holds its name.
COLUMNS = "id, time, app, kind, state, method, url, route, status, ip, ms, queries, exception"
_STATE_IN_VERSION_1 = "CASE WHEN exception IS NOT NULL OR status >= 500 THEN 'failed' ELSE 'ok' END"
#: What brings a store to each version from the one before.
_MIGRATIONS = {
    1: """
        CREATE TABLE profiles (
            id TEXT, time REAL, app TEXT, method TEXT, url TEXT, status INTEGER, ip TEXT, ms REAL,
            queries INTEGER, exception TEXT, body BLOB
        );
    """,
    2: f"""
        ALTER TABLE profiles ADD COLUMN kind TEXT DEFAULT 'request';
        ALTER TABLE profiles ADD COLUMN state TEXT;
        ALTER TABLE profiles ADD COLUMN route TEXT;
        UPDATE profiles SET state = {_STATE_IN_VERSION_1};
        DROP INDEX IF EXISTS listing;
        CREATE INDEX listing ON profiles ({COLUMNS});
    """,
}
# A reader changes nothing, so it sees an older store through a view with today's columns.
_VIEW_OF_VERSION_1 = f"""
CREATE TEMP VIEW profiles AS
SELECT *, 'request' AS kind, {_STATE_IN_VERSION_1} AS state, NULL AS route FROM main.profiles
"""
# Each writer may take the store this far past its limit, which spares most small writes the check.
_BYTES_BETWEEN_CHECKS = 8192
_LONG_JOURNAL_BYTES = 256 * 1024
_WAIT_SECONDS = 2
_INSERT = f"INSERT INTO profiles ({COLUMNS}, body) VALUES (:{COLUMNS.replace(', ', ', :')}, :body)"
# The row that was just written stays, even if it alone is over the limit.
_DELETE_OLDEST = "DELETE FROM profiles WHERE rowid = (SELECT min(rowid) FROM profiles) AND rowid < :newest"


def id_prefix(time: float) -> str:
    """Return how the id of a profile begins that began at a Unix time."""
    return f"{int(time * 1e6):013x}"


def _version(db: Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise Failure(
            f"{path} has format {version}, and this Manydoor knows format {VERSION}. "
            "Upgrade Manydoor; the file was left as it is."
        )
    return int(version)


def _migrate(db: Connection, path: Path) -> None:
    """Choose the journal, and bring a new or older store up to date in one transaction."""
    version = _version(db, path)
    # WAL is the quickest journal, but it needs memory that all users of the file share. A store that has
    # left it stays so, because the other side of a shared folder may take that folder for a local one.
    if is_shared(path.parent):
        db.execute("PRAGMA journal_mode = TRUNCATE")
    elif version == 0:
        db.execute("PRAGMA journal_mode = WAL")
    if version < VERSION:
        steps = "".join(_MIGRATIONS[step] for step in range(version + 1, VERSION + 1))
        db.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {VERSION}; COMMIT")


def _empty_long_journal(db: Connection, path: Path) -> None:
    """Move a long write-ahead log into the store, unless that means waiting for another process.

    SQLite starts the log afresh only for a process that writes again, and a command writes once. Whoever
    opens the store first reads the whole log, so each command would be slower than the one before.
    """
    with suppress(FileNotFoundError):
        if os.path.getsize(f"{path}-wal") > _LONG_JOURNAL_BYTES:
            db.execute("PRAGMA busy_timeout = 0")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            db.execute(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000}")


@contextmanager
def reading(root: Path) -> Iterator[Connection | None]:
    """Open the project's store read-only; yield None if nothing was ever recorded.

    Raises:
        Failure: The store is damaged or another user's, or a newer release wrote it.
    """
    path = root.absolute() / FILE
    if not os.path.exists(path):
        if problem := access_problem(root):
            raise Failure(f"Cannot read the profiles: {problem}", "permission_denied")
        yield None
        return
    try:
        with closing(connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = Row
            version = _version(db, path)
            if version == 1:
                db.execute(_VIEW_OF_VERSION_1)
            yield db if version else None
    except DatabaseError as error:
        if problem := access_problem(root):
            raise Failure(f"Cannot read the profiles: {problem}", "permission_denied") from error
        raise Failure(f"Cannot read {path}: {error}. If it is damaged, delete its folder.") from error


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Hold a lock between processes. An empty database is the standard library's one portable file lock."""
    with closing(connect(file, timeout=10, isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


class Writer:
    """Appends profiles and drops the oldest. Safe across threads, processes and forks."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        self._root = root
        self._path = root / FILE
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._db: Connection | None = None
        self._inode = 0
        self._max_pages = 0
        self._unchecked_bytes = _BYTES_BETWEEN_CHECKS
        if hasattr(os, "register_at_fork"):
            release = self._lock.release
            os.register_at_fork(before=self._before_fork, after_in_parent=release, after_in_child=release)

    def write(self, row: dict[str, Any], *, is_new: bool = False) -> None:
        """Store a row of `COLUMNS` and `body`, in place of any with the same id unless it `is_new`.

        Raises:
            Failure: The store is another user's, or a newer release wrote it.
            OSError: Its folder cannot be made or locked.
            sqlite3.Error: It is damaged, locked for too long, or the disk is full.
        """
        with self._lock, self._connection() as db:
            if not is_new:
                db.execute("DELETE FROM profiles WHERE id = :id", row)
            newest = db.execute(_INSERT, row).lastrowid
            self._unchecked_bytes += len(row["body"])
            if self._unchecked_bytes < _BYTES_BETWEEN_CHECKS:
                return
            self._unchecked_bytes = 0
            while self._is_too_large(db):
                if not db.execute(_DELETE_OLDEST, {"newest": newest}).rowcount:
                    break

    def delete(self, id: str) -> None:
        """Remove a profile. It fails as `write` does."""
        with self._lock, self._connection() as db:
            db.execute("DELETE FROM profiles WHERE id = ?", (id,))

    def _is_too_large(self, db: Connection) -> bool:
        (total,) = db.execute("PRAGMA page_count").fetchone()
        if total <= self._max_pages:
            return False
        (free,) = db.execute("PRAGMA freelist_count").fetchone()
        return bool(total - free > self._max_pages)

    def _before_fork(self) -> None:
        # A connection that crosses a fork believes that it holds the parent's file locks.
        self._lock.acquire()
        self._close()

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _connection(self) -> Connection:
        # People delete the store while the app runs, and an open connection would write to the deleted file.
        try:
            if self._db and os.stat(self._path).st_ino == self._inode:
                return self._db
        except FileNotFoundError:
            pass
        self._close()
        if problem := access_problem(self._root):
            raise Failure(problem, "permission_denied")
        make_folder(self._root, "profiler")
        lock = self._path.with_suffix(".lock")
        # SQLite does not wait for another writer while it switches a new file to WAL, so workers take turns.
        with _locked(lock):
            db = connect(
                self._path, timeout=_WAIT_SECONDS, check_same_thread=False, isolation_level="IMMEDIATE"
            )
            try:
                # SQLite gives its journal the owner of the database, so this comes first.
                give_to_owner(self._root, [lock, self._path])
                _migrate(db, self._path)
            except BaseException:
                db.close()
                raise
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304")
        _empty_long_journal(db, self._path)
        self._max_pages = self._max_bytes // db.execute("PRAGMA page_size").fetchone()[0]
        self._db, self._inode = db, os.stat(self._path).st_ino
        return db
