"""A result arrives as it was returned, or the call fails and names the path."""

import base64
import enum
import json
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import mcp.types as mcp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.server.mcpserver.utilities import types as helpers
from pydantic import (
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    RootModel,
    Secret,
    SerializeAsAny,
    WithJsonSchema,
    computed_field,
    field_serializer,
)
from pydantic_core import core_schema

from manydoor import Failure, Image, Plugin, Redactor, Spec, WithContent
from manydoor._catalog.capability import Capability
from manydoor.doors import Limits

DATA, TEXT = b"\xfb\xff\xfe", "+//+"
NOT_UTF8 = ["\udc80", "\udc81"]


def encoded(hint, result):
    def tool(): ...

    tool.__annotations__["return"] = hint
    plugin = Plugin("shop")
    plugin.tool(tool)
    return encoder(plugin)(result)


def encoder(plugin):
    (declaration,) = plugin.declarations.values()
    return Capability(plugin, declaration, Limits(), Redactor()).encode


def assert_arrives(hint, result, expected):
    assert json.dumps(encoded(hint, result).value) == json.dumps(expected)


def assert_refused(hint, result, words):
    with pytest.raises(Failure) as caught:
        encoded(hint, result)
    assert caught.value.code == "internal"
    assert words in caught.value.message


class Row(BaseModel):
    count: int = 0
    price: float | None = None
    name: str | None = None
    at: datetime | None = None


class Loose(BaseModel, extra="allow", ser_json_bytes="hex"):
    held: Any = None


class Signed(BaseModel, ser_json_bytes="utf8"):
    signature: bytes
    either: bytes | int = 0


class Tally(BaseModel):
    counts: dict[int | str, int] = {}
    names: dict[str, int] = {}


class Computed(BaseModel):
    held: Any = Field(exclude=True)

    @computed_field
    def shown(self) -> Any:
        return self.held


class Serialized(BaseModel):
    held: Any

    @field_serializer("held")
    def wrap(self, held):
        return [held]


class Polymorphic(BaseModel):
    held: SerializeAsAny[BaseModel]


class Base(BaseModel):
    model_config = ConfigDict(polymorphic_serialization=True)


class Derived(Base):
    held: Any


@dataclass
class Box:
    held: Any


class Pair(NamedTuple):
    left: int
    right: Any


class Colour(enum.Enum):
    RED = "red"


# Each way to hold an untyped value: the declared type, the holder, and the path to the value.
HOLDERS = [
    (Any, lambda held: held, ()),
    (dict[str, Any], lambda held: {"a": [held]}, ("a", 0)),
    (Any, lambda held: OrderedDict(a=deque([held])), ("a", 0)),
    (Any, lambda held: {"a": iter([held])}, ("a", 0)),
    (Loose, lambda held: Loose(held=held), ("held",)),
    (Loose, lambda held: {"more": held}, ("more",)),
    (Any, lambda held: [Loose(more=held)], (0, "more")),
    (Computed, lambda held: Computed(held=held), ("shown",)),
    (Any, lambda held: Serialized(held=held), ("held", 0)),
    (Polymorphic, lambda held: Polymorphic(held=Loose(held=held)), ("held", "held")),
    pytest.param(
        list[Base],
        lambda held: [Derived(held=held), Base()],
        (0, "held"),
        marks=pytest.mark.skipif(
            "polymorphic_serialization" not in ConfigDict.__annotations__, reason="Needs pydantic 2.13."
        ),
    ),
    (Box, Box, ("held",)),
    (Any, Box, ("held",)),
    (Pair, lambda held: (1, held), (1,)),
    (Sequence[Any], lambda held: (held,), (0,)),
    (RootModel[list[Any]], lambda held: RootModel[list[Any]]([held]), (0,)),
]


def at(value, path):
    for step in path:
        value = value[step]
    return value


def spelt(path):
    return "result" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


