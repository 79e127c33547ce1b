"""What is done to a large value gives the same answer as for a small one, and stops early if it is wrong."""

import asyncio
import gc
import itertools
import json
import random
import sys
import threading
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, BaseModel, Field, OnErrorOmit
from pydantic_core import from_json

from manydoor import App, Config, Failure, Plugin, Spec, parse_json
from manydoor._model import pauses
from manydoor._model.json_pieces import count_containers, parse_in_pieces
from manydoor._model.limits import Rounded
from manydoor._model.weight import levels
from manydoor._schema import parameters
from manydoor._schema.result_types import result_type
from manydoor.doors import Limits, Workload
from manydoor.schemas import Checker, decode_base64

MANY = 20_000
seen = []


def refuse(value):
    seen.append(value)
    raise ValueError("no")


Bad = Annotated[int, AfterValidator(refuse)]


class Row(BaseModel):
    cell: Bad


class Tree(BaseModel):
    left: "Tree | None" = None
    right: "Tree | None" = None
    leaf: Bad | None = None


class Mixed(BaseModel):
    name: str = Field(alias="Name")
    data: bytes = b"\xff"
    extra: Any = None
    counts: dict[str, int] = {}
    children: list["Mixed"] = []
    twin: "Mixed | None" = None


def tree(depth):
    return {"leaf": 1} if depth == 0 else {"left": tree(depth - 1), "right": tree(depth - 1), "leaf": 1}


def call(function, arguments=None):
    plugin = Plugin("t")
    plugin.tool(name="f", read_only=True)(function)
    return request(plugin, arguments)


def request(plugin, arguments):
    async def run():
        async with App(plugins=[plugin]) as app:
            return await app.gateway("test").request("tool", "t_f", arguments or {})

    return asyncio.run(run())


def random_json(chance, depth=0):
    texts = ["", "a", 'q"', "\\", "\\\\", ",", "],[", "{", "é", '\\",', "\n"]
    kind = chance.choice(["list", "dict", "scalar"]) if depth < 5 else "scalar"
    if kind == "scalar":
        return json.dumps(chance.choice([*texts, 1, -2.5, None, True]), ensure_ascii=chance.random() < 0.5)
    members = [random_json(chance, depth + 1) for _ in range(chance.randrange(5))]
    if kind == "list":
        return "[" + " , ".join(members) + "]"
    # Keys repeat, so that the last one must win across pieces too.
    return "{" + ",".join(f"{json.dumps(chance.choice(texts))}: {member}" for member in members) + "}"


def outcome(parse, raw):
    try:
        return json.dumps(parse(raw))
    except ValueError:
        return "refused"


def test_parsing_in_pieces_agrees_with_parsing_whole():
    chance = random.Random(1)
    refused = 0
    for _ in range(1500):
        raw = bytearray(random_json(chance).encode())
        if chance.random() < 0.4:
            place = chance.randrange(len(raw))
            raw[place : place + chance.randrange(2)] = chance.choice(
                [b"", b",", b'"', b"]", b"{", b"\\", b":"]
            )
        size = chance.randrange(1, 30)
        expected = outcome(from_json, bytes(raw))
        assert (
            outcome(lambda text, size=size: parse_in_pieces(text, from_json, size), bytes(raw)) == expected
        ), raw
        refused += expected == "refused"
    assert 200 < refused < 700


def test_a_rounded_number_is_marked_beside_a_long_text():
    text, number = parse_json(f'["{"x" * 600_000}", 0.12345678901234567890]', Limits())
    assert (len(text), type(number)) == (600_000, Rounded)


def test_containers_are_counted_outside_strings():
    chance = random.Random(2)
    for _ in range(300):
        value = random_json(chance)
        expected = sum(isinstance(item, (list, dict)) for piece, _ in levels(value) for item in piece)
        assert count_containers(json.dumps(value).encode(), chance.randrange(1, 20)) == expected


def test_a_request_may_hold_just_so_many_containers():
    limits = Limits(containers=4)
    assert parse_json('[[], {"a": ["[[{{"]}]', limits) == [[], {"a": ["[[{{"]}]
    with pytest.raises(Failure, match=r"over 4 lists.*limits\.containers") as raised:
        parse_json("[[], {}, [[]]]", limits)
    assert raised.value.code == "too_large"


