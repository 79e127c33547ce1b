"""Writes the YAML header of an installed SKILL.md."""

import json
import re
from typing import Any

_PLAIN_KEY = re.compile(r"[A-Za-z][\w-]*")
_NEEDS_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def render_header(fields: dict[str, Any]) -> str:
    """Write a header. No value takes more than one line, so none can pass for a field to a lax reader."""
    lines = ["---"]
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            lines.append(f"{_key(key)}:")
            lines += [f"  {_key(inner)}: {_one_line(member)}" for inner, member in value.items()]
        else:
            lines.append(f"{_key(key)}: {_one_line(value)}")
    return "\n".join([*lines, "---", ""])


def _key(key: str) -> str:
    return key if _PLAIN_KEY.fullmatch(key) else _one_line(key)


def _one_line(value: Any) -> str:
    """JSON is YAML, once the characters that YAML refuses or takes for line ends are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
