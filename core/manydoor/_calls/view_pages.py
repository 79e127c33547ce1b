"""The reply of a view's resource: its page, which arrives as it was written or not at all."""

from base64 import b64decode
from typing import Any

from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec
from manydoor._redaction import Redactor, refusing
from manydoor._schema.results import Encoded


def page_reply(spec: Spec, encoded: Encoded, redactor: Redactor) -> Reply:
    """Make a reply whose value is the HTML, and whose spec has the settings that came with it.

    Raises:
        Failure: The result is no page, or holds a secret. A marker in its place could break a script.
    """
    html, settings = _page_in(encoded)
    if not isinstance(html, str) or not isinstance(settings, dict | None):
        raise Failure(f"The view {spec.name} must be one HTML document, in UTF-8.", "internal")
    if settings:
        spec = spec._replace(ui=settings)
    if not spec.reveals_secrets and (place := _place_of_secret(html, spec, refusing(redactor))):
        raise Failure(
            f"The view {spec.name} was not sent, because what looks like a secret is {place}. If it is none, "
            f'add "{spec.name}" to `known_only` in [redaction]. If the page is meant to hold it, pass '
            "reveals_secrets=True to its View, or add the name to `reveal`."
        )
    return Reply(spec, html, None, False, 0)


def _place_of_secret(html: str, spec: Spec, redactor: Redactor) -> str | None:
    redacted, count = redactor.text(html)
    if count:
        pairs = enumerate(zip(html, redacted, strict=False))
        start = next((index for index, (old, new) in pairs if old != new), 0)
        before = html[:start].split("\n")
        return f"at line {len(before)}, column {len(before[-1]) + 1}"
    return "in its settings" if redactor.data(spec.ui)[1] else None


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
