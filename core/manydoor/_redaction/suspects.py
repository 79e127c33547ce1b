"""Tells from a value's JSON text which of its strings matter, since visiting each in Python is slow."""

from collections.abc import Iterator

from manydoor._redaction.escapes import MOST_LAYERS, Decoded, hiding_escapes
from manydoor._redaction.json_texts import Strings
from manydoor._redaction.languages import names_in_other_languages
from manydoor._redaction.scanner import Scanner
from manydoor._redaction.stretches import matches
from manydoor._redaction.unnamed import SYMBOLS, symbols_near_digits, url_passwords

_LOGIN = r'://[^/:@" \\]{0,256}+(?:[@\\]|:(?!\d{1,5}["/]))'
_LONGEST_LOGIN = 300


def suspects(scanner: Scanner, encoded: str) -> dict[str, None]:
    """The strings of a JSON text, keys included, that may hold or name a secret.

    They are the keys of a dict, so that their order is repeatable.
    """
    strings = Strings(encoded)
    if not scanner.needs_triggers:
        return strings.at(start for start, _ in strings.spans())
    found = strings.at(_triggers(scanner, encoded))
    if "@" in encoded:
        found |= strings.at(login.start() for login in matches(_LOGIN, encoded, _LONGEST_LOGIN))
    for symbol in SYMBOLS:
        if symbol in encoded:
            found |= strings.at(symbols_near_digits(encoded, symbol))
    if not encoded.isascii():
        found |= strings.at(sorted(start for start, _ in names_in_other_languages(encoded)))
    if "%" in encoded or "&" in encoded or "\\" in encoded:
        escaped: dict[str, None] = {}
        for positions in hiding_escapes(encoded):
            escaped |= strings.at(positions)
        # Escapes are common and secrets are rare, so one look at all of them comes first.
        if escaped and _has_trigger_under_escapes(scanner, "\n".join(escaped)):
            found |= escaped
    return found


def _triggers(scanner: Scanner, encoded: str) -> Iterator[int]:
    """A position inside each trigger."""
    for offset, hits in scanner.triggers.find(encoded):
        yield from sorted(
            [
                offset + start + 1
                for index, start, _ in hits
                if index >= scanner.prefix_count or not _ends_a_word(encoded, offset + start)
            ]
        )


def _has_trigger_under_escapes(scanner: Scanner, text: str) -> bool:
    for _ in range(MOST_LAYERS):
        decoded = Decoded(text, [(0, len(text))])
        if not decoded.escape_count:
            break
        text = decoded.text
        has_symbol = any(any(symbols_near_digits(text, symbol)) for symbol in SYMBOLS)
        if has_symbol or any(scanner.triggers.find(text)) or any(url_passwords(text)):
            return True
    return False


def _ends_a_word(encoded: str, start: int) -> bool:
    """Cheaply rules out the `sk-` of `task-1`."""
    # After an escape or a colour code, letters may stand for something else.
    before = encoded[max(0, start - 6) : start]
    return before[-2:].isalpha() and before[-2:].islower() and "\\" not in before and "%" not in before
