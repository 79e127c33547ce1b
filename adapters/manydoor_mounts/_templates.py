"""Gives a server's URI templates to the core, and fills in those that it has read variables from."""

import re
from urllib.parse import quote, urlencode

_WILDCARD = re.compile(r"\{(\w+)\*\}")
_CORE_EXPRESSION = re.compile(r"\{([+?]?)([\w,]+)\}")


def in_core_syntax(template: str) -> str:
    """Respell `{x*}` as `{+x}`, since servers such as FastMCP mean a path by it."""
    return _WILDCARD.sub(r"{+\1}", template)


def expand(template: str, values: dict[str, str]) -> str:
    """Fill in a template of the core's syntax.

    Unlike RFC 6570's `{+x}`, this escapes `%`, so the server gets the value that the core checked.
    """

    def fill(match: re.Match[str]) -> str:
        operator, variables = match.groups()
        if operator == "?":
            given = {name: values[name] for name in variables.split(",") if name in values}
            return f"?{urlencode(given, quote_via=quote)}" if given else ""
        return quote(values[variables], safe="/:@" if operator == "+" else "")

    return _CORE_EXPRESSION.sub(fill, template)
