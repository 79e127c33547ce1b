"""Arguments, results and errors are the same through every installed door."""

import base64
import json
import re
from datetime import UTC
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import App, Failure
from manydoor.doors import STATUS
from tests.doors.project import shown
from tests.doors.projects import copy_project, refusal

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\xff\xfe").decode()
IMAGE = {"type": "image", "mime_type": "image/png", "data": PNG}
FOUND = {"levels": [], "filter": None, "limit": 20, "note": None}


def said(words):
    return {"type": "text", "mime_type": "text/plain", "text": words}


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    return copy_project(
        tmp_path_factory.mktemp("parity") / "shop", 'load = ["kinds.py", "future.py", "shown.py"]'
    )


@pytest.fixture(scope="module")
def embedded(door_project):
    with App(door_project) as app:
        yield app


def same(one, other):
    """Equal as JSON, where 3 is not 3.0 and 1 is not true."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


RESULTS = [
    ("add", {"a": 1}, 3),
    ("add", {"a": 2**53, "b": 1}, 2**53 + 1),
    ("add", {"a": "007", "b": 10**30}, 10**30 + 7),
    ("text", {"value": "00420"}, "00420"),
    ("text", {"value": '{"a":1}'}, '{"a":1}'),
    ("find", {"levels": '["error"]', "note": None}, FOUND | {"levels": ["error"]}),
    ("find", {"filter": '{"least": 3}'}, FOUND | {"filter": {"status": "open", "least": 3}}),
    ("text_or_list", {"value": '["a"]'}, "str"),
    (
        "awkward",
        {"help": "h", "format": "f", "json": "j", "title": "t", "properties": 1},
        ["h", "f", "j", "t", 1, False],
    ),
    (
        "trees",
        {"tree": {"name": "a", "children": [{"name": "b"}]}},
        [{"name": "a", "children": [{"name": "b", "children": []}]}, {"name": "b", "children": []}],
    ),
    ("anything", {"value": {"result": [1, 1.0, "1", None]}}, {"result": [1, 1.0, "1", None]}),
    ("count", {"to": 3}, [0, 1, 2]),
    ("nothing", {}, None),
    ("surrogate", {"where": "result"}, {"name": "bad \ufffd name"}),
    ("surrogate", {"where": "key"}, {"bad \ufffd": 1}),
    ("picture", {}, IMAGE),
    ("ported", {}, [said("Look:"), IMAGE]),
    ("where", {}, "shop"),
]


@pytest.mark.parametrize(("name", "arguments", "result"), RESULTS)
def test_results(door, name, arguments, result):
    assert same(door.call(f"kinds_{name}", arguments), result)


def test_arguments_arrive_as_their_declared_types(door):
    arguments = {
        "colour": "blue",
        "point": {"x": 1, "y": 2.5},
        "label": {"title": "t"},
        "day": "2027-01-02",
        "path": "a/b",
        "blob": "/+8=",
        "price": "1.10",
        "key": "00000000-0000-0000-0000-000000000005",
    }
    assert door.call("kinds_typed", arguments) == [
        "<Colour.BLUE: 'blue'>",
        "Point(x=1.0, y=2.5)",
        "{'title': 't'}",
        "datetime.date(2027, 1, 2)",
        "('a', 'b')",
        "b'\\xff\\xef'",
        "Decimal('1.10')",
        "5",
        "1",
    ]


ERRORS = [
    ("find", {"limt": 1}, "invalid_argument", "limt is unknown. Did you mean limit?"),
    (
        "find",
        {"filter": {"statsu": "paid"}},
        "invalid_argument",
        "filter.statsu is unknown. Did you mean status?",
    ),
    ("find", {"filter": {"least": -1}}, "invalid_argument", "filter.least: Input should be greater"),
    ("add", {}, "invalid_argument", "a is required. Usage: kinds_add(a: int, b: int = 2)"),
    ("add", {"a": True}, "invalid_argument", "a must be int, not this boolean"),
    ("when", {"moment": "2027"}, "invalid_argument", "moment must be date-time"),
    ("ad", {}, "not_found", "Did you mean kinds_add?"),
    ("misfit", {"how": "dict"}, "internal", "result[1].least"),
    ("misfit", {"how": "changed"}, "internal", "result[1].least"),
    ("misfit", {"how": "unfinished"}, "internal", "result[1].status"),
    ("non_finite", {"where": "field"}, "internal", "result.reading.value is nan"),
    ("non_finite", {"where": "any"}, "internal", "result.reading.extra[0] is inf"),
    ("non_finite", {"where": "plain"}, "internal", "result.reading is -inf"),
    ("tally", {"keys": [200, "200"]}, "internal", "result.extra has two keys"),
    ("measured", {"rows": [{}, {"day": 20260101}]}, "internal", "result[1].day"),
    ("invoice", {"value": {"unitPrice": 12345678901234567.89}}, "invalid_argument", "Send it as text"),
    ("surrogate", {"where": "failure"}, "failed", "bad \ufffd name"),
]


@pytest.mark.parametrize(("name", "arguments", "code", "words"), ERRORS)
def test_errors_have_one_code_and_one_message(door, embedded, name, arguments, code, words):
    answer = refusal(door.call, f"kinds_{name}", arguments)
    assert answer == refusal(embedded.call, f"kinds_{name}", arguments)
    assert answer[0] == code
    assert words in answer[1]


def test_every_code_crosses(door):
    for code in STATUS:
        assert refusal(door.call, "kinds_fail", {"code": code}) == (code, "Try another way.")


def test_an_exception_gives_only_its_class(door):
    code, message = refusal(door.call, "kinds_surrogate", {"where": "exception"})
    assert code == "internal"
    assert "ValueError" in message
    assert not re.search(r"\bbad\b", message)  # A reference in hex may hold these letters.


def test_content(door):
    table = {"type": "file", "mime_type": "text/csv", "uri": "kinds://table.csv", "text": "a,b"}
    assert door.call("kinds_media") == [
        said("Look:"),
        IMAGE,
        IMAGE | {"type": "audio", "mime_type": "audio/wav"},
        table,
    ]


def test_lists(door, embedded):
    for kind in ("resource", "prompt", "tool"):
        listed = {one["name"]: one for one in door.list(kind)}
        specs = embedded.gateway().specs(kind)
        privileged = {spec.name for spec in specs if spec.privileged}  # No network door offers these.
        assert listed.keys() - privileged == {spec.name for spec in specs} - privileged
    assert listed["kinds_add"]["description"] == "Add two numbers."
    schema = listed["kinds_find"]["input_schema"]
    assert schema == listed["future_find"]["input_schema"]
    assert "required" not in schema
    assert schema["properties"]["note"] == {"type": "string"}
    assert schema["properties"]["filter"]["properties"]["least"] == {
        "type": "integer",
        "minimum": 0,
        "default": 0,
    }
    assert {"title", "properties"} < listed["kinds_awkward"]["input_schema"]["properties"].keys()
    assert "future_unresolved" not in listed


def test_a_hint_that_cannot_resolve_names_its_tool(door):
    code, message = refusal(door.call, "future_unresolved", {"price": 1})
    assert code == "unavailable"
    assert all(word in message for word in ("'future'", "unresolved", "Decimal"))


def test_resources(door):
    uris = {one["name"]: one["uri"] for one in door.list("resource")}
    assert door.read(uris["kinds_readme"]) == "Read me."
    assert same(door.read("kinds://point/1/2.5"), {"x": 1.0, "y": 2.5})
    assert door.read("kinds://file/a%20b%2520c") == "a b%20c"
    assert door.read("kinds://tree/a/b?depth=3") == ["a/b", 3]
    assert door.read("kinds://logo") == IMAGE | {"type": "file"}


@pytest.mark.parametrize(
    ("uri", "code"),
    [
        ("kinds://file/..%2F..%2Fsecret", "invalid_argument"),
        ("kinds://tree/%2Fetc", "invalid_argument"),
        ("kinds://point/x/1", "invalid_argument"),
        ("kinds://point/-1/1", "not_found"),
        ("other://nothing", "not_found"),
    ],
)
def test_resource_errors(door, embedded, uri, code):
    assert refusal(door.read, uri) == (code, refusal(embedded.read, uri)[1])


def test_prompts(door):
    assert door.prompt("kinds_triage", {"order": "4", "colour": "blue"}) == [
        {"role": "user", "content": said("Triage order 5, blue.")}
    ]
    assert door.prompt("kinds_dialogue") == [
        {"role": "user", "content": said("Look:")},
        {"role": "user", "content": IMAGE},
        {"role": "assistant", "content": said("I see.")},
    ]
    assert refusal(door.prompt, "kinds_triage")[0] == "invalid_argument"


reals = st.floats(allow_nan=False, allow_infinity=False)
everything = st.fixed_dictionaries(
    {
        "whole": st.integers(-(2**80), 2**80),
        "real": reals,
        "text": st.text(),
        "flag": st.booleans(),
        "blob": st.binary().map(lambda data: base64.b64encode(data).decode()),
        "day": st.dates().map(str),
        "moment": st.datetimes(timezones=st.just(UTC)).map(
            lambda one: one.isoformat().replace("+00:00", "Z")
        ),
        "colour": st.sampled_from(["red", "blue"]),
        "maybe": st.none() | st.sampled_from(["null", "", "[1]"]),
        "either": st.integers() | st.integers().map(str),
        "points": st.lists(st.fixed_dictionaries({"x": reals, "y": reals}), max_size=3),
        "table": st.dictionaries(st.text(max_size=4), st.lists(st.integers(), max_size=3), max_size=3),
    }
)


def test_generated_values_round_trip(door):
    @settings(max_examples=15 if door.name == "cli" else 80)
    @given(everything)
    def round_trip(value):
        assert same(door.call("kinds_echo", {"value": value}), value)

    round_trip()


def outcome(caller, name, arguments):
    """The result as JSON text, or the failure's code and message."""
    try:
        return json.dumps(caller.call(f"kinds_{name}", arguments))
    except Failure as failure:
        return failure.code, failure.message


