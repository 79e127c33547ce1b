"""Settings as JSON, and the settings that belong to no framework."""

import gc
import math
import re
import sys
from collections.abc import Container, Iterator
from typing import Any

from .code import Code
from .entries import Entry, entry
from .objects import is_a

# Any other object shows only its class, since its text could hold a credential in a shape that nobody knows.
_AS_TEXT = (
    "builtins.str",
    "datetime.date",
    "datetime.time",
    "datetime.timedelta",
    "datetime.tzinfo",
    "decimal.Decimal",
    "enum.Enum",
    "pathlib.PurePath",
    "pydantic.networks._BaseUrl",
    "pydantic.networks._BaseMultiHostUrl",
    "sqlalchemy.engine.URL",
    "starlette.datastructures.URL",
)
_MAX_DEPTH = 12
_SETTINGS_MODULE = re.compile(r"(^|\.)(settings|config|conf)(\.|$)")


def setting(name: str, value: object, source: str | None, **detail: object) -> Entry:
    """Return the entry of a setting. Its summary is filled in after redaction."""
    return entry("setting", name, "", source, value=as_json(value), **detail)


def as_json(value: Any, depth: int = 0) -> Any:
    """Return any value as JSON data. What is too deep, or of an unknown class, becomes `<ClassName>`."""
    # `type`, because `isinstance` would evaluate a lazy proxy.
    kind = type(value)
    if value is None or kind in (bool, int) or (kind is float and math.isfinite(value)):
        return value
    if kind is float or any(is_a(value, name) for name in _AS_TEXT):
        return str(value).encode(errors="replace").decode()
    if issubclass(kind, type):
        return f"{value.__module__}.{value.__qualname__}"
    if depth < _MAX_DEPTH:
        if is_a(value, "pydantic.main.BaseModel"):
            return as_json(vars(value), depth)
        if issubclass(kind, dict):
            return {str(as_json(key)): as_json(item, depth + 1) for key, item in value.items()}
        if issubclass(kind, (list, tuple)):
            return [as_json(item, depth + 1) for item in value]
        if issubclass(kind, (set, frozenset)):
            return sorted((as_json(item, depth + 1) for item in value), key=str)
    return f"<{kind.__name__}>"


def project_settings(code: Code, already_shown: Container[str] = ()) -> Iterator[Entry]:
    """Yield the constants of modules called settings or config, and the fields of live pydantic settings."""
    for module in settings_modules(code):
        for name, value in vars(code.modules[module]).items():
            if name.isupper() and name not in already_shown and (source := code.source_of_name(module, name)):
                yield setting(name, value, source)
    for kind, instance in pydantic_settings().items():
        if kind.__module__ in code.modules:
            for name, value in vars(instance).items():
                source = code.source_of_name(kind.__module__, f"{kind.__qualname__}.{name}")
                yield setting(name, value, source)


def settings_modules(code: Code) -> list[str]:
    """Return the names of the project's modules that are called settings, config or conf."""
    return list(filter(_SETTINGS_MODULE.search, code.modules))


def pydantic_settings() -> dict[type, object]:
    """Return one live instance of each settings class. It may be held only by a function's cache."""
    base = getattr(sys.modules.get("pydantic_settings"), "BaseSettings", None)
    if base is None:
        return {}
    # Unlike `isinstance`, this runs no code of the object or of the metaclass.
    return {type(live): live for live in gc.get_objects() if type.__subclasscheck__(base, type(live))}
