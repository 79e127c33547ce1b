"""The short cuts for long texts change no result, and a text that is too costly is never shown."""

import json
import re

import pytest

from manydoor._redaction import REDACTED, Redactor, TooCostly, json_texts, refusing, search, stretches, work
from tests.benchmarks.redaction_texts import LINES, lines

NOTICE = f"{REDACTED} (all of it, since it is too costly to check)"
COSTLY = "password=hunter2 " * 2000


@pytest.fixture
def no_free_steps(monkeypatch):
    monkeypatch.setattr(work, "_FREE_STEPS", 1000)


@pytest.mark.parametrize("kind", LINES)
def test_a_log_settles_within_its_steps_as_the_general_rules_have_it(kind, monkeypatch):
    text = lines(LINES[kind], 8000)
    with monkeypatch.context() as patched:
        patched.setattr(work, "_FREE_STEPS", 1000)
        clean, count = refusing(Redactor()).text(text)
    monkeypatch.setattr(search, "plain_field", lambda text, mention: None)
    monkeypatch.setattr("manydoor._redaction.nearby.skip_bystanders", lambda text, start, limit: start)
    assert Redactor().text(text) == (clean, count)
    assert Redactor().text(clean) == (clean, 0)


def test_a_secret_that_a_marker_brings_within_reach_is_found():
    filler = "a line\n" * 2000
    text = f"{filler}mysql token={'Xk29fjq8Lm' * 19} --host db -pswordfish\n{filler}"
    assert Redactor().text(text)[0] == f"{filler}mysql token={REDACTED} --host db -p{REDACTED}\n{filler}"


def test_a_secret_longer_than_a_stretch_is_hidden_to_its_end():
    assert Redactor().text(f"password={'Xk2' * 50_000} next") == (f"password={REDACTED} next", 1)


@pytest.mark.parametrize("pattern", [r"(?is)BEGIN.*?end", r"(?x) (b)e \1 # comment", r"\d*?", r"(?m)^x"])
def test_a_pattern_finds_in_stretches_what_it_finds_at_once(pattern, monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH", 8)
    text, compiled = f"{'.' * 30}begin 12 beb\nx{'.' * 30}end" * 3, re.compile(pattern)
    found = [match.span() for match in stretches.matches_of_any_length(compiled, text)]
    assert found == [match.span() for match in compiled.finditer(text)]


def test_large_json_is_redacted_as_small_json_is(monkeypatch):
    value = {"rows": [{"note": '\\"' * n, "password": "x", "name": "token", "value": "a1"} for n in range(9)]}
    expected = [Redactor().data(given) for given in (value, json.dumps(value))]
    for limit in ("_LONGEST_IN_ONE_CALL", "_MOST_ITEMS_IN_ONE_CALL", "STRETCH"):
        monkeypatch.setattr(json_texts, limit, 7)
    assert [Redactor().data(given) for given in (value, json.dumps(value))] == expected
    assert expected[0][1] == expected[1][1] == 18


def test_what_is_too_costly_is_hidden_whole(no_free_steps):
    assert Redactor().text(COSTLY + "\n") == (NOTICE + "\n", 1)
    assert Redactor().text(NOTICE) == (NOTICE, 0)
    value = {"log": [COSTLY, 1], "token=a1": "x"}
    assert Redactor().data(value)[0] == {"log": [NOTICE, 1], NOTICE: NOTICE}
    with pytest.raises(TooCostly):
        refusing(Redactor()).data(value)
