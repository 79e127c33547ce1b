"""Tells from a column's or variable's name, and the look of its value, whether the value is a credential."""

import re
from functools import cache
from uuid import UUID

_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAMES_SECRET = re.compile(
    r"(?:password|passwd|secret|token|(?:^|_)(?:pw|pwd|pass|salt|totp)|(?:api|secret|private|access)_?key)"
    r"(?:_?(?:hash|digest|\d+))?$|session_data$|(?:otp|mfa)_?(?:key|seed)$"
)
_MAY_NAME_SECRET = re.compile(r"password|secret|token|credential|(?:^|_)(?:api)?keys?(?:_|$)")
_DESCRIBES_SECRET = re.compile(r"_(?:at|on|id|ur[il]|name|type|date|time|expir\w+|validators|hashers)$")
_WORDS_OR_PATH = re.compile(r"(?:[-_.:/ ]*+(?:[A-Z]?[a-z]{1,14}+|[A-Z]{1,14}+|\d{1,4}+)(?![A-Za-z\d]))++/?")
_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_SHORTEST_SECRET = 6
_SHORTEST_KEY = 16


@cache
def may_hold_secret(name: str) -> bool:
    """Whether some values under this name could be credentials."""
    name = _in_snake_case(name)
    is_suspect = _NAMES_SECRET.search(name) or _MAY_NAME_SECRET.search(name)
    return bool(is_suspect) and not _DESCRIBES_SECRET.search(name)


def secret_texts(name: str, value: object) -> list[str]:
    """Return the ways in which a value may be written if it is a credential, and otherwise none."""
    if not may_hold_secret(name):
        return []
    name = _in_snake_case(name)
    is_sure = bool(_NAMES_SECRET.search(name))
    # SQLite hands over a UUID as its digits. Under a name such as `translation_key`, a UUID is only an id.
    if isinstance(value, (UUID, str)) and _UUID.fullmatch(str(value)) and (is_sure or name == "key"):
        return [str(value), str(UUID(str(value)))]
    if isinstance(value, (bytes, memoryview)):
        value = repr(bytes(value))[2:-1]
    if not isinstance(value, str) or len(value) < _SHORTEST_SECRET:
        return []
    # A column called `key` holds a setting's name as often as a token.
    looks_random = len(value) >= _SHORTEST_KEY and not _WORDS_OR_PATH.fullmatch(value)
    return [value] if is_sure or looks_random else []


@cache
def _in_snake_case(name: str) -> str:
    return _WORD_BOUNDARY.sub("_", name).lower()
