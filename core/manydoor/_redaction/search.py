"""Applies the rules for names to the places in a text where a trigger was found."""

from collections.abc import Callable

from manydoor._redaction.assignments import assigned
from manydoor._redaction.bystanders import Bystanders
from manydoor._redaction.examples import is_example
from manydoor._redaction.fields import HIDDEN, INNOCENT, SECRET, UNSETTLED, plain_field, verdict
from manydoor._redaction.findings import Findings
from manydoor._redaction.mentions import Mention, mention_at
from manydoor._redaction.names import Names
from manydoor._redaction.nearby import may_have_own_value, nearby
from manydoor._redaction.separators import (
    end_of_empty_fields,
    is_in_a_sentence,
    may_be_assigned,
    separator_after,
)
from manydoor._redaction.source import is_assigned_code, is_column_of_code, is_nearby_code
from manydoor._redaction.spans import Span
from manydoor._redaction.tables import may_be_column, table_at
from manydoor._redaction.tracebacks import drawn_values, repetitions
from manydoor._redaction.translations import is_in_catalogue
from manydoor._redaction.work import spend

_DENSE_SPACING = 200  # With names closer than this on average, it pays to read all the words between them.
_STEPS_FOR_AN_ASSIGNMENT = 25
_STEPS_FOR_A_SECRET = 25


class NameSearch:
    """Finds the secrets that the names in one text announce."""

    def __init__(self, text: str, names: Names) -> None:
        self._text, self._names = text, names
        self._findings = Findings(text)
        self._bystanders = Bystanders(text)
        self._is_dense = False
        self._has_secret_name = False
        self._read_until = 0
        self._tables_read_until = 0

    def read(self, positions: list[int]) -> None:
        """Read the names at the next positions, which are in the order of the text."""
        text = self._text
        self._is_dense = len(positions) * _DENSE_SPACING > positions[-1] - positions[0] > _DENSE_SPACING
        for position in positions:
            if position < self._read_until:
                continue
            value = INNOCENT if is_in_a_sentence(text, position) else self._read_field(position)
            if value is UNSETTLED:
                self._read_mention(position, is_settled=False)
            elif value is INNOCENT and not self._is_alone(position):
                self._read_mention(position, is_settled=True)

    def finish(self) -> Findings:
        """All that was found."""
        findings = self._findings
        if self._has_secret_name:
            findings.add(drawn_values(self._text, self._names))
        if findings.secrets:
            findings.add(repetitions(self._text, findings.secrets, self._names))
        return findings

    def _is_alone(self, position: int) -> bool:
        """Whether it is known that no credential stands near the name at `position`."""
        return self._is_dense and self._bystanders.surround(position)

    def _read_field(self, position: int) -> str:
        """Read the name at `position` as a plain field's, and return the verdict on its value."""
        field = plain_field(self._text, position)
        if field is None:
            return UNSETTLED
        certainty = self._names.certainty(field["name"])
        if certainty:
            self._has_secret_name = True
        value = verdict(field, certainty)
        if value is SECRET:
            self._findings.secrets.append(field.span(field.lastindex or 0))
        if value is SECRET or value is HIDDEN:
            self._read_until = field.end()
        return value

    def _read_mention(self, position: int, *, is_settled: bool) -> None:
        """Read the value of a name, unless that is settled, and then whatever stands near it."""
        mention = mention_at(self._text, position)
        self._read_until = mention.end
        certainty = self._names.certainty(mention.name)
        if certainty and not is_settled and self._read_value(position, mention, certainty):
            return
        if self._is_alone(position) and not may_have_own_value(self._text, mention.end):
            return
        found = nearby(self._text, mention, certainty)
        if found and not self._names.is_kept(mention.name):
            self._add(found, is_nearby_code)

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
        found, self._read_until = assigned(self._text, mention, certainty, separator)
        spend(_STEPS_FOR_AN_ASSIGNMENT, self._read_until)
        if not found:
            self._findings.doubts.append((mention.end, self._read_until))
        self._add(found, is_assigned_code)
        return bool(found)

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
            if is_example(text, span) or is_code(text, span) or is_in_catalogue(text, span):
                self._findings.doubts.append(span)
            else:
                self._findings.add([span])
