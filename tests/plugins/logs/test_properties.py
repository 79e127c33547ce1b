import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import pytest
import regex
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from manydoor import REDACTED, Redactor
from manydoor_logs import blocks, needles, replies, times
from manydoor_logs.fingerprints import fingerprint
from manydoor_logs.literals import required_literals
from manydoor_logs.parsing import Parser

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
parser = Parser([], UTC, Redactor())
zones = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
pieces = st.sampled_from(
    [
        *("2024-03-01 10:00:00", "[2024-13-01T10:00:00Z]", "ERROR", "app.INFO:", "level=", "ts=", "time"),
        *('{"', '"}', '":', '{"msg":', '{"record":{}}', '{"exception":[1]}', '{"time":1e300}', "[]", '"'),
        *("Traceback (most recent call last):", "\n", "\n  ", "\r\n", " ", ":", "é", "\x1b[0m", "\\", "7"),
    ]
)
logs = st.lists(pieces, max_size=30).map(lambda parts: "".join(parts).encode())


@quick
@given(st.datetimes(datetime(2002, 1, 1), datetime(2200, 1, 1), timezones=zones))
def test_times_read_back(moment):
    moment = moment.replace(microsecond=0)
    for layout in ("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S,000 %z", "%d/%b/%Y:%H:%M:%S %z", "%Y/%m/%d %X"):
        assert times.read_time(moment.strftime(layout), moment.tzinfo) == moment
    for number in (moment.timestamp(), int(moment.timestamp()) * 1000):
        assert times.read_time(number, None) == moment


@quick
@given(logs, st.data())
def test_entries_tile_a_block_and_a_hit_finds_the_same_one(data, draw):
    spans = blocks.spans(data, None, parser)
    assert b"".join(data[start:end] for start, end in spans) == data
    hits = sorted(draw.draw(st.sets(st.sampled_from(range(len(data))), max_size=4))) if data else []
    assert blocks.spans(data, hits, parser) == [s for s in spans if any(s[0] <= hit < s[1] for hit in hits)]
    for start, end in spans:
        record = parser.record(data[start:end])
        assert fingerprint(record)[0]
        assert "\x1b[0m" not in record.message


@quick
@given(st.text('aZ1 /"\\<\téÉЖжςΣ語😀', min_size=1, max_size=8), st.sampled_from([str.upper, str.lower]))
def test_a_needle_never_misses(text, case):
    # A lone "a" may be a part of the marker, for which there is no needle.
    assume(text.lower() not in REDACTED)
    needle = needles.for_texts(case(text))
    for written in (
        text,
        json.dumps(text),
        json.dumps(text, ensure_ascii=False),
        json.dumps(text).replace("/", r"\/"),
    ):
        assert needle.hits(f"x {written} y".encode())
    assert needle.hits(b"x_y") == []


PLAIN_SYNTAX = [*"xyz|?*+.^$", "(x|yz)", "(?!x)", "[xy]", "{2}", r"\b"]
REGEX_ONLY_SYNTAX = ["[[:alpha:]]", "{e<=1}"]


def needle_for(pattern):
    return needles.for_texts(*required_literals(pattern))


def matches(pattern, text):
    try:
        return regex.search(pattern, text, timeout=1)
    except regex.error:
        return None


@quick
@given(st.lists(st.sampled_from(PLAIN_SYNTAX + REGEX_ONLY_SYNTAX), max_size=5))
def test_a_regex_needle_never_misses(parts):
    pattern = "".join(parts)
    needle = needle_for(pattern)
    assume(needle is not None)
    for length in range(4):
        for text in map("".join, product("xyz ", repeat=length)):
            assert needle.hits(text.encode()) or not matches(pattern, text)


@quick
@given(st.text("xyz", min_size=1, max_size=6), st.sampled_from(["{}", r"\b{}\d*", "^.?({}|qq)$", "w?{}.*"]))
def test_a_regex_with_a_literal_has_a_needle_that_rules_out_the_rest(literal, template):
    needle = needle_for(template.format(literal))
    assert needle.hits(f"-- {literal.upper()} --".encode())
    assert needle.hits(f"-- {literal[1:]} w --".encode()) == []


@pytest.mark.parametrize("pattern", ["x?", "x|.", "[[:alpha:]]", "xyz{e<=1}", "(?x) x y", "dact"])
def test_a_regex_has_no_needle_if_raw_bytes_cannot_tell(pattern):
    assert needle_for(pattern) is None


@quick
@given(st.integers(0, 6000), st.integers(0, 6000))
def test_capping_keeps_the_match_and_counts_what_it_drops(before, after):
    capped = replies.capped_message("x" * before + "!" + "x" * after, before)
    assert capped.count("!") == 1
    assert capped.count("x") + sum(map(int, regex.findall(r"\d+", capped))) == before + after
