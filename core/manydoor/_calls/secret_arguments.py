"""Makes the arguments that are typed as secrets known to one call's redactor, and to no other."""

from collections.abc import Iterable, Mapping
from typing import Any

from manydoor._catalog.capability import Capability
from manydoor._model.context import Context
from manydoor._redaction.running import call_redactor
from manydoor._schema.secret_values import secrets_by_schema, secrets_by_type
from manydoor._schema.walk import subschemas


def validate_hiding_secrets(
    capability: Capability, arguments: Mapping[str, Any], ignore_unknown: bool, context: Context
) -> dict[str, Any]:
    """Validate as the capability does, and hide its secret arguments from all that the call puts out.

    It sets `call_redactor`, which the caller must restore when the call ends.

    Raises:
        Failure: The arguments are not valid.
    """
    # A validator may quote the value that it refuses, change one, or supply a default.
    hide(secrets_by_schema(arguments, capability.spec.input_schema), capability, context)
    values = capability.validate(arguments, ignore_unknown)
    hide(secrets_by_type(values), capability, context)
    return values


def hide(secrets: Iterable[str], capability: Capability, context: Context) -> None:
    """Give the call a redactor that knows `secrets` too, and make that `call_redactor`."""
    # Hiding a secret that spells one of the result's field names would break the result's schema.
    output_schemas = subschemas(capability.spec.output_schema or {})
    field_names = {name for schema in output_schemas for name in schema.get("properties", ())}
    context.redactor = context.redactor.with_values(set(secrets) - field_names)
    call_redactor.set(context.redactor)
