"""Keeps redacted text from being written back over the secrets that it stands for."""

import re
from collections.abc import Mapping
from typing import Any

from manydoor._model.errors import Failure, dotted
from manydoor._model.spec import Spec
from manydoor._redaction import REDACTED

# Files often travel in base64, which has three spellings of the marker, by its offset in the file.
_IN_BASE64 = ("W3JlZGFjdGVkX", "tyZWRhY3RlZF", "bcmVkYWN0ZWRd")
_MARKER = re.compile("|".join([re.escape(REDACTED), *_IN_BASE64]))
_LONGEST_PATH = 200


def refuse_marker(spec: Spec, arguments: Mapping[str, Any]) -> None:
    """Raise `invalid_argument`, naming the argument, if the marker is anywhere in `arguments`."""
    path = _path_to_marker(arguments)
    if path is None:
        return
    raise Failure(
        f"{dotted(path)[:_LONGEST_PATH]} holds {REDACTED}, which stands for a hidden secret. {spec.name} did "
        "not run, since writing that back would destroy the secret. Edit around the secret, leaving out the "
        "part that holds it. If you mean the word itself, spell it another way, such as (redacted).",
        "invalid_argument",
    )


def _path_to_marker(value: Any) -> tuple[object, ...] | None:
    if isinstance(value, str):
        return () if _MARKER.search(value) else None
    if isinstance(value, bytes):
        return () if REDACTED.encode() in value else None
    if isinstance(value, (int, float)):
        return None
    if isinstance(value, (list, tuple, set, frozenset)):
        for index, item in enumerate(value):
            if (rest := _path_to_marker(item)) is not None:
                return (index, *rest)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if isinstance(key, str) and REDACTED in key:
                return (key,)
            if (rest := _path_to_marker(item)) is not None:
                return (key, *rest)
    return None
