"""One call's view of the project's logs: what each tool does."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime, tzinfo
from functools import partial
from itertools import islice
from typing import TypeVar

from manydoor import PAGE_BYTES, REDACTED, Context, Failure, fit_page, json_size
from manydoor_logs import blocks, files, layouts, replies
from manydoor_logs.fingerprints import fingerprint, folded
from manydoor_logs.query import Query
from manydoor_logs.records import Parser, Record
from manydoor_logs.scan import MAX_LOGS, Scan, Step

Noted = TypeVar("Noted", replies.Entries, replies.Summary, replies.Files)

_MAX_GROUPS = 5000
_MAX_NOTES = 10
_MAX_LOGGERS = 50
_LOGGER_BLOCKS = 2
_SET_UP = (
    'If the app logs elsewhere, add `paths = ["/var/log/myapp/*.log"]` under [plugins.logs] in '
    "manydoor.toml. If it logs only to the console, start it with `>> app.log 2>&1`, or add "
    '`logging.basicConfig(filename="app.log", level="INFO", '
    'format="%(asctime)s %(levelname)s %(name)s: %(message)s")`.'
)


class Logs:
    def __init__(
        self, ctx: Context, paths: Sequence[str], own: list[layouts.Layout], zone: tzinfo | None
    ) -> None:
        self.query = partial(Query, zone)
        self._notes: list[str] = []
        self._parser = Parser(own, zone, ctx.redactor)
        self._scan = Scan(files.find(ctx.root, paths, self._notes), self._parser, ctx, self._notes)
        self._files = [file for rotations in self._scan.logs.values() for file in rotations]
        if not self._files:
            self._notes.append(
                f"No log files match {', '.join(paths or files.DEFAULT_PATHS)} in {ctx.root}. {_SET_UP}"
            )

    def search(self, query: Query, file: str | None, limit: int, cursor: str | None) -> replies.Entries:
        entries: list[replies.Entry] = []
        room = PAGE_BYTES - 50 * min(len(self._scan.logs), MAX_LOGS)  # Less the cursor.
        with closing(self._scan.matches(query, self._chosen(file), cursor)) as steps:
            for step in steps:
                entry = _entry(step, query)
                room -= json_size(entry)
                if len(entries) == limit or (entries and room < json_size(self._notes[:_MAX_NOTES])):
                    break
                entries.append(entry)
        reply: replies.Entries = {"entries": entries, "next_cursor": self._scan.cursor()}
        more = "Older entries were left out: repeat the call with `cursor` set to next_cursor."
        return self._noted(reply, reply["next_cursor"] and more, _how_to_uncap(entries), _marker_note(query))

    def summary(
        self, query: Query, file: str | None, limit: int, offset: int, cursor: str | None
    ) -> replies.Summary:
        groups: dict[str, replies.Group] = {}
        spans: dict[str, tuple[datetime, datetime]] = {}
        total = 0
        with closing(self._scan.matches(query, self._chosen(file), cursor)) as steps:
            for step in steps:
                assert step.record
                key, title = fingerprint(step.record)
                if key not in groups:
                    if len(groups) == _MAX_GROUPS:
                        self._notes.append(f"Stopped at {_MAX_GROUPS} groups; older entries were not read.")
                        break
                    groups[key] = replies.Group(
                        fingerprint=key,
                        title=title,
                        count=0,
                        first=None,
                        last=None,
                        example=_entry(step, query),
                    )
                groups[key]["count"] += 1
                total += 1
                if moment := step.record.time:
                    first, last = spans.get(key, (moment, moment))
                    spans[key] = min(first, moment), max(last, moment)
        for key, (first, last) in spans.items():
            groups[key]["first"], groups[key]["last"] = _iso(first), _iso(last)
        ranked = sorted(groups.values(), key=lambda group: -group["count"])
        shown = fit_page(ranked[offset : offset + limit], beside=self._notes[:_MAX_NOTES])
        reply: replies.Summary = {"total": total, "groups": shown}
        if rest := self._scan.cursor():
            reply["next_cursor"] = rest
        return self._noted(
            reply,
            rest and "Counts are partial: narrow with `since`, or count the rest with `cursor`.",
            _how_to_page("rarer groups", offset + len(shown), len(groups)),
            _how_to_uncap([group["example"] for group in shown]),
            _marker_note(query),
        )

    def listing(self, offset: int) -> replies.Files:
        latest = sorted(self._files, key=lambda file: -file.stat.st_mtime)
        shown = fit_page(map(self._described, latest[offset:]), beside=self._notes[:_MAX_NOTES])
        return self._noted(
            replies.Files(files=shown),
            _how_to_page("older files", offset + len(shown), len(latest)),
            any("sampled" in one for one in shown)
            and "A sampled file may hold more loggers than are listed.",
        )

    def entry(self, name: str, place: int, start: int) -> replies.Text:
        chosen = self._chosen(name)
        file = next((file for file in chosen if file.name == name or len(chosen) == 1), None)
        if not file or not (record := self._record_at(file, place)):
            raise Failure(
                f"No entry begins at {place} in {name}. It may have been rotated: search again, and pass "
                "the entry's `file` and `place` unchanged.",
                code="not_found",
            )
        text = record.message + (
            f"\n{json.dumps(record.fields, ensure_ascii=False)}" if record.fields else ""
        )
        part = text[start : start + PAGE_BYTES]
        while json_size(part) > PAGE_BYTES:
            part = part[: len(part) * 9 // 10]
        end = start + len(part)
        return {"text": part, "length": len(text), "next_start": end if end < len(text) else None}

    def _record_at(self, file: files.LogFile, place: int) -> Record | None:
        with suppress(OSError), file.open() as (handle, size, _):
            for block in islice(blocks.backwards(handle, size, place + 1, self._parser), 1):
                data = self._scan.read(file, handle, block)
                for start, end in blocks.spans(data, None, self._parser):
                    if block.start + start == place:
                        return self._parser.record(data[start:end])
        return None

    def _described(self, file: files.LogFile) -> replies.File:
        loggers: set[str] = set()
        whole = False
        try:
            with file.open(blocks.BLOCK) as (handle, size, _):
                for block in islice(blocks.backwards(handle, size, size, self._parser), _LOGGER_BLOCKS):
                    data = self._scan.read(file, handle, block)
                    for start, end in blocks.spans(data, None, self._parser):
                        if (name := self._parser.logger(data[start:end])) and name not in loggers:
                            loggers.add(self._parser.record(data[start:end]).logger or "")
                    whole = block.start == 0 and not (file.packed and size == blocks.BLOCK)
        except OSError as error:
            self._notes.append(f"{file.name} could not be read: {error.strerror}.")
        described: replies.File = {
            "file": file.name,
            "bytes": file.stat.st_size,
            "modified": _iso(datetime.fromtimestamp(file.stat.st_mtime).astimezone(self._parser.zone)),
            "loggers": [name[:100] for name in sorted(loggers - {""})[:_MAX_LOGGERS]],
        }
        if (file.stat.st_size and not whole) or len(loggers) > _MAX_LOGGERS:
            described["sampled"] = True
        return described

    def _chosen(self, name: str | None) -> set[files.LogFile]:
        """A caller's `file` only picks among the files that were found; it is never opened as a path."""
        chosen = {file for file in self._files if not name or file.name == name}
        chosen = chosen or {file for file in self._files if name and file.answers_to(name)}
        if name and not chosen:
            known = (
                f"The logs are: {', '.join(islice(self._scan.logs, 20))}." if self._files else self._notes[-1]
            )
            raise Failure(f"No log file matches {name!r}. {known}", code="not_found")
        return chosen

    def _noted(self, reply: Noted, *advice: str | bool | None) -> Noted:
        notes = list(dict.fromkeys(self._notes))
        if (extra := len(notes) - _MAX_NOTES) > 0:
            notes[_MAX_NOTES - 1 : -1] = [f"{extra} more notes were left out; narrow with `file`."]
        notes += [note for note in advice if isinstance(note, str)]
        if notes:
            reply["notes"] = notes
        return reply


def _entry(step: Step, query: Query) -> replies.Entry:
    record = step.record
    assert record
    message = folded(record.message)
    if (match := query.find(message)) is None and (match := query.find(record.message)) is not None:
        message = record.message
    message = replies.capped_message(message, match)
    entry: replies.Entry = {
        "time": _iso(record.time) if record.time else None,
        "level": record.level and record.level[:30],
        "logger": record.logger and record.logger[:200],
        "message": message,
        "file": step.file.name,
        "place": step.place,
    }
    if fields := replies.capped_fields(record.fields):
        entry["fields"] = fields
    if message != record.message or len(fields) < len(record.fields):
        entry["capped"] = True
    return entry


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def _how_to_uncap(entries: list[replies.Entry]) -> str | None:
    capped = any("capped" in entry for entry in entries)
    return "For the whole of a capped entry, call logs_entry with its `file` and `place`." if capped else None


def _marker_note(query: Query) -> str | None:
    return f"In the filters, {REDACTED} stood for any text within a line." if query.has_marker else None


def _how_to_page(what: str, end: int, total: int) -> str | None:
    return (
        f"{total - end} {what} were left out: repeat the call with `offset` {end}." if end < total else None
    )
