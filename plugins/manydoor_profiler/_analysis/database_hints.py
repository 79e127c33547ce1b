"""The next step after a slow query, or after an error about a missing column or table."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Entry, Profile, entries
from manydoor_profiler._privacy.columns import folded, without_column_lists

#: No index would save much of a query that is quicker than this.
_SLOW_QUERY_MS = 20
#: A longer statement loses the columns that it selects, which seldom change its plan.
_LONGEST_WHOLE = 200
#: Columns that are longer than this, and still end in "…", were cut when the statement was stored.
_LONGEST_COLUMNS = 1000
_END_IS_LOST = r"… \[cut from \d+ characters\]$"
_PLANNED = ("SELECT ", "WITH ", "UPDATE ", "DELETE ")
_EXPLAINED_ENGINES = ("sqlite", "postgresql", "mysql", "mariadb")

# As SQLite, PostgreSQL and MySQL word it. MySQL's message may be masked, or only its number.
_MISSING = re.compile(
    r"no such (?:column|table): (?P<sqlite>[\w.]+)|has no column named (?P<inserted>\w+)"
    r'|(?:column|relation) (?P<postgresql>[\w."]+)(?: of relation \S+)? does not exist'
    r"|\((?:1054|1146), (?:.*?(?:column|Table) '(?P<mysql>[\w.]+)')?"
)
_MIGRATION_FOLDERS = ("migrations", "versions")
_FOREIGN_FOLDERS = (".", "node_modules", "venv", "__")
_MAX_DEPTH = 4


def explain_command(entry: Entry, profile: Profile) -> list[str]:
    """Return the line that ends the proof of a slow query, or nothing if no plan would help."""
    sql, target = entry["text"], entry.get("target") or ""
    is_slow = entry.get("max_ms", 0) >= _SLOW_QUERY_MS
    reads_a_table = sql.upper().startswith(_PLANNED) and re.search(r"(?i) FROM |^UPDATE ", sql)
    if not (is_slow and reads_a_table and target.startswith(_EXPLAINED_ENGINES)):
        return []
    if re.search(_END_IS_LOST, sql):
        return ["The statement is too long to be stored. For its plan, give the whole of it to db_explain."]
    command = ["manydoor", "tools", "call", "db_explain", "--sql", _shortened(sql)]
    if len({other.get("target") for other in entries(profile.parts, "sql")}) > 1:
        command += ["--database", re.split("[:/]", target)[-1]]
    return [f"Its plan and any missing index: {shlex.join(command)}"]


def _shortened(sql: str) -> str:
    """Leave out what would not change a statement's plan."""
    columns = re.split("(?i) FROM ", sql, maxsplit=1)[0]
    if columns.endswith("…") and len(columns) > _LONGEST_COLUMNS:
        return folded(sql, _LONGEST_WHOLE)
    # Only the outer list is folded, since the rest of the statement may refer to a subquery's columns.
    rest = sql.removeprefix(columns)
    has_column_numbers = re.search(r"(?i) GROUP BY \?|(?: BY|,) \d", rest)
    if len(sql) > _LONGEST_WHOLE and columns.upper().count("SELECT") == 1 and not has_column_numbers:
        return without_column_lists(columns) + rest
    return sql


def with_migration(point: Point, profile: Profile, root: Path) -> Point:
    """Add the likely migration, and the command that tells for sure, to a failure over a missing name."""
    # A failed query is told apart from the exception that it raised, and one hint is enough.
    topic = "failure" if "exception" in profile.parts else "warning"
    missing = _MISSING.search(point.headline) if point.topic in ("failure", topic) else None
    if missing is None:
        return point
    name = missing[missing.lastgroup].replace('"', "").rpartition(".")[2] if missing.lastgroup else ""
    file = _newest_migration_naming(name, root) if name else None
    lead = f"{file} names {name}. Is it applied?" if file else "A migration may be unapplied."
    return point._replace(proof=[*point.proof, f"{lead} Check: manydoor tools call db_migrations"])


def _newest_migration_naming(name: str, root: Path) -> str | None:
    # Django's migrations name a foreign key without its `_id`, and the table `shop_book` as the model `Book`.
    files = sorted(_migration_files(root, _MAX_DEPTH), key=lambda file: (file.stat().st_mtime, file))[::-1]
    for spelling in dict.fromkeys((name, name.removesuffix("_id"), name.rpartition("_")[2].title())):
        quoted = re.compile(rf"""(?:name=|Column\(|create_table\()\s*["']{re.escape(spelling)}["']""")
        for file in files:
            with suppress(OSError):
                if quoted.search(file.read_text("utf-8", errors="replace")):
                    return file.relative_to(root).as_posix()
    return None


def _migration_files(folder: Path, depth: int) -> Iterator[Path]:
    if folder.name in _MIGRATION_FOLDERS:
        yield from filter(Path.is_file, folder.glob("*.py"))
    with suppress(OSError), os.scandir(folder) as children:
        for child in children if depth else ():
            if child.is_dir(follow_symlinks=False) and not child.name.startswith(_FOREIGN_FOLDERS):
                yield from _migration_files(Path(child), depth - 1)
