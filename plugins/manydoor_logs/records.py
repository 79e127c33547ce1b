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

    def values(self) -> Iterator[tuple[str, str]]:
        """Yield each field's dotted path, such as `.http.status`, and its text.

        In an entry with no fields, the message's `key=value` pairs and its request line count as fields.
        """
        first_line = self.message.partition("\n")[0]
        fields = self.fields
        if not fields:
            request = _REQUEST.search(first_line)
            fields = (request.groupdict() if request else {}) | logfmt_pairs(first_line)
        return _leaves(dict.fromkeys(_MESSAGE_FIELDS, first_line) | fields)

    def texts(self) -> list[str]:
        """Return all that a term or a regex may match."""
        return [self.message, self.source, *(text for _, text in _leaves(self.fields))]


def _leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, path)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
