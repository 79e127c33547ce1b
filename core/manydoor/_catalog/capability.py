"""A declaration made ready to call: its spec, its argument validator and its result encoder."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from manydoor._catalog.credential_parameters import checked_headers
from manydoor._catalog.needs import Needs
from manydoor._catalog.openers import CallState
from manydoor._catalog.signatures import explain, read_signature
from manydoor._model.config import Limits
from manydoor._model.errors import Failure
from manydoor._model.plugin import Declaration, DefinitionError, Plugin
from manydoor._model.rendering import encodable
from manydoor._model.spec import Schema, Spec
from manydoor._redaction import Redactor
from manydoor._schema.fitting import Mismatch
from manydoor._schema.parameters import DeclaredParameters, Parameters, describe
from manydoor._schema.plain_form import for_input, for_output
from manydoor._schema.result_types import result_type
from manydoor._schema.results import Encoder
from manydoor._schema.typed_secrets import has_typed_secrets
from manydoor._schema.walk import rewrite


class Capability:
    """One tool, resource or prompt, with all that a call needs.

    Raises:
        DefinitionError: It is wrongly written. The message names the plugin, the function and the fix.
    """

    call_spec: Spec
    """What a call goes by, with its schemas filled in. Its descriptions and defaults may hold secrets."""
    needs: Needs
    """The type or the credential of each parameter that the function is given, and that no schema shows."""
    has_call_state: bool
    """Whether any of `needs` is opened for each call."""
    positional: list[str]
    """The parameters that cannot be passed by name."""
    encode: Encoder
    """Turns what the function returns into checked JSON or content."""
    takes_secrets: bool
    """Whether any argument is typed as a secret, at any depth."""
    yields_async: bool
    """Whether the function gives an async iterator."""
    _parameters: Parameters | DeclaredParameters

    def __init__(self, plugin: Plugin, declaration: Declaration, limits: Limits, redactor: Redactor) -> None:
        self._redactor = redactor
        self._limits = limits
        self.plugin = plugin
        self.declaration = declaration
        self.function = declaration.function
        name = declaration.spec.name
        try:
            if declaration.typed:
                name = getattr(self.function, "__name__", name)
                self._read_function(limits)
            else:
                self._read_schemas(limits)
        except Exception as error:
            raise DefinitionError(f"Plugin {plugin.name!r}, {name}: {explain(error)}.") from error
        self.is_async = (
            self.yields_async or not declaration.typed or inspect.iscoroutinefunction(self.function)
        )
        self.has_call_state = any(isinstance(need, CallState) for need in self.needs.values())
        self.takes_secrets = has_typed_secrets(self.call_spec.input_schema)

    @cached_property
    def spec(self) -> Spec:
        """What callers are shown, free of secrets. A call has no need of it, and so need not redact it."""
        return _without_secrets(self.call_spec, self._redactor)

    def validate(
        self, arguments: Mapping[str, Any], ignore_unknown: bool, is_small: bool = False
    ) -> dict[str, Any]:
        """Return the function's keyword arguments. `is_small` says that they weigh at most `SMALL`.

        Raises:
            Failure: With `invalid_argument`, saying what is wrong and showing the signature.
                With `too_large`, if the values would pass `limits.containers`.
        """
        try:
            values: dict[str, Any] = self._parameters.validate(
                arguments, ignore_unknown, self._limits, is_small
            )
        except (Mismatch, ValidationError) as error:
            from manydoor._schema.spelling import signature

            raise Failure(f"{describe(error)} Usage: {signature(self.spec)}", "invalid_argument") from None
        return values

    def _read_function(self, limits: Limits) -> None:
        definition = read_signature(self.function, self.declaration.spec, self.plugin)
        returns = result_type(definition.returns)
        spec = definition.spec._replace(
            output_schema=returns.schema, credentials=checked_headers(definition.spec.credentials)
        )
        if spec.uri:
            spec = _with_uri(spec, typed=True)
        self.call_spec = spec
        self.yields_async = definition.yields_async
        self.needs = definition.needs
        self.positional = definition.positional
        self.encode = Encoder(spec, returns, limits)
        self._parameters = definition.parameters

    def _read_schemas(self, limits: Limits) -> None:
        spec = self.declaration.spec
        output_schema = for_output(spec.output_schema) if spec.output_schema else None
        self.yields_async = inspect.isasyncgenfunction(self.function)
        spec = spec._replace(
            input_schema=for_input(spec.input_schema),
            output_schema=output_schema,
            streams=self.yields_async and spec.kind == "tool",
            may_ask=True,
            credentials=checked_headers(spec.credentials),
        )
        if spec.uri:
            spec = _with_uri(spec, typed=False)
        # A given schema may hold what is not JSON, which must fail here and not in a listing.
        self.call_spec = self.spec = _without_secrets(spec, self._redactor)
        self.needs = {}
        self.positional = []
        self.encode = Encoder(self.spec, result_type(Any), limits)
        self._parameters = DeclaredParameters(self.spec.input_schema)


def _with_uri(spec: Spec, typed: bool) -> Spec:
    from manydoor._schema.templates import Template, quote_uri, template_of

    uri = quote_uri(spec.uri or "")
    template = Template(uri) if typed else template_of(uri)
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
    return spec._replace(
        description=redactor.text(encodable(spec.description))[0],
        input_schema=schema_without_secrets(spec.input_schema, redactor),
        output_schema=spec.output_schema and schema_without_secrets(spec.output_schema, redactor),
    )


def schema_without_secrets(root: Schema, redactor: Redactor) -> Schema:
    """A copy that is safe to show. A default or a description may have been read from the environment."""

    def clean(schema: Schema) -> Schema:
        for name, member in schema.get("properties", {}).items():
            default = member.get("default") if isinstance(member, dict) else None
            if not default:
                continue
            _, secrets_found = redactor.data({name: default}, keep=member.get("enum", ()))
            if secrets_found:
                del member["default"]
        if isinstance(schema.get("description"), str):
            schema["description"] = redactor.text(schema["description"])[0]
        return schema

    return rewrite(root, clean)
