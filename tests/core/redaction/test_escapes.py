import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from manydoor import REDACTED, Redactor, Rules
from manydoor._redaction import triggers

DEFAULT = Redactor()
LINES = [
    "password={}",
    '{{"api_key": "{}", "page": 2}}',
    "Authorization: Bearer {}",
    "postgres://app:{}@db/shop",
    "mysql -u root -p{} shop",
    "<password>{}</password>",
]
ENCODINGS = {
    "url": lambda text: quote(text, safe=""),
    "html": html.escape,
    "json": lambda text: json.dumps(text)[1:-1],
    "every percent": lambda text: "".join(f"%{ord(character):02X}" for character in text),
    "every entity": lambda text: "".join(f"&#{ord(character)};" for character in text),
    "every code point": lambda text: "".join(f"\\u{ord(character):04x}" for character in text),
}
SECRET = "sw0rdfish77"


@pytest.mark.parametrize("inner", ENCODINGS)
@pytest.mark.parametrize("outer", [None, "url", "html", "json"])
def test_only_the_secret_is_replaced_under_one_or_two_layers_of_escapes(inner, outer):
    def encode(text):
        return ENCODINGS[outer](ENCODINGS[inner](text)) if outer else ENCODINGS[inner](text)

    for line in LINES:
        text = encode(line.format(SECRET))
        expected = text.replace(encode(SECRET), REDACTED)
        assert DEFAULT.text(text) == (expected, 1)
        assert DEFAULT.data({"log": [text]}) == ({"log": [expected]}, 1)


def test_a_known_value_is_found_when_it_is_encoded_twice():
    secret = "p@ss/word"
    redactor = Redactor(Rules(values=[secret])).known_only
    assert redactor.data([f"next={quote_plus(quote_plus(secret))}&a=1"]) == ([f"next={REDACTED}&a=1"], 1)


def test_the_other_lines_of_a_text_do_not_shift_a_secret():
    draw = random.Random(1)
    fillers = ["plain", "a%20b%2Fc", "x &amp; y", "\x1b[1mbold\x1b[0m", "é\\u00e9\\n", ""]
    for _ in range(50):
        lines = draw.choices([*fillers, f"q=password%3D{SECRET}%26a%3D1"], k=12)
        text = "\n".join(lines)
        assert DEFAULT.text(text) == (text.replace(SECRET, REDACTED), text.count(SECRET))


def test_a_name_is_found_across_the_border_of_two_chunks():
    for shift in range(12):
        text = " " * (triggers._CHUNK - shift) + "password=x"
        assert DEFAULT.text(text) == (text[:-1] + REDACTED, 1)
