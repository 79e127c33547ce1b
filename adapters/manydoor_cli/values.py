"""A result in the `text` format: compact and YAML-like, for people and agents to read.

Within a structure, different values never look the same, except that null fields are left out. A string is
bare unless it could be read as something else, and then it is quoted as in JSON.
"""

import json
import re
from functools import lru_cache
from typing import Any

from manydoor.doors import printable

_INDENT = "  "
_MOST_INLINE_ITEMS = 12
_MOST_INLINE_WIDTH = 80
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_RESERVED_WORDS = frozenset({"null", "true", "false", "|", "|-"})
_JSON_OPENERS = ('"', "[", "{")


def render(value: Any) -> str:
    """Spell JSON data as lines of text. A result that is only a string is returned as it is."""
    if isinstance(value, str):
        return value
    return "\n".join(_lines(value)) + "\n"


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict) and _has_fields(value):
        return [line for key, item in value.items() if item is not None for line in _field(key, item)]
    if isinstance(value, list) and value:
        return [line for item in value for line in _list_item(item)]
    return [_json(value)]


def _field(key: str, value: Any) -> list[str]:
    label = _key(key)
    if isinstance(value, str):
        if not _is_block(value):
            return [f"{label}: {_inline_string(value)}"]
        marker, *lines = _block(value)
        return [f"{label}: {marker}", *_indented(lines)]
    if isinstance(value, dict) and _has_fields(value):
        return [f"{label}:", *_indented(_lines(value))]
    if isinstance(value, list) and not _fits_inline(value):
        return [f"{label}:", *_lines(value)]
    return [f"{label}: {_json(value)}"]


def _list_item(value: Any) -> list[str]:
    if not isinstance(value, str):
        first, *rest = _lines(value)
    elif _is_block(value):
        first, *rest = _block(value)
    elif _looks_like_structure(value):
        first, rest = _json(value), []
    else:
        first, rest = _inline_string(value), []
    return [f"- {first}", *_indented(rest)]


@lru_cache(maxsize=1024)  # Rows repeat their keys.
def _key(key: str) -> str:
    is_plain = _shows_as_it_is(key) and not _looks_like_structure(key) and not key.startswith(_JSON_OPENERS)
    return key if is_plain else _json(key)


def _is_block(text: str) -> bool:
    return "\n" in text and printable(text) == text


def _block(text: str) -> list[str]:
    """A marker, then the lines. As in YAML, `|-` says that the text has no final line break."""
    marker = "|" if text.endswith("\n") else "|-"
    return [marker, *text.removesuffix("\n").split("\n")]


def _inline_string(text: str) -> str:
    return text if _shows_as_it_is(text) and not _looks_like_another_value(text) else _json(text)


def _shows_as_it_is(text: str) -> bool:
    """Whether it is one line that a reader sees whole, with no control character to be spelled out."""
    if not text or text != text.strip() or "\n" in text:
        return False
    return text.isprintable() or printable(text) == text


def _looks_like_structure(text: str) -> bool:
    return ": " in text or text.endswith(":") or text.startswith("- ")


def _looks_like_another_value(text: str) -> bool:
    if text in _RESERVED_WORDS or _NUMBER.fullmatch(text):
        return True
    if not text.startswith(_JSON_OPENERS):
        return False
    try:
        json.loads(text, parse_int=str)
    except ValueError:
        return False  # Such as "[redacted]" or "[INFO] Started".
    except RecursionError:
        return True
    return True


def _has_fields(value: dict[str, Any]) -> bool:
    return list(value.values()).count(None) < len(value)


def _fits_inline(items: list[Any]) -> bool:
    if len(items) > _MOST_INLINE_ITEMS or any(isinstance(item, (dict, list)) for item in items):
        return False
    return len(str(items)) < _MOST_INLINE_WIDTH


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _json(value: Any) -> str:
    if type(value) in (int, float):
        return str(value)  # Much faster, for long lists of numbers.
    return json.dumps(value, ensure_ascii=False)
