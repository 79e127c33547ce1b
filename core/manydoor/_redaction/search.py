"""Applies the rules for names to the places in a text where a trigger was found."""

from collections.abc import Callable

from manydoor._redaction.assignments import assigned, may_be_assigned
from manydoor._redaction.examples import is_example
from manydoor._redaction.mentions import mention_at
from manydoor._redaction.names import Names
from manydoor._redaction.nearby import nearby
from manydoor._redaction.source import is_assigned_code, is_column_of_code, is_nearby_code
from manydoor._redaction.spans import Span
from manydoor._redaction.tables import may_be_column, table_at
from manydoor._redaction.tracebacks import drawn_values, repetitions
from manydoor._redaction.translations import is_in_catalogue


def named_secrets(text: str, positions: list[int], names: Names) -> list[Span]:
    """The secrets announced by the names at `positions`, which are in the order of the text."""
    spans: list[Span] = []
    has_secret_name = False
    read_until = tables_read_until = 0
    for position in positions:
        if position < read_until:
            continue
        mention = mention_at(text, position)
        read_until = mention.end
        certainty = names.certainty(mention.name)
        if certainty and may_be_assigned(text, position):
            has_secret_name = True
            found, read_until = assigned(text, mention, certainty)
            if found:
                spans += _real_secrets(text, found, is_assigned_code)
                continue
            if position >= tables_read_until and may_be_column(text, mention.end):
                found, tables_read_until = table_at(text, position, names)
                if found:
                    spans += _real_secrets(text, found, is_column_of_code)
                    continue
        if read_until == mention.end:
            found = nearby(text, mention, certainty)
            if found and not names.is_kept(mention.name):
                spans += _real_secrets(text, found, is_nearby_code)
    if has_secret_name:
        spans += drawn_values(text, names)
    return spans + repetitions(text, spans, names) if spans else spans


def _real_secrets(text: str, found: list[Span], is_code: Callable[[str, Span], bool]) -> list[Span]:
    return [
        span
        for span in found
        if not (is_example(text, span) or is_code(text, span) or is_in_catalogue(text, span))
    ]
