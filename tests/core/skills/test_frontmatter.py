import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.extensions.skills._frontmatter import parse_frontmatter, render_frontmatter

from manydoor.skills._frontmatter import _plain_header, body_of, parse
from manydoor.skills._skill import Unusable
from manydoor.skills._yaml import read_leniently
from manydoor_cli.agents._header import render_header

WORDS = r"""yes no on ~ null TRUE true 1 -0 +12 007 0o17 0x1F 1e3 1. .5 1_000 1e999 .inf -.INF .nan 2026-01-01
12:30 é 'q' "\ud800" "a\nb" [1,a] {a:1} [] *x &x !!str | > # : - ? --- ... word"""
SCALARS = st.sampled_from(WORDS.split())
GLUE = st.sampled_from([" ", ": ", "\n", "\r\n", "\n  ", "\n- ", "\n  k: ", "\t", "\r", "\x85", "\ufeff", ""])
FIELD = st.builds(
    lambda key, parts: f"{key}: {''.join(value + glue for value, glue in parts)}\n",
    st.sampled_from(["name", "description", "metadata", "1", "null", "'x y'"]),
    st.lists(st.tuples(SCALARS, GLUE), max_size=3),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def assert_agrees_with_the_sdk(content):
    """Flawless exactly when the SDK reads it, and then with the same values of the same types."""
    try:
        expected = json.dumps(parse_frontmatter(content))
    except ValueError:
        expected = None
    try:
        header = parse(content)
        got = None if header.flaws else json.dumps(header.fields)
    except Unusable:
        got = None
    assert got == expected


@settings(max_examples=600)
@given(st.sampled_from(["", "", "", "\ufeff", "\n"]), st.lists(FIELD, max_size=3), st.booleans())
def test_typed_headers_read_as_the_sdk_reads_them(start, fields, crlf):
    text = f"{start}---\n{''.join(fields)}---\nBody"
    assert_agrees_with_the_sdk((text.replace("\n", "\r\n") if crlf else text).encode())


@settings(max_examples=300)
@given(
    st.lists(SCALARS | GLUE | st.sampled_from(["Null", "a", "'", ",", "\xa0"]) | st.characters(), max_size=4)
)
def test_plain_headers_read_as_yaml_reads_them(parts):
    source = f"name: a{''.join(parts)}\ndescription: {''.join(parts)}\n"
    for text in (source, source.partition("\n")[0] + "\n", "name: a\nname: b\n"):
        if plain := _plain_header(text, 2):
            assert plain == read_leniently(f"\n{text}", [])


@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_rendered_headers_read_as_the_sdk_reads_them(fields):
    assert_agrees_with_the_sdk(render_frontmatter(fields).encode())


@given(st.binary(max_size=40))
def test_any_bytes_are_read_or_refused(noise):
    assert_agrees_with_the_sdk(b"---\na: " + noise + b"\n---\n")


@pytest.mark.parametrize(
    ("value", "description"),
    [
        ("Use when: stuck", "Use when: stuck"),
        ("Use when: stuck\n  or lost", "Use when: stuck or lost"),
        ("`git` tips", "`git` tips"),
        ("[Beta] Use when: stuck", "[Beta] Use when: stuck"),
        ("**Bold** start", "**Bold** start"),
        ("Use when:", "Use when:"),
    ],
)
def test_a_value_that_wants_quotes_loads_with_its_line(value, description):
    header = parse(f"---\r\nname: a\r\ndescription: {value}\r\nsize: 3\r\n---\r\n".encode())
    assert header.fields == {"name": "a", "description": description, "size": 3}
    assert [flaw.line for flaw in header.flaws] == [3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# No header", "must start with"),
        ("---\na: b\n---\n".encode("utf-16"), "UTF-8"),
        (b"---\ra: b\r---\r", "LF or CRLF"),
        ("---\na: b\nc:\xa0d\n---\n".encode(), "no-break space"),
        (b"---\n- a\n---\n", "name:"),
        (b"---\n" + b"- " * 5000 + b"\n---\n", "nest"),
        (b"---\na: " + b"x" * 70_000 + b"\n---\n", "characters"),
        (b'---\na: "open\n---\n', "not valid YAML"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_header_names_the_cause(content, cause):
    with pytest.raises(Unusable) as raised:
        parse(content)
    assert cause in raised.value.flaw.text


_SCALARS = st.none() | st.booleans() | st.integers() | st.text()


@given(
    st.dictionaries(
        st.text(max_size=20),
        _SCALARS | st.lists(_SCALARS) | st.dictionaries(st.text(max_size=20), _SCALARS),
        min_size=1,
    )
)
def test_a_rendered_header_reads_back_the_same(fields):
    content = (render_header(fields) + "Body\n---\n").encode()
    header = parse(content)
    assert (header.fields, header.flaws, body_of(content)) == (fields, [], "Body\n---\n")
