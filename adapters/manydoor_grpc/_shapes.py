"""How JSON values cross to protobuf and back. `_layout` picks a shape for each schema."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from manydoor import Failure, parse_json
from manydoor.doors import Limits

Convert = Callable[[Any], Any]


class Shape(NamedTuple):
    type: str
    """A protobuf scalar, or the name of a message or enum."""
    kind: str
    """What the bytes mean. It goes into a field's number, so that a change of type cannot be misread."""
    read: Convert | None = None
    """From a request's field to a JSON value. None if they are the same."""
    write: Convert | None = None
    """From a JSON value to what a message's constructor takes. What does not fit raises one of `MISFIT`."""


class Member(NamedTuple):
    key: str
    name: str
    number: int
    shape: Shape
    null_if_absent: bool


MISFIT = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
STALE = "Generate the client again, from `manydoor export proto` or reflection."


def _double(value: float) -> float:
    if float(value) != value:
        raise ValueError("a double cannot hold this integer")
    return value


SCALARS = {
    "string": Shape("string", "string"),
    "integer": Shape("int64", "int64"),
    "number": Shape("double", "double", write=_double),
    "boolean": Shape("bool", "bool"),
}
BYTES = Shape(
    "bytes", "bytes", lambda data: b64encode(data).decode(), lambda text: b64decode(text, validate=True)
)


def json_text(place: str, limits: Limits) -> Shape:
    def read(text: str) -> Any:
        try:
            return parse_json(text, limits)
        except Failure as failure:
            raise Failure(f"{place} takes JSON text. {failure.message}", failure.code) from None

    return Shape("string", "json", read, lambda value: to_json(value).decode())


def choice(name: str, place: str, numbers: Mapping[str, int]) -> Shape:
    values = {number: value for value, number in numbers.items()}

    def read(number: int) -> str:
        if number not in values:
            raise Failure(f"{place} has no value numbered {number}. {STALE}", "invalid_argument")
        return values[number]

    return Shape(name, "enum", read, numbers.__getitem__)


def sequence(name: str, item: Shape) -> Shape:
    read, write = item.read, item.write
    return Shape(
        name,
        f"list<{item.kind}>",
        lambda message: list(map(read, message.items) if read else message.items),
        lambda values: {"items": list(map(write, values)) if write else values},
    )


def mapping(name: str, item: Shape) -> Shape:
    def each(convert: Convert | None, entries: Mapping[str, Any]) -> dict[str, Any]:
        return {key: convert(value) if convert else value for key, value in entries.items()}

    return Shape(
        name,
        f"map<{item.kind}>",
        lambda message: each(item.read, message.entries),
        lambda values: {"entries": each(item.write, values)},
    )


class Record:
    """The shape of an object. It exists before its members do, since they may refer back to it."""

    def __init__(self, name: str) -> None:
        self.shape = Shape(name, "message", self.read, self.write)
        self._reads: dict[int, tuple[str, Convert | None]] = {}
        self._writes: dict[str, tuple[str, Convert | None]] = {}
        self._nulls: dict[str, Any] = {}

    def add(self, member: Member) -> None:
        self._reads[member.number] = member.key, member.shape.read
        self._writes[member.key] = member.name, member.shape.write
        if member.null_if_absent:
            self._nulls[member.key] = None

    def read(self, message: Any) -> dict[str, Any]:
        values = self._nulls.copy()
        for field, value in type(message).ListFields(message):  # A field could hide the method.
            if field.number in self._reads:
                key, read = self._reads[field.number]
                values[key] = read(value) if read else value
        return values

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        fields = {}
        for key, value in values.items():
            name, write = self._writes[key]
            if value is not None:
                fields[name] = write(value) if write else value
        return fields
