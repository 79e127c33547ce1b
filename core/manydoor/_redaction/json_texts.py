"""Reads and writes JSON in short calls, since no other thread runs during a call into `json`."""

import gc
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from manydoor._redaction.spans import Span
from manydoor._redaction.stretches import STRETCH

_LONGEST_IN_ONE_CALL = 1_000_000
_MOST_ITEMS_IN_ONE_CALL = 50_000
_BATCH = 1000
_LONGEST_WORD = len("-Infinity")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def may_be_document(text: str) -> bool:
    """Whether a text ends as a JSON list or object does, and has no mistake in its first stretch."""
    if text[:1] not in "{[" or not text.rstrip().endswith(("}", "]")):
        return False
    try:
        json.loads(text[:STRETCH])
    except json.JSONDecodeError as error:
        is_at_the_cut = error.pos >= STRETCH - _LONGEST_WORD or error.msg.startswith("Unterminated")
        return len(text) > STRETCH and is_at_the_cut
    except (ValueError, RecursionError):
        return False
    return True


def parse(text: str) -> Any:
    """As `json.loads`."""
    if len(text) <= _LONGEST_IN_ONE_CALL:
        return json.loads(text)
    decoder = json.JSONDecoder()
    decoder.scan_once = py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


def searchable_text(value: Any) -> str:
    """A value's JSON. That of a large value is the JSON of its parts, one after another.

    Raises:
        TypeError: The value holds something that is not JSON.
    """
    return _encode(value) if _is_small(value) else "".join(_parts(value))


def _parts(value: Any) -> Iterator[str]:
    if not isinstance(value, (dict, list, tuple)) or _is_small(value):
        yield _encode(value)
    elif isinstance(value, dict) and len(value) == 1:
        yield _encode(dict.fromkeys(value))
        yield from _parts(*value.values())
    elif len(value) == 1:
        yield from _parts(value[0])
    else:
        kind, items = (dict, iter(value.items())) if isinstance(value, dict) else (list, iter(value))
        size = min(_BATCH, len(value) // 2)
        while batch := kind(islice(items, size)):
            yield from _parts(batch)


def _is_small(value: Any) -> bool:
    # The collector's view of what containers hold is the only quick way to count a level at a time.
    if isinstance(value, (dict, list, tuple)) and len(value) > _MOST_ITEMS_IN_ONE_CALL:
        return False
    level, count = [value], 0
    while level := gc.get_referents(*level):
        count += len(level)
        if count > _MOST_ITEMS_IN_ONE_CALL:
            return False
    return True


class Strings:
    """The strings of a JSON text, keys included."""

    def __init__(self, encoded: str) -> None:
        self._encoded = encoded
        self._quotes = _without_escaped_quotes(encoded) if "\\" in encoded else encoded

    def spans(self) -> Iterator[Span]:
        """Where each is, without its quotes."""
        end = -1
        while (start := self._quotes.find('"', end + 1) + 1) and (end := self._quotes.find('"', start)) >= 0:
            yield start, end

    def at(self, positions: Iterable[int]) -> dict[str, None]:
        """Those that the positions are in, each once. The positions are in order."""
        raw_strings: dict[str, None] = {}
        quotes, end = self._quotes, 0
        for position in positions:
            if position >= end:
                end = quotes.find('"', position)
                if end < 0:
                    break
                raw_strings[self._encoded[quotes.rfind('"', 0, position) + 1 : end]] = None
        return {json.loads(f'"{raw}"') if "\\" in raw else raw: None for raw in raw_strings}


def strings_of(value: Any) -> Iterator[str]:
    """The strings of a parsed value, keys included, in the order of its text."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings_of(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_of(item)


def _without_escaped_quotes(encoded: str) -> str:
    """A text of the same length, in which each quote begins or ends a string."""
    stretches, start = [], 0
    while start < len(encoded):
        stretch = encoded[start : start + STRETCH].replace("\\\\", "..").replace('\\"', "..")
        if len(stretch) == STRETCH:
            stretch = stretch.removesuffix("\\")  # What it escapes is in the next stretch.
        stretches.append(stretch)
        start += len(stretch)
    return "".join(stretches)
