"""The protobuf form of schemas, in process: what round-trips, and what an old client gets."""

import json
import subprocess
import sys
from typing import Annotated, Any, Literal

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_serializer
from typing_extensions import TypeAliasType

from manydoor import App, Config, Failure, Plugin, Reply, Spec
from manydoor._schema.plain_form import for_input
from manydoor.doors import Limits
from manydoor_grpc._codec import Codec
from manydoor_grpc._layout import files
from manydoor_grpc._names import method_of, number_of, tool_of
from manydoor_grpc._portable import make_portable
from manydoor_grpc.export import proto
from tests.adapters.grpc.demo import Order

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
AWKWARD = [
    *("a_b", "aB", "a-b", "a__b", "A", "a", "", "_", "1st", "é", "日本", "<", ">", "a_json", "class", "None"),
    *("optional", "option", "reserved", "message", "map", "Enum", "enum_a", "UNSPECIFIED", "items", "self"),
    *("more_json", "more", "result", "ListFields", "DESCRIPTOR", "manydoor", "string", "x\n}"),
]
Nested = TypeAliasType("Nested", "list[Nested]")
Forest = TypeAliasType("Forest", "list[Branch]")


class Branch(BaseModel):
    name: str
    children: Forest


def record(properties):
    return {"type": "object", "properties": properties}


def codec(**properties):
    schema = record(properties)
    return Codec(Spec("tool", "shop_do", input_schema=schema, output_schema=schema), Limits())


def sent(old, new, **fields):
    return new.decode(old.request_class(**fields).SerializeToString())[0]


def reply(tool, value, accept_json=False):
    raw = tool.encode(Reply(tool.spec, value, json.dumps(value, separators=",:"), False, 0), accept_json)
    return tool.response_class.FromString(raw)


def typed_as(hint):
    plugin = Plugin("shop")

    @plugin.tool
    def do(x: hint) -> hint:
        return x

    with App(Config(None), plugins=[plugin], installed=False) as app:
        return Codec(app.gateway().spec("tool", "shop_do"), Limits())


names = st.sampled_from(AWKWARD)
choices = st.lists(names, min_size=1, max_size=6, unique=True)
leaves = st.sampled_from(
    [
        (TEXT, st.text(max_size=5)),
        (INTEGER, st.integers(-(2**63), 2**63 - 1)),
        ({"type": "number"}, st.floats(allow_nan=False, allow_infinity=False)),
        ({"type": "boolean"}, st.booleans()),
        (TEXT | {"contentEncoding": "base64"}, st.sampled_from(["", "AP8=", "++//"])),
        ({}, st.sampled_from([2**70, "", "1", [None], {"a": 1.5}])),
        ({"anyOf": [INTEGER, TEXT]}, st.sampled_from([0, "0"])),
    ]
) | choices.map(lambda values: (TEXT | {"enum": values}, st.sampled_from(values)))


def records(inner):
    def build(members):
        schema = record({key: member[0] for key, member in members.items()})
        return schema, st.fixed_dictionaries({}, optional={key: member[1] for key, member in members.items()})

    return st.dictionaries(names, inner, min_size=1, max_size=5).map(build)


def containers(inner):
    return st.one_of(
        inner.map(lambda one: ({"type": "array", "items": one[0]}, st.lists(one[1], max_size=3))),
        inner.map(
            lambda one: (
                {"type": "object", "additionalProperties": one[0]},
                st.dictionaries(names, one[1], max_size=3),
            )
        ),
        records(inner),
    )


shapes = records(st.recursive(leaves, containers, max_leaves=8))


@settings(max_examples=200)
@given(shapes, st.data())
def test_values_round_trip(shape, data):
    """A result's message is laid out like a request, so what is written as one must read as the other."""
    tool, value = codec(result=shape[0]), {"result": data.draw(shape[1])}
    result = reply(tool, value).result
    assert json.dumps(tool.decode(result.SerializeToString())[0], sort_keys=True) == json.dumps(
        value, sort_keys=True
    )


