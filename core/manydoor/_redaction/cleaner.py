"""Replaces the secrets in a text or a JSON value. A `Redactor` makes a cleaner at its first use."""

import json
from collections.abc import Callable, Container
from typing import Any

from manydoor._redaction.handles import Handles, may_hand_out
from manydoor._redaction.names import LONGEST_NAME, Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.scanner import JSON_STRING, Scanner
from manydoor._redaction.shapes import PROGRAMS
from manydoor._redaction.spans import REDACTED, Span, compiled, replaced
from manydoor._redaction.structure import Walk
from manydoor._redaction.values import IF_KEYLIKE, UNLESS_PLAIN

_LONG_VALUE_OF_KEY = r'"(?:key|Key|KEY)": ?"[\w+/=-]{28,}"'
_PATH_OF_SECRET = r"(?i)/secrets?/\w"
_PASSES_BEFORE_WIDENING = 16
_MOST_PASSES = 20
_FEW_NAMES = 8
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Cleaner:
    """Holds no state between calls, and so is safe to share between threads.

    Args:
        scanner: Finds secrets by the project's rules and known values.
        names: The secret names, or None if only known values are hidden.
        handles: The names of the fields that are spared.
        extra: Finds the values that only this cleaner knows.
    """

    def __init__(
        self, scanner: Scanner, names: Names | None, handles: Handles | None, extra: Scanner | None
    ) -> None:
        self.known = scanner.known
        self._scanner = scanner
        self._names = names
        self._handles = handles
        self._extra = extra

    def text(self, text: str) -> tuple[str, int]:
        """As `Redactor.text`."""
        if self._handles is None:
            return self._any_text(text)
        if _is_json_document(text):
            text, count = self._json_text(text, self._handles)
            text, more = self._replace(text, self._handles.is_field)
            return text, count + more
        if may_hand_out(text):
            return self._replace(text, self._handles.is_handed_out)
        return self._any_text(text)

    def data(self, value: Any, keep: Container[str], encoded: str | None) -> tuple[Any, int]:
        """As `Redactor.data`, for a value that is not a string."""
        # Visiting every item in Python is slow, so the JSON text first tells which strings matter.
        encoded = encoded or _encode(value)
        suspects = self._scanner.suspects(encoded)
        if self._extra:
            suspects |= self._extra.suspects(encoded)
        if not suspects:
            return value, 0
        named = self._named(suspects, encoded)
        if _are_all_redacted(named, encoded):
            named = {}
        changed = {
            text: change for text in suspects if text not in keep and (change := self._any_text(text))[1]
        }
        if not named and not changed:
            return value, 0
        walk = Walk(self._names, named, changed, keep, self._spans, self._handles or ())
        return walk.visit(value), walk.count

    def _any_text(self, text: str) -> tuple[str, int]:
        """Redact a text that may be a file's or a log's, where nothing is a handle."""
        count = 0
        if _has_brackets_of_json(text):
            text, count = self._json_text(text, handles=())
        text, more = self._replace(text)
        return text, count + more

    def _spans(self, text: str) -> list[Span]:
        # Both look at the same text, since a secret of which a part is replaced is not recognised.
        spans = self._scanner.spans(text)
        return spans + self._extra.spans(text) if self._extra else spans

    def _replace(self, text: str, is_handle: Callable[[str, Span], bool] | None = None) -> tuple[str, int]:
        """Apply the rules for text."""
        # A replacement changes what its neighbours look like; repeating makes the result final.
        total, passes = 0, 0
        while spans := self._spans(text):
            if is_handle:
                spans = [span for span in spans if not is_handle(text, span) or self._is_secret(text, span)]
            clean, count = replaced(text, spans)
            if not count:
                break
            if passes >= _PASSES_BEFORE_WIDENING:
                clean, count = replaced(text, _widened(text, spans, passes))
            text, total, passes = clean, total + count, passes + 1
        return text, total

    def _is_secret(self, text: str, span: Span) -> bool:
        """Whether a value is a secret under any name, because it is known or has a telling shape."""
        return bool(self._spans(text[span[0] : span[1]]))

    def _json_text(self, text: str, handles: Container[str]) -> tuple[str, int]:
        """Applies the rules for structure to a JSON document, keeping its layout."""
        try:
            value = json.loads(text)
            if not (named := self._named(self._scanner.suspects(text), text)):
                return text, 0
            clean = _encode(Walk(self._names, named, {}, (), self._spans, handles).visit(value))
        except (ValueError, RecursionError):
            return text, 0  # only the rules for text apply
        pieces, strings = compiled(JSON_STRING).split(text), compiled(JSON_STRING).findall(clean)
        if len(strings) != len(pieces) // 2:  # a key occurs twice
            return text, 0
        places = [2 * i + 1 for i, string in enumerate(strings) if string == REDACTED != pieces[2 * i + 1]]
        for place in places:
            pieces[place] = REDACTED
        return '"'.join(pieces), len(places)

    def _named(self, strings: set[str], encoded: str) -> dict[str, int]:
        """The strings that call for a walk of the value, each with its certainty as a name."""
        if self._names is None:
            return {}
        named = {}
        for text in strings:
            certainty = self._names.certainty_of_key(text)
            if certainty == IF_KEYLIKE and text.lower() == "key":
                # Countless records have a `key`, and walking them all would be slow.
                if '"ssid"' in encoded or compiled(_LONG_VALUE_OF_KEY).search(encoded):
                    named[text] = certainty
            elif certainty or text in MARKERS or text in PROGRAMS:
                named[text] = certainty
            elif "/" in text and len(text) <= LONGEST_NAME and compiled(_PATH_OF_SECRET).search(text):
                named[text] = UNLESS_PLAIN
        return named


def _widened(text: str, spans: list[Span], passes: int) -> list[Span]:
    """What to hide when each pass uncovers one more secret, so that the time stays linear.

    That is the rest of each line that still has a secret, and in the end the whole text.
    """
    if passes >= _MOST_PASSES:
        return [(0, len(text))]
    widened, line_end = [], 0
    for start, end in sorted(spans):
        if end > line_end and text[start:end] != REDACTED:
            newline = text.find("\n", end)
            line_end = newline if newline >= 0 else len(text)
            widened.append((start, line_end))
    return spans + widened


def _has_brackets_of_json(text: str) -> bool:
    return text[:1] in "{[" and text.rstrip().endswith(("}", "]"))


def _is_json_document(text: str) -> bool:
    if not _has_brackets_of_json(text):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _are_all_redacted(named: dict[str, int], encoded: str) -> bool:
    """Whether these names occur only as keys of the marker, so that a walk would find nothing for them."""
    if len(named) > _FEW_NAMES or not all(named.values()):
        return False
    for name in named:
        redacted = encoded.count(f'"{name}":"{REDACTED}"')
        if not redacted or redacted != encoded.count(f'"{name}"'):
            return False
    return True
