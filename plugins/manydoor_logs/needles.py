"""A quick search of raw bytes for the entries that might match a query.

A needle only rules out entries that cannot match once they are decoded and redacted. It never decides that
an entry matches.
"""

import json
import re
from functools import cached_property
from unicodedata import normalize

import regex

from manydoor import REDACTED

_MAX_LENGTH = 64
_MAX_WINDOWS = 24
_COLOURS = rb"(?:\x1b\[[0-9;]*[A-Za-z])*"

_MARKER_STARTS = "|".join(re.escape(REDACTED[:length]) for length in range(1, len(REDACTED)))
_MARKER_ENDS = "|".join(re.escape(REDACTED[start:]) for start in range(1, len(REDACTED)))
# The parts of a searched text that a record may hold though the file does not.
_NOT_ON_DISK = re.compile(
    rf"{re.escape(REDACTED)}|^(?:{_MARKER_ENDS})|(?:{_MARKER_STARTS})\Z"
    r"|[\r\n\ufffd\ud800-\udfff]"  # Line ends and undecodable bytes.
    r'|(?<=\w{7}): |File "|", line (?:\d+, in )?',  # What joins the parts of a traceback logged as JSON.
    re.IGNORECASE,
)

#: One character as a writer spells it, in each of its letter cases.
_Character = tuple[bytes, ...]


class Needle:
    """Finds any of some texts, in any letter case, also when escaped as JSON or broken up by colours."""

    def __init__(self, texts: list[str]) -> None:
        distinct = {spelling for text in texts for spelling in _spellings(text)}
        self._searches = [_Search(spelling) for spelling in distinct]

    def hits(self, data: bytes) -> list[int]:
        """Return the offsets at which one of the texts occurs, in ascending order."""
        return sorted(hit for search in self._searches for hit in search.hits(data))


class _Search:
    """Looks for one spelling of a text.

    Looking for a single byte is many times quicker than looking for a pattern, so bytes narrow the search.
    """

    def __init__(self, characters: tuple[_Character, ...]) -> None:
        self._characters = characters
        self._first_bytes = [{case[0] for case in character} for character in set(characters)]
        self._rarest_bytes: set[int] = set()
        self._max_length = sum(max(map(len, character)) for character in characters)
        self._plain = regex.compile(b"".join(map(_any_case, characters)), regex.IGNORECASE)

    @cached_property
    def _coloured(self) -> regex.Pattern[bytes]:
        pattern = b""
        for character in self._characters:
            # Loggers change colour between words, not within one.
            colours = b"" if character[0].isalnum() else _COLOURS
            pattern += colours + _any_case(character) + colours
        return regex.compile(pattern.removeprefix(_COLOURS), regex.IGNORECASE)

    def hits(self, data: bytes) -> list[int]:
        """Return the offsets at which this spelling occurs."""
        has_every_character = all(any(byte in data for byte in cases) for cases in self._first_bytes)
        if not has_every_character:
            return []
        if b"\x1b" in data:
            return [hit.start() for hit in self._coloured.finditer(data)]
        return [hit.start() for window in self._windows(data) for hit in self._plain.finditer(data, *window)]

    def _windows(self, data: bytes) -> list[tuple[int, int]]:
        """Return the surroundings of the rarest character, or all the data if even that one is common."""
        if not self._rarest_bytes:
            self._rarest_bytes = min(self._first_bytes, key=lambda cases: sum(map(data.count, cases)))
        windows: list[tuple[int, int]] = []
        for byte in self._rarest_bytes:
            offset = -1
            while (offset := data.find(byte, offset + 1)) >= 0:
                if len(windows) == _MAX_WINDOWS:
                    return [(0, len(data))]
                windows.append((max(offset - self._max_length, 0), offset + self._max_length))
        return windows


def for_texts(*texts: str) -> Needle | None:
    """Return a needle for entries that hold any of the texts, or None if the raw bytes cannot tell."""
    pieces = [_part_on_disk(normalize(form, text)) for text in texts for form in ("NFC", "NFD")]
    return Needle(pieces) if pieces and all(pieces) else None


def _part_on_disk(text: str) -> str:
    """Return the longest part of a text that cannot have come from redacting or decoding.

    If any part of `[redacted]` were looked for in the raw bytes, the answer would depend on the secret
    behind it.
    """
    if text.lower() in REDACTED:
        return ""
    return max(_NOT_ON_DISK.split(text), key=len)[:_MAX_LENGTH]


def _python_escaped(character: str) -> str:
    return r"\'" if character == "'" else repr(character)[1:-1]


def _ascii_json_escaped(character: str) -> str:
    return json.dumps(character)[1:-1]


def _json_escaped(character: str) -> str:
    return json.dumps(character, ensure_ascii=False)[1:-1]


def _php_json_escaped(character: str) -> str:
    return r"\/" if character == "/" else _ascii_json_escaped(character)


def _go_json_escaped(character: str) -> str:
    return rf"\u{ord(character):04x}" if character in "<>&" else _json_escaped(character)


_WRITERS = (str, _python_escaped, _ascii_json_escaped, _json_escaped, _php_json_escaped, _go_json_escaped)


def _spellings(text: str) -> list[tuple[_Character, ...]]:
    """Return the text as each kind of writer spells it."""
    characters = [_letter_cases(character) for character in text]
    return [
        tuple(tuple(write(case).encode() for case in cases) for cases in characters) for write in _WRITERS
    ]


def _letter_cases(character: str) -> list[str]:
    cases = sorted({case for case in (character, character.lower(), character.upper()) if len(case) == 1})
    return list("ςσΣ") if "Σ" in cases else cases  # Sigma has two small forms.


def _any_case(character: _Character) -> bytes:
    # The pattern ignores the case of ASCII letters by itself.
    distinct = sorted({re.escape(case.lower()) for case in character})
    return distinct[0] if len(distinct) == 1 else b"(?:%b)" % b"|".join(distinct)
