"""The action of `app_eval`."""

import ast
import difflib
import inspect
import linecache
import sys
import textwrap
from importlib import import_module
from typing import Any

from ..describing.code import Code
from ..describing.objects import globals_of_type, is_a
from . import Booted
from .columns import Suspects
from .errors import CALLERS_CODE
from .models import Models
from .queries import Queries
from .showing import Display

_RESULT = "__result__"
_DJANGO_NAMES = {
    "django.conf": ("settings",),
    "django.db": ("connection", "transaction"),
    "django.db.models": ("Avg", "Count", "F", "Max", "Min", "Q", "Sum"),
    "django.utils": ("timezone",),
}


def evaluate(booted: Booted, code: str, suspects: str) -> dict[str, Any]:
    """Run code, and return the last expression's `value` and `type`, the `queries` and any `notes`.

    `suspects` is a pattern that finds each `table.column` that could hold secrets. The result's
    `suspects` are the values that the code fetched from those.

    Raises:
        NameError: The code uses an unknown name. Whatever else it raises passes on too.
    """
    tree = _parse(code)
    project = Code(booted.root)
    models = Models(project)
    names = {**_django_names(), **_sqlalchemy_names(project), **_app_names(booted)}
    namespace = {"__name__": "__console__", **names, **models.by_long_name, **models.by_name}
    used = dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    notes = [clash for name in used if (clash := models.clash(name))]
    noted = Suspects(suspects)
    queries = Queries(project, noted)
    booted.progress = lambda: {"queries": queries.report(), "notes": notes, "suspects": noted.report()}
    try:
        _run(tree, namespace)
    except NameError as error:
        if similar := difflib.get_close_matches(error.name or "", namespace):
            notes.append(f"Similar names: {', '.join(similar)}.")
        raise
    result = {}
    if _RESULT in namespace:
        value = namespace[_RESULT]
        result = {"value": Display(noted).show(value), "type": type(value).__name__}
    if queries.has_uncommitted_writes or _has_pending_changes(names.get("session")):
        notes.append("Some changes were not committed, so they are discarded.")
    namespace.clear()  # The process will be killed, and a file that the code left open must be flushed.
    return {**result, **booted.progress()}


def _parse(code: str) -> ast.Module:
    """Parse the code, and make its last expression assign the result."""
    code = textwrap.dedent(code.removeprefix("\ufeff").replace("\r\n", "\n"))
    lines = [f"{line}\n" for line in code.split("\n")]
    linecache.cache[CALLERS_CODE] = (len(code), None, lines, CALLERS_CODE)
    tree = ast.parse(code, CALLERS_CODE)
    if tree.body and isinstance(last := tree.body[-1], (ast.Expr, ast.Return)) and last.value:
        assignment = ast.Assign([ast.Name(_RESULT, ast.Store())], last.value)
        tree.body[-1] = ast.copy_location(assignment, last)
    return ast.fix_missing_locations(tree)


def _run(tree: ast.Module, namespace: dict[str, Any]) -> None:
    compiled = compile(tree, CALLERS_CODE, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    coroutine = eval(compiled, namespace)
    # Only code that awaits gets an event loop, since Django refuses sync queries inside one.
    if compiled.co_flags & inspect.CO_COROUTINE:
        import_module("asyncio").run(coroutine)


def _django_names() -> dict[str, Any]:
    if "django.db.models" not in sys.modules:
        return {}
    modules = {module: import_module(module) for module in _DJANGO_NAMES}
    return {name: getattr(modules[module], name) for module, names in _DJANGO_NAMES.items() for name in names}


def _sqlalchemy_names(project: Code) -> dict[str, Any]:
    """Return the query builders, and an `engine` and `session` if the project has exactly one engine."""
    library = sys.modules.get("sqlmodel") or sys.modules.get("sqlalchemy")
    if not library:
        return {}
    names = {name: getattr(library, name) for name in ("func", "select", "text")}
    is_sqlmodel = library.__name__ == "sqlmodel"
    engines = {
        variable.value
        for kind in ("sqlalchemy.engine.Engine", "sqlalchemy.ext.asyncio.AsyncEngine")
        for variable in globals_of_type(kind)
        if variable.module in project.modules
    }
    if len(engines) != 1:
        return names
    (engine,) = engines
    if is_a(engine, "sqlalchemy.engine.Engine"):
        session = import_module("sqlmodel" if is_sqlmodel else "sqlalchemy.orm").Session(engine)
    else:
        module = import_module("sqlmodel.ext.asyncio.session" if is_sqlmodel else "sqlalchemy.ext.asyncio")
        session = module.AsyncSession(engine, expire_on_commit=False)
    return {**names, "engine": engine, "session": session}


def _app_names(booted: Booted) -> dict[str, Any]:
    """Return the app, and for Flask all that `flask shell` has."""
    if not is_a(booted.app, "flask.Flask"):
        return {"app": booted.app} if booted.app else {}
    database = booted.app.extensions.get("sqlalchemy")
    database = getattr(database, "db", database)  # Flask-SQLAlchemy 2 keeps it one level down.
    names = {"db": database, "session": database.session} if database else {}
    return {**names, **booted.app.make_shell_context()}


def _has_pending_changes(session: Any) -> bool:
    return any(getattr(session, changes, None) for changes in ("new", "dirty", "deleted"))
