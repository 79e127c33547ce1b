"""Finds a password after its name in a language that the triggers, which are ASCII, cannot spell."""

import json
from collections.abc import Iterator

from manydoor._redaction.spans import Span, compiled, occurrences
from manydoor._redaction.values import UNLESS_PLAIN, is_secret, password_likeness

_NAMES = ("密码", "密碼", "密钥", "パスワード", "비밀번호", "Пароль", "пароль", "Hasło", "Şifre", "Lösenord")
# As JSON that keeps to ASCII writes them. These can be triggers.
ESCAPED_NAMES = tuple(json.dumps(name).strip('"') for name in _NAMES)
# A colon of either width, or a word for "is", and then a value in ASCII.
_VALUE = r"""["']? ?[:=\uff1a是为は] ?["']?([!#-&*+./\w@^~?=-]{4,256}+)"""


def names_in_other_languages(text: str) -> Iterator[Span]:
    """Where one of these names stands."""
    for name in _NAMES:
        if max(name) in text:  # one character is found many times faster than a word
            yield from occurrences(text, name)


def passwords_in_other_languages(text: str) -> Iterator[Span]:
    """The credential after each of these names. A plain word is left, since it may be a translation."""
    for _, end in names_in_other_languages(text):
        match = compiled(f"(?a){_VALUE}").match(text, end)
        if match and (password_likeness(match[1]) or is_secret(match[1], UNLESS_PLAIN)):
            yield match.span(1)
