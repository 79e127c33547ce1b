"""Reads a typed function's parameters, result type and description from its hints and docstring."""

import collections.abc
import inspect
from collections.abc import Callable
from functools import partial
from typing import (
    Annotated,
    Any,
    ForwardRef,
    NamedTuple,
    Never,
    NoReturn,
    Optional,
    TypeVar,
    get_args,
    get_origin,
)

from pydantic import Field
from pydantic.fields import FieldInfo

from manydoor._catalog.credential_parameters import credential_parameter
from manydoor._catalog.needs import Needs, need_of, provided_by
from manydoor._catalog.openers import credentials_in, need_for, takes_context
from manydoor._model.plugin import Ask, DefinitionError, Plugin
from manydoor._model.spec import Schema, Spec
from manydoor._schema.hints import adapter_for, hints_of, parts, stands_for, typed_dict_of
from manydoor._schema.parameters import Parameters

_ITERATORS = (collections.abc.Iterator, collections.abc.Generator)
_ASYNC_ITERABLES = (
    collections.abc.AsyncIterator,
    collections.abc.AsyncGenerator,
    collections.abc.AsyncIterable,
)
_SEEN_AS_LISTS = (*_ITERATORS, *_ASYNC_ITERABLES, collections.abc.Iterable)


class Signature(NamedTuple):
    """What a function's definition says."""

    spec: Spec
    """The declared spec, with its description, input schema and questions filled in."""
    parameters: Parameters
    needs: Needs
    """The type or the credential of each parameter that the function is given, and that no schema shows."""
    positional: list[str]
    """The parameters that cannot be passed by name."""
    returns: Any
    """The hint of the result."""
    yields_async: bool
    """Whether the function gives an async iterator."""


def read_signature(function: Callable[..., Any], spec: Spec, plugin: Plugin) -> Signature:
    """Read a function's definition.

    Raises:
        DefinitionError: It cannot be offered as it is written. Errors of typing's and pydantic's pass
            through too, and `explain` words them all.
    """
    definition = _definition_of(function)
    hints = hints_of(definition)
    provided = provided_by(plugin)
    declared = _parameters_of(function, hints, spec)
    needs: Needs = {}
    fields = {}
    for name, parameter in declared.items():
        if credential := credential_parameter(name, hints[name], parameter.default):
            needs[name] = credential
        elif kind := need_of(hints[name], provided):
            needs[name] = need_for(plugin, kind)
        else:
            fields[name] = _with_default(hints[name], parameter.default)
    parameters = _build(fields)
    description, notes = _read_docstring(definition)

    schema = parameters.schema
    asks: dict[str, str] = {}
    for name, shown_name in _shown_names(fields, schema["properties"]).items():
        # Where there are both, the `Field` is written for callers, and the docstring for programmers.
        if (note := notes.get(name)) and not FieldInfo.from_annotation(fields[name]).description:
            schema["properties"][shown_name]["description"] = note
        questions = [part.question for part in parts(hints[name]) if isinstance(part, Ask)]
        if questions:
            asks[shown_name] = questions[0]
    # A caller may leave out what the person can be asked for.
    required = [name for name in schema.pop("required", ()) if name not in asks]
    if required:
        schema["required"] = required

    positional = [name for name, parameter in declared.items() if parameter.kind is parameter.POSITIONAL_ONLY]
    returns = hints.get("return", Any)
    origin = get_origin(stands_for(returns) or returns)
    yields_async = inspect.isasyncgenfunction(definition) or origin in _ASYNC_ITERABLES
    yields = yields_async or inspect.isgeneratorfunction(definition) or origin in _ITERATORS
    spec = spec._replace(
        description=spec.description or description,
        input_schema=schema,
        asks=asks,
        streams=yields and spec.kind == "tool",
        may_ask=takes_context(needs),
        credentials=[credential.header for credential in credentials_in(needs)],
    )
    return Signature(
        spec=spec,
        parameters=parameters,
        needs=needs,
        positional=positional,
        returns=Any if spec.kind == "prompt" else _returned(returns),
        yields_async=yields_async,
    )


