"""Parses long JSON text a piece at a time, since a parser keeps every other thread waiting while it runs.

The text is cut at commas. Each piece is made a document of its own: the containers that are open at its
start are opened again, and those that are open at its end are closed. The parser still judges every byte.

    [[1, 2, 3], 4]    is parsed as    [[1, 2, END], END]    and    [[0, 3], 4]
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from manydoor._model.weight import PIECE_BYTES

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_LIST, _OBJECT = b"[{"
_DEEPEST = 1000  # The parser gives up long before this.
_POSITION = r" at line \d+ column \d+$"


def parse_in_pieces(raw: bytes, parse: Callable[[bytes], Any], piece_bytes: int = PIECE_BYTES) -> Any:
    """Return what `parse(raw)` would, but give `parse` only about `piece_bytes` of JSON text at a time.

    Raises:
        ValueError: `parse` refused a piece. The message gives that range of bytes.
    """
    if len(raw) <= piece_bytes:
        return parse(raw)
    mark = os.urandom(16).hex()  # No text can foresee it, so it is never mistaken for a key or an item.
    resumed_key = f"{mark} resumed"
    openings = {_LIST: "[", _OBJECT: f'{{"{resumed_key}":'}
    closings = {_LIST: f',"{mark}"]', _OBJECT: f',"{mark}":0}}'}
    start, opening = 0, b""
    whole: Any = None
    unfinished: list[Any] = []
    for end, brackets in _cuts(raw, piece_bytes):
        closing = "".join(closings[bracket] for bracket in reversed(brackets)).encode()
        try:
            piece = parse(b"".join((opening, memoryview(raw)[start:end], closing)))
        except ValueError as error:
            raise ValueError(f"{re.sub(_POSITION, '', str(error))} between bytes {start} and {end}") from None
        if start == 0:
            whole = piece
        left_open = _unmark(piece, len(brackets), mark)
        for level, container in enumerate(unfinished):
            if level < len(left_open) and left_open[level] is piece:
                left_open[level] = container
            piece = _continue(container, piece, resumed_key)
        unfinished = left_open
        start, opening = end, "".join(openings[bracket] for bracket in brackets).encode() + b"0"
    return whole


def count_containers(raw: bytes, piece_bytes: int = PIECE_BYTES) -> int:
    """How many lists and objects JSON text holds. It is not parsed, so it need not be valid."""
    count, position, in_string = 0, 0, False
    while position < len(raw):
        outline, in_string = _without_strings(raw[position : position + piece_bytes], in_string)
        count += outline.count(b"[") + outline.count(b"{")
        position += len(outline)
    return count


def _cuts(raw: bytes, piece_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Yield where each piece ends, with the brackets that are open there."""
    position, in_string = 0, False
    brackets = bytearray()
    while position + piece_bytes < len(raw) and len(brackets) < _DEEPEST:
        outline, in_string = _without_strings(raw[position : position + piece_bytes], in_string)
        comma = outline.rfind(b",", 1)
        if comma > 0:
            outline, in_string = outline[:comma], False
        _follow_brackets(outline, brackets)
        position += len(outline)
        if comma > 0:
            yield position, bytes(brackets)
    yield len(raw), b""


def _without_strings(text: bytes, in_string: bool) -> tuple[bytes, bool]:
    """Blank out what is in quotes, and say whether the text ends in a string. Positions stay as they are."""
    if in_string and b'"' not in text and not text.endswith(b"\\"):
        return bytes(len(text)), True
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        if text.endswith(b"\\"):
            text += b"_"  # It stands for the escaped character, which comes next.
    parts = text.split(b'"')
    strings = slice(0 if in_string else 1, None, 2)
    parts[strings] = map(bytes, map(len, parts[strings]))
    has_odd_quotes = len(parts) % 2 == 0
    return b'"'.join(parts), in_string != has_odd_quotes


def _follow_brackets(outline: bytes, brackets: bytearray) -> None:
    """Update the open `brackets`. One that closes the wrong kind is for the parser to refuse."""
    for bracket in outline.translate(None, _NOT_BRACKETS).replace(b"[]", b"").replace(b"{}", b""):
        if bracket in (_LIST, _OBJECT):
            brackets.append(bracket)
        elif brackets:
            brackets.pop()


def _unmark(piece: Any, depth: int, mark: str) -> list[Any]:
    """Take the marks off the containers that a piece leaves open, and return those, outermost first."""
    left_open = []
    candidates = [piece]
    for _ in range(depth):
        # It is the last value, unless its key has come before.
        container = next(value for value in reversed(candidates) if _is_marked(value, mark))
        left_open.append(container)
        if isinstance(container, dict):
            del container[mark]
            candidates = list(container.values())
        else:
            container.pop()
            candidates = container
    return left_open


def _is_marked(value: Any, mark: str) -> bool:
    if isinstance(value, dict):
        return mark in value
    return isinstance(value, list) and value[-1:] == [mark]


def _continue(container: Any, rest: Any, resumed_key: str) -> Any:
    """Add `rest` to a container, apart from its first member, which continues the next level."""
    if isinstance(container, dict):
        inner = rest.pop(resumed_key)
        container.update(rest)
    else:
        inner = rest.pop(0)
        container.extend(rest)
    return inner
