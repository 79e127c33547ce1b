"""Django's databases, models and migrations."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.apps import apps
from django.db import connections, router

from ...describing.code import Code
from .databases import Database, Migration, Migrations, Model


def databases(code: Code) -> list[Database]:
    """Return the configured databases, `default` first. One that is left empty has the dummy backend."""
    aliases = sorted(connections, key=lambda alias: alias != "default")
    configured = [alias for alias in aliases if not connections.settings[alias]["ENGINE"].endswith("dummy")]
    return [DjangoDatabase(alias, code) for alias in configured]


class DjangoDatabase(Database):
    """An entry of the setting `DATABASES`."""

    def __init__(self, alias: str, code: Code) -> None:
        self._wrapper = connections[alias]
        self._code = code
        settings = self._wrapper.settings_dict
        host = ":".join(str(settings[key]) for key in ("HOST", "PORT") if settings[key])
        super().__init__(alias, self._wrapper.vendor, str(settings["NAME"]), host)

    @contextmanager
    def connect(self) -> Iterator[Any]:
        """Yield the connection that Django itself then uses, so that the session's guards hold for it too."""
        self._wrapper.ensure_connection()
        try:
            yield self._wrapper.connection
        finally:
            self._wrapper.close()

    def read_models(self) -> dict[str, Model]:
        """Return the concrete models, with those that Django makes for many-to-many fields."""
        found = {}
        for model in apps.get_models(include_auto_created=True):
            meta = model._meta
            if not meta.proxy:
                # A name in quotes may hold a schema, as in `"shop"."order"`.
                found[meta.db_table.replace('"', "")] = Model(
                    meta.label,
                    partial(self._code.source, meta.auto_created or model),
                    {field.column: field.name for field in meta.local_concrete_fields},
                    meta.can_migrate(self._wrapper) and router.allow_migrate_model(self.alias, model),
                )
        return found

    def index_declaration(self, model: Model, name: str, columns: list[str]) -> str:
        """Return an item for the model's `Meta.indexes`."""
        fields = ", ".join(f'"{model.fields[column]}"' for column in columns)
        return f"models.Index(fields=[{fields}]) in Meta.indexes"

    def migrations(self, *, with_drift: bool) -> Migrations:
        """Return what `migrate --plan` and `makemigrations --dry-run` would show."""
        from django.db.migrations.executor import MigrationExecutor

        executor = MigrationExecutor(self._wrapper)
        loader = executor.loader
        option = "" if self.alias == "default" else f" --database {self.alias}"
        found = Migrations(
            "Django", len(loader.applied_migrations), command=f"python manage.py migrate{option}"
        )
        for migration, _ in executor.migration_plan(loader.graph.leaf_nodes()):
            file = str(sys.modules[migration.__module__].__file__)
            found.unapplied.append(Migration(str(migration), file))
        found.notes += self._troubles(loader)
        if with_drift and not loader.detect_conflicts():
            found.drift += _drift(loader)
        if found.drift:
            found.notes.append(
                "No migration has the drift yet. `python manage.py makemigrations` writes one."
            )
        return found

    def _troubles(self, loader: Any) -> Iterator[str]:
        """Yield what would stop `migrate`, or shows that the database came from other code."""
        from django.db.migrations.exceptions import InconsistentMigrationHistory

        for app, names in loader.detect_conflicts().items():
            yield (
                f"{app} has conflicting migrations, so drift was not checked: {', '.join(names)}. "
                "Run `python manage.py makemigrations --merge`."
            )
        try:
            loader.check_consistent_history(self._wrapper)
        except InconsistentMigrationHistory as error:
            yield str(error)
        replaced = [key for migration in loader.disk_migrations.values() for key in migration.replaces]
        unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys() - set(replaced)
        if names := sorted(f"{app}.{name}" for app, name in unknown if app in loader.migrated_apps):
            first = ", ".join(names[:10])
            yield f"Applied, but with no file, as after a change of branch ({len(names)}): {first}."


def _drift(loader: Any) -> Iterator[str]:
    from django.db.migrations.autodetector import MigrationAutodetector
    from django.db.migrations.state import ProjectState
    from django.utils import translation

    # As in `makemigrations`, or a translated label would count as a change.
    with translation.override(None):
        changes = MigrationAutodetector(loader.project_state(), ProjectState.from_apps(apps)).changes(
            loader.graph
        )
    for app, migrations in changes.items():
        for migration in migrations:
            yield from (f"{app}: {operation.describe()}" for operation in migration.operations)
