"""Tells from a parameter's hint whether it is given (the context, settings, state) or asked for."""

import collections.abc
from collections.abc import Callable, Collection
from types import NoneType, UnionType
from typing import Annotated, Any, Final, Union, get_args, get_origin

from pydantic import PydanticSchemaGenerationError

from manydoor._model.context import Context
from manydoor._model.plugin import DefinitionError, Plugin
from manydoor._schema.hints import adapter_for, hints_of, stands_for

Needs = dict[str, Any]
Opener = Callable[..., Any]

# State of such a type, `dict` say, would take over ordinary parameters.
_MODULES_OF_COMMON_TYPES = ("builtins", "typing", "types")
_YIELDS = (
    collections.abc.Iterator,
    collections.abc.Generator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncGenerator,
)


def unwrap(hint: Any) -> Any:
    """Return the one class that a hint names, however it is spelt, or None if there is no such class.

    `T | None` names `T`, and a subclass of `Context` names `Context`.
    """
    hint = _bare(hint)
    if get_origin(hint) in (Union, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        return unwrap(options[0]) if len(options) == 1 else None
    kind = get_origin(hint) or hint
    if not isinstance(kind, type):
        return None
    return Context if Context in kind.__mro__ else kind


def _bare(hint: Any) -> Any:
    """Take `Annotated`, `Final` and aliases of every sort off a hint."""
    if get_origin(hint) in (Annotated, Final):
        return _bare(get_args(hint)[0])
    meaning = stands_for(hint)
    return hint if meaning is None else _bare(meaning)


def need_of(hint: Any, provided: Collection[Any]) -> Any:
    """Return the provided type that a parameter is given, or None if its caller is to send it.

    A base class of one provided type names that type, unless a caller could send the base class.

    Raises:
        DefinitionError: The hint is a base class of several provided types.
    """
    kind = unwrap(hint)
    if kind is None or kind in provided:
        return kind
    derived = [candidate for candidate in provided if kind in candidate.__mro__]
    if not derived or _can_be_sent(kind):
        return None
    if len(derived) > 1:
        names = " or ".join(candidate.__name__ for candidate in derived)
        raise DefinitionError(f"{kind.__name__} could mean {names}, so name one of those")
    return derived[0]


def provided_by(plugin: Plugin) -> dict[Any, Opener | None]:
    """Map each type that the plugin's functions can be given to its opener, if it has one.

    Raises:
        DefinitionError: A state function's result has no class of its own.
        NameError: One of its hints cannot resolve.
    """
    provided: dict[Any, Opener | None] = {Context: None}
    if plugin.settings:
        provided[plugin.settings] = None
    for opener in plugin.openers:
        hint = _bare(hints_of(opener).get("return"))
        kind = unwrap(get_args(hint)[0] if get_origin(hint) in _YIELDS else hint)
        if kind is None or kind.__module__ in _MODULES_OF_COMMON_TYPES or kind in provided:
            raise DefinitionError(
                f"state is found by its type, so annotate {opener.__name__} with a class of its own, "
                "as in `-> Pool` or `-> Iterator[Pool]`"
            )
        provided[kind] = opener
    return provided


def _can_be_sent(kind: type) -> bool:
    try:
        adapter_for(kind)
    except PydanticSchemaGenerationError:
        return False
    return True
