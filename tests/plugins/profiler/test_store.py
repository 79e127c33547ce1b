"""The store across releases, users and file systems, and the wait for work that is still in it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from manydoor import Failure
from manydoor_profiler import _folders, _store
from manydoor_profiler._run import settling
from manydoor_profiler._store import COLUMNS, FILE, Writer, reading

RELEASED = Path(__file__).parents[1] / "released/profiles.db"
RELEASED_COLUMNS = "id, time, app, method, url, status, ip, ms, queries, exception, body"
NOBODY = 65534
WRITES = """
import sys
from pathlib import Path
from manydoor_profiler._store import COLUMNS, Writer
writer = Writer(Path.cwd(), 2**24)
print(flush=True)
sys.stdin.read()
for number in range(20):
    writer.write({**dict.fromkeys(COLUMNS.split(", ")), "id": f"z{sys.argv[1]}-{number}", "body": b"{}"})
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can be two users.")


def write(root, id, parts=(), **columns):
    row = {
        **dict.fromkeys(COLUMNS.split(", ")),
        "id": id,
        "body": json.dumps(dict(parts)).encode(),
        **columns,
    }
    writer = Writer(root, 2**24)
    writer.write(row)
    writer._close()


def rows(root, columns="id"):
    with reading(root) as db:
        return [tuple(row) for row in db.execute(f"SELECT {columns} FROM profiles ORDER BY id")]


def pragma(root, name):
    with closing(sqlite3.connect(root / FILE)) as db:
        return db.execute(f"PRAGMA {name}").fetchone()[0]


@pytest.fixture
def released(project):
    """Install the store that the first release wrote, and return its rows."""
    (project / FILE).parent.mkdir(parents=True)
    with closing(sqlite3.connect(shutil.copy(RELEASED, project / FILE))) as db:
        return db.execute(f"SELECT {RELEASED_COLUMNS} FROM profiles ORDER BY id").fetchall()


def test_a_released_store_is_read_whole_and_left_as_it_is(project, released):
    assert rows(project, RELEASED_COLUMNS) == released
    assert set(rows(project, "kind, state, status")) == {("request", "ok", 200), ("request", "failed", 500)}
    assert (project / FILE).read_bytes() == RELEASED.read_bytes()


def test_a_released_store_migrates_whole_under_several_writers_at_once(project, released):
    before = rows(project, f"{COLUMNS}, body")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITES, name], cwd=project, **pipes) for name in "abcd"
    ]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0] * 4
    after = rows(project, f"{COLUMNS}, body")
    assert (after[: len(before)], len(after)) == (before, len(before) + 80)
    assert (pragma(project, "user_version"), pragma(project, "integrity_check")) == (2, "ok")


def test_a_store_leaves_wal_for_good_once_a_writer_finds_it_shared(project, monkeypatch):
    write(project, "a")
    assert pragma(project, "journal_mode") == "wal"
    with monkeypatch.context() as patch:
        patch.setattr(_store, "is_shared", lambda _: True)
        write(project, "b")
    write(project, "c")
    assert pragma(project, "journal_mode") == "delete"
    assert rows(project) == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize(
    ("folder", "is_shared"),
    [("/my app/x", True), ("/my app/local/x", False), ("/my apple", False), ("/net/a", True)],
)
def test_the_nearest_mount_says_whether_a_folder_is_shared(tmp_path, monkeypatch, folder, is_shared):
    mounts = ["/ ext4", "/my\\040app virtiofs", "/my\\040app/local tmpfs", "/net nfs4"]
    (tmp_path / "mounts").write_text("".join(f"device {mount} rw 0 0\n" for mount in mounts))
    monkeypatch.setattr(_folders, "_MOUNTS", tmp_path / "mounts")
    assert _folders.is_shared(Path(folder)) is is_shared


@contextmanager
def as_nobody():
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@pytest.fixture
def open_folder():
    """A folder that every user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@needs_root
def test_what_root_records_belongs_to_the_projects_owner(open_folder):
    os.chown(open_folder, NOBODY, NOBODY)
    write(open_folder, "a")
    with as_nobody():
        write(open_folder, "b")
        assert rows(open_folder) == [("a",), ("b",)]


@needs_root
def test_another_users_store_is_never_taken_for_an_empty_one(open_folder):
    write(open_folder, "a")
    with as_nobody(), pytest.raises(Failure, match=f"belongs to user 0.*chown -R {NOBODY}"):
        rows(open_folder)


def test_the_report_waits_for_a_running_request_its_background_work_and_its_job(project, monkeypatch):
    now = time.time()
    request = {"kind": "request", "time": now, "ms": 60_000}
    queued = {"redis": {"entries": [{"text": "RPUSH"}]}}
    steps = [
        lambda: write(project, "a", {"background": {"running": {}}}, state="ok", **{**request, "ms": -1000}),
        lambda: write(
            project, "a", queued, state="ok", **{**request, "ms": (time.time() - now - 0.1) * 1000}
        ),
        lambda: write(project, "b", kind="job", time=time.time(), state="running"),
        lambda: write(project, "b", kind="job", time=time.time(), state="ok"),
    ]
    write(project, "a", state="running", **request)
    monkeypatch.setattr(settling, "_MAX_SECONDS", 60)
    monkeypatch.setattr(settling, "_PICK_UP_SECONDS", 60)
    monkeypatch.setattr(settling.time, "sleep", lambda _: steps.pop(0)())
    settling.wait_for_work(project, now)
    assert not steps


def test_processes_that_each_write_once_leave_a_short_journal(tmp_path):
    script = """
import os, pathlib, sys
from manydoor_profiler._store import COLUMNS, Writer
writer = Writer(pathlib.Path.cwd(), 2**24)
writer.write({**dict.fromkeys(COLUMNS.split(", ")), "id": sys.argv[1], "body": bytes(300_000)})
os._exit(0)
"""
    for name in "abc":
        subprocess.run([sys.executable, "-c", script, name], cwd=tmp_path, check=True)
    assert os.path.getsize(f"{tmp_path / FILE}-wal") < 400_000
    assert rows(tmp_path) == [("a",), ("b",), ("c",)]
