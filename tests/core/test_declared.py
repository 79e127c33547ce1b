"""Capabilities from `Plugin.add`, which have schemas and no types."""

import pytest

from manydoor import App, Failure, Plugin, Spec
from manydoor._schema.defaults import with_defaults
from manydoor._schema.typed_secrets import plain_text_names, without_typed_secrets
from manydoor.schemas import type_name


def echo(tmp_path, member, arguments, required=("x",)):
    async def handler(arguments, context):
        return arguments

    plugin = Plugin("p")
    schema = {"type": "object", "properties": {"x": member}, "required": list(required)}
    plugin.add(Spec("tool", "echo", input_schema=schema), handler)
    with App(tmp_path, plugins=[plugin], installed=False) as app:
        return app.call("p_echo", arguments)


@pytest.mark.parametrize(
    ("member", "value"),
    [({"type": "string"}, None), ({"enum": ["a"]}, None), ({"type": "integer"}, "null")],
)
def test_a_required_argument_cannot_be_null(tmp_path, member, value):
    with pytest.raises(Failure, match="x is required, and cannot be null") as caught:
        echo(tmp_path, member, {"x": value})
    assert caught.value.code == "invalid_argument"


@pytest.mark.parametrize(
    "member",
    [
        {},
        True,
        {"type": ["string", "null"]},
        {"anyOf": [{"type": "string"}, {"type": "null"}]},
        {"enum": ["a", None]},
        {"type": "string", "nullable": True},
    ],
)
def test_null_arrives_where_the_schema_allows_it(tmp_path, member):
    assert echo(tmp_path, member, {"x": None}) == {"x": None}


def test_an_optional_argument_may_be_null(tmp_path):
    assert echo(tmp_path, {"type": "string"}, {"x": None}, required=()) == {"x": None}


def test_defaults_are_shown_through_references_and_unions():
    node = {"type": "object", "properties": {"force": {"default": True}, "next": {"$ref": "#/$defs/Node"}}}
    either = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "object"}]}
    nodes = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Node"}}, {"type": "string"}]}
    schema = {"properties": {"nodes": nodes, "either": either}, "$defs": {"Node": node}}
    assert with_defaults({"nodes": [{"next": {}}], "either": {}}, schema) == {
        "nodes": [{"next": {"force": True}, "force": True}],
        "either": {},
    }


def test_a_secret_in_a_tuple_of_an_older_draft_is_hidden_alone():
    pair = {"type": "array", "items": [{"type": "string"}, {"type": "string", "format": "password"}]}
    shown = without_typed_secrets({"login": ["ada", "hunter2"]}, {"properties": {"login": pair}})
    assert shown == {"login": ["ada", "[redacted]"]}


def test_a_field_takes_text_by_its_type_and_not_by_its_description():
    members = {"id": {"type": ["string", "null"]}, "count": {"type": "integer", "description": "string"}}
    assert list(plain_text_names({"properties": members})) == ["id"]


def test_a_type_is_spelt_with_what_stands_beside_its_union():
    members = {"a": {"type": "integer"}, "b": {"type": "string"}}
    schema = {"type": "object", "properties": members, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert type_name(schema) == "{a: int, b?: str}|{a?: int, b: str}"
