"""Locates secrets in text: one pass finds every trigger literal, and patterns run only there."""

import json
import re
from collections.abc import Iterable, Sequence

from manydoor._redaction.escapes import Decoded, escaped_lines, hiding_escapes
from manydoor._redaction.known import WholeWord, spellings
from manydoor._redaction.languages import (
    ESCAPED_NAMES,
    names_in_other_languages,
    passwords_in_other_languages,
)
from manydoor._redaction.literal_search import Hit
from manydoor._redaction.loading import loading
from manydoor._redaction.names import Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.shapes import CUES, PARAMETERS, PREFIXES, SHAPES, shape_at
from manydoor._redaction.spans import REDACTED, Span, compiled, occurrences
from manydoor._redaction.triggers import Triggers
from manydoor._redaction.unnamed import symbols_near_digits, unmistakable_passwords, url_passwords

_MOST_LAYERS = 4
_LONGEST_KEY = 64
JSON_STRING = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_CAMEL_CASE_WITH_VALUE = r"""[A-Za-z][a-z]{1,16}+[A-Z]\w{1,32}+(?=\\?["']? ?[:=])"""
_JSON_LOGIN = r'://[^/:@" \\]*+(?:[@\\]|:(?!\d{1,5}["/]))'


class Scanner:
    """Holds no state between calls, and so is safe to share between threads.

    Args:
        names: The secret names, or None to look only for known values.
        patterns: A project's own regular expressions.
        known: The known secret values.
    """

    def __init__(
        self, names: Names | None, patterns: Sequence[re.Pattern[str]], known: frozenset[str]
    ) -> None:
        self.known = known
        self._names, self._patterns = names, patterns
        shapes = _shapes_for(names) if names else {}
        self._shapes = list(shapes.values())
        self._prefix_count = len(PREFIXES) if names else 0  # the shapes begin with the prefixes
        parts = {spelling: _plain_part(spelling) for value in known for spelling in spellings(value)}
        self._whole_words = {
            spelling for value in known if isinstance(value, WholeWord) for spelling in spellings(value)
        }
        self._values = [value for value, part in parts.items() if len(part) > 1]
        self._untriggered_values = parts.keys() - self._values
        # A hit's index tells its kind: shapes come first, then values, then names, then longer names.
        literals = [*shapes, *(parts[value][:32] for value in self._values)]
        self._first_name = len(literals)
        literals += [*names.triggers(), *CUES, *MARKERS, *ESCAPED_NAMES] if names else [REDACTED]
        self._first_longer_name = len(literals)
        literals += names.triggers_of_longer_names() if names else []
        self._hits = Triggers(literals).find
        self._needs_no_trigger = bool(patterns or self._untriggered_values)
        self._all_triggered = not self._needs_no_trigger and "".join(literals).isascii()

    def spans(self, text: str, layers: int = _MOST_LAYERS) -> list[Span]:
        """Where the secrets are, in the text as it stands and under up to `layers` layers of escaping."""
        hits = self._hits(text)
        spans = self._triggered_spans(text, hits) if hits or self._needs_no_trigger else []
        if "@" in text and self._names:
            spans += url_passwords(text)
        if ("!" in text or "#" in text) and self._names:
            spans += unmistakable_passwords(text)
        if not text.isascii() and self._names:
            spans += passwords_in_other_languages(text)
        if layers and ("%" in text or "\\" in text or "&" in text or (hits and "\x1b" in text)):
            lines = escaped_lines(text, [start for _, start, _ in hits])
            if lines and (decoded := Decoded(text, lines)).has_escapes:
                spans += decoded.in_source(self.spans(decoded.text, layers - 1))
        return spans

    def suspects(self, encoded: str) -> set[str]:
        """The strings of a JSON text, keys included, that may hold or name a secret."""
        if not self._all_triggered:
            return _parsed(compiled(JSON_STRING).findall(encoded))
        hits = self._hits(encoded)
        found = self._triggered_strings(encoded, hits) if hits or "@" in encoded else set()
        if "!" in encoded or "#" in encoded:
            found |= _strings_at(encoded, list(symbols_near_digits(encoded)))
        if not encoded.isascii():
            found |= _strings_at(encoded, [start for start, _ in names_in_other_languages(encoded)])
        if "%" in encoded or "&" in encoded or "\\" in encoded:
            escaped = _strings_at(encoded, list(hiding_escapes(encoded)))
            # Escapes are common and secrets are rare, so one look at all of them comes first.
            if escaped and self._has_trigger_under_escapes("\n".join(escaped)):
                found |= escaped
        return found

    def _has_trigger_under_escapes(self, text: str) -> bool:
        for _ in range(_MOST_LAYERS):
            decoded = Decoded(text, [(0, len(text))])
            if not decoded.has_escapes:
                break
            text = decoded.text
            if self._hits(text) or any(url_passwords(text)) or any(symbols_near_digits(text)):
                return True
        return False

    def _triggered_strings(self, encoded: str, hits: list[Hit]) -> set[str]:
        positions = [
            start + 1
            for index, start, _ in hits
            if index >= self._prefix_count or not _ends_a_word(encoded, start)
        ]
        if "@" in encoded and "://" in encoded:
            positions += [login.start() for login in compiled(_JSON_LOGIN).finditer(encoded)]
        return _strings_at(encoded, positions)

    def _triggered_spans(self, text: str, hits: list[Hit]) -> list[Span]:
        spans: list[Span] = []
        values, name_positions = set(self._untriggered_values), []
        shapes_read_until: dict[int, int] = {}
        for index, start, _ in hits:
            if index >= self._first_longer_name:
                if self._begins_longer_name(text, start):
                    name_positions.append(start + 1)
            elif index >= self._first_name:
                # Some triggers begin with a delimiter, and the name is what follows it.
                name_positions.append(start + 1)
            elif index >= len(self._shapes):
                values.add(self._values[index - len(self._shapes)])
            elif start >= shapes_read_until.get(index, 0):
                found, shapes_read_until[index] = shape_at(text, start, self._shapes[index])
                spans += found
        for value in values:
            places = occurrences(text, value)
            if value in self._whole_words:
                places = (span for span in places if _is_whole_word(text, span))
            spans += places
        for pattern in self._patterns:
            group = "secret" if "secret" in pattern.groupindex else 0
            spans += [match.span(group) for match in pattern.finditer(text) if match[group]]
        if self._names and name_positions and not _is_only_a_name(text):
            # Most calls meet no secret name with a value, and need not load the rules for them.
            with loading():
                from manydoor._redaction.search import named_secrets

            spans += named_secrets(text, name_positions, self._names)
        return spans

    def _begins_longer_name(self, text: str, start: int) -> bool:
        """Whether a secret name such as `authHeader` is given a value here. In prose, a stem is a word."""
        name = compiled(_CAMEL_CASE_WITH_VALUE).match(text, start)
        return bool(name and self._names and self._names.certainty(name[0]))


