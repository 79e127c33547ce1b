"""The `logs` plugin: its settings and tools."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, model_validator

from manydoor import Context, Plugin
from manydoor_logs.replies import Entries, Files, Followed, Summary, Text

if TYPE_CHECKING:
    from manydoor_logs.layouts import Layout
    from manydoor_logs.reading import Logs
    from manydoor_logs.survey import Surveyor

Limit = Annotated[int, Field(ge=1)]
Offset = Annotated[int, Field(ge=0)]


class Settings(BaseModel):
    """The `[plugins.logs]` table."""

    paths: list[str] = []
    format: str | list[str] = []
    datefmt: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: ZoneInfo | None = None

    def layouts(self) -> "list[Layout]":
        """Return a layout for each configured format.

        Raises:
            ValueError: A format has no place for the message.
        """
        from manydoor_logs.format_strings import layout_of

        formats = [self.format] if isinstance(self.format, str) else self.format
        return [layout_of(format_string, self.datefmt) for format_string in formats]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.layouts() and self.datefmt:
            raise ValueError("datefmt needs format, the format string that it goes with")
        return self


plugin = Plugin(
    "logs",
    development=True,
    instructions="Use to learn what the app logged, even when it will not boot. Its errors, grouped: "
    "`manydoor tools call logs_summary --since 1h`. A known id or message: "
    "`manydoor tools call logs_search --term TEXT`. logs_tail shows what just happened.",
    skills="skills",
    settings=Settings,
)


def _logs(ctx: Context, settings: Settings) -> "Logs":
    # Imported here, since listing tools should not pay for compiling the parsers.
    from manydoor_logs.reading import Logs

    return Logs(ctx, settings.paths, _surveyor(ctx, settings))


def _surveyor(ctx: Context, settings: Settings) -> "Surveyor":
    from manydoor_logs.survey import Surveyor

    return Surveyor(settings.layouts(), settings.timezone, settings.date_order, ctx.redactor)


@plugin.tool(read_only=True, untrusted=True)
def search(
    ctx: Context,
    settings: Settings,
    term: str | None = None,
    regex: str | None = None,
    level: str | None = None,
    logger: str | None = None,
    since: str | None = None,
    until: str | None = None,
    field: str | None = None,
    value: str | None = None,
    file: str | None = None,
    limit: Limit = 20,
    cursor: str | None = None,
) -> Entries:
    """Find log entries that pass every filter given, newest first, across files and rotations.

    Args:
        term: Plain text to find anywhere in an entry, traceback included; any letter case.
        regex: A regular expression to find; any letter case.
        level: The lowest level to include: debug, info, warning, error or critical.
        logger: A logger's name; its children are included.
        since: The earliest time: an age (15m, 2h, 7d), a date or an ISO time.
        until: The latest time, in the same forms; a date includes that whole day.
        field: A structured field that the entry must have, such as user_id or http.status.
        value: The value that `field` must equal.
        file: A name from logs_files, or a pattern such as app.log*.
        limit: The most entries to return.
        cursor: The last reply's next_cursor, to go on to older entries; keep the same filters.
    """
    logs = _logs(ctx, settings)
    query = logs.query(
        term=term, regex=regex, level=level, logger=logger, since=since, until=until, field=field, value=value
    )
    return logs.search(query, file, limit, cursor)


@plugin.tool(read_only=True, untrusted=True)
def tail(
    ctx: Context,
    settings: Settings,
    limit: Limit = 20,
    level: str | None = None,
    file: str | None = None,
    cursor: str | None = None,
) -> Entries:
    """Show the latest log entries, newest first.

    Args:
        limit: The most entries to return.
        level: The lowest level to include.
        file: A name from logs_files, or a pattern.
        cursor: The last reply's next_cursor, to go on to older entries.
    """
    return search(ctx, settings, level=level, file=file, limit=limit, cursor=cursor)


@plugin.tool(read_only=True, untrusted=True)
def follow(
    ctx: Context,
    settings: Settings,
    stop_at: str | None = None,
    seconds: Annotated[float, Field(gt=0, le=86400)] = 30,
    term: str | None = None,
    level: str | None = None,
    logger: str | None = None,
    since: str | None = None,
    file: str | None = None,
    limit: Limit = 100,
) -> Iterator[Followed]:
    """Wait for new log entries, oldest first, until one matches or the time is up. The last item says which.

    Args:
        stop_at: A regular expression; any letter case. Its entry is shown, whatever the other filters say.
        seconds: How long to wait at most.
        term: Show only entries that hold this text.
        level: The lowest level to show.
        logger: A logger's name; its children are included.
        since: Begin this far back, as with 30s, so that what has just been logged is not missed.
        file: A name from logs_files, or a pattern.
        limit: Stop after this many entries.
    """
    from manydoor_logs.following import Follower
    from manydoor_logs.query import Query

    shown = Query(settings.timezone, term=term, level=level, logger=logger, since=since)
    last = Query(settings.timezone, regex=stop_at, since=since) if stop_at else None
    return Follower(ctx, settings.paths, _surveyor(ctx, settings), file, shown, last).follow(seconds, limit)


@plugin.tool(read_only=True, untrusted=True)
def summary(
    ctx: Context,
    settings: Settings,
    since: str | None = None,
    until: str | None = None,
    level: str | None = None,
    logger: str | None = None,
    term: str | None = None,
    file: str | None = None,
    limit: Limit = 10,
    offset: Offset = 0,
    cursor: str | None = None,
) -> Summary:
    """Group logged errors by cause, commonest first, with count, first and last time and an example.

    Args:
        since: The earliest time: an age (15m, 2h, 7d), a date or an ISO time.
        until: The latest time, in the same forms.
        level: The lowest level to count. Left out: errors, and any entry with a traceback.
        logger: A logger's name; its children are included.
        term: Count only entries that hold this text.
        file: A name from logs_files, or a pattern.
        limit: The most groups to return.
        offset: How many groups to skip.
        cursor: The next_cursor of a partial count, to count the older entries.
    """
    logs = _logs(ctx, settings)
    query = logs.query(
        term=term, level=level or "error", logger=logger, since=since, until=until, with_tracebacks=not level
    )
    return logs.summary(query, file, limit, offset, cursor)


@plugin.tool(read_only=True, untrusted=True)
def files(ctx: Context, settings: Settings, offset: Offset = 0) -> Files:
    """List the log files, last written first, with their sizes and loggers.

    Args:
        offset: How many files to skip.
    """
    return _logs(ctx, settings).listing(offset)


@plugin.tool(read_only=True, untrusted=True)
def entry(ctx: Context, settings: Settings, file: str, place: Offset, start: Offset = 0) -> Text:
    """Read the whole message and fields of an entry that another logs tool capped.

    Args:
        file: The entry's file.
        place: The entry's place.
        start: The last reply's next_start, when the entry fills more than one reply.
    """
    return _logs(ctx, settings).entry(file, place, start)
