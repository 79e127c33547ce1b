"""Hide the values that libraries log without their names.

The redactor knows a secret by its name or its look. These have no name, so any of them may be a password.
"""

import re

from manydoor import REDACTED

_ECHO_MARKS = ("[parameters: ", "input_value=", "; args=", "] (", "] [(")
# Each alternative has one group, for the words before the values. A value ends with its line or, in a JSON
# entry, with its string.
_ECHO = re.compile(
    r"""(\[parameters: ).*?(?=\](?:\\n|"[,}])|\]?$)"""  # SQLAlchemy's errors
    r"|(input_value=).{0,500}?(?=, input_type=)"  # pydantic's errors
    r"|(; args=)(?=[(\[][^)]).*?(?=; alias=|$)"  # Django's query log
    r"|(\[(?:generated in|cached since|no key|raw sql|insertmanyvalues|caching disabled)[^\]\n]{0,99}\] )"
    r"""(?=[(\[][^)]).*?(?=(?<=[)\]])"[,}]|$)""",  # SQLAlchemy's echo
    re.MULTILINE,
)
# Loguru draws each value under the source line that names it, and the redactor judges it by that name. An
# entry that begins inside a drawing, as where a container wraps each line, has values with no names.
_LEADING_DRAWING = re.compile(r"(?:(?:(?!\\n).)*?  [│└](?: .*|\\n.*)?(?:\n|\Z))++")
_DRAWN_VALUE = re.compile(r'(?<= └ ).+?(?=\\n"[,}]|$)', re.MULTILINE)


def without_unnamed_values(entry: str) -> str:
    """Return an entry with `[redacted]` for query parameters, refused input and stray drawn values."""
    if any(map(entry.__contains__, _ECHO_MARKS)):
        entry = _ECHO.sub(rf"\1\2\3\4{REDACTED}", entry)
    if "└" in entry and (drawing := _LEADING_DRAWING.match(entry)):
        entry = _DRAWN_VALUE.sub(REDACTED, drawing[0]) + entry[drawing.end() :]
    return entry