@pytest.mark.parametrize(("hint", "hold", "path"), HOLDERS)
def test_what_is_untyped_is_treated_alike_wherever_it_stands(hint, hold, path):
    for held, expected in [
        (DATA, TEXT),
        ({DATA: bytearray(DATA)}, {TEXT: TEXT}),
        (Signed(signature=DATA), {"signature": TEXT, "either": 0}),
        ({1: "a", "b": 2, (1, 2): 3}, {"1": "a", "b": 2, "1,2": 3}),
        (np.array([[1.5, np.nan]]), [[1.5, None]]),
        ([pd.NaT, pd.NA, np.int8(3), np.float64("nan")], [None, None, 3, None]),
        (pd.Series({"a": 1}), {"a": 1}),
        ({"bad \udc80": "bad \udc80"}, {"bad \ufffd": "bad \ufffd"}),
    ]:
        found = encoded(hint, hold(held))
        assert at(found.value, path) == expected
        assert found.binary == ({TEXT} if TEXT in str(expected) else set())
    for held, problem in [
        (Counter([200, "200", 200, 404]), "has two keys (int and str) that are both '200'"),
        ({("a,b",): 1, ("a", "b"): 2}, "has two keys"),
        (dict.fromkeys(NOT_UTF8, 1), "has two keys"),
        ({Colour.RED: 1, "red": 2}, "has two keys"),
        ({True: 1, "true": 2}, "has two keys"),
        ({object(): 1}, "has a object as a key"),
        (object(), "is a object, which has no JSON form"),
        (math.inf, "is inf"),
    ]:
        assert_refused(hint, hold(held), f"{spelt(path)} {problem}")


@pytest.mark.parametrize(
    ("hint", "result", "expected"),
    [
        (date, "2026-01-01", "2026-01-01"),
        (date, datetime(2026, 1, 1), "2026-01-01"),
        (datetime, "2026-01-01T10:00:00Z", "2026-01-01T10:00:00Z"),
        (list[bool], (0, 1), [False, True]),
        (list[float], [3, 10**22, Decimal("19.99"), "19.90"], [3.0, 1e22, 19.99, 19.9]),
        (list[int], ["7", 7.0, Decimal(7)], [7, 7, 7]),
        (list[float | int], [1, 1.0, 10**22 + 1], [1, 1.0, 10**22 + 1]),
        (list[int | str], ["007", "7", 7], ["007", "7", 7]),
        (Row, {"price": 2}, {"count": 0, "price": 2.0, "name": None, "at": None}),
        (set[int], [1], [1]),
        (dict[int, str], {"1": "a", 2: "b"}, {"1": "a", "2": "b"}),
        (Iterable[Path], [Path("a")], ["a"]),
        (Tally, Tally(names={"\udc80": 1}), {"counts": {}, "names": {"\ufffd": 1}}),
        (list[Annotated[str, Field(min_length=1)]], ["\udc80"], ["\ufffd"]),
        (Any, [Secret[int](1)], ["**********"]),
        (Any, ["NaN", "Infinity"], ["NaN", "Infinity"]),
    ],
)
def test_a_conversion_that_loses_nothing_is_made(hint, result, expected):
    assert_arrives(hint, result, expected)


@pytest.mark.parametrize(
    ("hint", "result"),
    [
        (datetime, 20260101),
        (datetime, "20260101"),
        (datetime, "2026-01-01T00:00:00.000000001"),
        (date, 0),
        (date, datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=9)))),
        (date, "2026-01-01T00:00:00+09:00"),
        (time, 3600),
        (timedelta, 1500),
        (bool, "no"),
        (bool, 2),
        (int, "007"),
        (int, b"007"),
        (enum.IntEnum("Agent", {"BOND": 7}), "007"),
        (int, "1_000"),
        (int, 1.5),
        (Decimal, "007"),
        (float, Decimal("1234567890123456789012")),
        (float, 2**53 + 1),
        (float, 10**400),
        (float, "0.12345678901234567890"),
        (float, Fraction(1, 3)),
        (str, 7),
        (set[int], [1, 1]),
        (frozenset[int], {1, "1"}),
        (dict[int, int], {1: 1, "1": 2}),
        (dict[str, int], {"a": 1, b"a": 2}),
        (dict[Annotated[str, Field(coerce_numbers_to_str=True)], int], {1: 1, "1": 2}),
    ],
)
def test_a_conversion_that_would_change_the_value_is_refused(hint, result):
    class Holder(BaseModel):
        held: hint | None

    assert_refused(hint, result, "wrong result: result")
    assert_refused(list[Holder], [{"held": None}, {"held": result}], "wrong result: result[1].held")


