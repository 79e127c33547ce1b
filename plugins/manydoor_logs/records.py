"""A parsed log entry."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from manydoor_logs.layouts import REQUEST
from manydoor_logs.structured import logfmt_pairs

_REQUEST = re.compile(REQUEST)
_MESSAGE_FIELDS = ("event", "message", "msg")


class Record(NamedTuple):
    """The parts of an entry. Any that the entry lacks is None or empty."""

    time: datetime | None
    level: str | None
    logger: str | None
    message: str
    fields: dict[str, Any]
    #: The entry as it was written.
    source: str
    written_time: str = ""
    #: An envelope's `host` and `service`, and the `header`: a layout's other fields before the message.
    context: dict[str, str] = {}  # noqa: RUF012
    #: The fields of a JSON envelope, which can be searched but are too many to show.
    envelope_fields: dict[str, Any] = {}  # noqa: RUF012
    #: Whether the level is only the INFO that journald gives to whatever a program prints.
    has_default_level: bool = False

    def values(self) -> Iterator[tuple[str, str]]:
        """Yield each field's dotted path, such as `.http.status`, and its text.

        In an entry with no fields, the message's `key=value` pairs and its request line count as fields.
        """
        first_line = self.message.partition("\n")[0]
        fields = self.fields
        if not fields:
            request = _REQUEST.search(first_line)
            fields = (request.groupdict() if request else {}) | logfmt_pairs(first_line)
        return leaves(
            self.envelope_fields | self.context | dict.fromkeys(_MESSAGE_FIELDS, first_line) | fields
        )

    def texts(self) -> list[str]:
        """Return all that a term or a regex may match."""
        return [self.message, self.source, *(text for _, text in leaves([self.fields, self.envelope_fields]))]


def leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted path and the text of each value in nested data."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from leaves(child, path)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
