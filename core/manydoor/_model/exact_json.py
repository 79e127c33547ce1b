"""Arguments as JSON, for a call that is passed on."""

import json
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from manydoor._model.errors import Failure

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def exact_json(arguments: Any) -> bytes:
    """Write arguments so that `parse_json` gives the same again, or refuses them.

    A number that `parse_json` rounded keeps its digits, bytes become base64, and half a surrogate pair
    becomes its escape.

    Raises:
        Failure: They are not JSON data.
    """
    try:
        return _text(arguments).encode(errors="backslashreplace")
    except RecursionError:
        raise Failure("The request nests too deep. Flatten it.", "too_large") from None
    except (TypeError, ValueError) as error:
        raise Failure(f"The arguments must be JSON data: {error}.", "invalid_argument") from None


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        members = [f"{_encode(str(key))}:{_text(member)}" for key, member in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_text, value)) + "]"
    if isinstance(value, float) and hasattr(value, "literal"):
        return str(value.literal)
    return _encode(b64encode(value).decode() if isinstance(value, bytes) else value)
