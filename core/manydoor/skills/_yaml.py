"""Reads a header as YAML, leniently but noting all that a verifying client would refuse.

PyYAML types values by YAML 1.1, where `yes` is true and `2026-01-01` a date. So it only finds the structure
here, and values are typed by the 1.2 core schema.
"""

import json
import math
import re
from typing import Any

import yaml

from manydoor.skills._skill import Flaw, Header, Unusable

_MOST_LEVELS = 32
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_COLLECTION_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_UNQUOTED_FIELD = re.compile(r"^(?P<key>[\w-]+:[ \t]+)(?P<value>[^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_TYPED_SCALAR = re.compile(
    r"""(?P<null> | ~ | null | Null | NULL)
    | (?P<true> true | True | TRUE)
    | (?P<false> false | False | FALSE)
    | (?P<decimal> [-+]?[0-9]+)
    | (?P<octal_or_hex> 0o[0-7]+ | 0x[0-9a-fA-F]+)
    | (?P<float> [-+]? (?:\.[0-9]+ | [0-9]+(?:\.[0-9]*)?) (?:[eE][-+]?[0-9]+)?)
    | (?P<not_finite> [-+]?\.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN))""",
    re.VERBOSE,
)


def read_leniently(source: str, flaws: list[Flaw]) -> Header:
    """Authors often leave out the quotes that a value such as `Use when: asked` needs, so add them.

    Raises:
        Unusable: The header cannot be read even so.
    """
    try:
        return _read(source, flaws)
    except Unusable as first_error:
        repaired = _UNQUOTED_FIELD.sub(_quoted_if_needed, source)
        flaw = Flaw(first_error.flaw.line, "not valid YAML; put the value in quotes")
        try:
            return _read(repaired, [*flaws, flaw])
        except Unusable:
            raise first_error from None


def _quoted_if_needed(field: re.Match[str]) -> str:
    try:
        _read(field[0], [])
    except Unusable:
        one_line = " ".join(field["value"].split())
        return field["key"] + json.dumps(one_line, ensure_ascii=False)
    return field[0]


def _read(source: str, flaws: list[Flaw]) -> Header:
    try:
        reader = _Reader(source)
        documents = reader.documents()
    except Unusable:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise _syntax_error(source, error) from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Unusable(1, "the header must hold `name:` and `description:` lines")
    return Header(documents[0], reader.key_lines, flaws + reader.flaws)


def _syntax_error(source: str, error: Exception) -> Unusable:
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    if mark := getattr(error, "problem_mark", None):
        lines_before = mark.line
    else:
        lines_before = source.encode().count(b"\n", 0, getattr(error, "position", 0))
    hint = "; a no-break space is no space to YAML" if "\xa0" in source else ""
    return Unusable(lines_before + 1, f"not valid YAML: {problem}{hint}")


class _Reader:
    """Builds JSON data from PyYAML's events."""

    def __init__(self, source: str) -> None:
        self.flaws: list[Flaw] = []
        self.key_lines: dict[str, int] = {}
        self._loader = _LOADER(source)
        self._anchors: dict[str | None, str] = {}  # Only scalars are kept, so aliases cannot multiply.

    def documents(self) -> list[Any]:
        """The value of each YAML document in the source."""
        events = iter(self._loader.get_event, None)
        return [self._value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]

    def _value(self, event: Any, depth: int, is_key: bool = False) -> Any:
        line = event.start_mark.line + 1
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias or event.tag:
            self.flaws.append(Flaw(line, "YAML aliases and tags are not allowed; write the value out"))
        if is_alias:
            if event.anchor not in self._anchors:
                raise Unusable(line, f"write out the value of *{event.anchor}, or put it in quotes")
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            self._anchors[event.anchor] = event.value
            is_text = is_key or event.style  # Quoted and block scalars have a style.
            return event.value if is_text else _typed(event.value, line)
        if is_key or depth >= _MOST_LEVELS:
            raise Unusable(line, f"keys must be text, and values nest at most {_MOST_LEVELS} levels")
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, depth + 1) for item in iter(self._next_member, None)]
        return self._mapping(depth)

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping = {}
        for key_event in iter(self._next_member, None):
            key = self._value(key_event, depth + 1, is_key=True)
            line = key_event.start_mark.line + 1
            if key in mapping:
                self.flaws.append(Flaw(line, f"{key} occurs twice; keep one"))
            mapping[key] = self._value(self._loader.get_event(), depth + 1)
            if depth == 0:
                self.key_lines[key] = line
        return mapping

    def _next_member(self) -> Any:
        """The event that starts the next item or key of a collection, or None at its end."""
        event = self._loader.get_event()
        return None if isinstance(event, _COLLECTION_ENDS) else event


def _typed(text: str, line: int) -> Any:
    """The value of an unquoted scalar under the core schema of YAML 1.2.

    Raises:
        Unusable: It is infinite or not a number, which JSON cannot hold.
    """
    typed = _TYPED_SCALAR.fullmatch(text)
    if typed is None:
        return text
    match typed.lastgroup:
        case "null":
            return None
        case "true":
            return True
        case "false":
            return False
        case "decimal":
            return int(text)
        case "octal_or_hex":
            return int(text, 0)
        case "float" if math.isfinite(float(text)):
            return float(text)
    raise Unusable(line, f"{text} is no JSON number; put it in quotes")
