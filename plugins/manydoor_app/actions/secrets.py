"""Gathers what the parent needs in order to hide the secrets that only the app knows."""

import os
from collections.abc import Iterator
from typing import Any

from ..describing.code import Code
from ..describing.objects import django_settings, is_a
from ..describing.settings import as_json, pydantic_settings, settings_modules
from . import Booted

_MAX_DEPTH = 6


def gather(booted: Booted) -> dict[str, Any]:
    """Return the `settings`, each as a table of one name, and the `secrets` that their JSON leaves out."""
    settings = [pair for table in _tables(booted) for pair in table.items()]
    return {
        "settings": [{str(name): as_json(value)} for name, value in settings],
        "secrets": list(_concealed([value for _, value in settings])),
    }


def _tables(booted: Booted) -> Iterator[dict[str, Any]]:
    code = Code(booted.root)
    holders: list[object] = [code.modules[name] for name in settings_modules(code)]
    # A Flask project keeps its settings in classes.
    holders += [value for module in holders for value in vars(module).values() if type(value) is type]
    if settings := django_settings():
        holders.append(settings._wrapped)
    for holder in holders:
        yield {name: value for name, value in vars(holder).items() if name.isupper()}
    if is_a(booted.app, "flask.Flask"):
        yield booted.app.config
    yield from map(vars, pydantic_settings().values())
    # The app may have loaded a file of variables that Manydoor does not know of.
    yield dict(os.environ)


def _concealed(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the secrets held by objects whose text hides them."""
    if is_a(value, "pydantic.types.SecretStr"):
        yield value.get_secret_value()
    elif is_a(value, "starlette.datastructures.Secret"):
        yield str(value)
    elif is_a(value, "sqlalchemy.engine.URL"):
        yield str(value.password or "")
    elif is_a(value, "pydantic.main.BaseModel"):
        yield from _concealed(vars(value), depth)
    elif type(value) in (dict, list, tuple) and depth < _MAX_DEPTH:
        for item in value.values() if type(value) is dict else value:
            yield from _concealed(item, depth + 1)
