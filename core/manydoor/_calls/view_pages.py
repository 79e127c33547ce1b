"""The reply of a view's resource: its page, which arrives as it was written or not at all."""

import json
from base64 import b64decode
from typing import Any

from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec
from manydoor._redaction import Redactor, refusing
from manydoor._schema.results import Encoded


def page_reply(spec: Spec, encoded: Encoded, redactor: Redactor) -> Reply:
    """Make a reply whose value is the HTML, and whose spec has the settings that came with it.

    Only known secrets are looked for, since a script is full of what looks like one, such as `token=a`.

    Raises:
        Failure: The result is no page, or holds a known secret. A marker in its place could break a script.
    """
    html, settings = _page_in(encoded)
    if not isinstance(html, str) or not isinstance(settings, dict | None):
        raise Failure(f"The view {spec.name} must be one HTML document, in UTF-8.", "internal")
    if settings:
        spec = spec._replace(ui=settings)
    if not spec.reveals_secrets:
        known = refusing(redactor.known_only)
        if known.text(html)[1] or known.text(json.dumps(spec.ui))[1]:
            raise Failure(
                f"The view {spec.name} holds a secret from the environment, .env, the config or the caller, "
                "so it was not sent. If the page is meant to hold it, pass reveals_secrets=True to its View, "
                f'or add "{spec.name}" to `reveal` in [redaction].'
            )
    return Reply(spec, html, None, False, 0)


def _page_in(encoded: Encoded) -> tuple[Any, Any]:
    """The HTML and any settings of a result that is text, one block, or `{"html", "ui"}`."""
    match encoded.value:
        case {"text": text} if encoded.is_content:
            return text, None
        case {"data": data} if encoded.is_content:
            try:
                return b64decode(data).decode("utf-8-sig"), None
            except UnicodeDecodeError:
                return None, None
        case {"html": html}:
            return html, encoded.value.get("ui")
    return encoded.value, None
