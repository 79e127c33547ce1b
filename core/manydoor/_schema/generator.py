"""Makes pydantic's JSON Schemas agree with what a call takes and gives."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from manydoor._model.spec import Schema
from manydoor._schema.core_schemas import is_users_function
from manydoor._schema.dumped import base64_of
from manydoor._schema.plain_form import SERIALIZED


class Generator(GenerateJsonSchema):
    """Generates the schemas that callers see."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def generate_inner(self, schema: Any) -> Schema:
        """Generate one node's schema, marking secrets and allowing for what serializers return."""
        generated = super().generate_inner(schema)
        if self.mode == "validation":
            # Pydantic marks `SecretStr` so, and not `Secret[T]`. The audit log goes by the mark.
            return generated | {"writeOnly": True} if _is_secret(schema) else generated
        if not _has_unannotated_serializer(schema):
            return generated
        # Pydantic assumes that the serializer keeps the declared type, which it need not.
        if "ref" in schema and "$ref" in generated:
            definition = self.resolve_ref_schema(generated)
            widened = _widened(dict(definition))
            definition.clear()
            definition.update(widened)
            return generated
        return _widened(generated)

    def tagged_union_schema(self, schema: Any) -> Schema:
        """Require each model's tag: pydantic cannot choose without it, even where it has a default."""
        generated = super().tagged_union_schema(schema)
        tag = generated.get("discriminator", {}).get("propertyName")
        if tag and self.mode == "validation":
            for option in generated["oneOf"]:
                _require(option, tag)
        return generated

    def bytes_schema(self, schema: Any) -> Schema:
        """Show bytes as base64, whatever a model's config says."""
        return {"type": "string", "contentEncoding": "base64"}

    def date_schema(self, schema: Any) -> Schema:
        """Show a date as its model writes it."""
        return self._as_written(super().date_schema(schema))

    def time_schema(self, schema: Any) -> Schema:
        """Show a time as its model writes it."""
        return self._as_written(super().time_schema(schema))

    def datetime_schema(self, schema: Any) -> Schema:
        """Show a datetime as its model writes it."""
        return self._as_written(super().datetime_schema(schema))

    def timedelta_schema(self, schema: Any) -> Schema:
        """Show a duration as its model writes it."""
        return self._as_written(super().timedelta_schema(schema))

    def _as_written(self, temporal: Schema) -> Schema:
        """Pydantic 2.12 shows text even where `ser_json_temporal` has it write a number."""
        is_number = self.mode == "serialization" and self._config.ser_json_temporal != "iso8601"
        return {"type": "number"} if is_number else temporal

    def encode_default(self, dft: Any) -> Any:
        """Show the bytes in a default as base64 too."""
        return super().encode_default(_with_base64(dft))

    def field_title_should_be_set(self, schema: Any) -> bool:
        """Leave titles out, since they only repeat the field's name."""
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        """Keep the keys in the order in which they were written."""
        return value


def _is_secret(schema: Any) -> bool:
    serializer = schema.get("serialization", {}).get("function")
    return getattr(serializer, "__name__", "") == "_serialize_secret"


def _has_unannotated_serializer(schema: Any) -> bool:
    own = schema.get("serialization", {})
    return "function" in own and "return_schema" not in own and is_users_function(own["function"])


def _widened(schema: Schema) -> Schema:
    if not schema or SERIALIZED in schema.get("anyOf", ()):
        return schema
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], dict(SERIALIZED)]}
    return {"anyOf": [schema, dict(SERIALIZED)]}


def _require(option: Schema, tag: str) -> None:
    if "oneOf" in option:
        for inner in option["oneOf"]:
            _require(inner, tag)
    elif tag not in option.get("required", ()):
        option["required"] = [*option.get("required", ()), tag]


def _with_base64(default: Any) -> Any:
    if isinstance(default, bytes):
        return base64_of(default)
    if type(default) in (list, tuple, set, frozenset):
        return type(default)(map(_with_base64, default))
    if type(default) is dict:
        return {_with_base64(key): _with_base64(item) for key, item in default.items()}
    return default
