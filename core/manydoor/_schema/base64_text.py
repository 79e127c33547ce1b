"""Reads base64 as senders really write it."""

from base64 import b64decode
from string import whitespace

_WITHOUT_WHITESPACE = str.maketrans("", "", whitespace)


def decode_base64(text: str) -> bytes:
    """Decode base64 of either alphabet, with or without padding and line breaks.

    Raises:
        ValueError: It holds any other character. To skip that would garble the data.
    """
    digits = text.translate(_WITHOUT_WHITESPACE).rstrip("=")
    padding = "=" * (-len(digits) % 4)
    return b64decode(digits + padding, altchars=b"-_", validate=True)