def test_keys_that_merge_inside_a_model_are_refused():
    for hint in (Tally, Any):
        assert_refused(hint, Tally(counts={1: 1, "1": 2}), "result.counts has two keys")
        assert_refused(hint, Tally(names=dict.fromkeys(NOT_UTF8, 1)), "result.names has two keys")
    assert_refused(Any, {"names": set(NOT_UTF8)}, "result.names has two members")


def test_a_broken_constraint_is_named():
    assert_refused(list[Annotated[int, Field(ge=1)]], [1, 0], "result[1]: Input should be greater")


def test_a_value_that_holds_itself_is_too_deep():
    wide, model = [], Loose()
    wide.extend([wide] * 1000)
    model.held = [model]
    for result in (wide, model):
        with pytest.raises(Failure, match="nests deeper"):
            encoded(Any, result)


@given(st.binary(min_size=1))
def test_typed_bytes_have_one_alphabet_and_are_listed(data):
    class Encoding(BaseModel):
        data: Base64Bytes

    text = base64.b64encode(data).decode()
    for hint, result, expected in [
        (bytes, data, text),
        (dict[bytes, list[bytes | None]], {data: [data, None]}, {text: [text, None]}),
        (Signed, {"signature": data, "either": data}, {"signature": text, "either": text}),
        (Encoding, Encoding(data=text), {"data": text}),
    ]:
        found = encoded(hint, result)
        assert (found.value, found.binary) == (expected, {text})


def test_a_hand_written_schema_says_which_strings_are_bytes():
    blob = {"type": "string", "contentEncoding": "base64"}
    node = {"properties": {"blob": blob, "note": {}, "more": {"items": {"$ref": "#"}}}}
    plugin = Plugin("shop")
    plugin.add(Spec("tool", "sign", output_schema=node), None)
    result = {"blob": "YQ==", "note": "Yg==", "more": [{"more": [{"blob": "Yw=="}, {"blob": "not base64"}]}]}
    assert encoder(plugin)(result).binary == {"YQ==", "Yw=="}


FRAME = pd.DataFrame(
    {
        "count": [1, 2],
        "price": [1.5, None],
        "name": ["a", None],
        "at": pd.to_datetime(["2026-01-01", None]),
    }
)
ROWS = [
    {"count": 1, "price": 1.5, "name": "a", "at": "2026-01-01T00:00:00"},
    {"count": 2, "price": None, "name": None, "at": None},
]
OwnArray = Annotated[
    np.ndarray,
    GetPydanticSchema(lambda source, handler: core_schema.is_instance_schema(np.ndarray)),
    PlainSerializer(lambda array: str(array.shape), return_type=str),
    WithJsonSchema({"type": "string"}),
]


@pytest.mark.parametrize("hint", [Any, list[Row], list[dict[str, Any]], pd.DataFrame])
def test_a_frame_and_its_records_are_rows(hint):
    assert_arrives(hint, FRAME, ROWS)
    assert_arrives(hint, FRAME.to_dict("records"), ROWS)
    assert_arrives(hint, FRAME.convert_dtypes(), ROWS)