@pytest.mark.parametrize(
    ("hint", "make", "most"),
    [
        (list[Tree], lambda count: [{"left": None, "right": None, "leaf": None}] * count, 5000),
        (list[Tree], lambda count: [{}] * count, 3076),
        (list[Mixed], lambda count: [{"Name": ""}] * count, 2499),
        (list[Decimal], lambda count: ["1"] * count, 19_996),
        (dict[str, Decimal], lambda count: dict.fromkeys(map(str, range(count)), 1), 19_996),
        (list[list[int]], lambda count: json.dumps([[]] * count), 9997),
    ],
)
def test_what_validation_would_make_counts_as_containers(tmp_path, hint, make, most):
    def size(value: hint) -> int:
        return len(value)

    plugin = Plugin("t")
    plugin.tool(read_only=True)(size)

    async def run():
        async with App(Config(tmp_path, limits=Limits(containers=10_000)), plugins=[plugin]) as app:
            gateway = app.gateway("test")
            assert (await gateway.request("tool", "t_size", {"value": make(most - 1)})).value == most - 1
            with pytest.raises(Failure, match=r"limits\.containers"):
                await gateway.request("tool", "t_size", {"value": make(most + 1)})

    asyncio.run(run())


def test_a_long_request_is_refused_as_a_short_one_is():
    numbers = "1," * 300_000
    with pytest.raises(Failure, match=r"not valid JSON: .* between bytes"):
        parse_json(f"[{numbers}]", Limits())
    with pytest.raises(Failure, match="nests deeper"):
        parse_json(f"[{numbers}{'[' * 300_000}", Limits())


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (list[Bad], [1] * MANY),
        (set[Bad], list(range(MANY))),
        (frozenset[Bad], list(range(MANY))),
        (tuple[Bad, ...], [1] * MANY),
        (dict[str, Bad], dict.fromkeys(map(str, range(MANY)), 1)),
        (list[list[Row]], [[{"cell": 1}] * 100] * 200),
        (list[Bad] | list[Row] | None, [1] * MANY),
        (Tree, tree(12)),
    ],
    ids=["list", "set", "frozenset", "tuple", "dict", "nested", "union", "tree"],
)
def test_a_large_invalid_request_stops_at_the_first_errors(hint, value):
    def takes(value: hint) -> None: ...

    seen.clear()
    with pytest.raises(Failure, match=r"^value.*Value error, no") as raised:
        call(takes, {"value": value})
    assert raised.value.code == "invalid_argument"
    assert "earlier field" not in raised.value.message
    assert 1 <= len(seen) <= 13


def test_a_large_request_stops_at_a_missing_field_unless_that_is_forgiven():
    def strict(value: list[Row]) -> None: ...

    def lenient(value: list[OnErrorOmit[Row]]) -> int:
        return len(value)

    with pytest.raises(Failure, match=r"^value\[0\]\.cell is required\. Usage"):
        call(strict, {"value": [{}] * 600_000})
    assert call(lenient, {"value": [{}] * MANY}).value == 0


def test_a_small_invalid_request_keeps_all_its_errors():
    def takes(value: list[Bad]) -> None: ...

    with pytest.raises(Failure, match=r"value\[0\].*value\[1\].*value\[2\]"):
        call(takes, {"value": [1, 2, 3]})


def test_an_invalid_result_stops_at_its_first_error():
    def gives() -> list[Row]:
        return [{"cell": 1}] * MANY

    seen.clear()
    with pytest.raises(Failure, match=r"result\[0\].cell"):
        call(gives)
    assert len(seen) == 1


def test_thousands_of_unknown_keys_get_one_error():
    plugin = Plugin("t")

    async def handle(arguments, context): ...

    plugin.add(Spec("tool", "f", input_schema={"type": "object", "properties": {"a": {}}}), handle)
    with pytest.raises(Failure) as raised:
        request(plugin, {f"key{number}": 1 for number in range(MANY)})
    assert raised.value.message.count("is unknown") == 1


def test_a_fault_in_large_data_is_named_as_in_small_data():
    row = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    rows = {
        "anyOf": [{"type": "array", "items": {"$ref": "#/$defs/row"}, "maxItems": MANY}, {"type": "null"}]
    }
    checker = Checker({"$defs": {"row": row}, "properties": {"rows": rows}, "required": ["rows"]})
    good = [{"id": 1}] * (MANY - 1)
    assert checker.first_violation({"rows": good}) is None
    assert checker.first_violation({"rows": [*good, {"id": "x"}]}).path == ("rows", MANY - 1, "id")
    assert checker.first_violation({"rows": [{}] * MANY})[:2] == (("rows", 0), '"id" is a required property')
    assert checker.first_violation({"other": good})[:2] == ((), '"rows" is a required property')
    assert checker.first_violation({"rows": good * 2}).path == ("rows",)


