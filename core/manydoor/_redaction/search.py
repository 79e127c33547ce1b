"""Applies the rules for names to the places in a text where a trigger was found."""

from collections.abc import Callable

from manydoor._redaction.assignments import Assignment
from manydoor._redaction.examples import is_example
from manydoor._redaction.fields import INNOCENT, SECRET, UNSETTLED, head_at, verdict
from manydoor._redaction.findings import Findings
from manydoor._redaction.landmarks import Landmarks
from manydoor._redaction.mentions import Mention, mention_at
from manydoor._redaction.names import Names
from manydoor._redaction.nearby import nearby
from manydoor._redaction.programs import Programs
from manydoor._redaction.separators import (
    end_of_empty_fields,
    may_be_assigned,
    name_in_a_sentence,
    separator_after,
)
from manydoor._redaction.source import (
    is_assigned_code,
    is_column_of_code,
    is_nearby_code,
    is_plainly_a_literal,
)
from manydoor._redaction.spans import Span
from manydoor._redaction.tables import may_be_column, table_at
from manydoor._redaction.tracebacks import drawn_values, repetitions
from manydoor._redaction.translations import is_in_catalogue
from manydoor._redaction.work import spend

_DENSE_SPACING = (
    300  # With names closer than this on average, it pays to read all the text between them once.
)
_FEWEST_DENSE_NAMES = 4
_STEPS_FOR_AN_ASSIGNMENT = 25
_STEPS_FOR_A_SECRET = 25


class NameSearch:
    """Finds the secrets that the names in one text announce."""

    def __init__(self, text: str, names: Names) -> None:
        self._text, self._names = text, names
        self._findings = Findings(text)
        self._without_secret: list[int] = []  # the positions of names that are given none
        self._programs = Programs(text)
        self._shaped: set[Span] = set()
        self._is_dense = False
        self._has_secret_name = False
        self._read_until = 0
        self._tables_read_until = 0

    def read(self, positions: list[int], shaped: list[Span]) -> None:
        """Read the names at the next positions, which are in the order of the text.

        `shaped` has the secrets among them that their shapes gave away, which need no second opinion.
        """
        self._shaped = set(shaped)
        text, count_before = self._text, len(self._findings.secrets)
        self._is_dense = _are_dense(positions)
        for position in positions:
            if position < self._read_until:
                continue
            if name := name_in_a_sentence(text, position):
                self._read_until = name.end()
                self._without_secret.append(position)
            elif not self._read_field(position):
                self._read_name(position)
        if self._without_secret:
            self._read_nearby(known=self._shaped.union(self._findings.secrets[count_before:]))

    def finish(self) -> Findings:
        """All that was found."""
        findings = self._findings
        if self._has_secret_name:
            findings.add(drawn_values(self._text, self._names))
        if findings.secrets:
            findings.add(repetitions(self._text, findings.secrets, self._names))
        return findings

    def _read_field(self, position: int) -> bool:
        """Read the name at `position` as a plain field's, and say whether that settles its value."""
        found = head_at(self._text, position, self._names)
        if not found:
            return False
        head, end = found
        if not head.certainty:
            self._read_until = end
            if head.is_only_a_cue:
                self._without_secret.append(position)
            return True
        field = head.match_value and head.match_value(self._text, end)
        if not field:
            return False
        self._has_secret_name = True
        value = verdict(field, head)
        if value is UNSETTLED:
            return False
        if value is SECRET:
            self._findings.secrets.append(field.span(field.lastindex or 0))
        if value is INNOCENT:
            self._without_secret.append(position)
        self._read_until = end if value is INNOCENT else field.end()
        return True

    def _read_name(self, position: int) -> None:
        mention = mention_at(self._text, position)
        self._read_until = mention.end
        certainty = self._names.certainty(mention.name)
        if not (certainty and self._read_value(position, mention, certainty)):
            self._without_secret.append(position)

    def _read_nearby(self, known: set[Span]) -> None:
        """Read around the names that are given no secret. The `known` secrets need not be found again."""
        text, positions, self._without_secret = self._text, self._without_secret, []
        if _are_dense(positions):
            landmarks = Landmarks(text, positions[0], positions[-1], known)
            positions = [position for position in positions if landmarks.may_have_secret(position)]
        found: list[Span] = []
        for position in positions:
            mention = mention_at(text, position)
            spans = nearby(text, mention, self._names.certainty(mention.name))
            if spans and not self._names.is_kept(mention.name):
                found += spans
        if found:
            self._add([span for span in dict.fromkeys(found) if span not in known], is_nearby_code)

    def _read_value(self, position: int, mention: Mention, certainty: int) -> bool:
        """Read what a secret name is given. If that is true, nothing else near it is its secret."""
        if not may_be_assigned(self._text, position):
            self._read_until = max(self._read_until, end_of_empty_fields(self._text, position))
            return False
        self._has_secret_name = True
        if self._read_assignment(mention, certainty) or self._read_table(position, mention):
            return True
        return self._read_until != mention.end

    def _read_assignment(self, mention: Mention, certainty: int) -> bool:
        separator = separator_after(self._text, mention)
        if not separator:
            return False
        assignment = Assignment(self._text, mention, certainty, separator)
        found = assignment.secrets()
        self._read_until = max(assignment.read_until, found[-1][1] if found else 0)
        spend(_STEPS_FOR_AN_ASSIGNMENT, self._read_until)
        if not found:
            self._findings.close_doubts.append(assignment.judged)
        self._add(found, self._is_assigned_code)
        return bool(found)

    def _is_assigned_code(self, text: str, span: Span) -> bool:
        if is_plainly_a_literal(text, span):
            return False
        if self._is_dense and self._programs.are_far_from(span[0]):
            return False
        return is_assigned_code(text, span)

    def _read_table(self, position: int, mention: Mention) -> bool:
        if position < self._tables_read_until or not may_be_column(self._text, mention.end):
            return False
        found, self._tables_read_until = table_at(self._text, position, self._names)
        if found is None:
            return False
        self._findings.doubts.append((position, self._tables_read_until))
        self._add(found, is_column_of_code)
        return bool(found)

    def _add(self, found: list[Span], is_code: Callable[[str, Span], bool]) -> None:
        text = self._text
        for span in found:
            spend(_STEPS_FOR_A_SECRET)
            if span in self._shaped:
                self._findings.secrets.append(span)
            elif is_example(text, span) or is_code(text, span) or is_in_catalogue(text, span):
                self._findings.doubts.append(span)
            else:
                self._findings.add([span])


def _are_dense(positions: list[int]) -> bool:
    is_close = positions[-1] - positions[0] < len(positions) * _DENSE_SPACING
    return is_close and len(positions) >= _FEWEST_DENSE_NAMES