@pytest.mark.parametrize(
    ("hint", "result", "expected"),
    [
        (int, FRAME["count"].sum(), 3),
        (bool, np.bool_(True), True),
        (float | None, np.float32("nan"), None),
        (Any, np.array(5), 5),
        (Any, np.array(["2026-01-01", "NaT"], "datetime64[ns]"), ["2026-01-01T00:00:00", None]),
        (Any, np.datetime64(1, "ns"), "1970-01-01T00:00:00.000000001"),
        (Any, pd.Timestamp(1, tz=UTC), "1970-01-01T00:00:00.000000001+00:00"),
        (Any, np.timedelta64(10**9, "ns"), "PT1S"),
        (Any, np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")]), [{"a": 1, "b": 2.5}]),
        (Any, np.ma.array([1, 2], mask=[0, 1]), [1, None]),
        (Any, FRAME["price"], [1.5, None]),
        (Any, FRAME["count"][1:], {"1": 2}),
        (list[int], FRAME["count"][1:], [2]),
        (list[int], pd.concat([FRAME["count"]] * 2), [1, 2, 1, 2]),
        (dict[str, int], FRAME["name"].value_counts(), {"a": 1}),
        (Row, FRAME.iloc[1], ROWS[1]),
        (Any, FRAME.groupby("name")[["count"]].sum(), [{"name": "a", "count": 1}]),
        (Any, FRAME[["count"]].groupby(np.array([2025, 2026])).sum()[1:], [{"index": 2026, "count": 2}]),
        (Any, pd.Series([0, 0, 1]).value_counts(), {"0": 2, "1": 1}),
        (Any, FRAME[:0], []),
        (Any, FRAME.columns, ["count", "price", "name", "at"]),
        (Any, {np.int64(1): pd.Period("2026-01")}, {"1": "2026-01"}),
        (list[Row], [Row(count=2, price=math.nan, at=pd.NaT)], ROWS[1:]),
        (OwnArray, np.zeros(2), "(2,)"),
    ],
)
def test_numpy_and_pandas_values(hint, result, expected):
    assert_arrives(hint, result, expected)


@pytest.mark.parametrize(
    ("hint", "result", "words"),
    [
        (Any, {"mean": math.nan}, "result.mean is nan"),
        (float | None, math.nan, "result is nan"),
        (list[dict[str, float]], FRAME[["price"]], "result[1].price is nan or None"),
        (list[Row], [{"count": math.nan}], "result[0].count is nan or None"),
        (Any, [{"price": math.inf}], "result[0].price is inf"),
        (Any, {"a": np.array([np.inf])}, "result.a[0] is inf"),
        (Any, {"a": FRAME[["name", "name"]]}, "result.a is a DataFrame with two columns of one name"),
        (Any, {"a": pd.Series([1, 2], ["x", "x"])}, "result.a is a Series with a label that occurs twice"),
        (dict[str, int], pd.Series([1, 2], ["x", "x"]), "a label that occurs twice"),
        (Any, [np.timedelta64(1, "ns")], "result[0] is a timedelta64"),
        (Any, {"a": FRAME.groupby("name")}, "result.a is a DataFrameGroupBy"),
    ],
)
def test_numpy_and_pandas_misfits(hint, result, words):
    assert_refused(hint, result, words)


PICTURE = mcp.ImageContent(type="image", data=TEXT, mime_type="image/png")
BLOCK = {"type": "image", "mime_type": "image/png", "data": TEXT}
WORDS = mcp.TextContent(type="text", text="Look")
SAID = {"type": "text", "mime_type": "text/plain", "text": "Look"}


@pytest.mark.parametrize(
    ("hint", "result", "expected"),
    [
        (Any, PICTURE, BLOCK),
        (mcp.ImageContent, PICTURE, BLOCK),
        (list[mcp.ContentBlock], [WORDS, PICTURE], [SAID, BLOCK]),
        (helpers.Image, helpers.Image(data=DATA, format="png"), BLOCK),
        (
            Any,
            ["Look", helpers.Audio(data=DATA)],
            [SAID, BLOCK | {"type": "audio", "mime_type": "audio/wav"}],
        ),
        (mcp.CallToolResult, mcp.CallToolResult(content=[PICTURE]), [BLOCK]),
        (
            Any,
            mcp.EmbeddedResource(type="resource", resource=mcp.TextResourceContents(uri="a:b", text="Look")),
            SAID | {"type": "file", "uri": "a:b"},
        ),
    ],
)
def test_the_content_types_of_mcp_become_blocks(hint, result, expected):
    found = encoded(hint, result)
    assert (found.value, found.is_content) == (expected, True)


def test_a_link_keeps_its_fields():
    block = encoded(Any, mcp.ResourceLink(type="resource_link", name="a", uri="a:b")).value
    assert json.loads(block["text"]) == {"type": "resource_link", "name": "a", "uri": "a:b"}


def test_data_keeps_its_blocks_beside_it():
    repeated = mcp.TextContent(type="text", text='{"width": 1}')
    for hint, result, data in [
        (Any, mcp.CallToolResult(content=[repeated, PICTURE], structured_content={"width": 1}), {"width": 1}),
        (list, ["Look", PICTURE], ["Look"]),
        (WithContent, WithContent(1, [Image(DATA)]), 1),
    ]:
        found = encoded(hint, result)
        assert (found.value, found.content) == (data, (BLOCK,))


def test_a_ported_error_is_a_failure():
    with pytest.raises(Failure, match="Look") as caught:
        encoded(Any, mcp.CallToolResult(content=[WORDS], is_error=True))
    assert caught.value.code == "failed"
