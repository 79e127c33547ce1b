"""Translates a server's URI templates to the core's syntax, and fills them in again."""

import re
from urllib.parse import quote, urlencode

_SERVER_VARIABLE = re.compile(r"\{(/?)(\w+)(\*?)\}")
_CORE_EXPRESSION = re.compile(r"\{([+?]?)([\w,]+)\}")


def in_core_syntax(template: str) -> str:
    """Respell `{/x}` as `/{x}`, `{/x*}` as `/{+x}` and `{x*}` as `{+x}`."""

    def respell(match: re.Match[str]) -> str:
        slash, name, star = match.groups()
        operator = "+" if star else ""
        return slash + "{" + operator + name + "}"

    return _SERVER_VARIABLE.sub(respell, template)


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
