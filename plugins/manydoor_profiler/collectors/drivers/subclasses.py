"""Reaches drivers that are written in C, whose classes cannot be changed, through subclasses."""

import functools
import gc
import sys
from collections.abc import Callable, Iterable
from itertools import compress, repeat
from time import perf_counter
from types import ModuleType
from typing import Any

from manydoor_profiler._recording.continuing import find_event
from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import current

CURE = "Start the program with `manydoor run`."

_FETCHES = ("fetchone", "fetchmany", "fetchall", "__next__")
_WORTH_ADDING_SECONDS = 0.0002
#: Objects that record the work of a connection that they hold: their module, and the attribute that has it.
_HOLDERS = {
    "django.db.backends.": "connection",
    "sqlalchemy.pool.": "dbapi_connection",
    "aiosqlite.": "_connection",
}


def lookalike(original: type, *more_bases: type) -> Any:
    """Return a subclass with the name of its base, so that its objects print as the app expects."""
    names = {
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__doc__": original.__doc__,
    }
    return type(original)(original.__name__, (original, *more_bases), names)


def with_layer(factory: Any, base: type, layer: type) -> Any:
    """Return a class of connection that has `layer` between the app's own methods and the driver's."""
    if factory is base:
        return layer
    return factory if issubclass(factory, layer) else lookalike(factory, layer)


def is_subclass(factory: object, base: type, driver: str) -> bool:
    """Whether a factory is a class of the driver's. If it is not, profiles say that they lack its work."""
    if isinstance(factory, type) and issubclass(factory, base):
        return True
    note_gap(f"Queries may not be recorded where {driver} is given a factory that is not a class.")
    return False


def cursor_class(factory: type, methods: Iterable[str], *, is_lazy: bool) -> Any:
    """Return a subclass of a cursor with methods of its own, ready to be traced.

    Args:
        factory: The class that the app asked for.
        methods: The methods that run queries.
        is_lazy: Whether the database does its work while rows are fetched.
    """
    subclass = lookalike(factory)
    for method in methods:
        setattr(subclass, method, _passing_on(subclass, method))
    for method in _FETCHES if is_lazy else ():
        setattr(subclass, method, _timed_fetch(getattr(factory, method)))
    return subclass


def _passing_on(subclass: Any, name: str) -> Callable[..., Any]:
    # The method is looked up at each call, because a test may patch the app's class.
    def method(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(subclass, cursor), name)(*args, **kwargs)

    method.__name__ = name
    return method


def _timed_fetch(fetch: Callable[..., Any]) -> Callable[..., Any]:
    """Time each fetch more cheaply than `around` could, since there may be millions of rows.

    Even finding a cursor's query costs more than a row does. So the time of all cursors is added up, and
    goes to the one whose fetch makes it worth adding. That errs by less than `_WORTH_ADDING_SECONDS`.
    """
    unreported = 0.0

    @functools.wraps(fetch)
    def timed(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal unreported
        began = perf_counter()
        try:
            return fetch(cursor, *args, **kwargs) if args or kwargs else fetch(cursor)
        except StopIteration:
            raise
        except Exception as error:
            _add_to_query(cursor, 0.0, error)
            raise
        finally:
            unreported += perf_counter() - began
            if unreported > _WORTH_ADDING_SECONDS:
                seconds, unreported = unreported, 0.0
                _add_to_query(cursor, seconds, None)

    return timed


def _add_to_query(cursor: object, seconds: float, error: Exception | None) -> None:
    recording = current()
    if recording and (event := find_event(recording, id(cursor))):
        with guard("record sql"):
            failure = None if error is None else recording.database_error(error)
            now, accounted_ms = recording.mark()
            event.add_time(recording, (now - seconds, accounted_ms), error=failure)


def rebind(original: object, replacement: object) -> None:
    """Give the replacement every name that the original has in a module, however that imported it."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and not name.startswith("manydoor_profiler."):
            names = [alias for alias, value in list(vars(module).items()) if value is original]
            vars(module).update(dict.fromkeys(names, replacement))


def take_over(plain: type, recorded: type, driver: str, is_open: Callable[[Any], bool]) -> None:
    """Put a recorded class of connection in the place of a driver's, for apps that call or extend the class.

    If the app has a connection or a subclass already, that would break `isinstance`. Then the class is
    left in its place, and profiles say what they may lack.
    """
    objects = gc.get_objects()
    # A large app has a million objects, so no Python code runs for each.
    connections = list(compress(objects, map(issubclass, map(type, objects), repeat(plain))))
    unreached = {id(connection) for connection in connections if is_open(connection)}
    if unreached and unreached - _held_by_layers(objects):
        note_gap(f"A {driver} connection was opened before recording began, and is not recorded. {CURE}")
    classes: list[type] = plain.__subclasses__()
    earlier_classes = [kind for kind in classes if kind.__module__ != plain.__module__]
    for kind in earlier_classes:
        if not _is_installed(kind):
            note_gap(f"A connection that is made by calling {kind.__name__} is not recorded. {CURE}")
    if not connections and not earlier_classes:
        rebind(plain, recorded)


def _is_installed(kind: type) -> bool:
    """Whether a class is a library's, such as filelock's, which is loaded in apps that never use it."""
    return "-packages" in str(getattr(sys.modules.get(kind.__module__), "__file__", ""))


def _held_by_layers(objects: list[object]) -> set[int]:
    """Return the ids of the connections whose queries an ORM or aiosqlite records."""
    attributes: dict[int, str | None] = {}
    held = set()
    for found in objects:
        kind = type(found)
        if id(kind) not in attributes:
            attributes[id(kind)] = _attribute_for_connection(kind)
        if attribute := attributes[id(kind)]:
            held.add(id(getattr(found, attribute, None)))
    return held


def _attribute_for_connection(kind: type) -> str | None:
    for ancestor in kind.__mro__:
        if ancestor.__name__ in ("BaseDatabaseWrapper", "_ConnectionRecord", "Connection"):
            module = str(ancestor.__module__)
            return next((name for prefix, name in _HOLDERS.items() if module.startswith(prefix)), None)
    return None
