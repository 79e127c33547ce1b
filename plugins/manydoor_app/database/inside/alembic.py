"""Alembic's migrations. The project's `env.py` is read but never run, since it would connect and commit."""

import importlib.util
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from .databases import Migration, Migrations

_CONFIG_FILES = ("alembic.ini", "pyproject.toml", "*/alembic.ini", "*/*/alembic.ini")
_VERSION_OPTION = r"""\b(version_table(?:_schema)?)\s*=\s*["'](\w+)["']"""
_DIFFERENCES = {"add": "the database lacks", "remove": "the models lack"}


def migrations(connection: Any, metadata: list[Any], root: Path, flask_migrate: Any) -> Migrations:
    """Compare a database with the migrations, and with the models in `metadata` if there are any."""
    has_alembic = importlib.util.find_spec("alembic")
    located = _scripts(root, flask_migrate) if has_alembic else None
    if located is None:
        lacking = "No alembic.ini was found" if has_alembic else "Alembic is not installed"
        return Migrations("none", notes=[f"{lacking}, so only missing tables and columns are checked."])
    from alembic.runtime.migration import MigrationContext

    scripts, program = located
    env_py = Path(scripts.env_py_location)
    options = dict(re.findall(_VERSION_OPTION, env_py.read_text(errors="replace") if env_py.exists() else ""))
    context = MigrationContext.configure(connection, opts=options)
    revisions = list(scripts.walk_revisions())[::-1]
    current = set(context.get_current_heads())
    if unknown := current - {revision.revision for revision in revisions}:
        return Migrations(
            "Alembic",
            notes=[
                f"The database is at {', '.join(sorted(unknown))}, which no file has, as after a change of "
                "branch. So it is not known which migrations are applied."
            ],
        )
    applied = {revision.revision for revision in scripts.iterate_revisions(tuple(current), "base")}
    target = "heads" if len(scripts.get_heads()) > 1 else "head"
    found = Migrations("Alembic", len(applied), command=f"{program} upgrade {target}")
    for revision in revisions:
        if revision.revision not in applied:
            found.unapplied.append(Migration(f"{revision.revision} {revision.doc}".strip(), revision.path))
    if metadata:
        found.drift += _drift(context, metadata)
    if found.drift and found.unapplied:
        found.notes.append(
            "Alembic compares the models with the database, so drift includes what is unapplied."
        )
    return found


def _scripts(root: Path, flask_migrate: Any) -> tuple[Any, str] | None:
    """Return the folder of migrations, and the program that applies them."""
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    if flask_migrate and os.path.isdir(flask_migrate.directory):
        return ScriptDirectory.from_config(flask_migrate.migrate.get_config()), "flask db"
    for file in _config_files(root):
        config = Config(file) if file.suffix == ".ini" else Config(toml_file=file)
        toml_file = file.with_name("pyproject.toml")
        if _configures_alembic(toml_file):
            config.toml_file_name = str(toml_file)
        with chdir(file.parent):  # Its paths may be relative.
            scripts = ScriptDirectory.from_config(config)
            scripts.dir = os.path.abspath(scripts.dir)
            scripts.get_heads()  # This loads the files.
        folder = os.path.relpath(file.parent, root)
        return scripts, "alembic" if folder == "." else f"cd {shlex.quote(folder)} && alembic"
    return None


def _config_files(root: Path) -> Iterator[Path]:
    for pattern in _CONFIG_FILES:
        for file in (*Path.cwd().glob(pattern), *root.glob(pattern)):
            if file.suffix == ".ini" or _configures_alembic(file):
                yield file


def _configures_alembic(toml_file: Path) -> bool:
    return toml_file.is_file() and b"[tool.alembic]" in toml_file.read_bytes()


def _drift(context: Any, metadata: list[Any]) -> Iterator[str]:
    from alembic.autogenerate import compare_metadata

    for found in compare_metadata(context, metadata):  # type: ignore[arg-type]
        # The changes to one column come as a list.
        for kind, *details in found if isinstance(found, list) else [found]:
            change, _, thing = kind.partition("_")
            if change == "modify":
                _, table, column, _, old, new = details
                yield f"{table}.{column}: its {thing} is {old} in the database, and {new} in the model"
            elif thing == "column":
                yield f"{details[1]}: {_DIFFERENCES[change]} the column {details[2].name}"
            else:
                yield _other_difference(change, thing, details[0])


def _other_difference(change: str, thing: str, item: Any) -> str:
    lacks = _DIFFERENCES.get(change, change)
    if thing.startswith("table"):
        return f"{item.name}: {lacks} the {thing}"
    columns = ", ".join(column.name for column in item.columns)
    return f"{item.table.name}: {lacks} the {thing} on ({columns})"
