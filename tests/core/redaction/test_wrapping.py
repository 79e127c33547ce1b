"""Secrets that run over several lines, under each margin that tools put before a line."""

import base64
import random
import textwrap

import pytest

from manydoor import REDACTED, Redactor

DEFAULT = Redactor()
MARGINS = ["", " ", "+", "-", "    ", "    7\t", "7: ", "7→", "7 | ", "keys/id.pem-7-"]


@pytest.mark.parametrize("margin", MARGINS)
def test_the_end_of_a_key_is_hidden_without_its_beginning(margin):
    draw = random.Random(margin)
    for _ in range(100):
        body = base64.b64encode(draw.randbytes(draw.randrange(100, 200))).decode()
        lines = textwrap.wrap(body, draw.choice([64, 70]))
        text = "\n".join(margin + line for line in [*lines, "-----END PRIVATE" + " KEY-----"])
        *clean, _ = DEFAULT.text(text)[0].split("\n")
        # A diff's plus sign cannot always be told from base64's own.
        assert [line.replace("+", "") for line in clean] == [margin.replace("+", "") + REDACTED] * len(lines)


@pytest.mark.parametrize("margin", MARGINS)
def test_every_piece_of_a_wrapped_string_is_hidden(margin):
    lines = ["SECRET_KEY = (", '    "{0}"', '    "{0}"', ")", "const password =", '  "{0}" +', '  "{0}";']
    text = "\n".join(margin + line for line in lines)
    assert DEFAULT.text(text.format("Zq8xK2mP9vL4nR7t")) == (text.format(REDACTED), 4)


@pytest.mark.parametrize(
    "text",
    [
        '{{"password": (\n    "{0}"\n)}}',
        "connect({{'user': name, 'password':\n    '{0}'}})",
        'options = {{ "api_key": (\n    "{0}"\n    "{0}"\n) }}',
    ],
)
def test_a_wrapped_string_is_hidden_where_its_key_is_not_first_on_the_line(text):
    assert DEFAULT.text(text.format("hunter2xyzQ"))[0] == text.format(REDACTED)