def check_tally(arguments, found):
    keys = {tuple(key) if isinstance(key, list) else key for key in arguments["keys"]}
    if isinstance(found, str):
        assert len(json.loads(found)["extra"]) == len(keys)
    else:
        assert "result.extra has two keys" in found[1]


def check_invoice(arguments, found):
    sent = arguments["value"]
    price = sent.get("unitPrice", sent.get("unit_price"))
    if not isinstance(found, str):
        assert isinstance(price, float)
        assert "would lose digits" in found[1]
        return
    result = json.loads(found)
    assert Decimal(result.pop("unitPrice")) == Decimal(str(price))
    assert result == {
        "note": sent["comment"],
        "signature": sent["signature"],
        "scans": sent["scans"],
        "more": sent["more"],
        "firstScans": [scans[:1] for scans in sent["scans"].values()],
    }


def check_measured(arguments, found):
    ((field, returned),) = arguments["rows"][0].items()
    if isinstance(found, str):
        arrived = json.loads(found)[0][field]
        assert returned in (arrived, json.dumps(arrived).removesuffix(".0"))
    else:
        assert found[0] == "internal"
        assert f"result[0].{field}" in found[1]


def check_frame(arguments, found):
    prices = arguments["prices"]
    rows = [{"price": price, "at": None} for price in prices]
    expected = prices if arguments["form"] == "array" else rows
    assert json.loads(found) == {"count": len(prices) - prices.count(None), "prices": expected}


