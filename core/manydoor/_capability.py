"""A declaration made ready to call: its spec, its argument validator and its result encoder."""

import collections.abc
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Optional, get_args, get_origin, get_type_hints

from pydantic import Field, ValidationError
from pydantic.fields import FieldInfo

from manydoor._arguments import Conformer, Mismatch
from manydoor._config import Limits
from manydoor._errors import Failure, dotted
from manydoor._hints import adapter_for, parts, schema_of, typed_dict_of
from manydoor._needs import Needs, provided_by, unwrap
from manydoor._plugin import Ask, Declaration, DefinitionError, Plugin
from manydoor._redaction import Redactor
from manydoor._rendering import encodable, signature
from manydoor._result_types import result_type
from manydoor._results import Encoder
from manydoor._schema_walk import rewrite
from manydoor._schemas import for_input, for_output
from manydoor._spec import Schema, Spec
from manydoor._templates import listed, template_of

_STREAMS = (collections.abc.Iterator, collections.abc.Generator, collections.abc.Iterable)


class Capability:
    """Raises `DefinitionError`, naming the plugin, the function and the mend, if it cannot be built."""

    def __init__(self, plugin: Plugin, declaration: Declaration, limits: Limits, redactor: Redactor) -> None:
        self.plugin = plugin
        self.declaration = declaration
        self.function = declaration.function
        self.is_async = inspect.iscoroutinefunction(self.function)
        self.needs: Needs = {}
        self.positional: list[str] = []
        self._validator: Any = None
        spec = declaration.spec
        try:
            if declaration.typed:
                spec, hint = self._inspect(spec)
                returns = result_type(hint)
                spec = spec._replace(output_schema=returns.schema)
            else:
                returns = result_type(Any)
                output = for_output(spec.output_schema) if spec.output_schema else None
                spec = spec._replace(input_schema=for_input(spec.input_schema), output_schema=output)
            self.spec = spec = _without_secrets(
                _with_uri(spec, declaration.typed) if spec.uri else spec, redactor
            )
        except Exception as error:
            name = getattr(self.function, "__name__", spec.name) if declaration.typed else spec.name
            raise DefinitionError(f"Plugin {plugin.name!r}, {name}: {_explain(error)}.") from error
        self.encode = Encoder(spec, returns, limits)
        self._conformers = [
            Conformer(spec.input_schema, decode=declaration.typed, ignore_unknown=lenient)
            for lenient in (False, True)
        ]

    def validate(self, arguments: Mapping[str, Any], ignore_unknown: bool) -> dict[str, Any]:
        """Return the function's keyword arguments, or raise `invalid_argument` with the signature."""
        try:
            values: dict[str, Any] = self._conformers[ignore_unknown](arguments)
            if self._validator:
                # Lax, since JSON types are checked already and dates or enums still arrive as text.
                values = self._validator.validate_python(values, strict=False)
            elif missing := [
                name for name in self.spec.input_schema.get("required", ()) if name not in values
            ]:
                raise Mismatch(f"{missing[0]} is required.")
        except (Mismatch, ValidationError) as error:
            raise Failure(f"{describe(error)} Usage: {signature(self.spec)}", "invalid_argument") from None
        return values

    def _inspect(self, spec: Spec) -> tuple[Spec, Any]:
        function = self.function
        if inspect.isasyncgenfunction(function):
            raise DefinitionError("return a list instead of yielding, and report with ctx.progress")
        written = _written(function)
        hints = get_type_hints(written, include_extras=True)
        bound = function.keywords if isinstance(function, partial) else {}
        provided = provided_by(self.plugin)
        fields: dict[str, Any] = {}
        asks: dict[str, str] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name in bound:
                continue
            if name in ("self", "cls") and name not in hints:
                raise DefinitionError(f"declare the bound method, as in plugin.{spec.kind}(instance.method)")
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise DefinitionError(f"replace {parameter} with named parameters, or one list or dict")
            if name not in hints:
                raise DefinitionError(f"give the parameter {name} a type hint, such as `{name}: str`")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                self.positional.append(name)
            if (need := unwrap(hints[name])) in provided:
                self.needs[name] = need
                continue
            fields[name] = _with_default(hints[name], parameter.default)
            if ask := next((part for part in parts(hints[name]) if isinstance(part, Ask)), None):
                asks[name] = ask.question
        schema = self._build(fields)
        known_as = _known_as(fields, schema["properties"])
        asks = {known_as[name]: question for name, question in asks.items()}
        description, notes = _read_docstring(written)
        for name, alias in known_as.items():
            if note := notes.get(name):
                schema["properties"][alias]["description"] = note
        if required := [name for name in schema.pop("required", ()) if name not in asks]:
            schema["required"] = required
        spec = spec._replace(description=spec.description or description, input_schema=schema, asks=asks)
        return spec, Any if spec.kind == "prompt" else _returned(hints.get("return", Any))

    def _build(self, fields: dict[str, Any]) -> Schema:
        try:
            adapter = adapter_for(typed_dict_of("Arguments", fields))
            self._validator = adapter.validator
            return for_input(schema_of(adapter, "validation"))
        except Exception:
            for name, hint in fields.items():
                try:
                    schema_of(adapter_for(typed_dict_of("Arguments", {name: hint})), "validation")
                except Exception as error:
                    raise DefinitionError(f"parameter {name}: {_explain(error)}") from error
            raise