def test_protoc_reads_any_export_as_the_server_lays_it_out(tmp_path):
    plugin, schemas = Plugin("my-shop"), [record(dict.fromkeys(AWKWARD, TEXT | {"enum": AWKWARD}))]
    settings(max_examples=40)(given(shapes)(lambda shape: schemas.append(shape[0])))()
    tools = ["none", "a_b", "aB", "a-b", "a__b", "a1", "a_1", "1", "find", "find_request", "tools", "rpc"]
    description = 'Ends */ here """ \\N \x00 \x1b\r}\nservice Evil {}\u2028x'
    for name, schema in zip(tools + [f"t{n}" for n in range(40)], schemas, strict=False):
        schema = record(
            {key: one | {"description": description} for key, one in schema["properties"].items()}
        )
        plugin.add(Spec("tool", name, description, None, schema, schema), print)
    with App(Config(tmp_path), plugins=[plugin], installed=False) as app:
        text = proto(app)["manydoor_tools_my_shop.proto"]
        [served] = files(app.gateway().specs("tool"), Limits(), pytest.fail)
    make_portable(served)
    (tmp_path / served.name).write_text(text, encoding="utf-8")
    words = ["-I.", "--descriptor_set_out=set", "--python_out=.", "--grpc_python_out=.", served.name]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-c", "import manydoor_tools_my_shop_pb2_grpc"], cwd=tmp_path, check=True)
    compiled = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file[0]
    assert [[one.name for one in service.method] for service in compiled.service] == [
        [one.name for one in service.method] for service in served.service
    ]
    assert len(compiled.service[0].method) > len(tools)
    for ours, theirs in zip(served.message_type, compiled.message_type, strict=True):
        assert (ours.field, ours.enum_type, ours.nested_type) == (
            theirs.field,
            theirs.enum_type,
            theirs.nested_type,
        )


@given(st.lists(st.text("abZ1_-", min_size=1, max_size=4), unique=True, min_size=2, max_size=30))
def test_each_tool_has_a_method_of_its_own(tools):
    methods = {method_of(f"shop_{tool}"): f"shop_{tool}" for tool in tools}
    assert len(methods) == len(tools)
    assert all(tool_of("shop", method) == tool for method, tool in methods.items() if "__" not in method)


def test_a_model_that_holds_itself_through_an_alias_gets_a_typed_field():
    tool = typed_as(Forest)
    forest = []
    for name in "abcde":
        forest = [{"name": name, "children": forest}]
    result = json_format.MessageToDict(reply(tool, forest).result)
    request = json_format.ParseDict({"x": result}, tool.request_class())
    assert tool.decode(request.SerializeToString())[0] == {"x": forest}


def test_a_list_that_holds_itself_through_a_union_travels_as_json():
    nested = {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/Nested"}]}}
    schema = record({"x": nested}) | {"$defs": {"Nested": nested}}
    tool = Codec(Spec("tool", "shop_do", input_schema=schema), Limits())
    assert sent(tool, tool, x_json="[[]]") == {"x": [[]]}


def test_numbers_are_part_of_the_contract():
    fields = codec(limit=INTEGER, status=TEXT | {"enum": ["open"]}).request_class.DESCRIPTOR.fields_by_name
    numbers = fields["limit"].number, fields["status"].number, fields["status"].enum_type.values[1].number
    assert numbers == (205615377, 45989856, 497492609)


@pytest.mark.parametrize(
    "member", [{"$ref": "#/components/schemas/Pet"}, {"allOf": [record({"name": TEXT})]}]
)
def test_what_is_inlined_from_a_pointer_or_all_of_keeps_its_json_field(member):
    schema = for_input(record({"pet": member}) | {"components": {"schemas": {"Pet": record({"name": TEXT})}}})
    fields = Codec(
        Spec("tool", "shop_do", input_schema=schema), Limits()
    ).request_class.DESCRIPTOR.fields_by_name
    assert fields["pet_json"].number == number_of("pet", "json")


def test_a_serializer_with_no_return_annotation_keeps_its_typed_field():
    class Shouted(BaseModel):
        word: str | None

        @field_serializer("word")
        def upper(self, word):
            return word.upper()

    result = reply(typed_as(Shouted), {"word": "A"}).result
    assert (result.word, result.DESCRIPTOR.fields_by_name["word"].number) == (
        "A",
        number_of("word", "string"),
    )


def test_reordering_adding_and_removing_move_nothing():
    old = codec(a=INTEGER, gone=INTEGER, b=TEXT | {"enum": ["x", "y", "z"]})
    new = codec(c=INTEGER, b=TEXT | {"enum": ["w", "z", "x"]}, a=INTEGER)
    assert sent(old, new, a=1, b="z") == {"a": 1, "b": "z"}
    for stale in ({"gone": 0}, {"b": "y"}, {"b": "UNSPECIFIED"}):
        with pytest.raises(Failure, match="Generate the client again"):
            sent(old, new, **stale)


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        (INTEGER, {"type": "boolean"}, {"x": 2}),
        (TEXT, {}, {"x": "1"}),
        (TEXT, TEXT | {"contentEncoding": "base64"}, {"x": "AP8="}),
        (TEXT | {"enum": ["a"]}, INTEGER, {"x": "a"}),
        ({"type": "array", "items": TEXT}, {"type": "array", "items": INTEGER}, {"x": {"items": ["a"]}}),
        (record({"a": INTEGER}), record({"a": TEXT}), {"x": {"a": 1}}),
        (
            {"type": "object", "additionalProperties": record({"a": INTEGER})},
            {"type": "object", "additionalProperties": record({"b": INTEGER})},
            {"x": {"entries": {"key": {"a": 1}}}},
        ),
    ],
)
def test_a_parameter_whose_type_changed_is_refused(before, after, fields):
    request = json_format.ParseDict(fields, codec(x=before).request_class())
    with pytest.raises(Failure, match="whose type changed"):
        codec(x=after).decode(request.SerializeToString())


