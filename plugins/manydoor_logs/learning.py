"""Learn from a sample of a file which field holds the time, and which the level.

Lines are cut into fields, and grouped by the place and notation of their time. A field that holds a level in
nearly every line of its group is the level. A word in a message is never so steady.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple

from manydoor_logs import layouts
from manydoor_logs.layouts import BRACKETED, TIME_MARK, Layout
from manydoor_logs.levels import (
    ALPHABETS,
    CLEAR_WORDS,
    LETTER_ALPHABET,
    RANKS,
    WORD_ALPHABET,
    Alphabet,
    any_of,
)
from manydoor_logs.records import leaves
from manydoor_logs.times import EPOCH, Clock, notation

_MAX_FIELDS = 12
_MIN_LINES = 3
_MAX_LINES = 60  # Of one group. More would add time, and little evidence.
_STEADY_SHARE = 0.8
_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)

_SEPARATORS = r'[\s|,;:"\]]*+'
_FIELD_TEXT = rf"(?>{BRACKETED}|\[?\x00|\[?[^\s|,;\[\]\x00]++|\[)"
_FIELD = re.compile(rf"{_SEPARATORS}({_FIELD_TEXT})")
_TIME_TEXT = rf"\[?(?P<time>\x00|{EPOCH}(?![\w.]))"
_TIME_FIELD = re.compile(_TIME_TEXT)
# What may stand before a level in its field: a bracket, as in <Error>, or a name, as in [core:error].
_AT_START = r"[\[<(]? *(?P<level>{})"
_AFTER_NAME = r"\[?[\w.-]*[:.=](?P<level>{})(?![.-])"
_AFTER_LEVEL = r'(?: *+[\]>)]|")?(?:\s*+[-|:/]++(?=\s)|[|:/,;])?\s*+'
_ENDS_IN_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]*:? \"?$")
# After one of these, a time belongs to a sentence.
_PREPOSITIONS = {"at", "on", "for", "from", "to", "until", "since", "before", "after", "of", "by", "is"}


class Learned(NamedTuple):
    """What a sample showed, beyond what is known of every log."""

    layouts: Sequence[Layout] = ()
    #: The dotted paths of fields in structured entries.
    time_paths: Sequence[str] = ()
    level_paths: Sequence[str] = ()
    #: Whether a level may follow a plain word, as in `layouts.BARE_LOGGER`.
    has_bare_loggers: bool = True


class Example(NamedTuple):
    """A line of a sample that may begin an entry, and what the known layouts made of it."""

    service: str
    #: The line, with `TIME_MARK` in place of its time.
    marked: str
    written_time: str
    has_time: bool
    has_level: bool
    #: The line's fields, if it is structured.
    data: dict[str, Any] | None


class _Shape(NamedTuple):
    """What the lines of one layout share. `time_index` is None if they have no time."""

    service: str
    time_index: int | None
    notation: str


class _LevelField(NamedTuple):
    position: int
    pattern: str
    alphabet: Alphabet


def learn(examples: list[Example], clock: Clock) -> Learned:
    """Return the layouts and fields that explain the lines which the known layouts do not."""
    unexplained = [example for example in examples if not (example.has_time and example.has_level)]
    groups: dict[_Shape, list[Example]] = defaultdict(list)
    for example in unexplained:
        if example.data is None:
            groups[_shape(example, clock)].append(example)
    learned: dict[str, Layout] = {}
    for shape, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        level = _level_field(group, has_time=shape.time_index is not None)
        untimed = [line for line in unexplained if line.service == shape.service and not line.has_time]
        # The level of a known layout is left to that layout, which also knows where the logger is.
        adds_level = level and not all(example.has_level for example in group)
        adds_time = shape.time_index is not None and not any(example.has_time for example in group)
        is_usual = shape.time_index == 0 or len(group) >= max(_MIN_LINES, len(untimed) / 2)
        if adds_level or (adds_time and is_usual):
            layout = _layout(shape.time_index, level)
            learned.setdefault(layout.pattern.pattern, layout)
    records = [example for example in unexplained if example.data]
    return Learned(
        # A layout with no level matches more, so it comes after those with one.
        layouts=sorted(learned.values(), key=lambda layout: "level" not in layout.pattern.groupindex),
        time_paths=_time_paths([record for record in records if not record.has_time], clock),
        level_paths=_level_paths([record for record in records if not record.has_level]),
        has_bare_loggers=_has_bare_loggers(examples),
    )


def _fields(line: str) -> list[re.Match[str]]:
    return list(islice(_FIELD.finditer(line), _MAX_FIELDS))


def _shape(example: Example, clock: Clock) -> _Shape:
    previous = ""
    for index, field in enumerate(_fields(example.marked)):
        if previous in _PREPOSITIONS or previous.endswith("="):
            break
        if found := _TIME_FIELD.match(field[1]):
            if found["time"] == TIME_MARK:
                return _Shape(example.service, index, notation(example.written_time))
            if _is_plausible_time(found["time"], clock):
                return _Shape(example.service, index, EPOCH)
        previous = field[1]
    return _Shape(example.service, None, "")


def _is_plausible_time(text: str, clock: Clock) -> bool:
    """A number, say, is a time only if the file could have been written then."""
    moment = clock.read(text)
    return moment is not None and _EARLIEST <= moment <= clock.written + timedelta(days=1)


def _level_field(group: list[Example], *, has_time: bool) -> _LevelField | None:
    """Return the field that most clearly and steadily holds a level."""
    lines = [example.marked for example in group[:: len(group) // _MAX_LINES + 1]]
    starts = [[field.start(1) for field in _fields(line)] for line in lines]
    best, best_clarity = None, (False, 0)
    for index, (pattern, alphabet) in product(range(_MAX_FIELDS), _level_patterns()):
        found = [
            level
            for line, offsets in zip(lines, starts, strict=True)
            if index < len(offsets) and (level := pattern.match(line, offsets[index]))
        ]
        if len(found) >= _STEADY_SHARE * len(lines) and _is_convincing(found, alphabet, has_time=has_time):
            # Another field may be steady too, such as a component that is called "system".
            spellings = {level["level"].upper() for level in found}
            clarity = (not spellings.isdisjoint(CLEAR_WORDS), len(spellings))
            if clarity > best_clarity:
                best, best_clarity = _LevelField(index, pattern.pattern, alphabet), clarity
    return best


@cache
def _level_patterns() -> list[tuple[re.Pattern[str], Alphabet]]:
    """Return a pattern for each alphabet at a field's start, and one for a word at its end."""
    templates = [(_AT_START, alphabet) for alphabet in ALPHABETS] + [(_AFTER_NAME, WORD_ALPHABET)]
    return [
        (re.compile(template.format(alphabet.in_line.format(any_of(alphabet.levels)))), alphabet)
        for template, alphabet in templates
    ]


