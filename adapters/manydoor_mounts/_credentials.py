"""The `credentials` of a mount: what a caller must send, and what the server gets for it.

    credentials = { Authorization = "Bearer {X-Tracker-Key}" }

Each key is a header for the server, or a variable of its command. In a value, `{NAME}` stands for the
caller's credential of that name. Every command imports this module, so it imports little.
"""

import re
from collections.abc import Iterator, Mapping

# `doors` imports a name on its first use.
from manydoor import Failure, doors

_PLACEHOLDER = r"\{([A-Za-z][A-Za-z0-9_.-]*)\}"
# In a shell, `Manydoor-Token` would be MANYDOOR_TOKEN. A door keeps its own tokens out of every other header.
_OWN_CREDENTIAL = r"(?i)manydoor[_.-].*|proxy[_.-]authorization"


def credential_names(templates: Mapping[str, str]) -> tuple[str, ...]:
    """The credentials that a caller must send, for `Spec.credentials`."""
    names = (name for template in templates.values() for name in re.findall(_PLACEHOLDER, template))
    return tuple(dict.fromkeys(names))


def fill_credentials(mount: str, templates: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The headers or variables that carry a caller's credentials, which are `given` by name.

    Raises:
        Failure: One is missing, or cannot be sent. No other credential ever stands in for it.
    """
    for name in credential_names(templates):
        if not doors.checked_credential(name, given.get(name)):
            raise Failure(
                f"The mount {mount} acts as its caller, and needs your credential. Send the header "
                f"{doors.credential_header(name)}, or set the variable {doors.credential_variable(name)} in "
                "a shell or on stdio.",
                "permission_denied",
            )
    return {
        key: re.sub(_PLACEHOLDER, lambda match: given[match[1]].strip(), template)
        for key, template in templates.items()
    }


def own_credentials(templates: Mapping[str, str]) -> dict[str, str]:
    """Those of the credentials that this process's own variables hold, by name."""
    source = doors.EnvironmentCredentials()
    values = {name: (source.get(name) or "").strip() for name in credential_names(templates)}
    return {name: value for name, value in values.items() if value}


def faults_in_credentials(templates: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each mistake in the table, which starts with its key."""
    for key, template in templates.items():
        names = re.findall(_PLACEHOLDER, template)
        if not names or "${" in template:
            yield (
                f'credentials.{key} must name the caller\'s header in braces, as in "Bearer {{X-Api-Key}}". '
                "A value of your own belongs in `headers` or `env`."
            )
        for name in names:
            if re.fullmatch(_OWN_CREDENTIAL, name):
                yield (
                    f"credentials.{key} names {name}, which admits a caller to Manydoor and is never "
                    "passed on. Have callers send the server's credential in another header."
                )
