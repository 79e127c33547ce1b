"""Tells whoever watches a resource that its data has changed, in any of a project's processes on one machine.

Each watched URI has an empty file in `.manydoor/changes/`, and an announcement sets that file's time. So one
that nobody watches costs a single failed system call.
"""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from manydoor._model.folders import data_dir

_FOLDER = "changes"
_RENEW_SECONDS = 3600
_STALE_SECONDS = 24 * 3600

_watches: WeakSet["ResourceWatch"] = WeakSet()


def announce(root: Path, uri: str) -> None:
    """Say that the data at `uri` has changed. It never fails."""
    now = time.time_ns()
    for watch in list(_watches):  # These hear of it even where the project's folder is read-only.
        watch.hear(root, uri, now)
    file = _file_of(root, uri)
    with suppress(OSError):
        os.utime(file, ns=(now, now))
        os.utime(file.parent, ns=(now, now))


class ResourceWatch:
    """The resources that one server's clients have subscribed to, in the project at `root`.

    No method fails, and none waits for more than the local disk. Call them from one thread.
    """

    def __init__(self, root: Path) -> None:
        self.uris: Counter[str] = Counter()
        """The number of subscriptions to each URI."""
        self._root = root
        self._folder = root / ".manydoor" / _FOLDER
        self._seen: dict[str, int] = {}
        self._heard: dict[str, int] = {}
        self._folder_time = 0
        self._renewed = 0.0
        _watches.add(self)

    def add(self, uris: Iterable[str]) -> None:
        """Count a subscription to each of `uris`."""
        for uri in uris:
            self.uris[uri] += 1
            if uri not in self._seen:
                self._mark(uri)
                self._seen[uri] = _time_of(_file_of(self._root, uri))

    def remove(self, uris: Iterable[str]) -> None:
        """Take back what `add` counted."""
        for uri in uris:
            self.uris[uri] -= 1
            if self.uris[uri] <= 0:
                del self.uris[uri]
                self._seen.pop(uri, None)

    def hear(self, root: Path, uri: str, when: int) -> None:
        """Not for authors: note an announcement in this process. Any thread may call it."""
        if root == self._root and uri in self._seen:
            self._heard[uri] = when

    def changed(self) -> list[str]:
        """The URIs that have been announced since this was last asked."""
        folder_time = _time_of(self._folder)
        if not folder_time or time.time() > self._renewed + _RENEW_SECONDS:
            self._renew()
        times = {}
        if folder_time != self._folder_time:
            self._folder_time = folder_time
            times = {uri: _time_of(_file_of(self._root, uri)) for uri in self._seen}
        while self._heard:
            uri, when = self._heard.popitem()
            times[uri] = max(when, times.get(uri, 0))
        news = {uri: when for uri, when in times.items() if when > self._seen.get(uri, when)}
        self._seen |= news
        return list(news)

    def _mark(self, uri: str) -> None:
        """Make the URI's file, if it is missing."""
        file = _file_of(self._root, uri)
        with suppress(OSError):
            if not file.exists():
                (data_dir(self._root) / _FOLDER).mkdir(exist_ok=True)
                file.touch()
            file.chmod(0o600)  # This sets its time of change, which says that it is still wanted.

    def _renew(self) -> None:
        """Mark the files that this server wants, and delete those that no server has wanted for a day."""
        self._renewed = time.time()
        for uri in self._seen:
            self._mark(uri)
        with suppress(OSError):
            for file in self._folder.iterdir():
                if file.stat().st_ctime < self._renewed - _STALE_SECONDS:
                    file.unlink()


def _file_of(root: Path, uri: str) -> Path:
    return root / ".manydoor" / _FOLDER / hashlib.sha256(uri.encode(errors="replace")).hexdigest()


def _time_of(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
