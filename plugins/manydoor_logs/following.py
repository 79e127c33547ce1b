"""Watch the logs for new entries, oldest first."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from manydoor import Context
from manydoor_logs import replies
from manydoor_logs.file_scan import Match
from manydoor_logs.files import LogFile
from manydoor_logs.query import Query
from manydoor_logs.reading import Logs, entry_of
from manydoor_logs.survey import Surveyor

_POLL_SECONDS = 0.2
_LONGEST_UNFINISHED_LINE = 64 * 1024


@dataclass
class _Mark:
    """How far one file has been read."""

    offset: int
    size: int = -1
    """What it was at the last look."""


class Follower:
    """One call of `logs_follow`. A file is known by its inode, so it is read to its end after a rotation.

    Args:
        ctx: The call's.
        paths: The setting.
        surveyor: Makes the parsers.
        file: A name or pattern, which may match no file yet.
        shown: Picks the entries to show.
        last: Picks the entry to stop at, if there is to be one.
    """

    def __init__(
        self,
        ctx: Context,
        paths: Sequence[str],
        surveyor: Surveyor,
        file: str | None,
        shown: Query,
        last: Query | None,
    ) -> None:
        self._ctx = ctx
        self._paths = paths
        self._surveyor = surveyor
        self._file = file
        self._shown = shown
        self._last = last
        self._marks: dict[tuple[int, int], _Mark] = {}
        self._notes: list[str] = []

    def follow(self, seconds: float, limit: int) -> Iterator[replies.Followed]:
        """Yield each entry, and then why there are no more.

        Raises:
            Failure: A regex took too long.
        """
        ends_at = time.monotonic() + seconds
        is_first = True
        while not self._ctx.cancelled:
            is_last = time.monotonic() >= ends_at
            logs = Logs(self._ctx, self._paths, self._surveyor, self._notes)
            for match, is_sought in self._news(logs, limit, is_first, is_last):
                yield {"entry": entry_of(match, self._last if is_sought and self._last else self._shown)}
                limit -= 1
                if is_sought or not limit:
                    yield logs.ending("match" if is_sought else "limit")
                    return
            if is_last:
                if self._file and not self._marks:
                    self._notes.append(f"No log file matched {self._file!r}.")
                yield logs.ending("time")
                return
            is_first = False
            self._notes[:] = [note for note in dict.fromkeys(self._notes) if not logs.says_none_found(note)]
            time.sleep(min(_POLL_SECONDS, max(ends_at - time.monotonic(), 0)))

    def _news(self, logs: Logs, limit: int, is_first: bool, is_last: bool) -> list[tuple[Match, bool]]:
        """The matches since the last look, each with whether it is the one to stop at."""
        news = []
        for log, rotations in logs.by_name.items():
            for file in reversed(rotations):
                if mark := self._mark_of(file, is_newest=file is rotations[0], is_first=is_first):
                    news += self._read_on(logs, log, file, mark, limit, is_last)
        if all(match.record.time for match, _ in news):
            news.sort(key=lambda found: found[0].record.time or 0)
        return news

    def _mark_of(self, file: LogFile, is_newest: bool, is_first: bool) -> _Mark | None:
        """An older rotation that turns up is a copy of what has been read, so it is passed over."""
        if file.compressed or (self._file and not file.matches(self._file) and not self._is_known(file)):
            return None
        key = (file.stat.st_dev, file.stat.st_ino)
        if key not in self._marks and is_newest:
            skips_past = is_first and not self._shown.has_time_range
            self._marks[key] = _Mark(file.stat.st_size if skips_past else 0)
        return self._marks.get(key)

    def _is_known(self, file: LogFile) -> bool:
        return (file.stat.st_dev, file.stat.st_ino) in self._marks

    def _read_on(
        self, logs: Logs, log: str, file: LogFile, mark: _Mark, limit: int, is_last: bool
    ) -> list[tuple[Match, bool]]:
        size = file.stat.st_size
        if size < mark.offset:  # It has been emptied.
            mark.offset = 0
        is_growing, mark.size = size != mark.size, size
        if size > mark.offset and not is_last:
            size = _end_of_whole_lines(file, mark.offset)
        if size == mark.offset:
            return []
        found: dict[int, tuple[Match, bool]] = {}
        for query in filter(None, (self._shown, self._last)):
            oldest = deque(logs.scan.appended(query, log, file, mark.offset, size), maxlen=limit)
            found |= {match.offset: (match, query is self._last) for match in oldest}
        mark.offset = size
        news = [found[offset] for offset in sorted(found)]
        # The entry at the very end may have more to come, such as the rest of its traceback.
        if news and is_growing and not is_last and news[-1][0].end >= size:
            mark.offset = news.pop()[0].offset
        return news


def _end_of_whole_lines(file: LogFile, after: int) -> int:
    """Leave out a last line that is half written, as a buffered writer leaves one between two flushes."""
    size = file.stat.st_size
    start = max(after, size - _LONGEST_UNFINISHED_LINE)
    with suppress(OSError), file.open() as (handle, _, _):  # The scan notes a file that cannot be read.
        handle.seek(start)
        whole_bytes = handle.read(size - start).rfind(b"\n") + 1
        if whole_bytes or start == after:
            return start + whole_bytes
    return size
