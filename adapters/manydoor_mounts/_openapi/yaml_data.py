"""Reads YAML as JSON data, as OpenAPI asks: keys are text, and `no` or `2026-01-01` is no other type.

PyYAML's own loaders type values by YAML 1.1 and take several times as long, so only its events are used.
"""

import math
import re
from contextlib import suppress
from typing import Any

import yaml

_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MOST_LEVELS = 200
_MOST_ALIASED_VALUES = 2_000_000  # Aliases of aliases can stand for any number of values.
_MERGE_KEY = "<<"
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*)(?P<inexact>(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)")


def load_yaml(source: bytes) -> Any:
    """Return the first document in `source`, or None if there is none.

    Raises:
        ValueError: It is not YAML, or nests or expands too far.
    """
    try:
        return _Reader(source).document()
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


class _Reader:
    def __init__(self, source: bytes) -> None:
        self._next_event = _LOADER(source).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchored value, with how many values it stands for."""
        self._count = 0
        self._aliased_count = 0

    def document(self) -> Any:
        for event in iter(self._next_event, None):
            if isinstance(event, yaml.NodeEvent):
                return self._value(event, 0)
        return None

    def _value(self, event: Any, depth: int) -> Any:
        """Read the value that starts with `event`.

        Raises:
            ValueError: It nests too deep.
        """
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        if depth > _MOST_LEVELS:
            raise ValueError(f"it nests deeper than {_MOST_LEVELS} levels")
        count_before = self._count
        self._count += 1
        if isinstance(event, yaml.ScalarEvent):
            is_plain = not event.style and not str(event.tag).endswith(":str")
            value = _typed(event.value) if is_plain else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in iter(self._next_member, None)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - count_before
        return value

    def _aliased(self, event: Any) -> Any:
        """What an alias stands for.

        Raises:
            ValueError: Its anchor is not complete yet, or the aliases stand for too much.
        """
        if event.anchor not in self._anchors:
            raise ValueError(f"*{event.anchor} at line {event.start_mark.line + 1} names no earlier value")
        value, count = self._anchors[event.anchor]
        self._count += count
        self._aliased_count += count
        if self._aliased_count > _MOST_ALIASED_VALUES:
            raise ValueError(f"its aliases stand for over {_MOST_ALIASED_VALUES} values")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in iter(self._next_member, None):
            typed_key = self._value(event, depth)
            key = event.value if isinstance(event, yaml.ScalarEvent) else str(typed_key)
            value = self._value(self._next_event(), depth)
            if key != _MERGE_KEY:
                mapping[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if isinstance(merged, dict):
                    mapping = merged | mapping
        return mapping

    def _next_member(self) -> Any:
        event = self._next_event()
        return None if isinstance(event, _ENDS) else event


def _typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        with suppress(ValueError):  # It has too many digits.
            if not number["inexact"]:
                return int(text)
            if math.isfinite(float(text)):
                return float(text)
    return text
