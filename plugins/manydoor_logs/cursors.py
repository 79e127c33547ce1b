"""Cursors: how far each log has been read, in a form that outlasts the rotation of its files."""

import re
from hashlib import blake2s
from typing import NamedTuple

from manydoor import Failure
from manydoor_logs.cleaning import with_line_feeds
from manydoor_logs.entries import all_entries
from manydoor_logs.files import LogFile
from manydoor_logs.survey import Surveyor

_VERSION = "1"
_HEAD_BYTES = 16 << 10
# For each log: a digest of its name, a digest of the file's head, the head's length, the inode, the offset.
_CURSOR = re.compile(rf"{_VERSION}(_[0-9a-f]{{8}}-[0-9a-f]{{8}}(-[0-9a-f]{{1,16}}){{3}})+")


class Position(NamedTuple):
    """What is left of a log: the bytes of `file` before `offset`, and every older rotation."""

    file: LogFile
    offset: int


def write_cursor(unread: dict[str, Position], surveyor: Surveyor) -> str | None:
    """Return the cursor for what is left of each log, or None if nothing is.

    A file is named by how it begins, which outlasts renaming, copying and compressing.
    """
    parts = []
    for log, (file, offset) in unread.items():
        length = _HEAD_BYTES if file.compressed else min(file.stat.st_size, _HEAD_BYTES)
        head = _head_digest(file, length, surveyor)
        parts.append(f"{_digest(log)}-{head}-{length:x}-{file.stat.st_ino:x}-{offset:x}")
    return "_".join([_VERSION, *parts]) if parts else None


def read_cursor(
    cursor: str, logs: dict[str, list[LogFile]], surveyor: Surveyor, notes: list[str]
) -> dict[str, Position]:
    """Return what is left of each log. For a file that is gone, a sentence is added to `notes`.

    Raises:
        Failure: The cursor is malformed.
    """
    if not _CURSOR.fullmatch(cursor):
        raise Failure(
            "`cursor` is not from this version. Pass `next_cursor` unchanged, or leave it out.",
            code="invalid_argument",
        )
    log_by_digest = {_digest(log): log for log in logs}
    unread = {}
    for part in cursor.split("_")[1:]:
        log_digest, head, *numbers = part.split("-")
        length, inode, offset = (int(number, 16) for number in numbers)
        log = log_by_digest.get(log_digest, "")
        # Two files may begin alike, so the one with the same inode is tried first.
        for file in sorted(logs.get(log, []), key=lambda file: file.stat.st_ino != inode):
            if _head_digest(file, min(length, _HEAD_BYTES), surveyor) == head:
                unread[log] = Position(file, offset)
                break
        else:
            notes.append(f"The rest of {log or 'one log'} was deleted since the last page.")
    return unread


def _head_digest(file: LogFile, length: int, surveyor: Surveyor) -> str:
    try:
        with file.open(length) as (handle, _, _):
            handle.seek(0)
            whole_lines = with_line_feeds(handle.read(length)).rpartition(b"\n")[0]
    except OSError:
        whole_lines = b""
    # A digest of the raw text would let a caller test guesses at a secret.
    parser = surveyor.plain_parser(file)
    entries = all_entries(whole_lines, parser.reader)
    return _digest("\n".join(parser.record(entry).source for entry in entries))


def _digest(text: str) -> str:
    return blake2s(text.encode(errors="replace"), digest_size=4).hexdigest()
