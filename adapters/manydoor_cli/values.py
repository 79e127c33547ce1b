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
        for key, member in value.items():
            if member is not None:
                _add_field(lines, member, f"{lead}{_key(key)}:", indent)
                lead = indent
    elif isinstance(value, list) and value:
        inner = indent + _INDENT
        for item in value:
            _add_item(lines, item, f"{lead}- ", inner)
            lead = indent
    else:
        lines.append(lead + _json(value))


def _add_field(lines: list[str], value: Any, label: str, indent: str) -> None:
    if isinstance(value, str):
        _add_string(lines, value, f"{label} ", indent + _INDENT)
    elif isinstance(value, dict) and _has_fields(value):
        lines.append(label)
        _add_value(lines, value, indent + _INDENT, indent + _INDENT)
    elif isinstance(value, list) and not _fits_inline(value):
        lines.append(label)
        _add_value(lines, value, indent, indent)
    else:
        lines.append(f"{label} {_json(value)}")


def _add_item(lines: list[str], value: Any, lead: str, indent: str) -> None:
    if not isinstance(value, str):
        _add_value(lines, value, lead, indent)
    elif _looks_like_structure(value) and not _is_block(value):
        lines.append(lead + _json(value))
    else:
        _add_string(lines, value, lead, indent)


def _add_string(lines: list[str], text: str, lead: str, indent: str) -> None:
    if _shows_as_it_is(text) and not _looks_like_another_value(text):
        lines.append(lead + text)
    elif _is_block(text):
        marker = "|" if text.endswith("\n") else "|-"  # As in YAML, `|-` says that no line break ends it.
        lines.append(lead + marker)
        lines.extend(indent + line for line in text.removesuffix("\n").split("\n"))
    else:
        lines.append(lead + _json(text))


@lru_cache(maxsize=1024)  # Rows repeat their keys.
def _key(key: str) -> str:
    is_plain = _shows_as_it_is(key) and not _looks_like_structure(key) and not key.startswith(_JSON_OPENERS)
    return key if is_plain else _json(key)


def _is_block(text: str) -> bool:
    return "\n" in text and printable(text) == text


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


def _json(value: Any) -> str:
    if type(value) in (int, float):
        return str(value)  # Much faster, for long lists of numbers.
    return _ENCODER.encode(value)
