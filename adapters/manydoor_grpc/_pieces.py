"""Parses a large message a piece at a time, since protobuf keeps every other thread waiting while it parses.

Any run of a message's fields is a message too, and merging the runs in order gives the whole.
"""

from contextlib import suppress
from typing import Any

from google.protobuf.message import Message

PIECE_BYTES = 256 * 1024

_VARINT, _LENGTH_FIRST = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
"""The size of a value, by its wire type."""
_LONGEST_VARINT = 10
_MOST_LEVELS = 16


def merge_in_pieces(message: Any, raw: memoryview, piece_bytes: int = PIECE_BYTES, level: int = 0) -> None:
    """Do what `message.MergeFromString(raw)` does. Protobuf judges every byte, and raises `DecodeError`."""
    merge = type(message).MergeFromString  # A field could hide the method.
    merged = end = 0
    with suppress(LookupError):  # What cannot be followed is left for protobuf, as one piece.
        while end < len(raw):
            start = end
            number, body, end = _field_at(raw, start)
            is_large = piece_bytes < end - body and end <= len(raw) and level < _MOST_LEVELS
            if is_large and _holds_message(message, number):
                merge(message, bytes(raw[merged:start]))
                merge_in_pieces(_child(message, number), raw[body:end], piece_bytes, level + 1)
                merged = end
            elif end - merged > piece_bytes:
                merge(message, bytes(raw[merged:end]))
                merged = end
    merge(message, bytes(raw[merged:]))


def _field_at(raw: memoryview, position: int) -> tuple[int, int, int]:
    """A field's number, and where its body starts and ends. Only one that has a length has a body."""
    tag, position = _varint_at(raw, position)
    number, wire_type = divmod(tag, 8)
    if wire_type == _LENGTH_FIRST:
        length, position = _varint_at(raw, position)
        return number, position, position + length
    end = _varint_at(raw, position)[1] if wire_type == _VARINT else position + _FIXED_BYTES[wire_type]
    return number, end, end


def _varint_at(raw: memoryview, start: int) -> tuple[int, int]:
    if raw[start] < 0x80:
        return raw[start], start + 1
    value = 0
    for index in range(_LONGEST_VARINT):
        byte = raw[start + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise IndexError("The number has no end.")


def _holds_message(message: Any, number: int) -> bool:
    field = type(message).DESCRIPTOR.fields_by_number.get(number)
    return bool(field and field.message_type and not field.message_type.GetOptions().map_entry)


def _child(message: Any, number: int) -> Any:
    """The message in a field, or a new one at the end of a repeated field."""
    held = getattr(message, type(message).DESCRIPTOR.fields_by_number[number].name)
    return held if isinstance(held, Message) else held.add()
