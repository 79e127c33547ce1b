"""What doors are told of a skill's files: URIs, digests and media types."""

import hashlib
import os
import re
import time
from functools import cache
from typing import NamedTuple
from urllib.parse import quote, unquote

MAIN = "SKILL.md"
SCHEME = "skill://"
LONGEST_QUOTED = 200
"""How much of a caller's name, path or URI a message repeats."""

_SECOND_NS = 1_000_000_000
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2 * _SECOND_NS  # For a file system that keeps only whole seconds.
_NEEDS_NO_QUOTING = re.compile(r"[A-Za-z0-9/._-]*")
_UNPORTABLE_CHARACTER = re.compile(r"[/\\\x00-\x1f\x7f\ud800-\udfff]")


class Child(NamedTuple):
    """A file or folder in a directory listing. A folder's type is `inode/directory`."""

    name: str
    uri: str
    mime_type: str | None


class Document(NamedTuple):
    """The bytes of one file."""

    uri: str
    data: bytes
    mime_type: str
    untrusted: bool
    """Whether it comes from outside the project."""
    skill: str
    """The name of the skill that holds it."""
    source: str
    """The plugin or mount that the skill comes from, or `project`."""

    @property
    def text(self) -> str | None:
        """Text that encodes back to exactly `data`, or None for a binary file."""
        return as_text(self.data)


def as_text(data: bytes) -> str | None:
    """The text of UTF-8 bytes, or None if they are binary."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def mime_type(path: str) -> str | None:
    """The media type that a file's extension stands for, if one is known."""
    suffix = os.path.splitext(path)[1].lower()
    return "text/markdown" if suffix == ".md" else _mime_types().get(suffix)


@cache
def _mime_types() -> dict[str, str]:
    from mimetypes import MimeTypes

    return MimeTypes().types_map[True]  # Python's own table, which is alike on every machine.


def uri_of(address: str, path: str = "") -> str:
    """The URI of a skill's folder, or of `path` in it."""
    place = f"{address}/{path}" if path else address
    return SCHEME + (place if _NEEDS_NO_QUOTING.fullmatch(place) else quote(place, safe="/!$&'()*+,;="))


def split_uri(uri: str) -> list[str] | None:
    """Return the decoded segments of a `skill://` URI, or None if it is malformed."""
    segments = [unquote(segment) for segment in uri.removeprefix(SCHEME).split("/")]
    return segments if all(map(is_portable, segments)) else None


def is_portable(name: str) -> bool:
    """Whether URIs and file systems can all carry `name` as one segment of a path."""
    return name not in ("", ".", "..") and not _UNPORTABLE_CHARACTER.search(name)


def may_hold_skills(name: str) -> bool:
    """Whether a folder of that name may be a skill, or be searched for some."""
    return not name.startswith(".") and name != "__pycache__" and is_portable(name)


def text_digest(data: bytes) -> str:
    """A digest that takes CRLF for LF in text, so that git's conversion of a checkout is no change."""
    if b"\0" not in data:
        data = data.replace(b"\r\n", b"\n")
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def stamp(path: str) -> str:
    """A text that changes whenever the file or folder does. It is empty if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    changed = max(status.st_ctime_ns, status.st_mtime_ns)
    tick = _FINE_TICK_NS if changed % _SECOND_NS else _COARSE_TICK_NS
    # A second edit within the same tick of the file system's clock would leave no trace. So the stamp of
    # a file that has only just changed is random, and equals no other.
    unsettled = os.urandom(8).hex() if abs(time.time_ns() - changed) < tick else ""
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}{unsettled}"
