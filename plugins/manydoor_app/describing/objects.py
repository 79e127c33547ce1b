"""Look at an app's live objects without running any of their code."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

_MAX_DEPTH = 100
_APP_CLASSES = ("flask.Flask", "starlette.applications.Starlette", "starlette.routing.Router")
# Where middleware keeps the app that it wraps, and where a view or a decorator keeps what someone wrote.
_INNER_APP_ATTRIBUTES = ("app", "application", "wsgi_app", "asgi_app", "_app", "__wrapped__")
_WRAPPED_ATTRIBUTES = ("view_class", "cls", "__wrapped__")


class Global(NamedTuple):
    """A variable at the top of a module."""

    module: str
    name: str
    value: Any


def is_a(value: object, dotted_class: str) -> bool:
    """Whether a value is an instance of the class with this name. False if its module is not imported.

    Unlike `isinstance`, this imports nothing and does not evaluate a lazy proxy.
    """
    module, _, name = dotted_class.rpartition(".")
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def django_settings() -> Any:
    """Return Django's settings, or None unless the app has set them up."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return settings if settings is not None and settings.configured else None


def layers(app: object) -> list[Any]:
    """Return WSGI or ASGI middleware from the outside in, ending with the app that they wrap."""
    found: list[Any] = []
    while app is not None and len(found) < _MAX_DEPTH:
        if type(app) is MethodType:
            app = app.__self__
        found.append(app)
        if any(is_a(app, dotted_class) for dotted_class in _APP_CLASSES):
            break
        app = _first_callable(app, _INNER_APP_ATTRIBUTES)
    return found


def module_namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name of each imported module, and a copy of its variables. No lazy module is loaded."""
    for name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType):
            yield name, object.__getattribute__(module, "__dict__").copy()


def globals_of_type(dotted_class: str) -> Iterator[Global]:
    """Yield the variables of every imported module that hold an instance of the class with this name."""
    class_module, _, class_name = dotted_class.rpartition(".")
    wanted = getattr(sys.modules.get(class_module), class_name, None)
    if wanted is None:
        return
    for module, namespace in module_namespaces():
        for name, value in namespace.items():
            if issubclass(type(value), wanted):
                yield Global(module, name, value)


def unwrap(value: Any) -> Any:
    """Return the function or class that someone wrote, under any decorators, partials and instances."""
    for _ in range(_MAX_DEPTH):
        if issubclass(type(value), type):
            break
        if issubclass(type(value), partial):
            value = value.func
        elif type(value) is MethodType:
            value = value.__func__
        elif wrapped := _wrapped(value):
            value = wrapped
        else:
            break
    return value if issubclass(type(value), (type, FunctionType)) else type(value)


def _wrapped(value: Any) -> Any:
    if (inner := _first_callable(value, _WRAPPED_ATTRIBUTES)) is not None:
        return inner
    # A decorator that forgot `functools.wraps` takes *args, and closes over exactly one function.
    if type(value) is FunctionType and value.__code__.co_flags & inspect.CO_VARARGS:
        with suppress(ValueError):  # A cell is empty.
            contents = [cell.cell_contents for cell in value.__closure__ or ()]
            functions = [content for content in contents if type(content) is FunctionType]
            if len(functions) == 1:
                return functions[0]
    return None


def _first_callable(owner: object, attributes: tuple[str, ...]) -> Any:
    values = (inspect.getattr_static(owner, attribute, None) for attribute in attributes)
    return next(filter(callable, values), None)
