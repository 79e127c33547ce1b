"""Hides the values that libraries repeat without their names, in their errors and their logs.

The redactor knows a secret by its name or its look. These have no name, so any of them may be a password.
"""

import re

from manydoor._redaction import REDACTED

_MARKS = ("[parameters: ", "input_value=", "; args=", "] (", "] [(")
# Each alternative has one group, for the words before the values. A value ends with its line or, in JSON
# text, with its string.
_ECHO = re.compile(
    r"""(\[parameters: ).*?(?=\](?:\\n|"[,}])|\]?$)"""  # SQLAlchemy's errors
    r"|(input_value=).{0,500}?(?=, input_type=)"  # pydantic's errors
    r"|(; args=)(?=[(\[][^)]).*?(?=; alias=|$)"  # Django's query log
    r"|(\[(?:generated in|cached since|no key|raw sql|insertmanyvalues|caching disabled)[^\]\n]{0,99}\] )"
    r"""(?=[(\[][^)]).*?(?=(?<=[)\]])"[,}]|$)""",  # SQLAlchemy's echo
    re.MULTILINE,
)
_STATEMENT_ONWARD = re.compile(r"\[(?:SQL|parameters): .*", re.DOTALL)


def without_echoes(text: str, *, statements: bool = False) -> str:
    """Put `[redacted]` for the query parameters and refused input that SQLAlchemy, Django and pydantic print.

    Args:
        text: An error's message, or a log entry.
        statements: Also drop the statement that SQLAlchemy's errors repeat, which may hold literals, and
            all that follows it.
    """
    if statements:
        text = _STATEMENT_ONWARD.sub(REDACTED, text)
    if any(map(text.__contains__, _MARKS)):
        text = _ECHO.sub(rf"\1\2\3\4{REDACTED}", text)
    return text