def _is_convincing(found: list[re.Match[str]], alphabet: Alphabet, *, has_time: bool) -> bool:
    """Whether these are levels. Messages that all begin with "Error" are steady too."""
    if has_time and all(_stands_out(level) for level in found):
        return True
    seen = {alphabet.levels[level["level"].upper()] for level in found}
    is_varied = has_time and alphabet is WORD_ALPHABET and len(seen) > 1
    has_expected = not seen.isdisjoint(alphabet.expected)
    if len(found) < _MIN_LINES:
        return is_varied and has_expected
    return is_varied or has_expected


def _stands_out(level: re.Match[str]) -> bool:
    """Whether a level is written, and placed, as no word of a sentence is."""
    word, following = level["level"], level.string[level.end() : level.end() + 1]
    if _ENDS_IN_WORD.search(level.string, 0, level.start()):
        return False
    is_in_capitals = len(word) > 1 and word.isupper()
    return is_in_capitals or (word.isalpha() and following in ("]", ">", "|", TIME_MARK))


def _layout(time_index: int | None, level: _LevelField | None) -> Layout:
    """Return a layout in which the fields before the time and the level are the `header`."""
    known = {} if time_index is None else {time_index: _TIME_TEXT}
    if level:
        known[level.position] = level.pattern
    pattern = ""
    skipped_from = 0
    for name, index in zip(("header", "header_2"), sorted(known), strict=False):
        pattern += f"(?P<{name}>(?:{_SEPARATORS}{_FIELD_TEXT}){{{index - skipped_from}}})"
        pattern += _SEPARATORS + known[index]
        is_last = index == max(known)
        if level and index == level.position and not is_last:
            pattern += r"[^\s|,;\[\]\x00]*+"  # The rest of the level's field.
        skipped_from = index + 1
    alphabet = level.alphabet if level else WORD_ALPHABET
    return Layout(re.compile(f"{pattern}{_AFTER_LEVEL}(?P<message>.*)"), alphabet=alphabet)


def _has_bare_loggers(examples: list[Example]) -> bool:
    """In a log that has no levels, a message such as "Found ERROR in output" is the exception."""
    levels = [
        found["level"] for line in examples if (found := layouts.BARE_LOGGER.pattern.match(line.marked))
    ]
    without_level = [line for line in examples if line.marked.startswith(TIME_MARK) and not line.has_level]
    return len(levels) > len(without_level) or not {"INFO", "DEBUG"}.isdisjoint(levels)


def _level_paths(records: list[Example]) -> list[str]:
    spellings = {**WORD_ALPHABET.levels, **LETTER_ALPHABET.levels}
    paths = []
    for path, values in _values_by_path(records).items():
        ranks = [RANKS[spellings[value.upper()]] for value in values if value.upper() in spellings]
        # Some writers leave out the level when it is INFO, so only the entries that have the field count.
        is_steady = len(ranks) >= _STEADY_SHARE * len(values)
        if is_steady and (RANKS["INFO"] in ranks or re.search(r"(?i)level|severity|@l$", path)):
            paths.append(path)
    return paths


def _time_paths(records: list[Example], clock: Clock) -> list[str]:
    for path, values in _values_by_path(records).items():
        if sum(_is_plausible_time(value, clock) for value in values) >= _STEADY_SHARE * len(records):
            return [path]
    return []


def _values_by_path(records: list[Example]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for record in records:
        for path, text in leaves(record.data):
            values[path].append(text)
    return values
