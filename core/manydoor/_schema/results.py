"""Turns what a function returned into checked JSON or content blocks, within the limits."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import to_json

from manydoor._model.config import Limits
from manydoor._model.content import Content, File, Message, Text, WithContent
from manydoor._model.errors import Failure, dotted
from manydoor._model.gathering import gather
from manydoor._model.limits import check_depth, too_deep, too_large
from manydoor._model.pauses import dump_json
from manydoor._model.spec import Schema, Spec
from manydoor._model.weight import needs_pauses, pieces
from manydoor._schema.checking import Checker
from manydoor._schema.dumped import SCALARS, Dumped, Misfit
from manydoor._schema.ported import from_ported, ported_name
from manydoor._schema.result_types import ResultType, result_type
from manydoor._schema.walk import alternatives, fixed_items, subschemas

_ALWAYS_DATA = SCALARS | {dict}
_BASE64 = r"[A-Za-z0-9+/]*={0,2}"
# How pydantic says that a value holds itself, or nests past its own limit.
_TOO_DEEP = "Circular reference|depth exceeded|RecursionError"
_TEXT_TYPE = r"(?i)^text/|[/+](json|xml|yaml)\b|/(x-)?(jsonl|ndjson|yaml|toml|javascript|sql|sh)\b|charset="
_MOST_BYTES_PER_CHARACTER = 6  # As in `\u001b`.


class Encoded(NamedTuple):
    """A result as a JSON value and as its text, before redaction."""

    value: Any
    json: str | None
    """None for a string, whose JSON text most doors never need."""
    is_content: bool
    content: tuple[dict[str, str], ...] = ()
    """The content blocks that came beside data."""
    binary: frozenset[str] = frozenset()
    """The strings in `value`, or the `data` of a block, that are the base64 of bytes and never redacted."""


class Encoder:
    """Encodes the results of one capability."""

    def __init__(self, spec: Spec, result_type: ResultType, limits: Limits) -> None:
        self._spec = spec
        self._type = result_type
        self._limits = limits

    def __call__(self, result: Any, pauses: bool = False) -> Encoded:
        """Encode a result. One that is encoded already, as by a worker process, is returned as it is.

        With `pauses`, other threads get their turn meanwhile.

        Raises:
            Failure: With `internal` if it breaks its type, and with `too_large` if it breaks a limit.
            ValueError: The result's own serializer or iterator raised it. Other errors pass through too.
        """
        if isinstance(result, Encoded):
            return result
        try:
            return self._encode(result, pauses)
        except Misfit as misfit:
            raise Failure(f"{self._spec.name} returned a wrong result: {misfit}.", "internal") from None
        except RecursionError:
            raise too_deep("result", self._limits) from None
        except ValueError as error:
            if re.search(_TOO_DEEP, str(error)):
                raise too_deep("result", self._limits) from None
            raise

    @cached_property
    def choices(self) -> frozenset[str]:
        """The schema's enum values, which redaction must leave alone."""
        nodes = subschemas(self._spec.output_schema or {})
        values = (value for node in nodes for value in node.get("enum", ()))
        return frozenset(value for value in values if isinstance(value, str))

    def _encode(self, result: Any, pauses: bool) -> Encoded:
        if type(result) in _ALWAYS_DATA and self._spec.kind != "prompt":
            return self._within_limits(self._dump(result, pauses), is_content=False)
        if isinstance(result, Iterator):
            result = gather(result, self._limits)
        result = self._without_ported(result)
        if isinstance(result, WithContent):
            return self._with_content(result, pauses)
        if self._spec.kind == "resource" and isinstance(result, bytes):
            return self._resource_bytes(result)
        blocks = self._blocks(result)
        if blocks is None:
            return self._within_limits(self._dump(result, pauses), is_content=False)
        return self._within_limits(self._dump_untyped(blocks), is_content=True)

    def _within_limits(self, dumped: Dumped, is_content: bool) -> Encoded:
        value, text = dumped.value, dumped.json
        most = self._limits.message_bytes
        # Most results are too short to need an exact count, or a look at their depth.
        if len(text or value) * _MOST_BYTES_PER_CHARACTER > most:
            size = len(text.encode() if text else to_json(value))
            if size > most:
                raise too_large("result", self._limits)
        if text and len(text) > 2 * self._limits.depth:  # Each level takes two brackets.
            check_depth(value, "result", self._limits, is_json=True)
        return Encoded(value, text, is_content, (), dumped.binary)

    def _resource_bytes(self, data: bytes) -> Encoded:
        """Bytes arrive exactly as they are, unless the resource's type says that they are text."""
        block = File(data, self._spec.mime_type).to_json()
        encoded = self._within_limits(self._dump_untyped(block), is_content=True)
        if re.search(_TEXT_TYPE, block["mime_type"]):
            return encoded
        return encoded._replace(binary=frozenset({block["data"]}))

    def _without_ported(self, result: Any) -> Any:
        """Replace the content types of the MCP SDK and FastMCP by Manydoor's own."""
        if type(result) not in (list, tuple):
            return from_ported(result)
        if not any(map(ported_name, _types_of(result))):
            return result
        items = list(map(from_ported, result))
        if self._spec.output_schema is None:
            return items
        # A tool that declares `-> list` has promised data, so its blocks travel beside that.
        data = [item for item in items if not isinstance(item, Content)]
        return WithContent(data, [item for item in items if isinstance(item, Content)])

    def _with_content(self, result: WithContent, pauses: bool) -> Encoded:
        encoded = self(result.value, pauses)
        blocks = self._dump_untyped([from_ported(block).to_json() for block in result.content]).value
        if len(dump_json([encoded.value, blocks])) > self._limits.message_bytes:
            raise too_large("result", self._limits)
        return encoded._replace(content=(*encoded.content, *blocks))

    def _blocks(self, result: Any) -> Any:
        """Return `result` as content blocks or messages, or None when it is data."""
        spec = self._spec
        if spec.output_schema and spec.kind == "tool":
            return None
        items = result if isinstance(result, (list, tuple)) else [result]
        if spec.kind == "prompt":
            return self._messages(items)
        has_content = any(issubclass(kind, Content) for kind in _types_of(items))
        if spec.output_schema or not has_content:
            return None
        blocks = [self._as_content(item).to_json() for item in items]
        return blocks if items is result else blocks[0]

    def _messages(self, items: Sequence[Any]) -> list[dict[str, Any]]:
        if not all(isinstance(item, (str, Content, Message)) for item in items):
            raise Failure(f"{self._spec.name} must return text, content or Message objects.", "internal")
        messages = [item if isinstance(item, Message) else Message(item) for item in items]
        return [message.to_json() for message in messages]

    def _as_content(self, item: Any) -> Content:
        if isinstance(item, Content):
            return item
        if isinstance(item, str):
            return Text(item)
        return Text(dump_json(self._dump_untyped(item).value).decode())

    def _dump_untyped(self, value: Any) -> Dumped:
        return result_type(Any).dump(value, self._limits, needs_pauses(value))

    def _dump(self, result: Any, pauses: bool) -> Dumped:
        dumped = self._type.dump(result, self._limits, pauses)
        schema = self._spec.output_schema
        if schema is None:
            return dumped
        needs_check = self._needs_schema_check or dumped.emptied
        if needs_check and (violation := self._checker.first_violation(dumped.value)):
            place = dotted(("result", *violation.path))
            if violation.is_null:
                raise Misfit(f"{place} is nan or None, which its type does not allow")
            raise Misfit(f"{place}: {violation.message}")
        if self._declares_base64:
            declared = _base64_strings([dumped.value], schema, schema)
            return dumped._replace(binary=dumped.binary.union(declared))
        return dumped

    @cached_property
    def _needs_schema_check(self) -> bool:
        """Pydantic knows no hand-written schema, and trusts model instances that were changed later."""
        schema = self._spec.output_schema
        return schema != self._type.schema or any("properties" in node for node in subschemas(schema or {}))

    @cached_property
    def _declares_base64(self) -> bool:
        """Whether only the schema tells which strings are bytes, as for a tool from `plugin.add`."""
        nodes = subschemas(self._spec.output_schema or {})
        return self._type.schema is None and any(node.get("contentEncoding") == "base64" for node in nodes)

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._spec.output_schema or {})


def _types_of(items: Sequence[Any]) -> set[type]:
    types: set[type] = set()
    for piece in pieces(items):
        types.update(map(type, piece))
    return types


def _base64_strings(values: list[Any], schema: Any, root: Schema) -> Iterator[str]:
    """Yield the strings that `schema` declares as base64, at any depth of the values that it describes."""
    if not values:
        return
    objects = [value for value in values if isinstance(value, dict)]
    arrays = [value for value in values if isinstance(value, list)]
    for shape in alternatives(schema, root):
        if shape.get("contentEncoding") == "base64":
            yield from (value for value in values if isinstance(value, str) and re.fullmatch(_BASE64, value))
        fields = shape.get("properties", {})
        for name, field in fields.items():
            yield from _base64_strings([held[name] for held in objects if name in held], field, root)
        if others := shape.get("additionalProperties"):
            rest = [item for held in objects for name, item in held.items() if name not in fields]
            yield from _base64_strings(rest, others, root)
        fixed = fixed_items(shape)
        for index, member in enumerate(fixed):
            yield from _base64_strings([held[index] for held in arrays if index < len(held)], member, root)
        if items := shape.get("items"):
            yield from _base64_strings([item for held in arrays for item in held[len(fixed) :]], items, root)
