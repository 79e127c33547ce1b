"""Replaces the secrets in a text or a JSON value. A `Redactor` makes a cleaner at its first use."""

from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Any

from manydoor._redaction.findings import Findings
from manydoor._redaction.handles import Handles, may_hand_out
from manydoor._redaction.json_texts import Strings, may_be_document, parse, searchable_text, strings_of
from manydoor._redaction.loading import loading
from manydoor._redaction.names import LONGEST_NAME, Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.scanner import Scanner
from manydoor._redaction.shapes import PROGRAMS
from manydoor._redaction.spans import REDACTED, Span, compiled, pieces_with_markers, to_replace, with_markers
from manydoor._redaction.stretches import matches, stands_in
from manydoor._redaction.structure import Walk, with_strings_replaced
from manydoor._redaction.suspects import suspects
from manydoor._redaction.values import IF_KEYLIKE, UNLESS_PLAIN
from manydoor._redaction.work import Work, begin_text, spend

_LONG_VALUE_OF_KEY = r'"(?:key|Key|KEY)": ?"(?:[\w+/=-]{256}|[\w+/=-]{28,255}+")'
_LONGEST_VALUE_OF_KEY = 300
_PATH_OF_SECRET = r"(?i)/secrets?/\w"
_PASSES_BEFORE_WIDENING = 16
_MOST_PASSES = 20
_FEW_NAMES = 8
_FEWEST_FOR_BATCHES = 32
_LONGEST_TO_COUNT_IN = 4_000_000
_PLAIN_KEY = r"[a-z_]{1,32}"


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
        """As `Redactor.text`, but it raises `TooCostly`."""
        with Work():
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
        """As `Redactor.data`, for a value that is not a string, but it raises `TooCostly`."""
        encoded = encoded or searchable_text(value)
        strings = suspects(self._scanner, encoded)
        if self._extra:
            strings |= suspects(self._extra, encoded)
        if not strings:
            return value, 0
        named = self._named(strings, encoded)
        if _are_all_redacted(named, encoded):
            named = {}
        with Work():
            changed = self._changed([text for text in strings if text not in keep])
            if not named and not changed:
                return value, 0
            _earn_steps_for_walk(encoded)
            walk = Walk(self._names, named, changed, keep, self._spans, self._handles or ())
            return walk.visit(value), walk.count

    def pieces(self, pieces: list[str], separator: str) -> tuple[list[str], int]:
        """As `Redactor.pieces`, but it raises `TooCostly`."""
        text = separator.join(pieces)
        with Work():
            begin_text()
            spans = to_replace(text, self._spans(text))
        return (pieces_with_markers(pieces, len(separator), spans) if spans else pieces), len(spans)

    def withheld(self, value: Any, notice: str, keep: Container[str]) -> Any:
        """A value with `notice` for each string. Plain keys stay, so that its reader finds its fields."""

        def is_safe_key(key: str) -> bool:
            return bool(compiled(_PLAIN_KEY).fullmatch(key)) and not self.text(key)[1]

        return with_strings_replaced(value, notice, keep, cache(is_safe_key))

    def _changed(self, strings: list[str]) -> dict[str, tuple[str, int]]:
        """The strings that hold secrets, each with its clean form and their number."""
        documents = {text: self._json_text(text, handles=()) for text in strings if may_be_document(text)}
        settled = self._in_batches([documents[text][0] if text in documents else text for text in strings])
        changed = {}
        for original in strings:
            text, count = documents.get(original, (original, 0))
            text, more = settled.get(text) or self._replace(text)
            if count + more:
                changed[original] = text, count + more
        return changed

    def _in_batches(self, strings: list[str]) -> dict[str, tuple[str, int]]:
        # A project's patterns may depend on where a string begins and ends.
        if len(strings) < _FEWEST_FOR_BATCHES or self._scanner.has_patterns:
            return {}
        with loading():
            from manydoor._redaction.batches import settled_in_batches

        return settled_in_batches(strings, self._find)

    def _any_text(self, text: str) -> tuple[str, int]:
        """Redact a text that may be a file's or a log's, where nothing is a handle."""
        count = 0
        if may_be_document(text):
            text, count = self._json_text(text, handles=())
        text, more = self._replace(text)
        return text, count + more

    def _find(self, text: str) -> Findings:
        # Both look at the same text, since a secret of which a part is replaced is not recognised.
        findings = self._scanner.find(text)
        if self._extra:
            findings.add(self._extra.find(text).secrets)
        return findings

    def _spans(self, text: str) -> list[Span]:
        return self._find(text).secrets

    def _replace(self, text: str, is_handle: Callable[[str, Span], bool] | None = None) -> tuple[str, int]:
        """Apply the rules for text."""
        begin_text()
        # A replacement changes what its neighbours look like; repeating makes the result final.
        total, passes = 0, 0
        while (findings := self._find(text)).secrets:
            spans = findings.secrets
            if is_handle:
                spans = [span for span in spans if not is_handle(text, span) or self._is_secret(text, span)]
            spans = to_replace(text, spans)
            if not spans:
                break
            if passes >= _PASSES_BEFORE_WIDENING:
                spans = to_replace(text, _widened(text, spans, passes))
            text, total, passes = with_markers(text, spans), total + len(spans), passes + 1
            # A project's patterns may reach any distance, and so may a rule that needed a second pass.
            may_be_settled = passes == 1 and not self._scanner.has_patterns
            if may_be_settled and self._are_clean(text, findings.unsettled(text, spans)):
                break
        return text, total

    def _are_clean(self, text: str, stretches: list[Span]) -> bool:
        """Whether some stretches surely hold no secret. If they are most of the text, it does not look."""
        if sum(end - start for start, end in stretches) * 2 > len(text):
            return False
        for start, end in stretches:
            excerpt = text[start:end]
            if to_replace(excerpt, self._spans(excerpt)):
                return False
        return True

    def _is_secret(self, text: str, span: Span) -> bool:
        """Whether a value is a secret under any name, because it is known or has a telling shape."""
        return bool(self._spans(text[span[0] : span[1]]))

    def _json_text(self, text: str, handles: Container[str]) -> tuple[str, int]:
        """Applies the rules for structure to a JSON document, keeping its layout."""
        try:
            if not (named := self._named(suspects(self._scanner, text), text)):
                return text, 0
            _earn_steps_for_walk(text)
            walk = Walk(self._names, named, {}, (), self._spans, handles)
            clean = walk.visit(parse(text))
            if not walk.count:
                return text, 0
            # If a key occurs twice, their numbers differ.
            strings = zip(Strings(text).spans(), strings_of(clean), strict=True)
            spans = [
                (start, end) for (start, end), string in strings if string == REDACTED != text[start:end]
            ]
        except (ValueError, RecursionError):
            return text, 0  # only the rules for text apply
        return with_markers(text, spans), len(spans)

    def _named(self, strings: Iterable[str], encoded: str) -> dict[str, int]:
        """The strings that call for a walk of the value, each with its certainty as a name."""
        if self._names is None:
            return {}
        named = {}
        for text in strings:
            certainty = self._names.certainty_of_key(text)
            if certainty == IF_KEYLIKE and text.lower() == "key":
                # Countless records have a `key`, and walking them all would be slow.
                if stands_in('"ssid"', encoded) or any(
                    matches(_LONG_VALUE_OF_KEY, encoded, _LONGEST_VALUE_OF_KEY)
                ):
                    named[text] = certainty
            elif certainty or text in MARKERS or text in PROGRAMS:
                named[text] = certainty
            elif "/" in text and len(text) <= LONGEST_NAME and compiled(_PATH_OF_SECRET).search(text):
                named[text] = UNLESS_PLAIN
        return named


