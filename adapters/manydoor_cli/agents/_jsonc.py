"""Reads and edits JSON that may have comments and trailing commas, keeping all else as it was typed."""

import json
import re
from typing import Any, NamedTuple

from manydoor_cli.agents._text import newline

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_TRAILING_COMMA = r",(?=\s*[]}])"
_SEPARATORS = re.compile(r"[\s,:]*")
_FIRST_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)
_DEFAULT_INDENT = "  "


class _Span(NamedTuple):
    start: int
    end: int


def load(text: str) -> Any:
    """The value of the text, where a blank one is an empty object. Raises `ValueError` if it is no JSON."""
    return json.loads(_as_strict_json(text).rstrip() or "{}")


def with_value(text: str, path: tuple[str, ...], value: Any) -> str:
    """Set the value that the keys in `path` lead to, adding what is missing.

    Raises `ValueError` unless the text is blank or holds an object.
    """
    if not _as_strict_json(text).strip():
        text = _with_empty_object(text)
    strict = _as_strict_json(text)
    span = _Span(strict.index("{"), strict.rindex("}") + 1)
    for depth, key in enumerate(path, start=1):
        members = _members(strict, span)
        if key not in members:
            for inner_key in reversed(path[depth:]):
                value = {inner_key: value}
            return _with_member(text, span, depth, key, value)
        span = members[key]
    return text[: span.start] + json.dumps(value) + text[span.end :]


def _with_empty_object(text: str) -> str:
    line_end = newline(text)
    if text.strip() and not text.endswith(line_end):  # The object must not become part of a comment.
        text += line_end
    return text + "{}" + line_end


def _with_member(text: str, parent: _Span, depth: int, key: str, value: Any) -> str:
    """Add a last member to the object at `parent`, after any comment that follows its present members."""
    strict = _as_strict_json(text)
    line_end = newline(text)
    first_indent = _FIRST_INDENT.search(strict)
    indent = first_indent[1] if first_indent else _DEFAULT_INDENT
    member = f'\n"{key}": {json.dumps(value, indent=indent)}'.replace("\n", line_end + indent * depth)

    members = _members(strict, parent)
    values_end = max((span.end for span in members.values()), default=parent.start + 1)
    comments_end = len(text[: parent.end - 1].rstrip())
    has_trailing_comma = "," in _blanked(text, _COMMENT)[values_end : parent.end]
    comma = "," if members and not has_trailing_comma else ""
    brace_has_own_line = "\n" in text[comments_end : parent.end]
    if not brace_has_own_line:
        member += line_end + indent * (depth - 1)
    return text[:values_end] + comma + text[values_end:comments_end] + member + text[comments_end:]


def _members(strict: str, parent: _Span) -> dict[str, _Span]:
    """The span of each value in the object at `parent`, by key."""
    decode = json.JSONDecoder().raw_decode
    members = {}
    position = _skip_separators(strict, parent.start + 1)
    while strict[position] != "}":
        key, key_end = decode(strict, position)
        start = _skip_separators(strict, key_end)
        _, end = decode(strict, start)
        members[key] = _Span(start, end)
        position = _skip_separators(strict, end)
    return members


def _skip_separators(strict: str, position: int) -> int:
    separators = _SEPARATORS.match(strict, position)
    return separators.end() if separators else position


def _as_strict_json(text: str) -> str:
    return _blanked(_blanked(text, _COMMENT), _TRAILING_COMMA)


def _blanked(text: str, pattern: str) -> str:
    """Put spaces for what matches outside strings, so that every position and line stays."""

    def blank(found: re.Match[str]) -> str:
        return found["string"] or re.sub(r".", " ", found[0])

    return re.sub(f"(?P<string>{_STRING})|{pattern}", blank, text)
