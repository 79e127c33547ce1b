"""Reads JSON of which only the start is known."""

import json
from typing import Any

from manydoor_profiler._privacy.patterns import lazy_pattern

# A string, of which the closing quote may be missing, or a mark of structure.
_TOKEN = lazy_pattern(r'"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+(?P<closed>")?|[][{},]')
_CLOSERS = {"{": "}", "[": "]"}
_MAX_DEPTH = 200


def read_cut_json(text: str) -> Any:
    """Return the values that a JSON text holds before it stops. A last string is kept as far as it goes.

    Raises:
        ValueError: It is not the start of a JSON document, or it nests too deeply.
    """
    closers = ""
    last_item_end, closers_there = 0, ""
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark in _CLOSERS:
            closers = _CLOSERS[mark] + closers
            last_item_end, closers_there = token.end(), closers
            if len(closers) > _MAX_DEPTH:
                raise ValueError("The JSON nests too deeply.")
        elif mark in ("}", "]"):
            closers = closers[1:]
        elif mark == ",":
            last_item_end, closers_there = token.start(), closers
        elif not token["closed"]:
            text = text[: token.end()] + '"'
            break
    try:
        return json.loads(text + closers, strict=False)
    except ValueError:  # It stops in a key, a number or a word such as `true`.
        return json.loads(text[:last_item_end] + closers_there, strict=False)
