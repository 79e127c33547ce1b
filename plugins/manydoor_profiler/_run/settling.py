"""Waits a little for the work that a command set off in other processes."""

import json
import re
import time
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from manydoor_profiler._store import id_prefix, reading

_MAX_SECONDS = 3.0
#: A worker that forks may import the whole app for each job.
_MAX_SECONDS_FOR_JOB = 10.0
_POLL_SECONDS = 0.02
#: How long after a request a worker may take to pick up its job.
_PICK_UP_SECONDS = 1.5
#: How long after a response a server may take to store that it is still at work.
_AFTER_RESPONSE_SECONDS = 0.03
#: How long a worker may take between the end of one job and the start of the next.
_BETWEEN_JOBS_SECONDS = 0.15
_QUEUE_COMMAND = r"(?i)\b(?:[LR]PUSH|XADD)\b"
_LATEST_REQUEST = """
SELECT time, ms, body FROM profiles WHERE id >= ? AND kind = 'request' ORDER BY id DESC LIMIT 1
"""


def count(root: Path, since: float, condition: str = "true") -> int:
    """Count the profiles that began since a time and meet an SQL condition. Raises `Failure`."""
    with reading(root) as db:
        return _count(db, since, condition) if db else 0


def _count(db: Connection, since: float, condition: str) -> int:
    query = f"SELECT count(*) FROM profiles WHERE id >= ? AND {condition}"
    return int(db.execute(query, (id_prefix(since),)).fetchone()[0])


def wait_for_work(root: Path, since: float) -> None:
    """Return once the requests and jobs since a time have ended, or after a few seconds.

    Raises:
        Failure: The store cannot be read.
    """
    began = time.monotonic()
    while _is_busy(root, since):
        has_job = count(root, since, "state = 'running' AND kind = 'job'")
        if time.monotonic() - began >= (_MAX_SECONDS_FOR_JOB if has_job else _MAX_SECONDS):
            return
        time.sleep(_POLL_SECONDS)


def wait_for_request(root: Path, since: float) -> bool:
    """Return whether a request is stored within a few seconds. One that hangs is not stored at once.

    Raises:
        Failure: The store cannot be read.
    """
    deadline = time.monotonic() + _MAX_SECONDS
    while not count(root, since, "kind = 'request'"):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _is_busy(root: Path, since: float) -> bool:
    has_just_ended = f"time + ms / 1000 > {time.time() - _BETWEEN_JOBS_SECONDS}"
    is_at_work = f"(kind IN ('request', 'job') AND state = 'running' OR kind = 'job' AND {has_just_ended})"
    with reading(root) as db:
        if db and _count(db, since, is_at_work):
            return True
        request = db.execute(_LATEST_REQUEST, (id_prefix(since),)).fetchone() if db else None
    if request is None:
        return False
    age = time.time() - request["time"] - request["ms"] / 1000
    parts = json.loads(request["body"])
    background = parts.get("background", {})
    if age < _AFTER_RESPONSE_SECONDS or "running" in background or "pending" in background:
        return True
    awaits_job = age < _PICK_UP_SECONDS and _has_queued_job(parts)
    return awaits_job and not count(root, request["time"], "kind = 'job'")


def _has_queued_job(parts: dict[str, Any]) -> bool:
    commands = parts.get("redis", {}).get("entries", ())
    return any(re.search(_QUEUE_COMMAND, command["text"]) for command in commands)
