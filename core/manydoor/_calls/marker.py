"""Keeps redacted text from being written back over the secrets that it stands for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from manydoor._model.errors import Failure, dotted
from manydoor._model.spec import Spec
from manydoor._redaction import REDACTED

# Files often travel in base64, which has three spellings of the marker, by its offset in the file.
_IN_BASE64 = ("W3JlZGFjdGVkX", "tyZWRhY3RlZF", "bcmVkYWN0ZWRd")
_SPELLINGS = (REDACTED, *_IN_BASE64)
_MARKER = re.compile("|".join(map(re.escape, _SPELLINGS)))
_SHORT_TEXT = 200
_HOLD_NO_TEXT = frozenset((int, float, bool, type(None)))
_LONGEST_PATH = 200


def refuse_marker(spec: Spec, arguments: Mapping[str, Any]) -> None:
    """Look for the marker in every key and value of `arguments`.

    Raises:
        Failure: It is there. The message names the argument, and says how to go on.
    """
    path = _path_to_marker(arguments)
    if path is None:
        return
    raise Failure(
        f"{dotted(path)[:_LONGEST_PATH]} holds {REDACTED}, which stands for a hidden secret. {spec.name} did "
        "not run, since writing that back would destroy the secret. Edit around the secret, leaving out the "
        "part that holds it. If you mean the word itself, spell it another way, such as (redacted).",
        "invalid_argument",
    )


def _holds_marker(text: str) -> bool:
    if len(text) <= _SHORT_TEXT:
        return _MARKER.search(text) is not None
    return any(spelling in text for spelling in _SPELLINGS)  # On a long text this is many times faster.


def _path_to_marker(value: Any) -> tuple[object, ...] | None:
    if isinstance(value, str):
        return () if _holds_marker(value) else None
    if isinstance(value, (list, tuple, set, frozenset)):
        members: Iterable[tuple[object, Any]] = enumerate(value)
    elif isinstance(value, (dict, Mapping)):  # Checking for a dict is much the quicker.
        members = value.items()
    else:
        return () if isinstance(value, bytes) and REDACTED.encode() in value else None
    for key, item in members:
        if type(key) is str and REDACTED in key:
            return (key,)
        if type(item) not in _HOLD_NO_TEXT and (rest := _path_to_marker(item)) is not None:
            return (key, *rest)
    return None