MIXED = Mixed(
    Name="a", extra={"b": [b"x", {1: (2, 3)}], "c": Mixed(Name="d")}, counts={"e": 1}, twin=Mixed(Name="f")
)


@pytest.mark.parametrize(
    ("hint", "result"),
    [
        (list[float], [1, 2.5] * 9),
        (Any, {"a": [(1, "NaN"), {2: None}, {3}] * 9}),
        (list[dict[str, Any]], [{"a": float("nan"), "b": "\ud800"}] * 9),
        (list[int] | list[str], ["a"] * 9),
        (list[Mixed | int], [MIXED, 1] * 9),
        (Any, [MIXED] * 9),
        (Mixed, Mixed(Name="top", children=[MIXED] * 9)),
        (tuple[str, ...], ("a",) * 9),
        (dict[int, set[int]], {1: {2}, 3: set()}),
    ],
)
def test_pauses_change_no_result(hint, result, monkeypatch):
    monkeypatch.setattr(pauses, "_VALUES_BETWEEN_PAUSES", 2)
    monkeypatch.setattr(pauses, "needs_pauses", lambda value: True)
    declared = result_type(hint)
    assert declared.dump(result, Limits(), pauses=True) == declared.dump(result, Limits())


def test_pauses_change_no_argument(monkeypatch):
    def takes(value: list[Mixed | int], pair: tuple[int, ...]) -> str:
        return repr((value[:2], len(value), pair))

    arguments = {
        "value": [{"Name": "a", "children": [{"Name": "b"}], "twin": {"Name": "c"}}, "2"] * 200,
        "pair": [1],
    }
    expected = call(takes, arguments).value
    monkeypatch.setattr(parameters, "NEEDS_PAUSES", 10_000)
    assert call(takes, arguments).value == expected


def test_freeing_leaves_alone_what_is_still_in_use():
    shared = [[1, 2], {"a": [3]}]
    cycle = []
    cycle.append(cycle)
    values = [{"rows": [[shared, cycle] for _ in range(MANY)]}, shared]
    pauses.free_gradually(values)
    assert values == []
    assert shared == [[1, 2], {"a": [3]}]
    assert sys.getrefcount(shared) <= 2


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "item", ["x" * 1000, "é" * 500, {"line": "x" * 1000}], ids=["text", "accents", "row"]
)
def test_a_generator_stops_at_the_size_limit(item, is_async):
    made = itertools.count()

    def gives() -> Iterator[Any]:
        return (item for _ in made)

    async def gives_later() -> Iterator[Any]:
        return gives()

    with pytest.raises(Failure) as raised:
        call(gives_later if is_async else gives)
    assert raised.value.code == "too_large"
    assert next(made) == pytest.approx(Limits().message_bytes / 1000, rel=0.03)


def test_large_requests_wait_for_memory_and_small_ones_do_not():
    limits = Limits(bytes_in_flight=1_000_000, queue_seconds=0.05)
    large = json.dumps([[]] * 100_000).encode()

    async def read(raw):
        with Workload(limits) as workload:
            return await workload.read(raw, json.loads)

    async def run():
        with Workload(limits) as first:
            await first.read(large, json.loads)
            assert await read(b"[1]") == [1]
            with pytest.raises(Failure, match="bytes_in_flight") as raised:
                await read(large)
            assert raised.value.code == "unavailable"
        assert len(await read(large)) == 100_000

    asyncio.run(run())


def test_the_slow_lane_leaves_the_interpreter_as_it_was():
    before = sys.getswitchinterval()

    def look():
        return threading.current_thread(), gc.isenabled()

    async def run():
        with Workload(Limits()) as workload:
            return await workload.run(10**7, look), await workload.run(10, look)

    (thread, was_collecting), small = asyncio.run(run())
    assert thread is not threading.current_thread()
    assert not was_collecting
    assert small == (threading.current_thread(), True)
    assert sys.getswitchinterval() == before


@pytest.mark.parametrize("text", ["+/8=", "-_8", "+/\n8 =", "+/8=="])
def test_base64_is_read_in_every_spelling(text):
    assert decode_base64(text) == b"\xfb\xff"
    with pytest.raises(ValueError, match="base64"):
        decode_base64(f"{text[:2]}!{text[2:]}!!!")
