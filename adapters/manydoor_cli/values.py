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
_NUMBER = re.compile(r"-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?")
_RESERVED_WORDS = frozenset({"null", "true", "false", "|", "|-"})
_JSON_OPENERS = '"[{'
_NUMBER_TYPES = (int, float)
_ENCODER = json.JSONEncoder(ensure_ascii=False)  # `json.dumps` would make one for each value.


def render(value: Any) -> str:
    """Spell JSON data as lines of text. A result that is only a string is returned as it is."""
    if isinstance(value, str):
        return value
    lines: list[str] = []
    _add_value(lines, value, "", "")
    return "\n".join(lines) + "\n"


# Each function below appends finished lines to one list, since a result may have a million. `lead` goes
# before the first line that it adds, and may hold the dashes of list items. `indent` goes before the others.


def _add_value(lines: list[str], value: Any, lead: str, indent: str) -> None:
    if isinstance(value, dict) and _has_fields(value):
        _add_fields(lines, value, lead, indent)
    elif isinstance(value, list) and value:
        _add_items(lines, value, lead, indent)
    elif _is_block(value):
        _add_block(lines, value, lead, indent)
    else:
        lines.append(lead + _json(value))


def _add_fields(lines: list[str], fields: dict[str, Any], lead: str, indent: str) -> None:
    inner = indent + _INDENT
    for key, value in fields.items():
        if value is None:
            continue
        if type(value) in _NUMBER_TYPES or (isinstance(value, str) and _is_bare(value)):
            lines.append(f"{lead}{_key(key)}: {value}")
        elif isinstance(value, dict) and _has_fields(value):
            lines.append(f"{lead}{_key(key)}:")
            _add_fields(lines, value, inner, inner)
        elif isinstance(value, list) and not _fits_inline(value):
            lines.append(f"{lead}{_key(key)}:")
            _add_items(lines, value, indent, indent)
        elif _is_block(value):
            _add_block(lines, value, f"{lead}{_key(key)}: ", inner)
        else:
            lines.append(f"{lead}{_key(key)}: {_json(value)}")
        lead = indent


def _add_items(lines: list[str], items: list[Any], lead: str, indent: str) -> None:
    inner = indent + _INDENT
    for item in items:
        if isinstance(item, str) and _is_bare(item) and not _looks_like_structure(item):
            lines.append(f"{lead}- {item}")
        else:
            _add_value(lines, item, f"{lead}- ", inner)
        lead = indent


def _add_block(lines: list[str], text: str, lead: str, indent: str) -> None:
    marker = "|" if text.endswith("\n") else "|-"  # As in YAML, `|-` says that no line break ends it.
    lines.append(lead + marker)
    lines.extend(indent + line for line in text.removesuffix("\n").split("\n"))


@lru_cache(maxsize=1024)  # Rows repeat their keys.
def _key(key: str) -> str:
    is_plain = _shows_as_it_is(key) and not _looks_like_structure(key) and key[0] not in _JSON_OPENERS
    return key if is_plain else _json(key)


def _is_block(value: Any) -> bool:
    return isinstance(value, str) and "\n" in value and printable(value) == value


def _is_bare(text: str) -> bool:
    """Whether a string needs no quotes. Its first character tells what else it could be read as."""
    if not _shows_as_it_is(text):
        return False
    first = text[0]
    if first.isdigit() or first == "-":
        return not _NUMBER.fullmatch(text)
    if first in _JSON_OPENERS:
        return not _is_json(text)
    return text not in _RESERVED_WORDS


def _shows_as_it_is(text: str) -> bool:
    """Whether it is one line that a reader sees whole, with no control character to be spelled out."""
    if not text or text != text.strip():
        return False
    return text.isprintable() or ("\n" not in text and printable(text) == text)


def _looks_like_structure(text: str) -> bool:
    return ": " in text or text.endswith(":") or text.startswith("- ")


def _is_json(text: str) -> bool:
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


def _json(value: Any) -> str:
    if type(value) in _NUMBER_TYPES:
        return str(value)  # Much faster, for long lists of numbers.
    return _ENCODER.encode(value)
