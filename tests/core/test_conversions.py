"""Seeded property tests of the core's parsers and conversions."""

import json
import time
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manydoor import Failure, parse_json
from manydoor._model.limits import check_depth
from manydoor._schema.arguments import Conformer
from manydoor._schema.fitting import Mismatch
from manydoor._schema.plain_form import for_input
from manydoor._schema.templates import Template
from manydoor.doors import Limits, printable
from manydoor.toolkit import parse_time

scalars = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()
documents = st.recursive(
    scalars | st.text() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
KINDS = {int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


@given(scalars | st.lists(documents) | st.dictionaries(st.text(), documents))
def test_text_converts_by_declared_type_and_never_by_look(value):
    text, declared = json.dumps(value), {"type": KINDS[type(value)]}
    assert json.dumps(Conformer(declared)(text)) == text
    assert Conformer({"anyOf": [declared, {"type": "string"}]})(text) == text


@given(st.sampled_from(["nan", "inf", "-Infinity", "1e999", "1_000", "1,5", "0x10", ""]))
def test_what_is_no_plain_number_is_refused(text):
    with pytest.raises(Mismatch):
        Conformer({"type": "number"})(text)


def test_a_union_of_models_converts_by_the_tagged_one():
    def shape(tag, kind):
        return {"type": "object", "properties": {"tag": {"enum": [tag]}, "x": {"type": kind}}}

    fit = Conformer({"anyOf": [shape("a", "integer"), shape("b", "string")]})
    assert [fit({"tag": tag, "x": "5"})["x"] for tag in "ab"] == [5, "5"]
    assert Conformer({"anyOf": [{"type": "string", "enum": ["auto"]}, {"type": "integer"}]})("5") == 5


def test_shared_models_do_not_inline_to_an_exponential_size():
    def pair(level):
        return {"type": "object", "properties": {side: {"$ref": f"#/$defs/{level + 1}"} for side in "ab"}}

    schema = for_input(
        pair(0) | {"$defs": {str(n): pair(n) for n in range(1, 40)} | {"40": {"type": "integer"}}}
    )
    assert len(json.dumps(schema)) < 500_000


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_template_decodes_once_or_refuses(one, other):
    uri = f"shop://a/{quote(one, safe='')}/b/{quote(other, safe='')}.txt"
    try:
        assert Template("shop://a/{one}/b/{other}.txt").match(uri) == {"one": one, "other": other}
    except Failure:
        assert any(mark in one + other for mark in ("..", "/", "\\", "\0"))


@given(st.lists(st.sampled_from(["..", "%2e%2E", "a", "/", "%2F", "\\", "%5c"]), min_size=1, max_size=6))
def test_a_template_never_leaves_its_folder(tmp_path, pieces):
    try:
        path = Template("shop://{+path}").match("shop://" + "".join(pieces))["path"]
    except Failure:
        return
    assert (tmp_path / path.replace("\\", "/")).resolve().is_relative_to(tmp_path)


@given(documents)
def test_json_survives_parsing_and_a_terminal(value):
    text = printable(json.dumps(value, ensure_ascii=False))
    assert parse_json(text, Limits()) == value
    assert not any(ord(one) < 32 or 127 <= ord(one) < 160 for one in text)


@given(documents, st.integers(1, 4))
def test_depth_is_counted_exactly(value, most):
    def depth(item):
        children = item.values() if isinstance(item, dict) else item
        return 1 + max(map(depth, children), default=0) if isinstance(item, (dict, list)) else 0

    if depth(value) > most:
        with pytest.raises(Failure, match="deeper"):
            check_depth(value, "request", Limits(depth=most))
    else:
        check_depth(value, "request", Limits(depth=most))


zones = st.integers(-700, 700).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=zones))
def test_times_read_back_with_and_without_a_zone(moment):
    assert parse_time(moment.isoformat(), UTC) == moment.timestamp()
    assert parse_time(f"{moment:%Y/%m/%d %H:%M:%S.%f}", moment.tzinfo) == moment.timestamp()


def test_ages_whole_days_and_ambiguous_dates():
    assert time.time() - parse_time("1h30m ago") == pytest.approx(5400, abs=60)
    assert parse_time("2027-01-02", UTC, end=True) - parse_time("2027-01-02 00:00 utc") == pytest.approx(
        86400
    )
    with pytest.raises(Failure, match="`until` is not a time"):
        parse_time("01/02/2027", name="until")
