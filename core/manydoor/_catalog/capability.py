"""A declaration made ready to call: its spec, its argument validator and its result encoder."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from manydoor._catalog.needs import Needs
from manydoor._catalog.signatures import explain, read_signature
from manydoor._model.config import Limits
from manydoor._model.errors import Failure
from manydoor._model.plugin import Declaration, DefinitionError, Plugin
from manydoor._model.rendering import encodable
from manydoor._model.spec import Schema, Spec
from manydoor._redaction import Redactor
from manydoor._schema.arguments import Conformer, Mismatch
from manydoor._schema.parameters import Parameters, describe
from manydoor._schema.plain_form import for_input, for_output
from manydoor._schema.result_types import result_type
from manydoor._schema.results import Encoder
from manydoor._schema.spelling import signature
from manydoor._schema.templates import listed, template_of
from manydoor._schema.walk import rewrite


class Capability:
    """Raises `DefinitionError`, naming the plugin, the function and the mend, if it cannot be built."""

    def __init__(self, plugin: Plugin, declaration: Declaration, limits: Limits, redactor: Redactor) -> None:
        self.plugin = plugin
        self.declaration = declaration
        self.function = declaration.function
        self.is_async = inspect.iscoroutinefunction(self.function)
        self.needs: Needs = {}
        self.positional: list[str] = []
        self._parameters: Parameters | _DeclaredParameters
        spec = declaration.spec
        try:
            if declaration.typed:
                spec, self._parameters, self.needs, self.positional, hint = read_signature(
                    self.function, spec, plugin
                )
                returns = result_type(hint)
                spec = spec._replace(output_schema=returns.schema)
            else:
                returns = result_type(Any)
                output = for_output(spec.output_schema) if spec.output_schema else None
                spec = spec._replace(input_schema=for_input(spec.input_schema), output_schema=output)
            if spec.uri:
                spec = _with_uri(spec, declaration.typed)
            self.spec = _without_secrets(spec, redactor)
            if not declaration.typed:
                self._parameters = _DeclaredParameters(self.spec.input_schema)
        except Exception as error:
            name = getattr(self.function, "__name__", spec.name) if declaration.typed else spec.name
            raise DefinitionError(f"Plugin {plugin.name!r}, {name}: {explain(error)}.") from error
        self.encode = Encoder(self.spec, returns, limits)

    def validate(self, arguments: Mapping[str, Any], ignore_unknown: bool) -> dict[str, Any]:
        """Return the function's keyword arguments, or raise `invalid_argument` with the signature."""
        try:
            return self._parameters.validate(arguments, ignore_unknown)
        except (Mismatch, ValidationError) as error:
            raise Failure(f"{describe(error)} Usage: {signature(self.spec)}", "invalid_argument") from None


class _DeclaredParameters:
    """The validator of a capability from `plugin.add`, which has a schema and no types."""

    def __init__(self, schema: Schema) -> None:
        self._required = schema.get("required", ())
        self._conformers = [Conformer(schema, ignore_unknown=ignore) for ignore in (False, True)]

    def validate(self, arguments: Mapping[str, Any], ignore_unknown: bool) -> dict[str, Any]:
        values: dict[str, Any] = self._conformers[ignore_unknown](arguments)
        for name in self._required:
            if name not in values:
                raise Mismatch(f"{name} is required.")
        return values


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
