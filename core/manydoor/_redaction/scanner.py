"""Locates secrets in text: one pass finds every trigger literal, and patterns run only there."""

import re
from array import array
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from manydoor._redaction.escapes import MOST_LAYERS, Decoded, escaped_lines
from manydoor._redaction.findings import Findings
from manydoor._redaction.known import WholeWord, spellings
from manydoor._redaction.languages import (
    ESCAPED_NAMES,
    passwords_in_other_languages,
)
from manydoor._redaction.loading import loading
from manydoor._redaction.names import Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.shapes import (
    CUES,
    FAR_REACHING,
    PARAMETERS,
    PREFIXES,
    SHAPES,
    lacks_options,
    shape_at,
)
from manydoor._redaction.spans import REDACTED, Span, compiled, occurrences
from manydoor._redaction.stretches import matches_of_any_length
from manydoor._redaction.triggers import Triggers
from manydoor._redaction.unnamed import unmistakable_passwords, url_passwords
from manydoor._redaction.work import spend

if TYPE_CHECKING:
    from manydoor._redaction.search import NameSearch

_LONGEST_KEY = 64
_STEPS_FOR_A_HIT = 2
_STEPS_FOR_A_SHAPE = 15
_STEPS_FOR_A_FAR_SHAPE = 40
_STEPS_FOR_A_SECRET = 25
_CHARACTERS_IN_A_STEP = 50
_CAMEL_CASE_WITH_VALUE = r"""[A-Za-z][a-z]{1,16}+[A-Z]\w{1,32}+(?=\\?["']? ?[:=])"""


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
        self.prefix_count = len(PREFIXES) if names else 0  # the shapes begin with the prefixes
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
        self.triggers = Triggers(literals)
        self.has_patterns = bool(patterns)
        self.needs_triggers = not (patterns or self._untriggered_values) and "".join(literals).isascii()
        """Whether a string of JSON without a trigger or a telling character can hold no secret."""

    def find(self, text: str, layers: int = MOST_LAYERS) -> Findings:
        """The secrets in the text as it stands, and under up to `layers` layers of escaping.

        Raises:
            TooCostly: The work limit is spent.
        """
        findings = Findings(text)
        values = set(self._untriggered_values)
        triggers = self._read_triggers(text, findings, values)
        spend(len(text) // _CHARACTERS_IN_A_STEP, len(text))
        for value in values:
            findings.add(self._places_of(value, text))
        for pattern in self._patterns:
            group = "secret" if "secret" in pattern.groupindex else 0
            findings.add(
                [match.span(group) for match in matches_of_any_length(pattern, text) if match[group]]
            )
        if "@" in text and self._names:
            findings.add(list(url_passwords(text)))
        if ("!" in text or "#" in text) and self._names:
            findings.add(list(unmistakable_passwords(text)))
        if not text.isascii() and self._names:
            findings.add(list(passwords_in_other_languages(text)))
        if layers and ("%" in text or "\\" in text or "&" in text or (triggers and "\x1b" in text)):
            lines = escaped_lines(text, triggers)
            if lines and (decoded := Decoded(text, lines)).escape_count:
                spend(decoded.escape_count + len(lines))
                deeper = self.find(decoded.text, layers - 1)
                findings.secrets += decoded.in_source(deeper.secrets)
                # What is close in the decoded text need not be so in the source.
                ends = [(end - 1, end) for _, end in deeper.close_doubts]
                findings.doubts += decoded.in_source(deeper.doubts + ends)
        return findings

    def _read_triggers(self, text: str, findings: Findings, values: set[str]) -> "array[int]":
        """Add the secrets that triggers announce, and the values that may occur. Say where they were."""
        starts = array("q")
        shapes_read_until: dict[int, int] = {}
        search = None
        for offset, hits in self.triggers.find(text):
            spend(len(hits) * _STEPS_FOR_A_HIT, offset + hits[-1][1])
            count_before = len(findings.secrets)
            name_positions = []
            for index, start, _ in hits:
                start += offset
                starts.append(start)
                if index >= self._first_name:
                    if index < self._first_longer_name or self._begins_longer_name(text, start):
                        # Some triggers begin with a delimiter, and the name is what follows it.
                        name_positions.append(start + 1)
                elif index >= len(self._shapes):
                    values.add(self._values[index - len(self._shapes)])
                elif start >= shapes_read_until.get(index, 0):
                    shapes_read_until[index] = self._read_shape(text, start, index, findings)
            if self._names and name_positions and not _is_only_a_name(text):
                search = search or _name_search_class()(text, self._names)
                search.read(name_positions, shaped=findings.secrets[count_before:])
        if search:
            named = search.finish()
            findings.secrets += named.secrets
            findings.doubts += named.doubts
            findings.close_doubts += named.close_doubts
        return starts

    def _read_shape(self, text: str, start: int, index: int, findings: Findings) -> int:
        """Add the secrets of one shape, and say how far the text has been dealt with."""
        shape = self._shapes[index]
        if lacks_options(shape, text, start):
            return start
        found, end = shape_at(text, start, shape)
        steps = _STEPS_FOR_A_FAR_SHAPE if shape in FAR_REACHING else _STEPS_FOR_A_SHAPE
        spend(steps + len(found) * _STEPS_FOR_A_SECRET, end)
        findings.add(found)
        if shape in FAR_REACHING:
            findings.doubts.append((start, end))
        return end

    def _places_of(self, value: str, text: str) -> list[Span]:
        if value in self._whole_words:
            return [span for span in occurrences(text, value) if _is_whole_word(text, span)]
        return list(occurrences(text, value))

    def _begins_longer_name(self, text: str, start: int) -> bool:
        """Whether a secret name such as `authHeader` is given a value here. In prose, a stem is a word."""
        name = compiled(_CAMEL_CASE_WITH_VALUE).match(text, start)
        return bool(name and self._names and self._names.certainty(name[0]))


@cache
def _name_search_class() -> "type[NameSearch]":
    # Most calls meet no secret name with a value, and need not load the rules for them.
    with loading():
        from manydoor._redaction.search import NameSearch
    return NameSearch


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


def _plain_part(value: str) -> str:
    """The longest stretch that JSON never escapes."""
    return max("".join(c if " " <= c <= "~" and c != "\\" else '"' for c in value).split('"'), key=len)
