"""Reads a text as base64 and as hex, since an encoded secret is as usable as a plain one."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from manydoor.schemas import decode_base64

# The shortest runs are those that can hold a secret of four characters.
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{6,}")
_HEX = re.compile(r"[0-9A-Fa-f]{8,}")
_LINE_BREAK = re.compile(r"\r?\n")
_BETWEEN_HEX_PAIRS = re.compile(r"(?<=\b[0-9A-Fa-f]{2})[ :-](?=[0-9A-Fa-f]{2}\b)")
_BASE64_GROUP = 4


def decodings(text: str) -> list[str]:
    """Return what the parts of a text may stand for, under one or two layers of encoding.

    Most of it is noise, because plain words are valid base64 too.
    """
    once = dict.fromkeys(_decoded_runs(text))
    twice = dict.fromkeys(_decoded_runs(" ".join(once)))
    return list(once | twice)


def _decoded_runs(text: str) -> Iterator[str]:
    text = unquote(text)
    # A line break may be the end of a run, or only the wrapping of a long one.
    for form in dict.fromkeys((text, _LINE_BREAK.sub("", text))):
        # A run may begin with characters that are no part of the encoding, so each alignment is tried.
        for run in _BASE64.findall(form):
            for start in range(_BASE64_GROUP):
                yield _from_base64(run[start:])
        for run in _HEX.findall(_BETWEEN_HEX_PAIRS.sub("", form)):
            yield _from_hex(run)
            yield _from_hex(run[1:])


def _from_base64(digits: str) -> str:
    if len(digits) % _BASE64_GROUP == 1:  # One digit is less than a byte.
        digits = digits[:-1]
    return decode_base64(digits).decode(errors="replace")


def _from_hex(digits: str) -> str:
    if len(digits) % 2:
        digits = digits[:-1]
    return bytes.fromhex(digits).decode(errors="replace")