@pytest.mark.parametrize(
    ("schema", "nothing"),
    [
        (INTEGER, 0),
        (TEXT, ""),
        ({"type": "number"}, 0.0),
        ({"type": "boolean"}, False),
        ({"type": "array", "items": TEXT}, []),
        ({"type": "object", "additionalProperties": TEXT}, {}),
    ],
)
def test_presence_tells_a_result_that_is_gone_from_zero_or_empty(schema, nothing):
    old = codec(x=schema)
    assert reply(old, {"x": nothing}).result.HasField("x")
    for new, value in ((codec(x=TEXT | {"enum": ["a"]}), {"x": "a"}), (codec(y=schema), {"y": nothing})):
        assert not old.response_class.FromString(reply(new, value).SerializeToString()).result.HasField("x")


def test_a_malformed_schema_costs_only_its_own_method():
    odd = Spec("tool", "shop_odd", input_schema=record({"x": record({"y": TEXT}) | {"required": True}}))
    problems = []
    [file] = files([odd, Spec("tool", "shop_fine")], Limits(), problems.append)
    assert [method.name for method in file.service[0].method] == ["Fine"]
    assert "shop_odd has no typed method: its schema is not valid" in problems[0]


def test_a_tool_whose_numbers_collide_is_left_out():
    seen = {}
    first, second = next(
        (seen[number], name)
        for name in (f"p{n}" for n in range(10**6))
        if seen.setdefault(number := number_of(name, "int64"), name) != name
    )
    clashing = Spec("tool", "shop_clash", input_schema=record({first: INTEGER, second: INTEGER}))
    problems = []
    [file] = files([clashing, Spec("tool", "shop_fine")], Limits(), problems.append)
    assert [message.name for message in file.message_type] == ["FineRequest", "FineResponse"]
    assert f"{first!r} and {second!r} get the same number" in problems[0]
    with pytest.raises(Failure, match="CallTool still serves it"):
        Codec(clashing, Limits())


@pytest.mark.parametrize(
    ("hint", "fields", "value"),
    [
        (int, {"x": "0"}, 0),
        (bool, {"x": False}, False),
        (str, {"x": ""}, ""),
        (bytes, {"x": "AP8="}, "AP8="),
        (list[int], {"x": {}}, []),
        (dict[str, int], {"x": {}}, {}),
        (dict[int, list[Literal["a"]]], {"x": {"entries": {"1": {"items": ["a"]}}}}, {"1": ["a"]}),
        (int | None, {}, None),
        (
            Order,
            {"x": {"id": "1", "parts": {"items": [{"parts": {"items": [{"id": "3"}]}}]}}},
            {"id": 1, "parts": [{"parts": [{"id": 3}]}]},
        ),
        (int | str, {"x_json": '"1"'}, "1"),
        (tuple[int, str], {"x_json": '[1,"a"]'}, [1, "a"]),
        (list[int | None], {"x_json": "[null]"}, [None]),
        (dict[str, Any], {"x_json": '{"a":null}'}, {"a": None}),
        (Nested, {"x_json": "[[[]]]"}, [[[]]]),
        (Annotated[int, Field(le=2**64)], {"x_json": str(2**64)}, 2**64),
    ],
)
def test_python_types_take_these_fields_both_ways(hint, fields, value):
    tool = typed_as(hint)
    raw = json_format.ParseDict(fields, tool.request_class()).SerializeToString()
    assert tool.decode(raw)[0] == {"x": value}
    assert json_format.MessageToDict(reply(tool, value)) == {
        key.replace("x", "result"): one for key, one in fields.items()
    }


@pytest.mark.parametrize(("hint", "value"), [(int, 2**63), (list[int], [1, -(2**70)]), (float, 2**53 + 1)])
def test_a_number_that_its_field_cannot_hold_is_never_cut(hint, value):
    tool = typed_as(hint)
    assert sent(tool, tool, more_json=json.dumps({"x": value})) == {"x": value}
    assert json.loads(reply(tool, value, accept_json=True).result_json) == value
    with pytest.raises(Failure, match=r"shop_do ran.*accept_json"):
        reply(tool, value)


@pytest.mark.parametrize(
    ("fields", "message"), [({"x_json": "word"}, "x_json takes JSON"), ({"more_json": "[]"}, "object")]
)
def test_bad_json_names_its_field(fields, message):
    with pytest.raises(Failure, match=message):
        sent(codec(x={}), codec(x={}), **fields)
