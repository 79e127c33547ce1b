"""An API's answer as a tool's result, or as a failure with the API's own message."""

from contextlib import suppress
from email.message import Message
from functools import partial
from http import HTTPStatus
from typing import Any

from pydantic_core import from_json

from manydoor import Audio, Code, Failure, File, Image, Redactor, Text, WithContent
from manydoor.doors import parse_in_pieces
from manydoor_mounts._openapi import media
from manydoor_mounts._openapi.client import Answer
from manydoor_mounts._openapi.model import SAFE_METHODS
from manydoor_mounts._quoting import quote_error

_CODES: dict[int, Code] = {
    **dict.fromkeys((400, 422), "invalid_argument"),
    **dict.fromkeys((401, 403), "permission_denied"),
    **dict.fromkeys((404, 410), "not_found"),
    **dict.fromkeys((408, 504), "timeout"),
    413: "too_large",
    **dict.fromkeys((429, 502, 503), "unavailable"),
}
# These say that a write was done, and where to look next. Other redirects ask for it to be sent again.
_SEE_ELSEWHERE = (302, 303)
_NOT_MODIFIED = 304
_REFUSED = (401, 403)


def is_failure(answer: Answer) -> bool:
    """Whether the API did not do what was asked."""
    response = answer.response
    if answer.redirect:
        return response.request.method not in SAFE_METHODS and response.status_code not in _SEE_ELSEWHERE
    return not (response.is_success or response.status_code == _NOT_MODIFIED)


def failure_of(mount: str, answer: Answer, advice: str, redactor: Redactor) -> Failure:
    """The failure for an error. `advice` is added if the API wants a credential."""
    response = answer.response
    status = response.status_code
    sentences = [f"The API of the mount {mount} answered HTTP {_with_phrase(status)}."]
    if answer.redirect:
        sentences.append("That is a redirect, which only a read follows. Check the mount's `url`.")
    if answer.was_redirected:
        sentences.append("That was after a redirect, which no credential follows.")
    elif advice and status in _REFUSED:
        sentences.append(advice)
    wait = response.headers.get("retry-after", "")
    if wait.isascii() and wait.isdigit():
        sentences.append(f"It asks for a wait of {wait[:10]} seconds.")
    said = f"Location: {answer.redirect}" if answer.redirect else _error_text(answer)
    sentences.append(quote_error(said, None, redactor))
    return Failure(" ".join(sentences), _CODES.get(status, "failed"))


def result_of(answer: Answer) -> Any:
    """The result of a call that succeeded: data, text or a block of content, or else the status."""
    response = answer.response
    if response.request.method == "HEAD" or (response.request.method == "OPTIONS" and not answer.body):
        headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}
        return {"status": response.status_code, "headers": headers}
    if answer.redirect or not answer.body:
        location = answer.redirect or response.headers.get("location")
        return {"status": response.status_code} | ({"location": str(location)} if location else {})
    value = _value_of(answer)
    next_page = response.links.get("next", {}).get("url")
    if not next_page:
        return value
    note = Text(f"(This is one page. The next is at {next_page})")
    return [value, note] if isinstance(value, (File, Image, Audio)) else WithContent(value, [note])


def _value_of(answer: Answer) -> Any:
    headers, body = answer.response.headers, answer.body
    media_type = media.essence(headers.get("content-type", ""))
    text = _text_of(answer) if not media_type or media.is_text(media_type) else None
    if text is not None and (not media_type or media.is_json(media_type)):
        with suppress(ValueError):  # What is not JSON after all, such as a line for each event, stays text.
            return _parsed(text)
    disposition = Message()
    disposition["content-disposition"] = headers.get("content-disposition", "")
    file_name = disposition.get_filename()
    if text is not None and not file_name:
        return text
    # An image is never redacted, so one that is text, as SVG is, stays a file.
    if media_type.startswith("image/") and not media.is_text(media_type):
        return Image(body, media_type)
    if media_type.startswith("audio/"):
        return Audio(body, media_type)
    return File(body if text is None else text, media_type or None, file_name)


def _text_of(answer: Answer) -> str | None:
    """The body as text, or None if it is not in the character set that it should be in."""
    with suppress(UnicodeError, LookupError):
        return answer.body.decode(answer.response.charset_encoding or "utf-8")
    return None


def _parsed(text: str) -> Any:
    raw = text.removeprefix("\ufeff").encode()
    return parse_in_pieces(raw, partial(from_json, allow_inf_nan=False, cache_strings="keys"))


def _error_text(answer: Answer) -> str:
    return (_text_of(answer) or answer.body.decode(errors="replace")).strip()


def _with_phrase(status: int) -> str:
    """A status with its standard phrase. The server's own is not used, since it would not be fenced."""
    with suppress(ValueError):
        return f"{status} {HTTPStatus(status).phrase}"
    return str(status)
