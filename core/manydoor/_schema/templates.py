"""URI templates: `{x}` is one segment, `{+x}` a path, and a closing `{?x,y}` the query.

A resource with no typed function may have any other template of RFC 6570 too, and then gets the whole URI.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import parse_qsl, quote, unquote

from manydoor._model.errors import Failure
from manydoor._model.spec import Spec
from manydoor._schema.uri_pattern import UriPattern

_VARIABLE = r"\{(\+?)(\w+)\}"
_WHOLE_URI = "whole-uri"  # No variable of a `Template` can have this name.
_SCHEME = r"[^:/]+:"
_ABSOLUTE_PATH = r"[/\\]|[A-Za-z]:[/\\]"


def quote_uri(uri: str) -> str:
    """Percent-encode what a URI may not hold, leaving template syntax and existing escapes."""
    return quote(uri, safe="%:/?#[]@!$&'()*+,;={}", errors="replace")


class Template:
    """A resource's URI template.

    Raises:
        ValueError: It is outside the syntax above, or could match a URI in several ways.
    """

    def __init__(self, template: str) -> None:
        path, _, query = template.partition("{?")
        # Splitting gives the text before each variable, its "+" or "", its name, and the text at the end.
        pieces = re.split(_VARIABLE, path)
        literals, operators = pieces[::3], pieces[1::3]
        self.path = pieces[2::3]
        """The names of the variables before the query."""
        self.query = query.removesuffix("}").split(",") if query else []
        """The names of the query's variables."""

        has_stray_brace = re.search("[{}]", "".join(literals))
        if has_stray_brace or not all(map(str.isidentifier, self.query)):
            raise ValueError("write each variable of the URI as {x}, {+x} or a closing {?x,y}")
        separators = literals[1:-1]
        if operators.count("+") > 1 or not all(separators):
            raise ValueError("keep the URI's variables apart, and use at most one {+x}")
        self._pattern = _compile(literals, operators)

    def match(self, uri: str) -> dict[str, str] | None:
        """Return the variables, each decoded once, or None if `uri` is not of this template.

        Raises:
            Failure: With `invalid_argument`, if a variable is given twice or could leave a folder.
        """
        path, query = uri, ""
        if self.query:
            path, _, query = uri.partition("?")
        found = self._pattern.fullmatch(quote_uri(path))
        if found is None:
            return None
        values = dict(zip(self.path, map(unquote, found.groups()), strict=True))
        for name, value in parse_qsl(query, keep_blank_values=True):
            if name in values:
                raise Failure(f"The URI gives {name} twice. Write a list as JSON text.", "invalid_argument")
            if name == _WHOLE_URI:
                raise Failure(f"The URI cannot give {name}.", "invalid_argument")
            values[name] = value
        for name, value in values.items():
            _check_stays_in_folder(name, value)
        return values


class WholeUriTemplate:
    """Any template of RFC 6570. Many cannot be read back into their variables, so it has one: `whole-uri`.

    Raises:
        ValueError: It is not valid.
    """

    path = (_WHOLE_URI,)
    query = ()

    def __init__(self, template: str) -> None:
        self._pattern = UriPattern(template)

    def match(self, uri: str) -> dict[str, str] | None:
        """Return `uri` as it is, or None if it is not of this template.

        Raises:
            Failure: With `invalid_argument`, if a value has an undeclared name or could leave a folder.
        """
        values = self._pattern.values_in(quote_uri(uri))
        if values is None:
            return None
        for value in values:
            _check_stays_in_folder("A value in the URI", unquote(value))
        return {_WHOLE_URI: uri}


def _compile(literals: list[str], operators: list[str]) -> re.Pattern[str]:
    pattern = re.escape(literals[0])
    if re.fullmatch(_SCHEME, literals[0]):
        # `docs:{+path}` has no authority, so it leaves `docs://guide` to other resources.
        pattern += "(?!//)"
    for position, operator in enumerate(operators, start=1):
        following = re.escape(literals[position])
        if operator == "+":
            pattern += f"([^?#]+){following}"
        else:
            # The group is atomic, which keeps a long URI from backtracking across variables.
            end = "$" if position == len(operators) else ""
            pattern += f"(?>([^/?#]+?){following}{end})"
    return re.compile(pattern)


def _check_stays_in_folder(name: str, value: str) -> None:
    segments = re.split(r"[/\\]", value)
    if ".." in segments or re.match(_ABSOLUTE_PATH, value) or "\0" in value:
        raise Failure(f"{name} must not hold '..' or an absolute path.", "invalid_argument")


@lru_cache(maxsize=4096)
def template_of(uri: str) -> Template | WholeUriTemplate:
    """Return the template of a URI, compiled once. Raises `ValueError` if RFC 6570 does not allow it."""
    try:
        return Template(uri)
    except ValueError:
        return WholeUriTemplate(uri)


def match_resource(uri: str, specs: Sequence[Spec]) -> tuple[str, dict[str, str]] | None:
    """Return the name of the resource that serves `uri`, and its variables. A fixed URI beats a template.

    Raises `Failure` as `Template.match` does.
    """
    decoded = unquote(uri)
    for spec in specs:
        if spec.uri and not spec.is_template and unquote(spec.uri) == decoded:
            return spec.name, {}
    for spec in specs:
        if not (spec.uri and spec.is_template):
            continue
        try:
            template = template_of(spec.uri)
        except ValueError:
            continue  # The listing reports it.
        variables = template.match(uri)
        if variables is not None:
            return spec.name, variables
    return None