def _is_whole_word(text: str, span: Span) -> bool:
    start, end = span
    follows_escape = text.endswith(("\\n", "\\r", "\\t"), 0, start)
    begins_word = follows_escape or not text[start - 1 : start].isalnum()
    return begins_word and not text[end : end + 1].isalnum()


def _is_only_a_name(text: str) -> bool:
    return len(text) <= _LONGEST_KEY and text.replace("-", "_").isidentifier()


def _shapes_for(names: Names) -> dict[str, str]:
    """Every shape, except URL parameters whose name the project keeps."""
    kept = {name for name in set(PARAMETERS.values()) if names.is_kept(name)}
    return {literal: shape for literal, shape in SHAPES.items() if PARAMETERS.get(literal) not in kept}


def _strings_at(encoded: str, positions: list[int]) -> set[str]:
    """The strings of a JSON text that these positions are in."""
    if not positions:
        return set()
    quotes = encoded.replace("\\\\", "..").replace('\\"', "..") if "\\" in encoded else encoded
    found, end = set(), 0
    for position in sorted(positions):
        if position >= end:
            end = quotes.find('"', position)
            found.add(encoded[quotes.rfind('"', 0, position) + 1 : end])
    return _parsed(found)


def _parsed(raw_strings: Iterable[str]) -> set[str]:
    return {json.loads(f'"{raw}"') if "\\" in raw else raw for raw in raw_strings}


def _plain_part(value: str) -> str:
    """The longest stretch that JSON never escapes."""
    return max("".join(c if " " <= c <= "~" and c != "\\" else '"' for c in value).split('"'), key=len)


def _ends_a_word(encoded: str, start: int) -> bool:
    """Cheaply rules out the `sk-` of `task-1`."""
    # After an escape or a colour code, letters may stand for something else.
    before = encoded[max(0, start - 6) : start]
    return before[-2:].isalpha() and before[-2:].islower() and "\\" not in before and "%" not in before
