"""The `text` format can be read back, so different values never look the same."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor.doors import printable
from manydoor_cli.values import render

PIECES = ["a", "-", " ", ":", ": ", "- ", "\n", "\r\n", '"', "[", "]", "{", "}", "|", "5", ".", "e", "null"]
PIECES += ["\x1b", "\\u001b", "\r", '"a"', "\t"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
SCALARS = TEXT | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


def structures(values):
    return st.lists(values, max_size=3) | st.dictionaries(TEXT, values, max_size=3)


def without_nulls(value):
    if isinstance(value, list):
        return list(map(without_nulls, value))
    if isinstance(value, dict) and any(item is not None for item in value.values()):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return value


def read(lines):
    """A reader of the format, as the manual describes it."""
    head = lines[0]
    if head.startswith("- "):
        items = []
        for line in lines:
            if line.startswith("- "):
                items.append([])
            items[-1].append(line[2:])
        return [read(item) for item in items]
    if head in ("|", "|-"):
        return "\n".join(lines[1:]) + ("\n" if head == "|" else "")
    if not split_field(head):
        return read_scalar(head)
    fields = []
    for line in lines:
        if line.startswith(("  ", "- ")):
            fields[-1][2].append(line)
        else:
            fields.append((*split_field(line), []))
    return {key: read_field(inline, below) for key, inline, below in fields}


def read_field(inline, below):
    if not below:
        return read_scalar(inline)
    if below[0].startswith("- "):
        return read(below)
    inner = [line[2:] for line in below]
    return read([inline, *inner] if inline else inner)


def split_field(line):
    if quoted := re.fullmatch(r'("(?:[^"\\]|\\.)*"):(?: (.*))?', line):
        return json.loads(quoted[1]), quoted[2]
    bare = re.fullmatch(r'([^"\[{].*?):(?: (.*))?', line)
    return bare.groups() if bare else None


def read_scalar(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


@settings(max_examples=400)
@given(structures(st.recursive(SCALARS, structures, max_leaves=6)))
def test_any_structure_reads_back(value):
    lines = printable(render(value)).removesuffix("\n").split("\n")
    assert json.dumps(read(lines)) == json.dumps(without_nulls(value))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a": "-5", "b": -5, "c": "1.10", "d": "1.10.2"}, 'a: "-5"\nb: -5\nc: "1.10"\nd: 1.10.2'),
        ({"a": '["a"]', "b": ["a"]}, 'a: "[\\"a\\"]"\nb: ["a"]'),
        ({"line": "[INFO] error: none", "200": "[redacted]"}, "line: [INFO] error: none\n200: [redacted]"),
        (["a: b", {"a": "b"}, "http://a/b"], '- "a: b"\n- a: b\n- http://a/b'),
        ({"a": "x\ny\n", "b": "x\ny", "c": None}, "a: |\n  x\n  y\nb: |-\n  x\n  y"),
    ],
)
def test_only_what_could_be_misread_is_quoted(value, text):
    assert render(value) == text + "\n"
