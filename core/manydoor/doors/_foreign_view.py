"""Makes another server's view work behind Manydoor, which renames its tools and marks their results."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files

from manydoor._model.spec import Spec

# Anything before the doctype but space and comments would put the page in quirks mode.
_PROLOGUE = re.compile(r"\ufeff?(?>\s+|<!--.*?-->)*+<!doctype[^>]*>", re.IGNORECASE | re.DOTALL)


def adapt_view(html: str, uri: str, tools: Mapping[str, Spec], uri_prefix: str) -> str:
    """Put a script at the start of a page, which translates between the page and its host.

    The page calls tools and reads resources by the names that its own server has for them. It gets their
    results without the fence, the notice and the `result` key that are added for a model.

    Args:
        html: The page, as its server gave it.
        uri: The view's URI here.
        tools: By the server's name for each tool, its spec here, with the plugin's prefix in the name.
        uri_prefix: What stands here before the URIs of the server's resources, such as `maps:`.
    """
    settings = {
        "names": {name: spec.name for name, spec in tools.items()},
        "untyped": [name for name, spec in tools.items() if not spec.output_schema],
        "opensUntyped": any(spec.view == uri and not spec.output_schema for spec in tools.values()),
        "uriPrefix": uri_prefix,
    }
    # Without a "<", no name can end the element that holds it.
    argument = json.dumps(json.dumps(settings)).replace("<", "\\u003c")
    source = files("manydoor.doors").joinpath("_foreign_view.js").read_text("utf-8")
    script = f'<meta charset="utf-8"><script>(\n{source})(JSON.parse({argument}))</script>'
    prologue = _PROLOGUE.match(html)
    start = prologue.end() if prologue else 0
    return html[:start] + script + html[start:]