def _earn_steps_for_walk(encoded: str) -> None:
    begin_text()
    spend(0, len(encoded))


def _widened(text: str, spans: list[Span], passes: int) -> list[Span]:
    """What to hide when each pass uncovers one more secret, so that the time stays linear.

    That is the rest of each line that still has a secret, and in the end the whole text.
    """
    if passes >= _MOST_PASSES:
        return [(0, len(text))]
    widened, line_end = [], 0
    for start, end in spans:
        if end > line_end and text[start:end] != REDACTED:
            newline = text.find("\n", end)
            line_end = newline if newline >= 0 else len(text)
            widened.append((start, line_end))
    return spans + widened


def _is_json_document(text: str) -> bool:
    if not may_be_document(text):
        return False
    try:
        parse(text)
    except (ValueError, RecursionError):
        return False
    return True


def _are_all_redacted(named: dict[str, int], encoded: str) -> bool:
    """Whether these names occur only as keys of the marker, so that a walk would find nothing for them."""
    if len(named) > _FEW_NAMES or len(encoded) > _LONGEST_TO_COUNT_IN or not all(named.values()):
        return False
    for name in named:
        redacted = encoded.count(f'"{name}":"{REDACTED}"')
        if not redacted or redacted != encoded.count(f'"{name}"'):
            return False
    return True
