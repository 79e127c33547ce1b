"""The text that a search skips ahead to is in every match of its pattern."""

import pytest
import regex
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from manydoor_logs.literals import required_literals

PIECES = [
    r"a",
    r"b",
    r"ab",
    r"ba",
    r".",
    r"\.",
    r"\w",
    r"\x61",
    r"[ab]",
    r"[^a]",
    r"[]a]",
    r"(",
    r")",
    r"(?:",
    r"(?=",
    r"(?!",
    r"(?i)",
    r"|",
    r"*",
    r"+",
    r"?",
    r"{2}",
    r"{0,1}",
    r"{,1}",
    r"{",
    r"}",
    r"^",
    r"$",
]


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"order \d+ failed twice", [" failed twice"]),
        (r"(timeout|refused) on db", ["timeout", "refused"]),
        (r"colou?r", ["colo"]),
        (r"x(?!long text)yz\.", ["yz."]),
        (r"a|\d", ["a", ""]),
        (r"(?x) a b c", [""]),
        (r"abc{e<=1}", [""]),
    ],
)
def test_the_most_telling_text_is_chosen(pattern, texts):
    assert required_literals(pattern) == texts


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.text("ab.]{}", max_size=5))
def test_every_match_holds_one(pattern, text):
    try:
        found = regex.search(pattern, text)
    except regex.error:
        assume(False)
    assert not found or any(literal in text for literal in required_literals(pattern))
