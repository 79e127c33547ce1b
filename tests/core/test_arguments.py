"""An argument arrives as it was sent, under any model's own settings, or the call names the path."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretBytes,
    TypeAdapter,
    computed_field,
    field_serializer,
    model_serializer,
    model_validator,
    with_config,
)
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from manydoor import Failure, Plugin, Redactor, Spec, parse_json
from manydoor._catalog.capability import Capability
from manydoor.doors import Limits
from manydoor.testing import Harness
from tests.doors.projects import refusal


def capability(hint):
    def tool(x): ...

    tool.__annotations__.update({"x": hint, "return": hint})
    plugin = Plugin("shop")
    plugin.tool(tool)
    return Capability(plugin, plugin.declarations["tool", "shop_tool"], Limits(), Redactor())


def received(hint, value, ignore_unknown=False):
    return capability(hint).validate({"x": value}, ignore_unknown)["x"]


def assert_refused(hint, value, words):
    code, message = refusal(received, hint, value)
    assert code == "invalid_argument"
    assert words in message


class Comment(BaseModel):
    body: str = Field("", validation_alias=AliasChoices("body", "comment", AliasPath("note", "text")))


class Person(BaseModel):
    first: str = Field(validation_alias=AliasPath("names", 0))
    last: str = Field("", validation_alias=AliasPath("names", -1))
    city: str = Field("", validation_alias=AliasPath("home", "city"))
    floor: int = Field(0, validation_alias=AliasPath("home", "floor"))


class Camel(BaseModel, alias_generator=to_camel):
    page_size: int = 1


class EitherName(Camel, populate_by_name=True):
    pass


class NameOnly(Camel, validate_by_alias=False, validate_by_name=True):
    pass


@with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True))
class CamelDict(TypedDict):
    page_size: int


@with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True))
@dataclass
class CamelClass:
    page_size: int = 1


class Open(BaseModel, extra="allow"):
    size: int = 0


class Strict(BaseModel, strict=True):
    day: date
    pair: tuple[int, int]


class Place(BaseModel):
    x: int = 0
    y: int = 0
    blob: bytes = b""
    admin: SkipJsonSchema[bool] = False

    @model_validator(mode="before")
    @classmethod
    def other_shapes(cls, given):
        if isinstance(given, str):
            return dict(zip("xy", given.split(","), strict=True))
        if "lng" in given:
            return {**given, "x": given["lng"]}
        return {key.lower(): value for key, value in given.items()}


class Wrapped(BaseModel):
    size: int = 0

    @model_validator(mode="wrap")
    @classmethod
    def old_name(cls, given, handler):
        return handler({"size": given} if isinstance(given, int) else given)


OneOrMany = Annotated[list[Camel], BeforeValidator(lambda given: given if type(given) is list else [given])]
Words = Annotated[list[str], BeforeValidator(lambda given: given.split(",") if type(given) is str else given)]


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Comment, {"comment": "a"}),
        (Comment, {"note": {"text": "a"}}),
        (list[Comment] | None, [{"body": "a"}, {"comment": "b"}]),
        (Person, {"names": ["Ada", "King"], "home": {"city": "London", "floor": 2}}),
        (Camel, {"pageSize": 2}),
        (EitherName, {"pageSize": 2}),
        (EitherName, {"page_size": 2}),
        (NameOnly, {"page_size": 2}),
        (CamelDict, {"page_size": 2}),
        (CamelClass, {"page_size": 2}),
        (Open, {"more": [1]}),
        (Strict, {"day": "2027-01-02", "pair": [1, 2]}),
        (Place, "1,2"),
        (Place, {"lng": 1, "y": 2}),
        (Place, {"X": 1}),
        (Wrapped, 5),
        (OneOrMany, {"pageSize": 2}),
        (Words, "a,b"),
        (set[int], [1, 1]),
    ],
)
def test_what_pydantic_accepts_is_accepted(hint, value):
    assert received(hint, value) == TypeAdapter(hint).validate_json(json.dumps(value))


@pytest.mark.parametrize(
    ("hint", "value", "words"),
    [
        (Comment, {"coment": "a"}, "x.coment is unknown. Did you mean comment?"),
        (Comment, {"note": {"txt": "a"}}, "x.note.txt is unknown"),
        (Comment, {"body": "a", "comment": "b"}, "x.body and x.comment name the same field"),
        (Comment, {"comment": True}, "x.comment must be str"),
        (Person, {"names": ["Ada"], "home": {"floor": True}}, "x.home.floor must be int"),
        (Camel, {"page_size": 2}, "x.page_size is unknown. Did you mean pageSize?"),
        (EitherName, {"page_size": 2, "pageSize": 3}, "name the same field"),
        (NameOnly, {"pageSize": 2}, "x.pageSize is unknown"),
        (Place, {"blbo": ""}, "x.blbo is unknown. Did you mean blob?"),
        (Place, {"lng": 1, "lat": 2}, "x.lat is unknown"),
        (Place, {"admin": True}, "x.admin is unknown"),
        (Place, {"blob": "!"}, "x.blob must be base64"),
        (Wrapped, {"sise": 1}, "x.sise is unknown. Did you mean size?"),
        (OneOrMany, {"pagesize": 2}, "x[0].pagesize is unknown"),
        (dict[int, str], {"1": "a", "01": "b"}, "x: Two keys would become one"),
        (dict[bytes, int], {"+/8=": 1, "-_8=": 2}, "x has two keys"),
        (set[Any], [1, True], "x: Two different members"),
        (float, 2**53 + 1, "x would lose digits as a float"),
        (float, 10**400, "x would lose digits as a float"),
    ],
)
def test_what_pydantic_would_drop_or_change_is_refused(hint, value, words):
    assert_refused(hint, value, words)


def test_unknown_keys_can_be_ignored_without_starving_a_validator():
    assert received(Place, {"lng": 1, "lat": 2, "admin": True}, ignore_unknown=True) == Place(x=1)


def test_the_shown_name_of_an_alias_path_works():
    assert capability(Person).spec.input_schema["properties"]["x"]["required"] == ["first"]
    assert received(Person, {"first": "Ada"}).first == "Ada"


def test_a_parameter_has_aliases_too():
    plugin = Plugin("shop")

    @plugin.tool
    def say(body: Annotated[str, Field(validation_alias=AliasChoices("body", "comment"))]) -> str:
        return body

    with Harness(plugin) as harness:
        assert harness.call("shop_say", {"comment": "a"}) == "a"
        assert "x-" not in json.dumps(harness.list("tool"))


@pytest.mark.parametrize("alphabet", ["+//+", "-__-"])
def test_bytes_are_decoded_at_any_depth_under_any_config(alphabet):
    class Signed(BaseModel, val_json_bytes="hex", ser_json_bytes="hex"):
        parts: dict[bytes, list[bytes]]
        salts: list[bytes] = [b"\xfb\xff\xfe"]

    assert received(Signed, {"parts": {alphabet: [alphabet]}}).parts == {b"\xfb\xff\xfe": [b"\xfb\xff\xfe"]}
    assert received(SecretBytes, alphabet).get_secret_value() == b"\xfb\xff\xfe"
    fields = capability(Signed).spec.input_schema["properties"]["x"]["properties"]
    assert fields["salts"]["default"] == ["+//+"]


PRICES = capability(list[Decimal])


@given(st.from_regex(r"-?(0|[1-9][0-9]{0,22})(\.[0-9]{0,20}[0-9])?(e-?[0-9]{1,3})?", fullmatch=True))
def test_a_decimal_keeps_its_digits_or_asks_for_text(literal):
    assert PRICES.validate({"x": [literal]}, False)["x"] == [Decimal(literal)]
    for arguments in (parse_json(f'{{"x": [{literal}]}}', Limits()), {"x": f"[{literal}]"}):
        try:
            outcome = PRICES.validate(arguments, False)["x"]
        except Failure as failure:
            outcome = failure.message
        if isinstance(outcome, str):
            assert outcome.startswith("x[0] ")
            assert "as text" in outcome
            assert len(literal) > 15 or "e" in literal
        else:
            assert outcome == [Decimal(literal)]


@pytest.mark.parametrize(
    ("hint", "literal", "words"),
    [
        (Decimal, "12345678901234567.89", "x would lose digits as a JSON number"),
        (Decimal | None, "1.000000000000000001", "x would lose digits as a JSON number"),
        (int | Decimal, "1e-400", "x would lose digits as a JSON number"),
        (int, "1.000000000000000001", "x would lose digits"),
        (Any, "1e400", "x must be a finite number"),
        (dict[str, Any], '{"a": [{"b": -1e400}]}', "x.a[0].b must be a finite number"),
        (Open, '{"a": 1e400}', "x.a must be a finite number"),
    ],
)
def test_a_number_that_json_would_change_is_refused(hint, literal, words):
    assert_refused(hint, parse_json(literal, Limits()), words)


def test_numbers_that_lose_nothing_arrive():
    assert received(Decimal, 19.99) == Decimal("19.99")
    assert received(Decimal, 10**30 + 1) == 10**30 + 1
    assert received(float, 10**22) == 1e22
    assert received(float | int, 2**53 + 1) == 2**53 + 1
    assert type(received(Any, parse_json("[0.1000000000000000000001]", Limits()))[0]) is float


class Ship(BaseModel):
    kind: Literal["ship"] = "ship"
    to: str = ""


class Hold(BaseModel):
    kind: Literal["hold"] = "hold"
    then: "Step | None" = None


Step = Annotated[Ship | Hold, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("value", "missing"),
    [
        ({"kind": "ship"}, None),
        ({"kind": "hold", "then": {"kind": "hold"}}, None),
        ({"to": "Oslo"}, "x.kind"),
        ({"kind": "hold", "then": {"kind": "hold", "then": {}}}, "then.kind"),
    ],
)
def test_the_schema_and_the_call_agree_on_a_tag(value, missing):
    assert jsonschema_rs.is_valid(capability(Step).spec.input_schema, {"x": value}) == (missing is None)
    if missing:
        assert_refused(Step, value, f"{missing} is required.")
    else:
        assert received(Step, value).kind == value["kind"]


def test_a_tag_stays_optional_outside_its_union():
    assert received(tuple[Step, Ship], [{"kind": "ship"}, {}])[1] == Ship()
    schema = capability(tuple[Step, Ship]).spec.input_schema
    assert "required" not in schema["properties"]["x"]["prefixItems"][1]


class Stamped(BaseModel, alias_generator=to_camel, serialize_by_alias=True, validate_by_name=True):
    made_at: datetime | None = datetime.fromisoformat("2027-01-02T00:00Z")

    @field_serializer("made_at")
    def as_seconds(self, moment):
        return moment.timestamp()

    @computed_field
    def made_in(self) -> int:
        return self.made_at.year


class Timed(BaseModel, ser_json_temporal="seconds"):
    typed: date = date(2027, 1, 2)
    untyped: Any = date(2027, 1, 2)


class Money(BaseModel):
    cents: int = 150

    @model_serializer
    def as_text(self):
        return f"{self.cents / 100:.2f}"


class Sparse(BaseModel):
    note: str | None
    inner: "Sparse | None" = None

    @model_serializer(mode="wrap")
    def without_nulls(self, handler):
        return {key: value for key, value in handler(self).items() if value is not None}


@pytest.mark.parametrize(
    ("hint", "result"),
    [
        (Stamped, Stamped()),
        (Timed, Timed()),
        (list[Timed], [Timed()]),
        (list[Money], [Money()]),
        (Sparse, Sparse(note=None, inner=Sparse(note=None))),
        (Open, Open(more=date(2027, 1, 2))),
    ],
)
def test_a_result_is_what_pydantic_dumps_and_fits_its_schema(hint, result):
    tool = capability(hint)
    value = tool.encode(result).value
    assert value == TypeAdapter(hint).dump_python(result, mode="json")
    assert jsonschema_rs.is_valid(tool.spec.output_schema, value)
    assert tool.spec.output_schema["type"] == ("object" if isinstance(value, dict) else "array")


PET = {"type": "object", "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}
NAMED, AGED = ({"properties": {name: member}} for name, member in PET["properties"].items())


def taking(pet, **beside):
    return {"type": "object", "properties": {"pet": pet}, **beside}


def added(schema):
    async def handler(arguments, context):
        return arguments

    plugin = Plugin("shop")
    plugin.add(Spec("tool", "add", input_schema=schema), handler)
    return Harness(plugin)


@pytest.mark.parametrize(
    "schema",
    [
        taking({"$ref": "#/components/schemas/Pet"}, components={"schemas": {"Pet": PET}}),
        taking({"$ref": "#/definitions/Pet"}, definitions={"Pet": {"$ref": "#/x/0"}}, x=[PET]),
        taking({"$ref": "#/paths/~1pets~1%7Bid%7D/a~0b"}, paths={"/pets/{id}": {"a~b": PET}}),
        taking({"$ref": "#/$defs/Shop/properties/pet"}, **{"$defs": {"Shop": taking(PET)}}),
        taking({"$ref": "#pet"}, **{"$defs": {"Pet": PET | {"$anchor": "pet"}}}),
        taking({"allOf": [{"$ref": "#/$defs/Named"}, AGED]}, **{"$defs": {"Named": NAMED}}),
        taking({"allOf": [NAMED, {"oneOf": [AGED, {"properties": {"born": {}}}]}]}),
        taking({"$ref": "#/$defs/Named", **AGED}, **{"$defs": {"Named": NAMED}}),
        {"$ref": "#/components/schemas/Call", "components": {"schemas": {"Call": taking(PET)}}},
        {"type": "object", "properties": PET["properties"] | {"pet": {"$ref": "#"}}},
    ],
)
def test_a_reference_is_checked_as_if_inlined(schema):
    with added(schema) as harness:
        assert harness.call("shop_add", {"pet": {"name": "1", "age": "2"}}) == {
            "pet": {"name": "1", "age": 2}
        }
        assert "pet.age must be int" in refusal(harness.call, "shop_add", {"pet": {"age": []}})[1]
        assert "pet.nmae is unknown" in refusal(harness.call, "shop_add", {"pet": {"nmae": "a"}})[1]
        shown = harness.list("tool")[0]["input_schema"]
    assert not jsonschema_rs.is_valid(shown, {"pet": {"name": 1}})
    assert "components" not in shown


def test_a_recursive_reference_is_checked_at_any_depth():
    young = {"allOf": [{"$ref": "#/components/schemas/Pet"}, {"properties": {"toy": {"type": "string"}}}]}
    pet = {"properties": PET["properties"] | {"young": {"type": "array", "items": young}}}
    with added(taking({"$ref": "#/components/schemas/Pet"}, components={"schemas": {"Pet": pet}})) as harness:
        wrong = {"pet": {"young": [{"toy": "a", "young": [{"toy": "b", "age": True}]}]}}
        assert "pet.young[0].young[0].age must be int" in refusal(harness.call, "shop_add", wrong)[1]


@pytest.mark.parametrize("reference", ["#/components/schemas/Pet", "#/$defs/Pet", "pets.json#/Pet", "#/type"])
def test_a_reference_that_leads_nowhere_is_a_mistake(reference):
    with added(taking({"type": "array", "items": {"$ref": reference}})) as harness:
        code, message = refusal(harness.call, "shop_add", {})
    assert code == "unavailable"
    assert f"the reference {reference!r} leads nowhere" in message
