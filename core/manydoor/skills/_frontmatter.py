"""The YAML header of a SKILL.md, read leniently but noting all that a verifying client would refuse.

PyYAML types values by YAML 1.1, where `yes` is true and `2026-01-01` a date. So it only finds the structure
here, and values are typed by the 1.2 core schema.
"""

import json
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

_MOST_CHARACTERS = 65_536
_MOST_LEVELS = 32
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\ufeff?(\s*)---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
_PLAIN_FIELD = re.compile(r"^([\w-]+:[ \t]+)([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_TYPES: dict[str, Callable[[str], Any]] = {
    r"|~|null|Null|NULL": lambda text: None,
    r"true|True|TRUE|false|False|FALSE": lambda text: text[0] in "tT",
    r"[-+]?[0-9]+": int,
    r"0o[0-7]+|0x[0-9a-fA-F]+": lambda text: int(text, 0),
    r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?": float,
    r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)": lambda text: math.nan,
}
_TYPED = re.compile("|".join(f"({pattern})" for pattern in _TYPES))
_CONVERTERS = list(_TYPES.values())


class Flaw(NamedTuple):
    line: int
    text: str


class Unusable(ValueError):
    """A SKILL.md that not even a lenient reader can load."""

    def __init__(self, line: int, text: str) -> None:
        self.flaw = Flaw(line, text)


class Header(NamedTuple):
    fields: dict[str, Any]
    lines: dict[str, int]
    """The line of each top-level key."""
    flaws: list[Flaw]


def parse(content: bytes) -> Header:
    """Raises `Unusable`. A header with no flaws reads the same in every conforming client."""
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        raise Unusable(content.count(b"\n", 0, error.start) + 1, "not UTF-8; save it as UTF-8") from None
    opening = _OPENING.match(text)
    if not opening or not (closing := _CLOSING.search(text, opening.end())):
        raise Unusable(1, "the file must start with a YAML header between two '---' lines (LF or CRLF ends)")
    if closing.start() - opening.end(1) > _MOST_CHARACTERS:
        raise Unusable(1, f"the header is over {_MOST_CHARACTERS} characters; move text to the body")
    # Padded, so that YAML's line numbers are the file's.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()].replace("\r\n", "\n")
    flaws = [Flaw(1, "remove the blank space before the first '---'")] if opening[1] else []
    if odd := re.search(
        r"[\r\x85\u2028\u2029\ufeff]", text[opening.end() : closing.start()].replace("\r\n", "")
    ):
        flaws.append(Flaw(1, f"remove {odd[0]!a} from the header: YAML parsers disagree about it"))
    try:
        return _read(source, flaws)
    except Unusable as refusal:
        try:
            mend = "not valid YAML; put the value in quotes"
            return _read(_PLAIN_FIELD.sub(_quoted, source), [*flaws, Flaw(refusal.flaw.line, mend)])
        except Unusable:
            raise refusal from None


def body_of(content: bytes) -> str:
    """The Markdown after the header, in a SKILL.md that `parse` accepts."""
    text = content.decode()
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    return text[closing.end() :].removeprefix("\n") if closing else text


def _quoted(field: re.Match[str]) -> str:
    try:
        _read(field[0], [])
    except Unusable:
        return field[1] + json.dumps(" ".join(field[2].split()), ensure_ascii=False)
    return field[0]


def _read(source: str, flaws: list[Flaw]) -> Header:
    header = Header({}, {}, list(flaws))
    anchors: dict[str | None, Any] = {}

    def value(event: Any, depth: int, is_key: bool = False) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent) or event.tag:
            header.flaws.append(Flaw(line, "YAML aliases and tags are not allowed; write the value out"))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:  # Only scalars are kept, so aliases cannot multiply.
                raise Unusable(line, f"write out the value of *{event.anchor}, or put it in quotes")
            return anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = event.value
            if is_key or event.style or not (typed := _TYPED.fullmatch(event.value)):
                return event.value
            scalar = _CONVERTERS[(typed.lastindex or 1) - 1](event.value)
            if isinstance(scalar, float) and not math.isfinite(scalar):
                raise Unusable(line, f"{event.value} is no JSON number; put it in quotes")
            return scalar
        if is_key or depth >= _MOST_LEVELS:
            raise Unusable(line, f"keys must be text, and values nest at most {_MOST_LEVELS} levels")
        members = iter(lambda: None if loader.check_event(*ends) else loader.get_event(), None)
        made: Any = {}
        if isinstance(event, yaml.SequenceStartEvent):
            made = [value(member, depth + 1) for member in members]
        for member in members:
            key, at = value(member, depth + 1, is_key=True), member.start_mark.line + 1
            if key in made:
                header.flaws.append(Flaw(at, f"{key} occurs twice; keep one"))
            made[key] = value(loader.get_event(), depth + 1)
            if depth == 0:
                header.lines[key] = at
        loader.get_event()
        return made

    ends = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
    try:
        loader = _LOADER(source)
        events = iter(loader.get_event, None)
        documents = [value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except Unusable:
        raise
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        line = mark.line if mark else source.encode().count(b"\n", 0, getattr(error, "position", 0))
        hint = "; a no-break space is no space to YAML" if "\xa0" in source else ""
        raise Unusable(line + 1, f"not valid YAML: {problem}{hint}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Unusable(1, "the header must hold `name:` and `description:` lines")
    return header._replace(fields=documents[0])
