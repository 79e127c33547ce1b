"""Reads type hints, and turns them into pydantic adapters and JSON Schemas."""

import dataclasses
import inspect
import sys
import typing
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Annotated, Any, Final, NewType, TypeVar, get_args, get_origin, get_type_hints

import typing_extensions
from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from manydoor._model.spec import Schema
from manydoor._schema.generator import Generator

_CONFIG = ConfigDict(ser_json_bytes="base64", ser_json_inf_nan="constants")
# `type X = …` makes the one from `typing`, which Python 3.11 lacks.
_ALIASES = (
    typing_extensions.TypeAliasType,
    getattr(typing, "TypeAliasType", typing_extensions.TypeAliasType),
)


def adapter_for(hint: Any) -> TypeAdapter[Any]:
    """Make pydantic's adapter for a hint. Raises what pydantic does for one that it cannot handle."""
    if sys.version_info < (3, 12):
        _admit_typed_dicts(hint, set())
    # Pydantic refuses a config for types that can hold their own.
    core = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    has_own_config = isinstance(core, type) and (
        hasattr(core, "__pydantic_core_schema__") or _has_fields(core)
    )
    adapter: TypeAdapter[Any] = TypeAdapter(hint, config=None if has_own_config else _CONFIG)
    adapter.rebuild()  # Raises for a name that cannot resolve, which construction lets pass.
    return adapter


def schema_of(adapter: TypeAdapter[Any], mode: JsonSchemaMode) -> Schema:
    """The JSON Schema of what an adapter takes ("validation") or gives ("serialization")."""
    return adapter.json_schema(mode=mode, schema_generator=Generator)


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's hints, with strings evaluated and `Final` taken off. Raises `NameError` as they do."""
    try:
        hints = get_type_hints(function, include_extras=True)
    except TypeError:  # In a string, typing allows `Final` only in the body of a class.
        body = type("Hints", (), {"__annotations__": inspect.get_annotations(function)})
        namespace = getattr(inspect.unwrap(function), "__globals__", {})
        hints = get_type_hints(body, namespace, include_extras=True)
    return {name: get_args(hint)[0] if get_origin(hint) is Final else hint for name, hint in hints.items()}


def stands_for(hint: Any) -> Any:
    """Return what an alias, a `NewType` or a bound `TypeVar` stands for, and None for any other hint."""
    if isinstance(hint, NewType):
        return hint.__supertype__
    if isinstance(hint, TypeVar):
        return _evaluated(hint.__bound__, hint.__module__) if hint.__bound__ else None
    alias = get_origin(hint) or hint
    if not isinstance(alias, _ALIASES):
        return None
    value = _evaluated(alias.__value__, alias.__module__)
    given = dict(zip(alias.__type_params__, get_args(hint), strict=False))
    if isinstance(value, TypeVar):
        return given.get(value, value)
    variables = getattr(value, "__parameters__", ())
    if given and variables:
        return value[tuple(given.get(variable, variable) for variable in variables)]
    return value


def parts(hint: Any) -> Iterator[Any]:
    """Yield `hint`, all that stands in its brackets, and all that its aliases stand for."""
    return _parts(hint, ())


def typed_dict_of(name: str, fields: dict[str, Any]) -> Any:
    """Make a `TypedDict` that pydantic accepts on every version of Python."""
    make: Any = typing_extensions.TypedDict
    return make(name, fields)


def _parts(hint: Any, within: tuple[Any, ...]) -> Iterator[Any]:
    """`within` holds the aliases that are open further up, since one may name itself."""
    yield hint
    for argument in get_args(hint):
        yield from _parts(argument, within)
    alias = get_origin(hint) or hint
    if any(alias is opened for opened in within):
        return
    meaning = stands_for(hint)
    if meaning is not None:
        yield from _parts(meaning, (*within, alias))


def _evaluated(hint: Any, module: str | None) -> Any:
    """Evaluate the strings in a hint that was written in `module`."""
    holder = SimpleNamespace(__annotations__={"hint": hint})
    namespace = vars(sys.modules.get(module or "", typing))
    try:
        return get_type_hints(holder, namespace, include_extras=True)["hint"]
    except NameError:
        return hint  # Pydantic knows more namespaces, and reports the name if it fails too.


def _has_fields(hint: Any) -> bool:
    return typing_extensions.is_typeddict(hint) or dataclasses.is_dataclass(hint)


def _admit_typed_dicts(hint: Any, seen: set[type]) -> None:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, so point it to an equal it accepts."""
    for part in parts(hint):
        if not isinstance(part, type) or part in seen or not _has_fields(part):
            continue
        seen.add(part)
        try:
            fields = get_type_hints(part, localns={part.__name__: part}, include_extras=True)
        except NameError:
            continue  # Pydantic knows more namespaces, and reports the name if it fails too.
        for field in fields.values():
            _admit_typed_dicts(field, seen)
        if typing.is_typeddict(part) and "__get_pydantic_core_schema__" not in vars(part):
            setattr(part, "__get_pydantic_core_schema__", _delegate(part, fields))  # noqa: B010


def _delegate(typed_dict: Any, fields: dict[str, Any]) -> Any:
    """Make the `__get_pydantic_core_schema__` that hands a `TypedDict` over to its twin."""
    for name, field in fields.items():
        is_marked = get_origin(field) in (typing.Required, typing.NotRequired)
        if name in typed_dict.__optional_keys__ and not is_marked:
            fields[name] = typing.NotRequired[field]
    twin = typed_dict_of(typed_dict.__name__, fields)
    twin.__doc__ = typed_dict.__doc__
    return staticmethod(lambda source, handler: handler.generate_schema(twin))
