"""`${VAR}` in the config's tables, and the secrets that those tables hold.

Every command imports this module, so it imports little.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from manydoor._model.errors import Failure
from manydoor._redaction import Redactor, Rules
from manydoor._redaction.known import STOCK_PASSWORDS

_VARIABLE = r"(?P<dollars>\$+)\{(?P<name>[A-Za-z_]\w*)\}"
_AUTH_SCHEME = r"(?i)^(bearer|basic|token) +"
_URL_PASSWORD = r"://[^/:@\s]*:([^/\s]+)@"
_URL_PARAMETER = r"[?&]([\w.-]+)=([^&#\s]+)"
# A known secret is replaced wherever it turns up, so it must not be something that ordinary text holds.
_SHORTEST_SECRET = 8
_SHORTEST_CONCEALED = 4


def expand_variables(value: Any, *, unset: str | None = None, templates: bool = False) -> Any:
    """Replace each `${VAR}` by that environment variable, in a string or at any depth of tables and lists.

    `$${VAR}` gives the text `${VAR}`. Keys, and the variables' own values, are left as they are.

    Args:
        value: Part of the config.
        unset: What stands for a variable that is not set. By default that is an error.
        templates: Whether the text may be a template of its own, as the log format `${message}` is. A name
            that is not all in capitals then stays as it is written, unless a variable has that name.

    Raises:
        Failure: `unavailable`, naming a variable that is not set.
    """

    def replace(match: re.Match[str]) -> str:
        name = match["name"]
        escaped_dollars, is_variable = divmod(len(match["dollars"]), 2)
        text = os.environ.get(name, unset) if is_variable else "{" + name + "}"
        if text is None and templates and not name.isupper():
            return match[0]
        if text is None:
            raise Failure(
                f"It needs the environment variable {name}, which is not set. "
                f"To mean the text itself, write $${{{name}}}.",
                "unavailable",
            )
        return "$" * escaped_dollars + text

    if isinstance(value, str):
        return re.sub(_VARIABLE, replace, value) if "${" in value else value
    if isinstance(value, Mapping):
        return {key: expand_variables(item, unset=unset, templates=templates) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(expand_variables(item, unset=unset, templates=templates) for item in value)
    return value


def variables_in(table: Any) -> set[str]:
    """The names that part of the config spells as `${VAR}`."""
    return {match["name"] for _, text in _strings(table) for match in re.finditer(_VARIABLE, text)}


def conceal_variables(message: str, table: Any) -> str:
    """Put `${VAR}` back wherever `message` quotes a variable that `table` uses. Any of them may be secret."""
    spellings = {os.environ.get(name, ""): "${" + name + "}" for name in variables_in(table)}
    for value in sorted(spellings, key=len, reverse=True):
        if len(value) >= _SHORTEST_CONCEALED:
            message = message.replace(value, spellings[value])
    return message


def secrets_in(table: Any, rules: Rules) -> list[str]:
    """The secret values in part of the config, with its variables expanded.

    They are the values under a secret's name, and a URL's password and secret parameters.
    `rules` says which further names are those of secrets.
    """
    named = list(_strings(expand_variables(table, unset="")))
    if not named:
        return []
    found = []
    for url in [text for _, text in named if "://" in text]:
        from urllib.parse import unquote

        for password in re.findall(_URL_PASSWORD, url):
            found += [password, unquote(password)]
        for key, text in re.findall(_URL_PARAMETER, url):
            named += [(key, text), (key, unquote(text))]
    names = Redactor(Rules(keys=rules.keys, keep=rules.keep))
    found += [re.sub(_AUTH_SCHEME, "", text).strip() for key, text in named if names.is_secret_key(key)]
    return [text for text in found if len(text) >= _SHORTEST_SECRET and text not in STOCK_PASSWORDS]


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield every string in `value`, after the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, Mapping):
        for inner_key, item in value.items():
            yield from _strings(item, inner_key)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _strings(item, key)
