"""A quick search of raw bytes for the entries that might match a query.

A needle only rules out entries that cannot match once they are decoded and redacted. It never decides that
an entry matches.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from unicodedata import normalize

from pydantic_core import SchemaValidator, ValidationError, core_schema

from manydoor import REDACTED

_MAX_LENGTH = 64
_MAX_PLACES = 16
_PIECES = 8
_COLOURS = r"(?:(?:\x1b|\\+u001b|#033)\[[0-9;?]*[A-Za-z]|\x1b\(B|\x00)*"
_WORD = re.compile(r"[A-Za-z0-9]{3,}")

_MARKER_STARTS = "|".join(re.escape(REDACTED[:length]) for length in range(1, len(REDACTED)))
_MARKER_ENDS = "|".join(re.escape(REDACTED[start:]) for start in range(1, len(REDACTED)))
# The parts of a searched text that a record may hold though the file does not.
_NOT_ON_DISK = re.compile(
    rf"{re.escape(REDACTED)}|^(?:{_MARKER_ENDS})|(?:{_MARKER_STARTS})\Z"
    r"|[\r\n\ufffd\ud800-\udfff]"  # Line ends and undecodable bytes.
    r'|(?<=\w{7}): |File "|", line (?:\d+, in )?',  # What joins the parts of a traceback logged as JSON.
    re.IGNORECASE,
)


class Pattern:
    """A pattern for pydantic's engine, which scans gigabytes a second but tells only whether it matches.

    The syntax is that of Rust's `regex`. Avoid `\\b`, which is a hundred times slower on non-ASCII text.
    """

    def __init__(self, pattern: str) -> None:
        self._validator = SchemaValidator(core_schema.str_schema(pattern=pattern), {"cache_strings": False})

    def is_in(self, data: bytes | str) -> bool:
        """Whether the pattern matches anywhere."""
        try:
            self._validator.validate_python(data)
        except ValidationError as error:
            problem = error.errors(include_url=False, include_context=False, include_input=False)[0]["type"]
            if isinstance(data, bytes) and problem == "string_unicode":
                return self.is_in(data.decode(errors="replace"))
            return False
        return True

    def lines(self, data: bytes, offset: int = 0) -> Iterator[int]:
        """Yield the start of each line that matches, by cutting up the pieces that do."""
        step = len(data) // _PIECES
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + step) + 1 or len(data)
            if end - start == len(data):  # One line fills most of the data, so it is set apart.
                end = data.rfind(b"\n", 0, end - 1) + 1 or end
            piece = data[start:end]
            if self.is_in(piece):
                is_one_line = piece.find(b"\n", 0, -1) < 0
                yield from [offset + start] if is_one_line else self.lines(piece, offset + start)
            start = end


compiled = lru_cache(maxsize=256)(Pattern)


class Search:
    """Looks for a pattern, but first for some words that each match holds, since a word is found sooner."""

    def __init__(self, pattern: str, words: Sequence[str] = ()) -> None:
        self.pattern = compiled(pattern)
        self._words = [word.lower() for word in words]
        self._rarest_letter = ""
        self._has_rare_letter = bool(words)

    def has_words(self, data: bytes) -> bool:
        """Whether each word occurs."""
        if self._has_rare_letter and self._is_ruled_out_by_letter(data):
            return False
        for index, word in enumerate(self._words):
            if not compiled(f"(?i){word}").is_in(data):
                # The word that rules out one block is likely to rule out the next.
                self._words.insert(0, self._words.pop(index))
                return False
        return True

    def _is_ruled_out_by_letter(self, data: bytes) -> bool:
        """A single byte is found sooner still, unless it is common."""
        if not self._rarest_letter:
            sample = data.lower()
            self._rarest_letter = min("".join(self._words), key=lambda letter: sample.count(ord(letter)))
        surroundings = _surroundings(data, self._rarest_letter)
        if surroundings is None:
            self._has_rare_letter = False
            return False
        rare_word = next(word for word in self._words if self._rarest_letter in word)
        return rare_word.encode() not in surroundings.lower()


def _surroundings(data: bytes, letter: str) -> bytes | None:
    """Return the bytes round each place of a letter, in either case, or None if it is common."""
    pieces: list[bytes] = []
    for byte in {ord(letter), ord(letter.upper())}:
        offset = -1
        while (offset := data.find(byte, offset + 1)) >= 0:
            if len(pieces) == _MAX_PLACES:
                return None
            pieces.append(data[max(offset - _MAX_LENGTH, 0) : offset + _MAX_LENGTH])
    return b"".join(pieces)


class Needle:
    """Finds the lines in which any of some searches has a match."""

    def __init__(self, searches: Sequence[Search]) -> None:
        self._searches = searches

    def is_in(self, data: bytes) -> bool:
        """Whether there is any hit."""
        return any(search.has_words(data) and search.pattern.is_in(data) for search in self._searches)

    def hits(self, data: bytes) -> list[int]:
        """Return the offsets at which the lines with a hit begin, in ascending order."""
        patterns = [search.pattern for search in self._searches if search.has_words(data)]
        return sorted({line for pattern in patterns for line in pattern.lines(data)})


def for_texts(*texts: str) -> Needle | None:
    """Return a needle for entries that hold any of the texts, or None if the raw bytes cannot tell.

    It finds a text in any letter case, also when escaped as JSON or broken up by colours.
    """
    pieces = [_part_on_disk(normalize("NFC", text)) for text in texts]
    return Needle([_search_for(piece) for piece in pieces]) if pieces and all(pieces) else None


def _search_for(text: str) -> Search:
    forms = sorted({text, normalize("NFD", text)})  # An accent may be joined to its letter, or follow it.
    return Search("|".join(map(_any_spelling, forms)), _WORD.findall(text))


def _part_on_disk(text: str) -> str:
    """Return the longest part of a text that cannot have come from redacting or decoding.

    If any part of `[redacted]` were looked for in the raw bytes, the answer would depend on the secret
    behind it.
    """
    if text.lower() in REDACTED:
        return ""
    return max(_NOT_ON_DISK.split(text), key=len)[:_MAX_LENGTH]


def _any_spelling(text: str) -> str:
    pattern = ""
    for character in text:
        # Loggers change colour between words, not within one.
        colours = "" if character.isalnum() else _COLOURS
        pattern += f"{colours}(?:{'|'.join(_spellings(character))}){colours}"
    return "(?i)" + pattern.removeprefix(_COLOURS)


def _spellings(character: str) -> list[str]:
    """Return patterns for a character as it is, and as JSON, PHP, Go, Python and syslog escape it."""
    if character.isascii() and character.isalnum():
        return [character]
    variants = {" ": " \xa0\u202f"}.get(character) or _letter_cases(character)
    spellings = {_literal(variant) for variant in variants}
    for variant in variants:
        escapes = {json.dumps(variant)[1:-1], repr(variant)[1:-1], rf"\u{ord(variant):04x}"}
        if variant in "/'":
            escapes.add(f"\\{variant}")
        # An envelope escapes each backslash again.
        spellings |= {_literal(escape).replace(_literal("\\"), r"\\+") for escape in escapes}
    return sorted(spellings | ({"#011"} if character == "\t" else set()))


def _letter_cases(character: str) -> list[str]:
    cases = sorted({case for case in (character, character.lower(), character.upper()) if len(case) == 1})
    return list("ςσΣ") if "Σ" in cases else cases  # Sigma has two small forms.


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)
