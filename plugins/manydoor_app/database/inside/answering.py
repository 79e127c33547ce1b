"""The action that the `db` tools run in the booted app."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ...actions import Booted
from ...describing.code import Code
from ...describing.objects import django_settings
from . import migrating
from .databases import Database
from .errors import Refusal
from .explaining import explain
from .rows import query
from .schema import schema

_NO_DATABASE = """\
The app has no Django database, and makes no SQLAlchemy engine as it is imported.
If it makes one later, set engine = "module:function()" in manydoor.toml, under [plugins.db]."""


def answer(
    booted: Booted,
    tool: str,
    arguments: dict[str, Any],
    alias: str | None,
    engine: str | None,
    seconds: float,
) -> dict[str, Any]:
    """Return the `database` that was chosen, and either the tool's `result` or a `refusal` with its `code`.

    Args:
        booted: The app.
        tool: `schema`, `query`, `explain` or `migrations`.
        arguments: The tool's own.
        alias: The database's alias or name. By default it is the app's main one.
        engine: `module:name` or `module:function()` of an engine that the import does not make.
        seconds: How long a statement may take.
    """
    reply: dict[str, Any] = {}
    try:
        found = _databases(booted, engine)
        database = _choose(found, alias)
        reply["database"] = _described(database, found)
        work = partial(_work, booted, tool, arguments, database, seconds, reply["database"])
        reply["result"] = database.run(work)
    except Refusal as refusal:
        reply.update(refusal=str(refusal), code=refusal.code)
    return reply


def _work(
    booted: Booted,
    tool: str,
    arguments: dict[str, Any],
    database: Database,
    seconds: float,
    described: dict[str, Any],
) -> Any:
    with database.session(seconds) as session:
        described.update(session.identity())
        tools: dict[str, Callable[..., Any]] = {
            "schema": partial(schema, database, session),
            "query": partial(query, session),
            "explain": partial(explain, database, session),
            "migrations": partial(migrating.migrations, database, session, booted.root),
        }
        try:
            return tools[tool](**arguments)
        except Refusal as refusal:
            hint = migrating.hint(str(refusal), database, session, booted.root)
            raise Refusal(f"{refusal}{hint}", refusal.code) from None


def _databases(booted: Booted, engine: str | None) -> list[Database]:
    code = Code(booted.root)
    found = []
    if django_settings():
        from . import django

        found += django.databases(code)
    if engine or "sqlalchemy" in sys.modules:
        from . import sqlalchemy

        found += sqlalchemy.databases(booted, code, engine)
    return found


def _choose(found: list[Database], alias: str | None) -> Database:
    if not found:
        raise Refusal(_NO_DATABASE, "not_found")
    if alias is None:
        return found[0]
    by_alias = [database for database in found if database.alias == alias]
    by_name = [database for database in found if alias in (database.name, os.path.basename(database.name))]
    if not by_alias and not by_name:
        aliases = ", ".join(database.alias for database in found)
        raise Refusal(f"The app has no database called {alias!r}. It has: {aliases}.", "not_found")
    return (by_alias or by_name)[0]


def _described(database: Database, found: list[Database]) -> dict[str, Any]:
    described: dict[str, Any] = {"alias": database.alias, "engine": database.vendor, "name": database.name}
    if database.vendor != "sqlite":
        described["host"] = database.host or "the driver's default"
    if others := [other.alias for other in found if other is not database]:
        described["others"] = others[:20]
    return described
