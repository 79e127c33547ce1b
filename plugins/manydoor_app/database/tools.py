"""The `db` plugin. Each call boots the app, and reads its database through the app's own driver."""

from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, Field

from manydoor import Context, Failure, Plugin, Redactor
from manydoor.toolkit import PAGE_BYTES, fit_page, json_size, suggest
from manydoor_app._columns import SecretColumns
from manydoor_app.database._hiding import Hider, unique_names
from manydoor_app.database._reports import About, Migrations, Plan, Row, Rows, Schema

T = TypeVar("T")


class Settings(BaseModel):
    """The `[plugins.db]` table. `[plugins.app]` says how the app is booted."""

    timeout: float = Field(10, gt=0, le=3600, description="Seconds that a statement may take.")
    engine: str | None = Field(
        None,
        pattern=r"^[\w.]+:\w+(\(\))?$",
        description="`module:name` or `module:function()` of a SQLAlchemy engine that no import makes.",
    )


plugin = Plugin(
    "db",
    development=True,
    instructions=(
        "Use to read the app's real database, which these cannot change: "
        "`manydoor tools call db_query --sql 'SELECT ...'`; db_schema for tables, "
        "db_explain for a slow query's missing index, db_migrations for a missing column or table."
    ),
    skills="skills",
    settings=Settings,
)
tool = plugin.tool(read_only=True, untrusted=True, privileged=True)

Sql = Annotated[str, Field(min_length=1, max_length=100_000, pattern=r"^[^\x00]*$")]

_MAX_CELL_CHARACTERS = 2000
_MIN_CELL_CHARACTERS = 64
# Beside the statement itself, a call connects, reads the catalog and may load the migrations.
_OTHER_SECONDS = 30
_IN_MEMORY_NOTE = "It is in memory, so this is a new one, without the running server's rows."


class _Answer(NamedTuple):
    result: Any
    """It is not yet redacted."""
    database: About
    redactor: Redactor


@tool
async def schema(
    ctx: Context,
    settings: Settings,
    table: str | None = None,
    offset: Annotated[int, Field(ge=0)] = 0,
    database: str | None = None,
    app: str | None = None,
) -> Schema:
    """List the live database's tables with their sizes and models, or show one's columns, indexes and keys.

    Args:
        table: The name of a table or a model. Any other text lists the tables whose names contain it.
        offset: How many tables, or columns of one table, to skip.
        database: Its alias, where the app has several.
        app: The app's name, where a project has several.
    """
    answer = await _ask(ctx, settings, "schema", {"table": table, "offset": offset}, database, app)
    found, _ = answer.redactor.data(answer.result)
    reply: Schema = {"database": answer.database}
    if "table" in found:
        columns = found["table"].pop("columns")
        page, total, what = fit_page(columns[offset:], beside=found), len(columns), "columns"
        reply["table"] = found["table"] | {"columns": page}
    elif table and not found["total"]:
        problem = f"No table's name contains {table!r}.{suggest(table, found['names'])}"
        raise _failure(f"{problem} db_migrations shows what is yet to be made.", "not_found", answer.database)
    else:
        page, total, what = fit_page(found["tables"], beside=reply), found["total"], "tables"
        reply["tables"] = page
    if (end := offset + len(page)) < total:
        reply["note"] = f"{total - end} more {what}; repeat the call with offset {end}."
    return reply


@tool
async def query(
    sql: Sql,
    ctx: Context,
    settings: Settings,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
    database: str | None = None,
    app: str | None = None,
) -> Rows:
    """Run one SQL statement that only reads, on the app's live database. Secrets in the rows are redacted.

    Args:
        sql: In the database's own dialect, with values written out.
        limit: Most rows to return.
        database: Its alias, where the app has several.
        app: The app's name, where a project has several.
    """
    secret_columns = SecretColumns(ctx, "db_query")
    arguments = {"sql": sql, "limit": limit, "suspects": secret_columns.suspects}
    answer = await _ask(ctx, settings, "query", arguments, database, app)
    columns = unique_names(answer.result["columns"])
    hider = Hider(answer.redactor, secret_columns)
    rows, notes = hider.rows(answer.result), hider.notes
    size = _cell_size(rows)
    page = fit_page((_cut_row(row, size) for row in rows), beside=[columns, answer.database])
    if answer.result["has_more"] or len(page) < len(rows):
        reason = "`limit` allows" if len(page) == limit else "fit in a reply"
        notes.append(
            f"There are more rows than the {len(page)} that {reason}. Narrow the query, or use OFFSET."
        )
    if page != rows[: len(page)]:
        notes.append(f"Cells that end in … were cut to {size} characters. substr() reads the rest.")
    reply: Rows = {"columns": columns, "rows": page, "database": answer.database}
    if notes:
        reply["note"] = " ".join(notes)
    return reply


