"""Locates secrets in text: one pass finds every trigger literal, and patterns run only there."""

import json
import re
from collections.abc import Iterator, Sequence

from manydoor._redaction.assignments import assigned, name_at
from manydoor._redaction.literals import IF_KEYLIKE, REDACTED, Span, compiled
from manydoor._redaction.mentions import mentioned
from manydoor._redaction.names import Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.shapes import PREFIXES, SHAPES, shape_at, url_passwords
from manydoor._redaction.tables import table_at
from manydoor._redaction.triggers import Triggers

_MAX_PASSES = 16
JSON_STRING = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_JSON_LOGIN = r'://[^/:@" \\]*+(?:[@\\]|:(?!\d{1,5}["/]))'


class Scanner:
    """Holds no state between calls, and so is safe to share between threads."""

    def __init__(
        self, names: Names, patterns: Sequence[re.Pattern[str]], values: frozenset[str], *, known_only: bool
    ) -> None:
        self.known, self._known_only = values, known_only
        self._names, self._patterns, self._shapes = names, patterns, list(SHAPES.values())
        parts = {spelling: _plain_part(spelling) for value in values for spelling in _spellings(value)}
        self._values = [value for value, part in parts.items() if len(part) > 1]
        self._untriggered_values = parts.keys() - self._values
        literals = [*SHAPES, *(parts[value][:32] for value in self._values), *names.triggers(), *MARKERS]
        self._hits = Triggers(literals).find
        self._all_triggered = not patterns and not self._untriggered_values and "".join(literals).isascii()

    def redact(self, text: str) -> tuple[str, int]:
        # A replacement changes what its neighbours look like; repeating makes the result final.
        total = 0
        for _ in range(_MAX_PASSES):
            spans = self._spans(text)
            text, count = _replaced(text, spans) if spans else (text, 0)
            if not count:
                return text, total
            total += count
        raise ValueError(f"Redaction does not settle: a configured pattern or value overlaps {REDACTED}.")

    def suspects(self, encoded: str) -> set[str]:
        """The strings of a JSON text, keys included, that may hold or name a secret."""
        found = self._strings_hit(encoded) if self._all_triggered else compiled(JSON_STRING).findall(encoded)
        return {json.loads(f'"{raw}"') if "\\" in raw else raw for raw in found}

    def _strings_hit(self, encoded: str) -> set[str]:
        positions = [
            start + 1
            for index, start, _ in self._hits(encoded)
            if index >= len(PREFIXES) or not _ends_a_word(encoded, start)  # SHAPES begins with PREFIXES
        ]
        if "@" in encoded and "://" in encoded:
            positions += [login.start() for login in compiled(_JSON_LOGIN).finditer(encoded)]
        if not positions:
            return set()
        quotes = encoded.replace("\\\\", "..").replace('\\"', "..") if "\\" in encoded else encoded
        found, end = set(), 0
        for position in sorted(positions):
            if position >= end:
                end = quotes.find('"', position)
                found.add(encoded[quotes.rfind('"', 0, position) + 1 : end])
        return found

    def _spans(self, text: str) -> list[Span]:
        if self._known_only:
            return [
                span
                for value in (*self._values, *self._untriggered_values)
                for span in _occurrences(text, value)
            ]
        spans = list(url_passwords(text)) if "@" in text else []
        shapes, first_name = self._shapes, len(self._shapes) + len(self._values)
        values, names_done, tables_done = set(self._untriggered_values), 0, 0
        shapes_done: dict[int, int] = {}
        for index, start, _ in self._hits(text):
            if index >= first_name:
                if start < names_done:
                    continue
                lead, name, end = name_at(text, start)
                names_done = end
                if certainty := self._names.certainty(name):
                    found, names_done = assigned(text, lead, name, end, certainty)
                    if not found and start >= tables_done:
                        found, tables_done = table_at(text, start, self._names)
                    if not found and certainty > IF_KEYLIKE:
                        found = mentioned(text, name, end)
                    spans += found
            elif index >= len(shapes):
                values.add(self._values[index - len(shapes)])
            elif start >= shapes_done.get(index, 0):
                found, shapes_done[index] = shape_at(text, start, shapes[index])
                is_handle = text[start] in "?&" and self._names.is_kept(text[start : start + 6].split("=")[0])
                spans += [] if is_handle else found
        for value in values:
            spans += _occurrences(text, value)
        for pattern in self._patterns:
            group = "secret" if "secret" in pattern.groupindex else 0
            spans += [match.span(group) for match in pattern.finditer(text) if match[group]]
        return spans


def _spellings(value: str) -> set[str]:
    """A value as it is, and as JSON (also within JSON), a repr, HTML and a URL write it."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    from html import escape
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="replace")
    once = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    twice = {json.dumps(text, ensure_ascii=False)[1:-1] for text in once}
    return {value, *once, *twice, repr(raw)[2:-1], escape(value), quote(raw), quote(raw, ""), quote_plus(raw)}


def _plain_part(value: str) -> str:
    """The longest stretch that JSON never escapes."""
    return max("".join(c if " " <= c <= "~" and c != "\\" else '"' for c in value).split('"'), key=len)


def _ends_a_word(encoded: str, start: int) -> bool:
    """Cheaply rules out the `sk-` of `task-1`."""
    # After an escape, letters may stand for something else.
    before = encoded[max(0, start - 6) : start]
    return before[-2:].isalpha() and before[-2:].islower() and "\\" not in before


def _occurrences(text: str, literal: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(literal, end)) >= 0:
        end = start + len(literal)
        yield start, end


def _replaced(text: str, spans: list[Span]) -> tuple[str, int]:
    # Markers already there join in, so that a span which touches one takes it whole or changes nothing.
    merged: list[list[int]] = []
    for start, end in sorted([*spans, *_occurrences(text, REDACTED)]):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    kept, position = [], 0
    for start, end in merged:
        if text[start:end] != REDACTED:
            kept.append(text[position:start])
            position = end
    return REDACTED.join([*kept, text[position:]]), len(kept)
