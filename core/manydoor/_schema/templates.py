"""URI templates: `{x}` is one segment, `{+x}` a path, and a closing `{?x,y}` the query."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import parse_qsl, quote, unquote

from manydoor._model.errors import Failure
from manydoor._model.spec import Spec


def listed(uri: str) -> str:
    """Percent-encode what a URI may not hold, leaving template syntax and existing escapes."""
    return quote(uri, safe="%:/?#[]@!$&'()*+,;={}", errors="replace")


class Template:
    """Raises `ValueError` for a template outside that syntax."""

    def __init__(self, template: str) -> None:
        path, _, query = template.partition("{?")
        self.query = query.removesuffix("}").split(",") if query else []
        pieces = re.split(r"\{(\+?)(\w+)\}", path)
        literals, wide, self.path = pieces[::3], pieces[1::3], pieces[2::3]
        if re.search("[{}]", "".join(literals)) or not all(map(str.isidentifier, self.query)):
            raise ValueError("write each variable of the URI as {x}, {+x} or a closing {?x,y}")
        if wide.count("+") > 1 or not all(literals[1:-1]):
            raise ValueError("keep the URI's variables apart, and use at most one {+x}")
        pattern = re.escape(literals[0])
        for at, literal in enumerate(map(re.escape, literals[1:])):
            end = "$" if at == len(wide) - 1 else ""
            # Atomic groups keep a long URI from backtracking across variables.
            pattern += f"([^?#]+){literal}" if wide[at] else f"(?>([^/?#]+?){literal}{end})"
        self._pattern = re.compile(pattern)

    def match(self, uri: str) -> dict[str, str] | None:
        """Return the variables, each decoded once. Raises `Failure` if one could leave a folder."""
        path, _, query = uri.partition("?") if self.query else (uri, "", "")
        if not (found := self._pattern.fullmatch(listed(path))):
            return None
        values = dict(zip(self.path, map(unquote, found.groups()), strict=True))
        for name, value in parse_qsl(query, keep_blank_values=True):
            if name in values:
                raise Failure(f"The URI gives {name} twice. Write a list as JSON text.", "invalid_argument")
            values[name] = value
        for name, value in values.items():
            if ".." in re.split(r"[/\\]", value) or re.match(r"[/\\]|[A-Za-z]:[/\\]", value) or "\0" in value:
                raise Failure(f"{name} must not hold '..' or an absolute path.", "invalid_argument")
        return values


@lru_cache(maxsize=4096)
def template_of(uri: str) -> Template:
    return Template(uri)


def match_resource(uri: str, specs: Sequence[Spec]) -> tuple[str, dict[str, str]] | None:
    """Return the name of the resource that serves `uri`, and its variables. A fixed URI beats a template."""
    decoded = unquote(uri)
    for spec in specs:
        if spec.uri and not spec.is_template and unquote(spec.uri) == decoded:
            return spec.name, {}
    for spec in specs:
        try:
            template = template_of(spec.uri) if spec.uri and spec.is_template else None
        except ValueError:
            continue  # The listing reports it.
        if template and (variables := template.match(uri)) is not None:
            return spec.name, variables
    return None
