import json
from datetime import UTC, datetime, timedelta, timezone
from io import BytesIO
from itertools import product
from types import SimpleNamespace

import pytest
import regex
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from manydoor import REDACTED, Redactor
from manydoor_logs import entries, needles, replies
from manydoor_logs.fingerprints import fingerprint
from manydoor_logs.layouts import TIME_MARK, mark_time
from manydoor_logs.levels import RANKS, raw_patterns
from manydoor_logs.literals import required_literals
from manydoor_logs.parsing import Parser
from manydoor_logs.survey import Surveyor
from manydoor_logs.times import Clock

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
parser = Parser([], Clock(UTC, datetime(2024, 3, 2, tzinfo=UTC)), Redactor())
zones = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
pieces = st.sampled_from(
    [
        *("2024-03-01 10:00:00", "[2024-13-01T10:00:00Z]", "ERROR", "app.INFO:", "level=", "ts=", "time"),
        *('{"', '"}', '":', '{"msg":', '{"record":{}}', '{"exception":[1]}', '{"time":1e300}', "[]", '"'),
        *("Traceback (most recent call last):", "\n", "\n  ", "\r\n", " ", ":", "é", "\x1b[0m", "\\", "7"),
    ]
)
logs = st.lists(pieces, max_size=30).map(lambda parts: "".join(parts).encode())


moments = st.datetimes(datetime(2002, 1, 1), datetime(2099, 1, 1), timezones=zones).map(
    lambda moment: moment.replace(microsecond=0)
)
CLEAR_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%y%m%d", "%d/%b/%Y", "%d-%b-%y", "%d.%m.%Y", "%a, %d %b %Y"]
CLEAR_DATES += ["%B %d, %Y", "%b %d", "%a %b %d"]
CLOCKS = ["%H:%M:%S", "%H:%M:%S,000", "%H:%M:%S.%f%z", "%H:%M:%S %z", "%I:%M:%S %p", "%H.%M.%S", "%H:%M:%S:0"]


@quick
@given(
    moments,
    st.sampled_from(CLEAR_DATES),
    st.sampled_from(" T_"),
    st.sampled_from(CLOCKS),
    st.integers(0, 300),
)
def test_a_time_is_found_in_a_line_and_reads_back(moment, date, separator, clock, days_later):
    written = moment.strftime(date + separator + clock)
    assert mark_time(f"7 [{written}] 2001 x") == (f"7 [{TIME_MARK}] 2001 x", written)
    assert Clock(moment.tzinfo, moment + timedelta(days_later)).read(written) == moment


@quick
@given(moments)
def test_a_count_of_seconds_reads_back(moment):
    for number in (moment.timestamp(), int(moment.timestamp()) * 1000):
        assert parser.clock.read(number) == moment


@quick
@given(
    moments,
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d", "%d-%m-%y"]),
    st.lists(st.integers(1, 100), max_size=6),
    st.sampled_from([0, 60_000]),
)
def test_an_ambiguous_date_is_read_rightly_or_named(start, date, hours, days_later):
    written = [start + timedelta(hours=sum(hours[:count])) for count in range(len(hours) + 1)]
    assume(written[-1].year < 2099)
    texts = [moment.strftime(f"{date} %X") for moment in written]
    clock = Clock(start.tzinfo, written[-1] + timedelta(days_later)).taught_by(texts)
    for moment, text in zip(written, texts, strict=True):
        assert clock.read(text) == moment or "date_order" in clock.doubt(text)


@settings(quick, max_examples=80)
@given(
    st.permutations(["{time}", "{level}", "[pool {n}]", "host{n}"]),
    st.sampled_from([" ", "  ", "|", " | ", "\t", ";"]),
    st.sampled_from(
        ["INFO WARN ERROR", "info warning error", "[I] [W] [E]", "I W E", "20 30 40", "<Info> <Warn> <Err>"]
    ),
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["ok", "error 40", "an ERROR", "E"])), max_size=8),
)
def test_a_layout_is_learned_from_its_lines(fields, separator, spellings, more):
    written = [(0, "started"), (1, "slow"), (2, "gone"), (0, "done"), *more]
    layout = separator.join([*fields, "{message}\n"])
    lines = [
        layout.format(time=f"2024-03-01 10:00:{n:02}", level=spellings.split()[level], n=n, message=message)
        for n, (level, message) in enumerate(written)
    ]
    data = "".join(lines).encode()
    file = SimpleNamespace(stat=SimpleNamespace(st_mtime=2e9))
    taught = Surveyor([], UTC, None, Redactor()).survey(file, BytesIO(data), len(data)).parser
    records = [taught.record(entry) for entry in entries.all_entries(data, taught.reader)]
    assert [(record.time and record.time.second, record.level) for record in records] == [
        (n, ["INFO", "WARNING", "ERROR"][level]) for n, (level, _) in enumerate(written)
    ]
    patterns = [needles.compiled(pattern) for pattern in raw_patterns(RANKS["ERROR"], taught.alphabets)]
    assert any(pattern.is_in(lines[2]) for pattern in patterns)


WRAPPED_LINES = [
    "ERROR:a:b",
    "loose",
    "  indented",
    "",
    "Traceback (most recent call last):",
    "During handling of",
]
wrapped_logs = st.lists(
    st.tuples(
        st.sampled_from(["", "a-1 | ", "b-1 | "]), st.sampled_from(WRAPPED_LINES), st.sampled_from([1, 1, 20])
    ),
    max_size=15,
).map(lambda runs: "".join(f"{prefix}{text}\n" * count for prefix, text, count in runs).encode())


@settings(quick, max_examples=80)
@given(logs | wrapped_logs)
def test_each_line_is_in_one_entry_and_a_hit_finds_the_same_one(data):
    found = entries.all_entries(data, parser.reader)
    lines = sorted((line.start, line.end) for entry in found for line in entry.lines)
    assert b"".join(data[start:end] for start, end in lines) == data
    for entry in found:
        for line in (entry.lines[0], entry.lines[-1]):
            (same,) = entries.entries_at(data, [line.start], parser.reader)
            assert (same.start, same.text) == (entry.start, entry.text)
        record = parser.record(entry)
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
        json.dumps(json.dumps(text)),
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
