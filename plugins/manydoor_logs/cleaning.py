"""Undo what terminals, editors and rotation do to a log's text."""

import re

# Colours and cursor movements, a window's title, and the choice of a character set. JSON escapes the first.
_ESCAPE_CODE = re.compile(
    r"(?:\x1b|(?<!\\)\\{1,2}u001b)\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]{0,200}\x07|\x1b\(B"
)
# Control characters, zero-width characters, a BOM, and bytes that were not UTF-8.
_LEADING_JUNK = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u200b-\u200f\u2060\ufeff\ufffd]+")
_LONE_RETURN = re.compile(rb"\r(?=[^\r\n])")


def clean(text: str) -> str:
    """Return text without escape codes, NULs, no-break spaces, junk at its start or its last line end."""
    if "\x00" in text:
        text = text.replace("\x00", "")
    if "\x1b" in text or "\\u001b" in text:
        text = _ESCAPE_CODE.sub("", text)
    if junk := _LEADING_JUNK.match(text):
        text = text[junk.end() :]
    return with_plain_spaces(text).rstrip("\r\n")


def with_plain_spaces(text: str) -> str:
    """Return text with a space for each no-break space."""
    return text if text.isascii() else text.replace("\xa0", " ").replace("\u202f", " ")


def with_line_feeds(data: bytes) -> bytes:
    """Return bytes of the same length, with a line feed for each carriage return that ends a line alone."""
    return _LONE_RETURN.sub(b"\n", data) if b"\r" in data else data
