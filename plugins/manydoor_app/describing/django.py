"""Django's URLs, middleware, models, signal receivers and settings."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from . import commands
from .code import Code
from .entries import Entry, entry, middleware, route, without_empty
from .objects import django_settings, globals_of_type
from .settings import as_json, setting

_RELATION_KINDS = ("one_to_one", "many_to_one", "one_to_many", "many_to_many")


def loaded_settings() -> Any:
    """Return Django's settings, or None if Django is not in use.

    This imports the URLs and views, as the first request would, and raises whatever they raise.
    """
    if settings := django_settings():
        import_module(settings.ROOT_URLCONF)
    return settings


def describe(settings: Any, code: Code) -> Iterator[Entry]:
    """Yield the entries of the Django project that is set up.

    Raises:
        ImportError: A middleware in the settings cannot be imported.
    """
    from django.apps import apps
    from django.urls import get_resolver
    from django.utils.module_loading import import_string

    yield from _routes(get_resolver().url_patterns, "/", "", code)
    yield from middleware(code, [(import_string(path), "") for path in settings.MIDDLEWARE])
    models = apps.get_models(include_auto_created=True)
    yield from (_model(model, code) for model in models)
    yield from _receivers([*models, *apps.get_app_configs()], code)
    yield from _settings(settings, code)
    yield from commands.of_django(list(apps.get_app_configs()), code)


def _settings(settings: Any, code: Code) -> Iterator[Entry]:
    defaults = vars(import_module("django.conf.global_settings"))
    # Django fills in the defaults of DATABASES at its first use, which a server has made and a boot has not.
    with suppress(import_module("django.core.exceptions").ImproperlyConfigured):
        list(import_module("django.db").connections)
    # Read past the lazy wrapper, which would warn of deprecated settings and raise for an empty SECRET_KEY.
    values = {name: getattr(settings._wrapped, name) for name in dir(settings) if name.isupper()}
    module = values.pop("SETTINGS_MODULE", None) or ""
    # A settings module often imports most of its names from a neighbour.
    package = module.rpartition(".")[0]
    modules = [module, *(name for name in code.modules if name.startswith(f"{package}."))]
    for name, value in values.items():
        is_default = name in defaults and value is defaults[name] and not settings.is_overridden(name)
        yield setting(name, value, code.source_of_setting(name, value, modules), default=is_default)


def _routes(patterns: Any, prefix: str, namespace: str, code: Code) -> Iterator[Entry]:
    for pattern in patterns:
        path = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$")
        if hasattr(pattern, "url_patterns"):
            inner_namespace = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from _routes(pattern.url_patterns, path, inner_namespace, code)
            continue
        detail = {"name": pattern.name and namespace + pattern.name}
        is_regex = type(pattern.pattern).__name__ == "RegexPattern"
        detail["matches_longer_paths"] = is_regex and not str(pattern.pattern).endswith(("$", r"\Z"))
        methods = None
        if actions := getattr(pattern.callback, "actions", None):  # A REST framework view set.
            methods = [verb.upper() for verb in actions]
            detail["handlers"] = {
                verb.upper(): code.name_and_source(getattr(pattern.callback.cls, action))
                for verb, action in actions.items()
            }
        yield route(code, methods, path, pattern.callback, **detail)


def _model(model: Any, code: Code) -> Entry:
    meta = model._meta
    columns = [field for field in meta.get_fields() if field.concrete and not field.many_to_many]
    return entry(
        "model",
        meta.label,
        f"table {meta.db_table}",
        code.source(model),
        fields=[_field(field) for field in columns],
        relations=[_relation(field) for field in meta.get_fields() if field.is_relation],
        indexes=list(_indexes(meta, columns)),
        ordering=as_json(meta.ordering),
    )


def _field(field: Any) -> dict[str, Any]:
    return without_empty(
        name=field.name,
        type=type(field).__name__,
        primary_key=field.primary_key,
        null=field.null,
        max_length=field.max_length,
        column=field.column if field.column != field.name else None,
    )


def _relation(field: Any) -> dict[str, Any]:
    is_reverse = field.auto_created and not field.concrete
    on_delete = getattr(field if is_reverse else field.remote_field, "on_delete", None)
    related_meta = getattr(field.related_model, "_meta", None)  # A generic foreign key has no model.
    return without_empty(
        name=field.get_accessor_name() if is_reverse else field.name,
        kind=next((kind for kind in _RELATION_KINDS if getattr(field, kind)), None),
        to=getattr(related_meta, "label", None),
        on_delete=getattr(on_delete, "__name__", None),
    )


def _indexes(meta: Any, columns: list[Any]) -> Iterator[dict[str, Any]]:
    for field in columns:
        if (field.unique or field.db_index) and not field.primary_key:
            yield {"fields": [field.name], "unique": field.unique}
    for names in meta.unique_together:
        yield {"fields": list(names), "unique": True}
    for index in (*meta.indexes, *meta.constraints):
        # A check constraint has neither, and is no index.
        indexed = getattr(index, "fields", None) or getattr(index, "expressions", None)
        if indexed:
            is_unique = "Unique" in type(index).__name__
            described = {"name": index.name, "fields": list(map(str, indexed)), "unique": is_unique}
            if index.condition:
                described["where"] = str(index.condition)
            yield described


def _receivers(possible_senders: list[object], code: Code) -> Iterator[Entry]:
    # A signal keeps only the id of a receiver's sender.
    sender_names = {id(sender): code.name(sender) for sender in possible_senders}
    sender_names[id(None)] = "any sender"
    # A signal does not know its name. Of the modules that hold it, one called `signals` is preferred.
    variables = sorted(
        globals_of_type("django.dispatch.Signal"), key=lambda variable: "signals" not in variable.module
    )
    variable_by_signal = {id(variable.value): variable for variable in reversed(variables)}
    for module, name, signal in variable_by_signal.values():
        for position, ((_, sender_id), reference, *_) in enumerate(list(signal.receivers), 1):
            receiver = reference() if isinstance(reference, weakref.ref) else reference
            if receiver and not code.name(receiver).startswith("manydoor_profiler."):
                yield entry(
                    "receiver",
                    f"{name} {code.name(receiver)}",
                    f"from {sender_names.get(sender_id, 'one sender')}",
                    code.source(receiver),
                    signal=f"{module}.{name}",
                    order=position,
                )