def explain(error: Exception) -> str:
    """Word what is wrong with a definition, and the fix, as a clause with no full stop."""
    if isinstance(error, NameError):
        cause = str(error).splitlines()[0]
        return f"a type hint cannot resolve ({cause}). Import or define it at module level"
    if getattr(error, "code", None) in ("schema-for-unknown-type", "invalid-for-json-schema"):
        # Pydantic goes on to advise "Set `arbitrary_types_allowed=True`", which would not help here.
        cause = str(error).splitlines()[0].partition(". Set ")[0]
        return f"{cause}. Use a type that JSON can hold, or provide it with @plugin.state"
    return str(error).partition("\n")[0].rstrip(".")


def _definition_of(function: Callable[..., Any]) -> Any:
    """The `def` that holds the hints and docstring of a partial or a callable object."""
    function = function.func if isinstance(function, partial) else function
    plain = inspect.isroutine(function) or isinstance(function, type) or hasattr(function, "__wrapped__")
    return function if plain else type(function).__call__


def _parameters_of(
    function: Callable[..., Any], hints: dict[str, Any], spec: Spec
) -> dict[str, inspect.Parameter]:
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in bound:
            continue
        if name in ("self", "cls") and name not in hints:
            raise DefinitionError(f"declare the bound method, as in plugin.{spec.kind}(instance.method)")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DefinitionError(f"replace {parameter} with named parameters, or one list or dict")
        if name not in hints:
            raise DefinitionError(f"give the parameter {name} a type hint, such as `{name}: str`")
        if isinstance(parameter.default, Ask):
            raise DefinitionError(f"put the question into the hint, as in `{name}: Annotated[str, Ask(…)]`")
        parameters[name] = parameter
    return parameters


def _build(fields: dict[str, Any]) -> Parameters:
    try:
        return Parameters(adapter_for(typed_dict_of("Arguments", fields)))
    except Exception:
        for name, hint in fields.items():  # Find the parameter to blame.
            try:
                Parameters(adapter_for(typed_dict_of("Arguments", {name: hint})))
            except Exception as error:
                raise DefinitionError(f"parameter {name}: {explain(error)}") from error
        raise


def _shown_names(fields: dict[str, Any], shown: Schema) -> dict[str, str]:
    """Each parameter's name for callers: an alias renames one, and `SkipJsonSchema` hides one."""
    aliases = (name for name in shown if name not in fields)  # They come in the parameters' order.
    names = {}
    for name, hint in fields.items():
        if name in shown:
            names[name] = name
        elif FieldInfo.from_annotation(hint).validation_alias:
            names[name] = next(aliases)
    return names


def _with_default(hint: Any, default: Any) -> Any:
    if isinstance(hint, TypeVar) and isinstance(hint.__bound__, ForwardRef):
        hint = stands_for(hint)  # Pydantic would look for the name in this module.
    if default is inspect.Parameter.empty:
        return hint
    if default is None and get_origin(hint) is not Annotated:
        hint = Optional[hint]  # noqa: UP045
    return Annotated[hint, default if isinstance(default, FieldInfo) else Field(default=default)]


def _returned(hint: Any) -> Any:
    """The hint of what callers get, who see a generator's items as a list."""
    meaning = stands_for(hint) or hint
    if get_origin(meaning) in _SEEN_AS_LISTS:
        return list[get_args(meaning)[0]]  # type: ignore[misc]
    return Any if hint is NoReturn or hint is Never else hint


def _read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """Return the description, and the note on each parameter."""
    text = inspect.getdoc(function) or ""
    if "\n" not in text:
        return text, {}
    from docstring_parser import parse

    parsed = parse(text)
    notes = {note.arg_name: " ".join((note.description or "").split()) for note in parsed.params}
    paragraphs = [(parsed.description or "").strip()]
    # Other sections, such as Returns or Examples, help a caller too.
    paragraphs += [
        f"{section.args[0].title()}: {section.description}"
        for section in parsed.meta
        if section not in parsed.params and section.description
    ]
    return "\n\n".join(filter(None, paragraphs)), notes