blobs = st.binary(max_size=40).map(lambda data: base64.b64encode(data).decode())
prices = reals | st.integers() | st.decimals(allow_nan=False, allow_infinity=False).map(str)
invoices = st.builds(
    lambda price, others: price | others,
    st.dictionaries(st.sampled_from(["unitPrice", "unit_price"]), prices, min_size=1, max_size=1),
    st.fixed_dictionaries(
        {
            "comment": st.sampled_from(["", "late"]),
            "signature": blobs,
            "scans": st.dictionaries(st.sampled_from("ab"), st.lists(blobs, max_size=2)),
            "more": st.integers(),
        }
    ),
)
mixed_keys = st.sampled_from([1, "1", 1.5, "1.5", True, "true", None, "None", [1, 2], "1,2", ["1,2"]])
loose_rows = st.dictionaries(
    st.sampled_from(["whole", "real", "flag", "day"]),
    st.sampled_from([0, 1, 1.5, 20260101, 2**53 + 1, "7", "007", "no", "true", "2027-01-02"]),
    min_size=1,
    max_size=1,
)
AWKWARD = {
    "tally": (check_tally, {"keys": st.lists(mixed_keys, min_size=2), "in_model": st.booleans()}),
    "invoice": (check_invoice, {"value": invoices}),
    "measured": (check_measured, {"rows": st.lists(loose_rows, min_size=1, max_size=1)}),
    "frame": (
        check_frame,
        {
            "prices": st.lists(st.none() | reals, max_size=4),
            "form": st.sampled_from(["frame", "records", "array"]),
        },
    ),
}


def assert_awkward_values_agree(caller, embedded, name, examples):
    check, arguments = AWKWARD[name]

    @settings(max_examples=examples)
    @given(st.fixed_dictionaries(arguments))
    def agree(arguments):
        found = outcome(caller, name, arguments)
        assert found == outcome(embedded, name, arguments)
        check(arguments, found)

    agree()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values_arrive_or_fail_alike(door, embedded, name):
    assert_awkward_values_agree(door, embedded, name, 3 if door.name == "cli" else 40)


@pytest.mark.slow
def test_awkward_values_arrive_or_fail_alike_when_isolated(embedded, tmp_path):
    with App(copy_project(tmp_path, 'load = ["kinds.py"]\n[plugins.kinds]\nisolate = true')) as isolated:
        for name in AWKWARD:
            assert_awkward_values_agree(isolated, embedded, name, 40)
        assert isolated.call("kinds_ported") == [said("Look:"), IMAGE]


@pytest.mark.parametrize("kind", ["tool", "resource", "prompt"])
def test_labels_and_views_are_listed_alike(door, embedded, kind):
    def labels(entries):
        keys = ("tags", "icons", "open_world", "credentials", "view", "visibility", "ui")
        own = [entry for entry in entries if entry["name"].startswith("shown_")]
        return {entry["name"]: {key: entry[key] for key in keys if key in entry} for entry in own}

    expected = labels(spec.to_json() for spec in embedded.gateway("cli").specs(kind))
    assert labels(door.list(kind)) == expected
    assert expected
    assert all(expected.values())


def test_a_view_arrives_as_it_was_written(door):
    assert door.read("ui://shown/chart") == shown.PAGE