def describe(error: Mismatch | ValidationError) -> str:
    """Word a validation error without the offending values, which may be secret."""
    if isinstance(error, Mismatch):
        return str(error)
    return " ".join(
        f"{dotted(one['loc'])} is required."
        if one["type"] == "missing"
        else f"{dotted(one['loc'])}: {one['msg'].rstrip('.')}."
        for one in error.errors(include_input=False, include_url=False)[:10]
    )


def _written(function: Callable[..., Any]) -> Any:
    """The `def` that holds the hints and docstring of a partial or a callable object."""
    function = function.func if isinstance(function, partial) else function
    plain = inspect.isroutine(function) or isinstance(function, type) or hasattr(function, "__wrapped__")
    return function if plain else type(function).__call__


def _known_as(fields: dict[str, Any], shown: Schema) -> dict[str, str]:
    """Each parameter's name for callers: an alias renames one, and `SkipJsonSchema` hides one."""
    aliases = (name for name in shown if name not in fields)
    return {
        name: name if name in shown else next(aliases)
        for name, hint in fields.items()
        if name in shown or FieldInfo.from_annotation(hint).validation_alias
    }


def _with_default(hint: Any, default: Any) -> Any:
    if default is inspect.Parameter.empty:
        return hint
    if default is None and get_origin(hint) is not Annotated:
        hint = Optional[hint]  # noqa: UP045
    return Annotated[hint, default if isinstance(default, FieldInfo) else Field(default=default)]


def _returned(hint: Any) -> Any:
    if get_origin(hint) in _STREAMS:
        return list[get_args(hint)[0]]  # type: ignore[misc]
    return Any if getattr(hint, "_name", None) in ("NoReturn", "Never") else hint


def _read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    text = inspect.getdoc(function) or ""
    if "\n" not in text:
        return text, {}
    from docstring_parser import parse

    parsed = parse(text)
    notes = {one.arg_name: " ".join((one.description or "").split()) for one in parsed.params}
    lines = [(parsed.description or "").strip()]
    # Other sections, such as Returns or Examples, help a caller too.
    lines += [
        f"{one.args[0].title()}: {one.description}"
        for one in parsed.meta
        if one not in parsed.params and one.description
    ]
    return "\n\n".join(filter(None, lines)), notes


def _with_uri(spec: Spec, typed: bool) -> Spec:
    uri = listed(spec.uri or "")
    template = template_of(uri)
    variables = [*template.path, *template.query]
    if not typed:
        text = {name: {"type": "string"} for name in variables}
        return spec._replace(uri=uri, input_schema={"type": "object", "properties": text})
    for name in variables:
        if name not in spec.input_schema["properties"]:
            raise DefinitionError(f"{uri} has {{{name}}}, so add a parameter called {name}")
    for name in spec.input_schema.get("required", ()):
        if name not in template.path:
            raise DefinitionError(f"put {{{name}}} in {uri}, or give the parameter {name} a default")
    return spec._replace(uri=uri)


def _without_secrets(spec: Spec, redactor: Redactor) -> Spec:
    """A default or a description may have been read from the environment, and lists are cached."""

    def clean(schema: Schema) -> Schema:
        for name, member in schema.get("properties", {}).items():
            default = member.get("default") if isinstance(member, dict) else None
            if default and redactor.data({name: default}, keep=member.get("enum", ()))[1]:
                del member["default"]
        if isinstance(schema.get("description"), str):
            schema["description"] = redactor.text(schema["description"])[0]
        return schema

    return spec._replace(
        description=redactor.text(encodable(spec.description))[0],
        input_schema=rewrite(spec.input_schema, clean),
        output_schema=spec.output_schema and rewrite(spec.output_schema, clean),
    )


def _explain(error: Exception) -> str:
    if isinstance(error, NameError):
        return (
            f"a type hint cannot resolve ({str(error).splitlines()[0]}). Import or define it at module level"
        )
    if getattr(error, "code", None) in ("schema-for-unknown-type", "invalid-for-json-schema"):
        cause = str(error).splitlines()[0].partition(". Set ")[0]
        return f"{cause}. Use a type that JSON can hold, or provide it with @plugin.state"
    return str(error).partition("\n")[0].rstrip(".")