@tool
async def explain(
    sql: Sql, ctx: Context, settings: Settings, database: str | None = None, app: str | None = None
) -> Plan:
    """Show a statement's plan, its full scans and sorts of large tables, and the index that would serve.

    The statement is not run.

    Args:
        sql: A SELECT, UPDATE or DELETE. It may have placeholders, exactly as the profiler shows it.
        database: Its alias, where the app has several.
        app: The app's name, where a project has several.
    """
    answer = await _ask(ctx, settings, "explain", {"sql": sql}, database, app)
    found, _ = answer.redactor.data(answer.result)
    notes = found["notes"]
    findings = _first(found["findings"], "findings", notes, beside=notes)
    lines = [_cut(line, _MAX_CELL_CHARACTERS) for line in found["plan"]]
    plan = _first(lines, "lines of the plan", notes, beside=[findings, notes])
    reply: Plan = {"findings": findings, "plan": plan, "database": answer.database}
    if notes:
        reply["note"] = " ".join(notes)
    return reply


@tool
async def migrations(
    ctx: Context, settings: Settings, database: str | None = None, app: str | None = None
) -> Migrations:
    """Show Django's or Alembic's unapplied migrations, model drift, and missing tables and columns.

    Args:
        database: Its alias, where the app has several.
        app: The app's name, where a project has several.
    """
    answer = await _ask(ctx, settings, "migrations", {}, database, app)
    found, _ = answer.redactor.data(answer.result)
    notes = found["notes"]
    if found["unapplied"]:
        notes.insert(0, f"To apply the {len(found['unapplied'])} unapplied: {found['command']}")
    # Each list gets a third of the page.
    others = " " * (PAGE_BYTES * 2 // 3)
    reply: Migrations = {
        "tool": found["tool"],
        "applied": found["applied"],
        "unapplied": _first(found["unapplied"], "unapplied migrations", notes, beside=others),
        "drift": _first(found["drift"], "differences", notes, beside=others),
        "missing": _first(found["missing"], "missing tables or columns", notes, beside=others),
        "database": answer.database,
    }
    if notes:
        reply["note"] = "\n".join(notes)
    return reply


async def _ask(
    ctx: Context, settings: Settings, name: str, arguments: dict[str, Any], alias: str | None, app: str | None
) -> _Answer:
    """Run a tool's work inside the booted app.

    Raises:
        Failure: The app does not boot, or its database cannot be reached or refuses.
    """
    from manydoor_app._booting import run_action

    request = {
        "tool": name,
        "arguments": arguments,
        "alias": alias,
        "engine": settings.engine,
        "seconds": settings.timeout,
    }
    time_limit = settings.timeout + _OTHER_SECONDS
    outcome = await run_action(
        ctx, "database.inside.answering:answer", request, time_limit=time_limit, app=app
    )
    reply = outcome.checked_result()
    about = reply.get("database")
    notes = [outcome.note, _IN_MEMORY_NOTE if about and about["name"] == ":memory:" else None]
    if about and any(notes):
        about["note"] = " ".join(filter(None, notes))
    if "refusal" in reply:
        raise _failure(outcome.redactor.text(reply["refusal"])[0], reply["code"], about)
    return _Answer(reply["result"], about, outcome.redactor)


def _failure(message: str, code: Any, about: About | None) -> Failure:
    """An error names its database too, since a missing table may only be in another one."""
    if about is None:
        return Failure(message, code)
    where = f" at {about['host']}" if "host" in about else ""
    lines = [message, f"Database {about['alias']}: {about['engine']}, {about['name']}{where}."]
    if "others" in about:
        lines.append(f"`database` chooses another: {', '.join(about['others'])}.")
    if "note" in about:
        lines.append(about["note"])
    return Failure("\n".join(lines), code)


def _first(items: list[T], what: str, notes: list[str], beside: object) -> list[T]:
    """Return the items that fit in a reply, and add a note if some do not."""
    page = fit_page(items, beside)
    if len(page) < len(items):
        notes.append(f"{len(items) - len(page)} more {what} are left out.")
    return page


def _cell_size(rows: list[Row]) -> int:
    """Return how many characters a cell may keep, so that even the widest row fits in a reply."""
    size = _MAX_CELL_CHARACTERS
    for row in rows:
        while size > _MIN_CELL_CHARACTERS and json_size(_cut_row(row, size)) > PAGE_BYTES * 2 // 3:
            size //= 2
    return size


def _cut_row(row: Row, size: int) -> Row:
    return {name: _cut(cell, size) for name, cell in row.items()}


def _cut(cell: Any, size: int) -> Any:
    return f"{cell[:size]}…" if isinstance(cell, str) and len(cell) > size else cell
