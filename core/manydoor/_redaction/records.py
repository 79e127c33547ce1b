"""Tells how surely each field of a mapping holds a secret, from its name and from the fields beside it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from manydoor._redaction.names import describes, vocabulary, words
from manydoor._redaction.values import ALWAYS, IF_GENERATED, NEVER, UNLESS_PLAIN

# Strings by which a record says that it holds a secret, though they name none themselves.
MARKERS = ("sensitive", "masked", "SecureString", "kty", "keyName", "CONCEALED", "grant_type")
_FLAGS = ("sensitive", "masked", "secret", "is_secret", "isSecret")
_SECRET_TYPES = ("SecureString", "CONCEALED", "secret", "password")
# Fields whose text names what the record's value is.
_LABELS = frozenset(
    vocabulary("name key header field variable setting attribute property param loc id label path selector")
)
_VALUES = {"value", "values", "val"}
_CONTENTS = {*_VALUES, "input", "data", "old", "new", "default", "text", "payload", "from", "to"}
_MOST_KEYS_OF_A_ROW = 100
_PRIVATE_JWK = ("k", "d", "p", "q", "dp", "dq", "qi")
_BESIDE_ACCOUNT = {"key": IF_GENERATED, "pass": ALWAYS, "pw": ALWAYS, "pwd": ALWAYS}
_FACTS_OF_A_CIPHER = {"algorithm", "cipher", "iv"}
_ACCOUNTS = {"user", "username", "login", "account", "email"}


def declared(record: dict[Any, Any], named: Mapping[str, int]) -> dict[Any, int]:
    """The certainty of each field that its neighbours tell more about than its own name does."""
    found: dict[Any, int] = {}
    keys = tuple(record)
    contents = _contents_of_row(keys) if len(keys) <= _MOST_KEYS_OF_A_ROW else _contents(keys)
    if contents:
        labels = (_label(item) for key, item in record.items() if _last_word(key) in _LABELS)
        by_label = max((named.get(label, NEVER) for label in labels), default=NEVER)
        for key in contents:
            found[key] = max(_certainty_of_content(record, key, by_label), named.get(key, NEVER))
    if "kty" in record:
        found |= dict.fromkeys(_PRIVATE_JWK, ALWAYS)
    if "key" in named and not record.keys().isdisjoint(_FACTS_OF_A_CIPHER):
        found["key"] = IF_GENERATED
    if "key" in named and "ssid" in record:
        found["key"] = ALWAYS
    if "grant_type" in record:
        found["code"] = IF_GENERATED
    if "secondaryKey" in record:  # a pair of keys for rotation, and no key of a table
        found |= dict.fromkeys(("primaryKey", "secondaryKey"), IF_GENERATED)
    if not named.keys().isdisjoint(_BESIDE_ACCOUNT.keys()) and not record.keys().isdisjoint(_ACCOUNTS):
        found |= {key: certainty for key, certainty in _BESIDE_ACCOUNT.items() if key in named}
    return found


def inherited_by(record: dict[Any, Any], certainty: int) -> dict[Any, int]:
    """The certainty of each field of a mapping that is itself under a secret name.

    If some fields are facts, such as `name`, it describes one secret. Otherwise all that it holds is secret.
    """
    facts = dict.fromkeys((key for key in record if describes(str(key))), IF_GENERATED)
    other = min(certainty, UNLESS_PLAIN) if facts else certainty
    return {key: certainty if _last_word(key) in (*_VALUES, "key") else other for key in record} | facts


def _contents(keys: tuple[Any, ...]) -> list[Any]:
    return [key for key in keys if _last_word(key) in _CONTENTS]


_contents_of_row = lru_cache(256)(_contents)  # The rows of a table have the same keys.


def _certainty_of_content(record: dict[Any, Any], key: object, by_label: int) -> int:
    if _last_word(key) in _VALUES:
        is_flagged = any(record.get(flag) is True for flag in _FLAGS)
        if is_flagged or record.get("Type", record.get("type")) in _SECRET_TYPES:
            return ALWAYS
        return max(by_label, IF_GENERATED if "keyName" in record else NEVER)
    if _last_word(key) == "data" and record.get("kind") == "Secret":
        return ALWAYS
    if isinstance(record[key], str) and _last_word(key) not in ("text", "from", "to"):
        return by_label
    return min(by_label, UNLESS_PLAIN)


def _label(item: object) -> str:
    # A validation error locates its field by a path.
    last = item[-1] if isinstance(item, (list, tuple)) and item else item
    return last if isinstance(last, str) else ""


@lru_cache(4096)
def _last_word(key: object) -> str:
    return "".join(words(str(key)[-32:])[-1:])
