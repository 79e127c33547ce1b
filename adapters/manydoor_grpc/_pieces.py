"""Cuts a large message into pieces, since protobuf keeps every other thread waiting while it parses.

Any run of a message's fields is a message too, and merging the runs in order gives the whole.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from manydoor.doors import Tally

PIECE_BYTES = 256 * 1024

_VARINT, _LENGTH_FIRST = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
"""The size of a value, by its wire type."""
_VARINT_TYPES = (FieldDescriptor.TYPE_INT64, FieldDescriptor.TYPE_BOOL, FieldDescriptor.TYPE_ENUM)
_LONGEST_VARINT = 10
_MOST_LEVELS = 16


def pieces_of(
    message: Any, raw: memoryview, piece_bytes: int = PIECE_BYTES, level: int = 0
) -> Iterator[tuple[Any, bytes]]:
    """Yield each piece of `raw` with the part of `message` that it must be merged into, before the next."""
    merged = end = 0
    with suppress(LookupError):  # What cannot be followed is left for protobuf, as one piece.
        while end < len(raw):
            start = end
            number, body, end = _field_at(raw, start)
            is_large = piece_bytes < end - body and end <= len(raw) and level < _MOST_LEVELS
            if is_large and _holds_message(message, number):
                yield message, bytes(raw[merged:start])
                yield from pieces_of(_child(message, number), raw[body:end], piece_bytes, level + 1)
                merged = end
            elif is_large and _holds_integers(message, number):
                yield message, bytes(raw[merged:start])
                yield from ((message, run) for run in _runs(number, raw[body:end], piece_bytes))
                merged = end
            elif end - merged > piece_bytes:
                yield message, bytes(raw[merged:end])
                merged = end
    yield message, bytes(raw[merged:])


def count_messages(descriptor: Any, raw: memoryview, tally: Tally) -> None:
    """Count the messages inside one, before it is parsed. Two bytes can make each.

    Raises:
        Failure: They are too many.
        LookupError: The bytes are malformed, or hold a group, which no typed request has.
    """
    pending = [(descriptor, 0, len(raw))]
    while pending:
        descriptor, position, end = pending.pop()
        fields = _message_fields(descriptor)
        while fields and position < end:
            number, body, position = _field_at(raw, position)
            if number in fields:
                tally.add(1)
                pending.append((fields[number], body, min(position, end)))


@lru_cache(maxsize=1024)
def _message_fields(descriptor: Any) -> dict[int, Any]:
    """The type of each field that holds a message, by number. The entries of a map of scalars are none."""
    types = {field.number: field.message_type for field in descriptor.fields if field.message_type}
    return {
        number: held
        for number, held in types.items()
        if not held.GetOptions().map_entry or held.fields_by_name["value"].message_type
    }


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


def _holds_integers(message: Any, number: int) -> bool:
    field = type(message).DESCRIPTOR.fields_by_number.get(number)
    return bool(field and field.type in _VARINT_TYPES and not field.has_presence)


def _runs(number: int, packed: memoryview, piece_bytes: int) -> Iterator[bytes]:
    """Cut a packed field into shorter ones. A byte below 0x80 is the last of its integer."""
    start = 0
    while start < len(packed):
        end = min(start + piece_bytes, len(packed))
        longest = min(end + _LONGEST_VARINT, len(packed))
        while end < longest and packed[end - 1] >= 0x80:
            end += 1
        yield _varint(number * 8 + _LENGTH_FIRST) + _varint(end - start) + packed[start:end]
        start = end


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _child(message: Any, number: int) -> Any:
    """The message in a field, or a new one at the end of a repeated field."""
    held = getattr(message, type(message).DESCRIPTOR.fields_by_number[number].name)
    return held if isinstance(held, Message) else held.add()
