"""Short forms of what a profile holds."""

import re
import sqlite3
from functools import lru_cache
from typing import Any

from manydoor_profiler._analysis.profiles import tables_in
from manydoor_profiler._privacy.columns import folded, without_column_lists

_QUOTED_NAME = r'["`](\w+)["`]'
_MAX_NAME_BYTES = 140


def clip(text: str, size: int = 300) -> str:
    """Shorten text that is already redacted to its start and end, in about `size` bytes."""
    data = text.encode()
    if len(data) <= size:
        return text
    start = data[: size // 2].decode(errors="ignore")
    end = data[-size // 2 :].decode(errors="ignore")
    return f"{start} … {end}"


def one_line(text: str, size: int = 200) -> str:
    """Clip a text and join its lines, so that it cannot pass for a line of the verdict."""
    return clip(" ".join(text.split()), size)


@lru_cache(1024)  # The same statements recur in profile after profile.
def short_event(collector: str, text: str, size: int = 200) -> str:
    """Shorten an event's text. A statement loses its columns, its quotes and the name of its only table."""
    if collector != "sql":
        return one_line(text, size)
    sql = re.sub(_QUOTED_NAME, r"\1", text)
    tables = tables_in(sql)
    if len(tables) == 1:
        sql = re.sub(rf"\b{tables.pop()}\.", "", sql)
    if len(sql) > size // 2:
        sql = folded(without_column_lists(sql), size)
    return one_line(sql, size)


def duration(ms: float) -> str:
    """Return a time with no more digits than matter."""
    if ms >= 1000:
        return f"{ms / 1000:.1f} s"
    return f"{ms:.0f} ms" if ms >= 1 else f"{ms:.1f} ms"


def counted(number: int, singular: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 query" or "1,200 queries"."""
    return f"1 {singular}" if number == 1 else f"{number:,} {plural or singular + 's'}"


def name_of(row: sqlite3.Row | dict[str, Any]) -> str:
    """Return what a profile is of, such as "GET /books" or "job send_report"."""
    return f"{row['method'] or row['kind']} {one_line(row['url'], _MAX_NAME_BYTES)}"


def short_name_of(row: sqlite3.Row) -> str:
    """Return a profile's name, but of a test only its last part."""
    if row["kind"] != "test":
        return name_of(row)
    path, bracket, parameters = row["url"].partition("[")
    return one_line(re.split(r"::|\.", path)[-1] + bracket + parameters, _MAX_NAME_BYTES)


def title(row: sqlite3.Row | dict[str, Any]) -> str:
    """Return one line with a profile's name, outcome, time and id."""
    outcome = "unfinished" if row["state"] == "running" else row["status"] or row["state"]
    facts = [str(outcome), duration(row["ms"])]
    if row["queries"]:
        facts.append(counted(row["queries"], "query", "queries"))
    return f"{name_of(row)}: {', '.join(facts)} (id {row['id']})"


def byte_size(*lines: str) -> int:
    """Return the size of lines once they are joined."""
    return sum(len(line.encode()) + 1 for line in lines)
