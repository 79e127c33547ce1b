"""One call's view of the project's logs: what each tool does."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Literal, TypeVar

from manydoor import REDACTED, Context, Failure
from manydoor.toolkit import PAGE_BYTES, fit_page, json_size
from manydoor_logs import blocks, doubts, replies
from manydoor_logs.discovery import DEFAULT_PATHS, find_logs
from manydoor_logs.entries import all_entries
from manydoor_logs.failures import failures
from manydoor_logs.file_scan import Match, read_block
from manydoor_logs.files import LogFile
from manydoor_logs.fingerprints import fingerprint
from manydoor_logs.query import Query
from manydoor_logs.records import Record
from manydoor_logs.scan import MAX_LOGS, Scan
from manydoor_logs.survey import Surveyor
from manydoor_logs.times import iso_text
from manydoor_logs.tracebacks import without_library_frames

_Reply = TypeVar("_Reply", replies.Entries, replies.Summary, replies.Files, replies.Followed)

_MAX_GROUPS = 5000
_MAX_NOTES = 10
_MAX_LOGGERS = 50
_SAMPLED_BLOCKS = 2
_CURSOR_BYTES_PER_LOG = 50
_UNDATED_GROUPS = "A group with no `first` and `last` has no entry whose time could be read."
_SET_UP = (
    'If the app logs elsewhere, add `paths = ["/var/log/myapp/*.log"]` under [plugins.logs] in '
    "manydoor.toml. If it logs only to the console, start it with `manydoor run -- COMMAND`."
)


class Logs:
    """The log files that were found for one call. A file that cannot be read gets a note in the reply.

    A call that looks more than once passes the `notes` that it has so far.
    """

    def __init__(
        self, ctx: Context, paths: Sequence[str], surveyor: Surveyor, notes: list[str] | None = None
    ) -> None:
        #: Makes a `Query` whose times are in the logs' zone.
        self.query = partial(Query, surveyor.zone)
        self._notes = [] if notes is None else notes
        self._surveyor = surveyor
        #: Each log with its files, newest rotation first.
        self.by_name = find_logs(ctx.root, paths, self._notes)
        self.scan = Scan(self.by_name, surveyor, ctx, self._notes)
        self._files = [file for rotations in self.by_name.values() for file in rotations]
        if not self._files:
            searched = ", ".join(paths or DEFAULT_PATHS)
            self._notes.append(f"No log files match {searched} in {ctx.root}. {_SET_UP}")

    def search(self, query: Query, file: str | None, limit: int, cursor: str | None) -> replies.Entries:
        """Return a page of the entries that match, newest first.

        Raises:
            Failure: No log is called `file`, the cursor is malformed or the regex took too long.
        """
        entries: list[replies.Entry] = []
        room = PAGE_BYTES - _CURSOR_BYTES_PER_LOG * min(len(self.by_name), MAX_LOGS)
        with closing(self.scan.matches(query, self._chosen(file), cursor)) as matches:
            for match in matches:
                entry = entry_of(match, query)
                room -= json_size(entry)
                is_page_full = entries and room < json_size(self._notes[:_MAX_NOTES])
                if len(entries) == limit or is_page_full:
                    break
                entries.append(entry)
        next_cursor = self.scan.cursor()
        more = "Older entries were left out: repeat the call with `cursor` set to next_cursor."
        return self._with_notes(
            replies.Entries(entries=entries, next_cursor=next_cursor),
            more if next_cursor else None,
            _capped_note(entries),
            _marker_note(query),
        )

    def summary(
        self, query: Query, file: str | None, limit: int, offset: int, cursor: str | None
    ) -> replies.Summary:
        """Return a page of the matching entries' groups, largest first.

        Raises:
            Failure: No log is called `file`, or the cursor is malformed.
        """
        with closing(self.scan.matches(query, self._chosen(file), cursor)) as matches:
            groups = self._grouped(matches, query)
        groups.sort(key=lambda group: -group["count"])
        page = fit_page(groups[offset : offset + limit], beside=self._notes[:_MAX_NOTES])
        reply = replies.Summary(total=sum(group["count"] for group in groups), groups=page)
        partial_note = None
        if next_cursor := self.scan.cursor():
            reply["next_cursor"] = next_cursor
            partial_note = "Counts are partial: narrow with `since`, or count the rest with `cursor`."
        return self._with_notes(
            reply,
            partial_note,
            _UNDATED_GROUPS if any(group["last"] is None for group in page) else None,
            _paging_note("rarer groups", offset + len(page), len(groups)),
            _capped_note([group["example"] for group in page]),
            _marker_note(query),
        )

    def listing(self, offset: int) -> replies.Files:
        """Return a page of the files, last written first."""
        files = sorted(self._files, key=lambda file: -file.stat.st_mtime)
        page = fit_page(map(self._described, files[offset:]), beside=self._notes[:_MAX_NOTES])
        is_any_sampled = any("sampled" in file for file in page)
        return self._with_notes(
            replies.Files(files=page),
            _paging_note("older files", offset + len(page), len(files)),
            "A sampled file may hold more loggers than are listed." if is_any_sampled else None,
        )

    def entry(self, name: str, place: int, start: int) -> replies.Text:
        """Return a page of one entry's message and fields, from the character `start`.

        Raises:
            Failure: No log has that name, or no entry begins at the byte offset `place`.
        """
        chosen = self._chosen(name)
        file = next((file for file in chosen if file.name == name or len(chosen) == 1), None)
        record = self._record_at(file, place) if file else None
        if not record:
            raise Failure(
                f"No entry begins at {place} in {name}. It may have been rotated: search again, and pass "
                "the entry's `file` and `place` unchanged.",
                code="not_found",
            )
        text = record.message
        if fields := record.envelope_fields | record.context | record.fields:
            text += "\n" + json.dumps(fields, ensure_ascii=False)
        part = text[start : start + PAGE_BYTES]
        while json_size(part) > PAGE_BYTES:
            part = part[: len(part) * 9 // 10]
        end = start + len(part)
        return {"text": part, "length": len(text), "next_start": end if end < len(text) else None}

    def ending(self, reason: Literal["match", "limit", "time"]) -> replies.Followed:
        """Return the last item of a call that follows the logs."""
        return self._with_notes(replies.Followed(ended=reason))

    @staticmethod
    def says_none_found(note: str) -> bool:
        """Whether a note is the one for a project with no logs, which holds only until one appears."""
        return note.endswith(_SET_UP)

    def _grouped(self, matches: Iterable[Match], query: Query) -> list[replies.Group]:
        groups: dict[str, replies.Group] = {}
        periods: dict[str, tuple[datetime, datetime]] = {}

        def until_full() -> Iterator[Match]:
            for match in matches:
                if len(groups) >= _MAX_GROUPS:
                    self._notes.append(f"Stopped at {_MAX_GROUPS} groups; older entries were not read.")
                    return
                yield match

        for failure in failures(until_full()):
            key, title = fingerprint(failure.cause.record)
            if key not in groups:
                example = entry_of(failure.cause, query)
                groups[key] = replies.Group(
                    fingerprint=key, title=title, count=0, first=None, last=None, example=example
                )
                if failure.request:
                    groups[key]["request"] = failure.request
            groups[key]["count"] += 1
            if moment := failure.time:
                first, last = periods.get(key, (moment, moment))
                periods[key] = min(first, moment), max(last, moment)
        for key, (first, last) in periods.items():
            groups[key]["first"] = iso_text(first)
            groups[key]["last"] = iso_text(last)
        return list(groups.values())

    def _record_at(self, file: LogFile, offset: int) -> Record | None:
        with suppress(OSError), file.open() as (handle, size, _):
            parser = self._surveyor.survey(file, handle, size).parser
            if block := next(blocks.backwards(handle, size, offset + 1, parser.reader), None):
                for entry in all_entries(read_block(file, handle, block, self._notes), parser.reader):
                    if block.start + entry.start == offset:
                        return parser.record(entry)
        return None

    def _described(self, file: LogFile) -> replies.File:
        loggers, is_read_whole = self._sample_loggers(file)
        modified = datetime.fromtimestamp(file.stat.st_mtime).astimezone(self._surveyor.zone)
        described: replies.File = {
            "file": file.name,
            "bytes": file.stat.st_size,
            "modified": iso_text(modified),
            "loggers": [name[:100] for name in sorted(loggers - {""})[:_MAX_LOGGERS]],
        }
        if (file.stat.st_size and not is_read_whole) or len(loggers) > _MAX_LOGGERS:
            described["sampled"] = True
        return described

    def _sample_loggers(self, file: LogFile) -> tuple[set[str], bool]:
        """Return the loggers in a sample of a file, and whether the sample was the whole file."""
        loggers: set[str] = set()
        is_read_whole = False
        try:
            with file.open(blocks.BLOCK) as (handle, size, _):
                is_cut_short = file.compressed and size == blocks.BLOCK
                parser = self._surveyor.survey(file, handle, size).parser
                for block in islice(blocks.backwards(handle, size, size, parser.reader), _SAMPLED_BLOCKS):
                    for entry in all_entries(read_block(file, handle, block, self._notes), parser.reader):
                        name = parser.unredacted(entry.text, entry.envelope).logger
                        if name and name not in loggers:
                            loggers.add(parser.record(entry).logger or "")
                    is_read_whole = block.start == 0 and not is_cut_short
        except OSError as error:
            self._notes.append(f"{file.name} could not be read: {error.strerror}.")
        return loggers, is_read_whole

    def _chosen(self, name: str | None) -> set[LogFile]:
        """Pick among the files that were found. A caller's `file` is never opened as a path.

        Raises:
            Failure: No file matches.
        """
        if not name:
            return set(self._files)
        exact = {file for file in self._files if file.name == name}
        if chosen := exact or {file for file in self._files if file.matches(name)}:
            return chosen
        # With no files, the last note says where they were looked for.
        advice = f"The logs are: {', '.join(islice(self.by_name, 20))}." if self._files else self._notes[-1]
        raise Failure(f"No log file matches {name!r}. {advice}", code="not_found")

    def _with_notes(self, reply: _Reply, *advice: str | None) -> _Reply:
        notes = list(dict.fromkeys(self._notes))
        if (excess := len(notes) - _MAX_NOTES) > 0:
            # The last note stays, since it may say why the reading stopped.
            notes[_MAX_NOTES - 1 : -1] = [f"{excess} more notes were left out; narrow with `file`."]
        notes += filter(None, [doubts.advice(self._notes), *advice])
        if notes:
            reply["notes"] = notes
        return reply


def entry_of(match: Match, query: Query) -> replies.Entry:
    """Return a match as a reply shows it, with a long message capped round the text that was found."""
    record = match.record
    message = without_library_frames(record.message)
    position = query.find(message)
    if position is None:
        # The match may lie in one of the frames that were left out.
        position = query.find(record.message)
        if position is not None:
            message = record.message
    message = replies.capped_message(message, position)
    entry: replies.Entry = {
        "time": iso_text(record.time) if record.time else None,
        "level": record.level and record.level[:30],
        "logger": record.logger and record.logger[:200],
        "message": message,
        "file": match.file.name,
        "place": match.offset,
    }
    all_fields = record.context | record.fields
    if fields := replies.capped_fields(all_fields):
        entry["fields"] = fields
    if message != record.message or len(fields) < len(all_fields):
        entry["capped"] = True
    return entry


def _capped_note(entries: list[replies.Entry]) -> str | None:
    if any("capped" in entry for entry in entries):
        return "For the whole of a capped entry, call logs_entry with its `file` and `place`."
    return None


def _marker_note(query: Query) -> str | None:
    return f"In the filters, {REDACTED} stood for any text within a line." if query.has_marker else None


def _paging_note(what: str, end: int, total: int) -> str | None:
    if end < total:
        return f"{total - end} {what} were left out: repeat the call with `offset` {end}."
    return None
