"""Hide the values that libraries log without their names.

The redactor knows a secret by its name or its look. These have no name, so any of them may be a password.
"""

import re

from manydoor import REDACTED
from manydoor.toolkit import without_echoes

# Loguru draws each value under the source line that names it, and the redactor judges it by that name. An
# entry that begins inside a drawing, as where a container wraps each line, has values with no names.
_LEADING_DRAWING = re.compile(r"(?:(?:(?!\\n).)*?  [│└](?: .*|\\n.*)?(?:\n|\Z))++")
_DRAWN_VALUE = re.compile(r'(?<= └ ).+?(?=\\n"[,}]|$)', re.MULTILINE)


def without_unnamed_values(entry: str) -> str:
    """Return an entry with `[redacted]` for query parameters, refused input and stray drawn values."""
    entry = without_echoes(entry)
    if "└" in entry and (drawing := _LEADING_DRAWING.match(entry)):
        entry = _DRAWN_VALUE.sub(REDACTED, drawing[0]) + entry[drawing.end() :]
    return entry
