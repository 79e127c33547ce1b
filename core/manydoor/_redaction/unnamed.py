"""Finds passwords that no name and no trigger announces: in a URL, and by their looks alone.

Each rule is one pass in C over a text that has its telling character.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain

from manydoor._redaction.examples import is_example, is_form
from manydoor._redaction.names import LETTERS_AND_DIGITS
from manydoor._redaction.programs import is_packed_data, is_used_as_identifier
from manydoor._redaction.spans import Span, compiled
from manydoor._redaction.stretches import STRETCH, matches, matches_from
from manydoor._redaction.values import ALWAYS, IF_GENERATED, STRONG, is_secret, password_likeness
from manydoor._redaction.work import spend

_URL_PASSWORD = r"""(?x)://(?:
    (?P<user>[^\s/:?\#"\[\\]{0,128}+) : (?!\d{1,5}[/?\#,)'"\s])
        (?P<secret> [^\s/"]{1,2048}(?=@[\w\[$%{/-]) | [^\s":]{1,128}(?=@[\w\[]) )
  | (?P<token>[A-Za-z\d]{20,256}+):?(?:x-oauth-basic)?@
)"""
SYMBOLS = "!#"
_STRETCH = 2048
_LONGEST_LOGIN = 2200
_STEPS_FOR_A_PASSWORD = 10
_LONGEST_PASSWORD = 32
_PASSWORD_CHARACTERS = LETTERS_AND_DIGITS + LETTERS_AND_DIGITS.upper() + "!#$@_-"
_UNMISTAKABLE = r"""(?x) (?<![^\s"'`:>=\[]) (?=[A-Z][\w!\#$@-]*[a-z]{2})
    (?! \w+\#\#[a-z_] )                     # tokens that C's preprocessor joins
    (?! \w+!\$?[A-Z]{1,3}\$?\d+\b )        # a spreadsheet's cell
    (?! [\w-]+\#(?:[a-z_]|[A-Z\d]+_|\d{1,5}\b(?<!123)) )  # a method, an anchor or an issue
    [\w!\#$@-]{8,32} (?=[\s"'`<]|[,;.\]](?:\s|$)|\\[nr"]|$)"""


def url_passwords(text: str) -> Iterator[Span]:
    """The password in each URL, or the token that stands in place of its user."""
    end = 0
    while (at := text.find("@", end)) >= 0:
        # Whole lines around each `@`, and enough of them at a time that Python's loop costs nothing.
        start = max(end, text.rfind("\n", end, at))
        end = text.find("\n", at + _STRETCH) + 1 or len(text)
        if end - start <= STRETCH and text.find("://", start, end) < 0:
            continue
        for url in matches(_URL_PASSWORD, text, _LONGEST_LOGIN, start, end):
            if url["token"] and is_secret(url["token"], IF_GENERATED):
                yield url.span("token")
            elif url["secret"] and is_secret(url["secret"], ALWAYS):
                is_shown = is_form(url["user"], url["secret"]) or is_example(text, url.span("secret"))
                if not is_shown:
                    yield url.span("secret")


def unmistakable_passwords(text: str) -> Iterator[Span]:
    """Each word that can hardly be anything but a password, such as `Harb0ur!x`, though nothing names it."""
    for position in chain.from_iterable(symbols_near_digits(text, symbol) for symbol in SYMBOLS):
        spend(_STEPS_FOR_A_PASSWORD)
        before = text[max(0, position - _LONGEST_PASSWORD) : position]
        start = position - len(before) + len(before.rstrip(_PASSWORD_CHARACTERS))
        word = compiled(_UNMISTAKABLE).match(text, start)
        if not word or password_likeness(word[0]) != STRONG or is_packed_data(text, start):
            continue
        ends_a_sentence = word[0].endswith("!") and is_used_as_identifier(text, (start, word.end() - 1))
        if not ends_a_sentence:
            yield word.span()


def symbols_near_digits(text: str, symbol: str) -> Iterator[int]:
    """The position of each such symbol in a word that also has a digit."""
    return matches_from(symbol, _symbol_near_digit(symbol), text)


@cache
def _symbol_near_digit(symbol: str) -> str:
    # It begins with the symbol, which makes the search fast. A look behind must have a fixed width.
    digit_before = "|".join(rf"(?<=\d\w{{{distance}}}.)" for distance in range(12))
    return rf"{symbol}(?<=[A-Za-z\d].)(?:(?=[\w!#]{{0,10}}\d)|{digit_before})"
