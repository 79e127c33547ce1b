"""How JSON values cross to protobuf and back. `_layout` picks a shape for each schema."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from manydoor import Failure, parse_json
from manydoor.doors import Limits, Tally, dump_json

Convert = Callable[[Any], Any]

request_tally: ContextVar[Tally | None] = ContextVar("request_tally", default=None)
"""That of the request which is being read, if it is large. Its fields of JSON text all count there."""

_MANY_ITEMS = 10_000
_KEYS_IN_ONE_SWEEP = 1000


class Shape(NamedTuple):
    """The protobuf type of a value, and how to convert it."""

    type: str
    """A protobuf scalar, or the name of a message or enum."""
    kind: str
    """What the bytes mean. It goes into a field's number, so that a change of type cannot be misread."""
    read: Convert | None = None
    """From a request's field to a JSON value. None if they are the same."""
    write: Convert | None = None
    """From a JSON value to what a message's constructor takes. What does not fit raises one of `MISFIT`."""


class Member(NamedTuple):
    """One member of a JSON object, and the field that carries it."""

    key: str
    field_name: str
    number: int
    shape: Shape
    null_if_absent: bool


MISFIT = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What a value raises that does not fit its shape, or a schema that is malformed."""
STALE_CLIENT_HINT = "Generate the client again, from `manydoor export proto` or reflection."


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
    "bytes", "bytes", read=lambda data: b64encode(data).decode(), write=partial(b64decode, validate=True)
)


def read_json_field(field_name: str, text: str, limits: Limits) -> Any:
    """Parse the JSON text that a field holds.

    Raises:
        Failure: It is no JSON, or past the limits. The message names the field.
    """
    if tally := request_tally.get():
        tally.add_json(text)
    try:
        return parse_json(text, limits)
    except Failure as failure:
        raise Failure(f"{field_name} takes JSON text. {failure.message}", failure.code) from None


def json_text(field_name: str, limits: Limits) -> Shape:
    """Any value, as JSON text in a string. Reading it fails as `read_json_field` does."""
    read = partial(read_json_field, field_name, limits=limits)
    return Shape("string", "json", read, write=lambda value: dump_json(value).decode())


def choice(name: str, key: str, numbers: Mapping[str, int]) -> Shape:
    """One of some strings, as the enum `name`. Reading an unknown number raises `Failure`, naming `key`."""
    values = {number: value for value, number in numbers.items()}

    def read(number: int) -> str:
        if number not in values:
            raise Failure(f"{key} has no value numbered {number}. {STALE_CLIENT_HINT}", "invalid_argument")
        return values[number]

    return Shape(name, "enum", read, write=numbers.__getitem__)


def _with_pauses(items: Sequence[Any]) -> Iterable[Any]:
    """Protobuf copies a whole list in one call, but lets other threads run if a generator gives the items."""
    return items if len(items) < _MANY_ITEMS else (item for item in items)


class _PausingMap(dict[str, Any]):
    """Gives protobuf its keys from a generator, for the same reason."""

    def __iter__(self) -> Iterator[str]:
        # Keys that came from protobuf are in the order of its hash table, and it takes quadratic time to
        # insert them in that order. A map has no order of its own.
        keys = list(self.keys())
        step = len(keys) // _KEYS_IN_ONE_SWEEP + 1
        for start in range(step):
            yield from keys[start::step]


def sequence(name: str, item: Shape) -> Shape:
    """A list, as the field `items` of the message `name`."""

    def read(message: Any) -> list[Any]:
        items = message.items
        return list(map(item.read, items) if item.read else _with_pauses(items))

    def write(values: list[Any]) -> dict[str, Any]:
        return {"items": map(item.write, values) if item.write else _with_pauses(values)}

    return Shape(name, f"list<{item.kind}>", read, write)


def mapping(name: str, item: Shape) -> Shape:
    """An object with any keys, as the field `entries` of the message `name`."""

    def converted(convert: Convert | None, entries: Mapping[str, Any]) -> dict[str, Any]:
        return {key: convert(value) if convert else value for key, value in entries.items()}

    return Shape(
        name,
        f"map<{item.kind}>",
        read=lambda message: converted(item.read, message.entries),
        write=lambda values: {"entries": _PausingMap(converted(item.write, values))},
    )


class Record:
    """The shape of an object. It exists before its members do, since they may refer back to it."""

    def __init__(self, name: str) -> None:
        self.shape = Shape(name, "message", self.read, self.write)
        self._reads: dict[int, tuple[str, Convert | None]] = {}
        self._writes: dict[str, tuple[str, Convert | None]] = {}
        self._nulls: dict[str, Any] = {}

    def add(self, member: Member) -> None:
        """Have `read` and `write` carry one more member."""
        self._reads[member.number] = member.key, member.shape.read
        self._writes[member.key] = member.field_name, member.shape.write
        if member.null_if_absent:
            self._nulls[member.key] = None

    def read(self, message: Any) -> dict[str, Any]:
        """The object that a message holds. Raises `Failure` for bad JSON text or an unknown enum value."""
        values = self._nulls.copy()
        for field, value in type(message).ListFields(message):  # A field could hide the method.
            if field.number in self._reads:
                key, read = self._reads[field.number]
                values[key] = read(value) if read else value
        return values

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        """The fields for an object, without its nulls. One that does not fit raises one of `MISFIT`."""
        fields = {}
        for key, value in values.items():
            name, write = self._writes[key]
            if value is not None:
                fields[name] = write(value) if write else value
        return fields
