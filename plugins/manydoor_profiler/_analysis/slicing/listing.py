"""Chooses the lines that are most suspect, and writes them out passage by passage."""

import math
from collections import deque
from collections.abc import Mapping
from textwrap import dedent

from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.passages import Line, Passage
from manydoor_profiler._analysis.wording import byte_size

_MAX_CHARACTERS = 200
_MAX_CONTEXT_LINES = 20
#: A line with less than this part of the highest suspicion is not worth reading, whatever the room.
_LEAST_SHARE = 0.05

#: The lines to show of each passage, with the most suspect passage first.
Choice = dict[Passage, set[Line]]


def choose(suspicions: Mapping[Line, float], room: int) -> Choice:
    """Choose the most suspect lines, with those that are needed to read them, to fill `room` bytes."""
    priorities = _priorities(suspicions)
    least = _LEAST_SHARE * max(priorities.values(), default=0)
    chosen: Choice = {}
    for line in sorted(priorities, key=lambda line: -priorities[line]):
        shown = chosen.get(line.passage, set())
        added = _with_context(line) - shown
        size = byte_size(*(_numbered(new, new.text) for new in added))
        if not shown:
            size += byte_size(_title(line.passage))
        if priorities[line] < least or (size > room and chosen):
            break
        room -= size
        chosen.setdefault(line.passage, shown).update(added)
    return chosen


def _priorities(suspicions: Mapping[Line, float]) -> dict[Line, float]:
    """Give each line a share in the suspicion of its passage's worst, since a reader needs them together."""
    worst: dict[Passage, float] = {}
    for line, suspicion in suspicions.items():
        worst[line.passage] = max(worst.get(line.passage, 0), suspicion)
    priorities = {}
    for passage, suspicion in worst.items():
        share = suspicion * _cohesion(passage)
        for line in passage.lines.values():
            priorities[line] = max(suspicions.get(line, 0), share * weights.ASIDE if line.is_aside else share)
    return priorities


def _cohesion(passage: Passage) -> float:
    """Return 1 for a passage that is short enough to be shown whole, and less the longer it is."""
    whole = {
        "function": weights.WHOLE_FUNCTION,
        "class": weights.WHOLE_CLASS,
        "statement": weights.WHOLE_STATEMENT,
        "template": weights.WHOLE_TEMPLATE,
    }
    length = sum(not line.is_aside for line in passage.lines.values())
    return min(1.0, math.pow(whole[passage.kind] / length, weights.FALL_WITH_LENGTH))


def _with_context(line: Line) -> set[Line]:
    """Return a line, the name of its passage, and the nearest lines that are needed to read those."""
    needed = dict.fromkeys([line, line.passage.head or line])
    waiting = deque(needed)
    while waiting and len(needed) < _MAX_CONTEXT_LINES:
        new = [other for other in waiting.popleft().context if other not in needed][-_MAX_CONTEXT_LINES:]
        needed.update(dict.fromkeys(new))
        waiting += new
    return set(needed)


def written(chosen: Choice) -> list[str]:
    """Return the chosen lines with their numbers, under the names of their files."""
    texts: list[str] = []
    previous_title = None
    for passage, shown in chosen.items():
        title = _title(passage)
        if title != previous_title:
            texts.append(title)
        texts += _dedented(shown)
        previous_title = title
    return texts


def _title(passage: Passage) -> str:
    return f"{passage.file}, in {passage.owner}:" if passage.owner else f"{passage.file}:"


def _dedented(shown: set[Line]) -> list[str]:
    lines = sorted(shown, key=lambda line: line.number)
    texts = dedent("\n".join(line.text for line in lines)).split("\n")
    return [_numbered(line, text) for line, text in zip(lines, texts, strict=True)]


def _numbered(line: Line, text: str) -> str:
    mark = " " if line.has_run else "-"
    code = text.rstrip() if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
    remark = f"  <- {line.remark}" if line.remark else ""
    return f"{line.number}{mark} {code}{remark}"
