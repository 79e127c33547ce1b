"""Hide the secrets among an app's settings, and keep the values that only sound like secrets.

In a tool's result `key` is usually innocent, so the redactor leaves it. In settings it rarely is.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any
from urllib.parse import unquote

from manydoor import REDACTED, Redactor

_SUSPECT_NAME = re.compile(r"(?i)(?:^|[_.-])(?:keys?|salt|pepper|pass|pw|signature|auth|secrets?_\w+)$")
# A person chooses the values of these, so that even a plain word is the secret itself.
_CHOSEN_SECRET_NAME = re.compile(r"(?i)(?:^|[_.-])(?:salt|pepper|pass|pw|secret_(?:\w+_)?(?:word|phrase))$")

_WORD = r"[a-z]{1,14}"
_MODULE = rf"{_WORD}\d?(?:_{_WORD}\d?)*"
_CLASS_NAME = re.compile(rf"(?:{_MODULE}\.){{2,}}(?:[A-Z]{{0,6}}\d{{0,3}}[A-Z][a-z]{{2,}}\d?)+")
_DOTTED_NAME = re.compile(rf"(?:{_MODULE}\.)+(?:{_MODULE}|(?:[A-Z]+[a-z]{{2,}})+)")
_PATH = re.compile(
    rf"(?:~|\.\.?|[A-Z]:)?(?:[/\\][\w.-]+)*[/\\]\.?{_MODULE}(?:[.-][a-z\d]{{1,14}})*[/\\]?"
    r"|[\w./-]+\.(?:crt|json|key|p12|pem)"
)
_PLAIN_VALUE = re.compile(
    rf"_?{_WORD}(?:_{_WORD})*"  # A word, or the name of a field.
    r"|[A-Z][a-z]{2,13}|[A-Z]{1,8}(?:_[A-Z]{1,14})+|X(?:-[A-Za-z]{1,14})+"  # A scheme or a header's name.
    r"|\d{1,5}|(?:[EHPR]S|(?i:sha|aes))-?\d{1,3}"  # A small number, or an algorithm.
)
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}")
_SAYS_SECRET = re.compile(r"(?i)secret|pass|changeme")


class _Suspicion(IntEnum):
    """How strongly the names that lead to a value suggest a secret."""

    NONE = 0
    SOUNDS_SECRET = 1
    IS_SECRET = 2


def without_secrets(name: str, value: Any, redactor: Redactor) -> Any:
    """Return a setting's JSON value with `[redacted]` for each secret in it."""
    hidden = _hide({name: value}, _Suspicion.NONE, redactor)
    (redacted,) = redactor.data(hidden)[0].values()
    return redacted


def secret_values(settings: list[dict[str, Any]], redactor: Redactor) -> set[str]:
    """Return the texts that `without_secrets` would hide in these settings, to hide them elsewhere too."""
    hidden = redactor.data(_hide(settings, _Suspicion.NONE, redactor))[0]
    return set(_replaced(settings, hidden))


def _replaced(original: Any, hidden: Any) -> Iterator[str]:
    """Yield each text of a JSON value in whose place its redacted copy has the marker."""
    if original == hidden:
        return
    if isinstance(original, dict):
        original, hidden = list(original.values()), list(hidden.values())
    if isinstance(original, list):
        for pair in zip(original, hidden, strict=False):
            yield from _replaced(*pair)
    elif found := re.fullmatch("(.+?)".join(map(re.escape, hidden.split(REDACTED))), original, re.DOTALL):
        for secret in found.groups():
            yield from (secret, unquote(secret))  # A password in a URL is encoded.


def is_plain_variable(name: str, value: str, redactor: Redactor) -> bool:
    """Whether an environment variable may be stored: a word, a small number, a host or a dotted name."""
    if _suspicion_of(name, redactor) or redactor.data({name: value})[0] != {name: value}:
        return False
    is_address = bool(_IP_ADDRESS.fullmatch(value))
    return not value or is_address or _is_harmless(value, _Suspicion.NONE, is_option=True)


def _hide(value: Any, suspicion: _Suspicion, redactor: Redactor, *, is_option: bool = False) -> Any:
    """`is_option` is true directly under an option's name, as against a list or a table of users."""
    if isinstance(value, dict):
        return {
            key: _hide(
                item,
                max(suspicion, _suspicion_of(key, redactor)),
                redactor,
                is_option=key.isupper() or not suspicion,
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_hide(item, suspicion, redactor) for item in value]
    if suspicion and value and isinstance(value, str) and not _is_harmless(value, suspicion, is_option):
        return REDACTED
    return value


def _suspicion_of(name: str, redactor: Redactor) -> _Suspicion:
    if not _SUSPECT_NAME.search(name):
        return _Suspicion.NONE
    names_a_method = name.lower().endswith("auth")
    if _CHOSEN_SECRET_NAME.search(name) or (redactor.is_secret_key(name) and not names_a_method):
        return _Suspicion.IS_SECRET
    return _Suspicion.SOUNDS_SECRET


def _is_harmless(value: str, suspicion: _Suspicion, is_option: bool) -> bool:
    if len(value) > 200:
        return False
    if _CLASS_NAME.fullmatch(value) or _PATH.fullmatch(value):
        return True
    if suspicion is _Suspicion.IS_SECRET or _UNPRONOUNCEABLE.search(value):
        return False
    if _DOTTED_NAME.fullmatch(value):
        return True
    return is_option and bool(_PLAIN_VALUE.fullmatch(value)) and not _SAYS_SECRET.search(value)
