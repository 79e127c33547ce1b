"""Finds the lines that have a word of a symptom, in any inflection and in any style of name."""

import math
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from manydoor_profiler._analysis.slicing.passages import Line, Passage

_MAX_WORDS_OF_TEXT = 60
#: A word, a part of a name such as `CORSMiddleware`, or a number of two digits or more.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\b\d{2,}\b")
#: Words of any complaint, and of any program.
_FILLER = re.compile(
    "a|about|after|again|all|also|an|and|any|are|as|at|be|been|before|but|by|can|class|def|did|do|does|each"
    "|else|even|every|expect|expected|for|from|get|got|had|has|have|he|her|his|how|http|i|if|import|in|instead"
    "|is|it|its|just|me|my|no|none|not|now|of|on|one|only|or|our|return|returns|same|say|says|see|self|she"
    "|should|show|shows|so|still|than|that|the|their|them|then|there|they|this|though|to|up|us|used|was|we"
    "|were|what|when|where|which|while|who|will|with|would|wrong|yet|you|failed|refused|answered"
)


def matches(
    passages: Sequence[Passage], texts: Sequence[tuple[float, str]]
) -> list[tuple[float, list[Line]]]:
    """For each word of some weighted texts, return the lines that have it, with a weight for its rarity."""
    lines = [line for passage in passages for line in passage.lines.values()]
    # Inflections of one word find the same lines, and count once.
    weight_of: dict[tuple[Line, ...], float] = {}
    with closing(_index_of(lines)) as index:
        for weight, text in texts:
            for word in _telling_words(text):
                rows = index.execute("SELECT rowid FROM lines WHERE lines MATCH ?", [f'"{word}"'])
                if found := tuple(lines[row] for (row,) in rows):
                    weight_of[found] = max(weight, weight_of.get(found, 0))
    return [(weight * _rarity(found, passages), list(found)) for found, weight in weight_of.items()]


def _index_of(lines: list[Line]) -> sqlite3.Connection:
    index = sqlite3.connect(":memory:")
    index.execute("CREATE VIRTUAL TABLE lines USING fts5(words, tokenize = 'porter')")
    texts = (" ".join(_WORD.findall(f"{line.text} {line.description}")) for line in lines)
    index.executemany("INSERT INTO lines (rowid, words) VALUES (?, ?)", enumerate(texts))
    return index


def _telling_words(text: str) -> list[str]:
    words = dict.fromkeys(word.lower() for word in _WORD.findall(text))
    return [word for word in words if not _FILLER.fullmatch(word)][:_MAX_WORDS_OF_TEXT]


def _rarity(found: Sequence[Line], passages: Sequence[Passage]) -> float:
    """Return 1 if some lines lie in one passage, and less the more passages they are spread over."""
    holders = {line.passage for line in found}
    return math.log(1 + len(passages) / len(holders)) / math.log(1 + len(passages))
