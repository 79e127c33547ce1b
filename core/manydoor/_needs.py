"""Tells from a parameter's hint whether it is given (the context, settings, state) or asked for."""

import collections.abc
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from manydoor._context import Context
from manydoor._plugin import DefinitionError, Plugin

Needs = dict[str, Any]
Opener = Callable[..., Any]

_YIELDS = (
    collections.abc.Iterator,
    collections.abc.Generator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncGenerator,
)


def unwrap(hint: Any) -> Any:
    """Return the class in `T`, `T | None` or `Annotated[T, …]`; None for any other hint."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated or (origin in (Union, UnionType) and arguments[1:] == (NoneType,)):
        return unwrap(arguments[0])
    hint = origin or hint
    return hint if isinstance(hint, type) else None


def provided_by(plugin: Plugin) -> dict[Any, Opener | None]:
    """Map each type that the plugin's functions can be given to its opener, if it has one."""
    provided: dict[Any, Opener | None] = dict.fromkeys(filter(None, (Context, plugin.settings)))
    for opener in plugin.openers:
        hint = get_type_hints(opener).get("return")
        kind = unwrap(get_args(hint)[0] if get_origin(hint) in _YIELDS else hint)
        if kind is None or kind.__module__ in ("builtins", "typing", "types") or kind in provided:
            raise DefinitionError(
                f"state is found by its type, so annotate {opener.__name__} with a class of its own, "
                "as in `-> Pool` or `-> Iterator[Pool]`"
            )
        provided[kind] = opener
    return provided
