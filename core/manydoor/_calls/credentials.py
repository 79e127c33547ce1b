"""The step that takes a call's credentials from its door, and makes them known to its redactor alone."""

from manydoor._calls.secret_arguments import hide
from manydoor._catalog.capability import Capability
from manydoor._catalog.openers import credentials_in
from manydoor._model.context import Context
from manydoor._model.credentials import (
    CredentialSource,
    GivenCredentials,
    checked_credential,
    secrets_in_credentials,
)
from manydoor._schema.secret_values import secrets_by_type


def take_credentials(capability: Capability, source: CredentialSource | None, context: Context) -> set[str]:
    """Put into `context` the credentials that the capability names, and return the secrets in them.

    It sets `call_redactor`, which the caller must restore when the call ends.

    Raises:
        Failure: One is malformed.
    """
    source = source or GivenCredentials({})
    values, advice = {}, {}
    for header in capability.call_spec.credentials:
        if value := checked_credential(header, source.get(header)):
            values[header] = value
        else:
            advice[header] = source.how_to_send(header)
    context.credentials = values
    context.sent_credentials = GivenCredentials(values, advice)
    shown = _headers_that_may_be_shown(capability)
    secrets = secrets_in_credentials(values[header] for header in values.keys() - shown)
    hide(secrets, capability, context)
    return secrets


def check_credentials(capability: Capability, context: Context) -> None:
    """See that each `Credential` parameter can be filled, and hide what its validators make of it.

    Raises:
        Failure: One is missing, or does not fit its type.
    """
    values = [parameter.value_in(context) for parameter in credentials_in(capability.needs)]
    hide(secrets_by_type(values), capability, context)


def _headers_that_may_be_shown(capability: Capability) -> set[str]:
    """Those that every parameter marks with `secret=False`."""
    parameters = list(credentials_in(capability.needs))
    secret = {parameter.header for parameter in parameters if parameter.is_secret}
    return {parameter.header for parameter in parameters} - secret
