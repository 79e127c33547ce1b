"""Ranks tools by how well they match a query.

SQLite's FTS5 finds the words by their stems. The score is BM25F, since FTS5's own goes by the length of a
whole row: there, many parameters would sink a tool whose name matches.
"""

import math
import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from manydoor._model.rendering import encodable
from manydoor._model.spec import Spec
from manydoor._search.words import alike, query_words, words_of_name

_WEIGHTS = {"name": 1.0, "summary": 0.6, "description": 0.3, "parameters": 0.1}
_WEIGHT_OF_ALIKE = 0.5
_SATURATION = 2.0  # BM25's k1.
_LENGTH_PENALTY = 0.75  # BM25's b.
_LONGEST_SUMMARY = 200
_LONGEST_TEXT = 4000
_CREATE_TABLE = """
    CREATE VIRTUAL TABLE texts USING fts5(
        name, summary, description, parameters,
        content = '', tokenize = 'porter unicode61 remove_diacritics 2'
    )
"""
_INSERT = "INSERT INTO texts (rowid, name, summary, description, parameters) VALUES (?, ?, ?, ?, ?)"


class _Texts(NamedTuple):
    """What is indexed of one tool."""

    name: str
    summary: str
    description: str
    parameters: str


def search_tools(specs: Sequence[Spec], words: str) -> list[Spec]:
    """Return the specs that match any of `words`, best first: "order" finds `shop_search_orders`.

    Raises:
        Failure: There are no words, or over 64 (`invalid_argument`).
    """
    return ToolIndex(specs).search(words)


class ToolIndex:
    """A fixed list of tools, indexed in memory. Any thread may search it."""

    def __init__(self, specs: Sequence[Spec]) -> None:
        self.specs = list(specs)
        texts = [_texts_of(spec) for spec in specs]
        self._worth = {field: _worth_of_a_match(field, texts) for field in _WEIGHTS}
        pairs = {pair for text in texts for pair in pairwise(text.name.lower().split())}
        self._compounds = {first + second: f"{first} {second}" for first, second in sorted(pairs)}
        """So that "configmap" finds `listConfigMaps`."""
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        with self._database:
            self._database.execute(_CREATE_TABLE)
            self._database.executemany(_INSERT, [(row, *text) for row, text in enumerate(texts)])

    def search(self, query: str) -> list[Spec]:
        """The tools that match, best first. If none has any of the words, the start of a word will do.

        Raises:
            Failure: There are no words, or too many.
        """
        words = list(dict.fromkeys(word.lower() for word in query_words(query)))
        with self._lock:
            scores = self._scores([self._spellings(word) for word in words])
            scores = scores or self._scores([{f'"{word}"*': 1.0} for word in words])
        return [self.specs[row] for row in sorted(scores, key=lambda row: (-scores[row], row))]

    def _spellings(self, word: str) -> dict[str, float]:
        """The FTS5 phrases that stand for a word, each with its weight."""
        spellings = dict.fromkeys(alike(word), _WEIGHT_OF_ALIKE) | {word: 1.0}
        if compound := self._compounds.get(word) or self._compounds.get(word.removesuffix("s")):
            spellings[compound] = 1.0
        return {f'"{spelling}"': weight for spelling, weight in spellings.items()}

    def _scores(self, terms: Sequence[Mapping[str, float]]) -> dict[int, float]:
        """The score of each row that has any of the terms. A term is one word's spellings."""
        scores: dict[int, float] = defaultdict(float)
        for spellings in terms:
            strengths = self._strengths(spellings)
            count = sum(min(strength, 1) for strength in strengths.values())
            rarity = math.log(1 + (len(self.specs) - count + 0.5) / (count + 0.5))
            for row, strength in strengths.items():
                scores[row] += rarity * strength / (strength + _SATURATION)
        return scores

    def _strengths(self, spellings: Mapping[str, float]) -> dict[int, float]:
        """How strongly each row has one term. In each field, only its best spelling counts."""
        strengths: dict[int, float] = defaultdict(float)
        worst_first = sorted(spellings, key=spellings.__getitem__)
        for field, worth in self._worth.items():
            weights = {row: spellings[phrase] for phrase in worst_first for row in self._rows(field, phrase)}
            for row, weight in weights.items():
                strengths[row] += weight * worth[row]
        return strengths

    def _rows(self, field: str, phrase: str) -> list[int]:
        found = self._database.execute("SELECT rowid FROM texts WHERE texts MATCH ?", (f"{field}: {phrase}",))
        return [row for (row,) in found]


def _texts_of(spec: Spec) -> _Texts:
    parameters = spec.input_schema.get("properties", {})
    notes = [str(schema.get("description", "")) for schema in parameters.values() if isinstance(schema, dict)]
    first_sentence = spec.description.partition("\n")[0].partition(". ")[0][:_LONGEST_SUMMARY]
    texts = _Texts(
        name=" ".join(words_of_name(spec.name)),
        summary=spec.title or first_sentence,
        description=" ".join([spec.description, *spec.tags]),
        parameters=" ".join([*words_of_name(" ".join(parameters)), *notes]),
    )
    return _Texts._make(encodable(text[:_LONGEST_TEXT]) for text in texts)


def _worth_of_a_match(field: str, texts: Sequence[_Texts]) -> list[float]:
    """For each tool, what a word in one field counts for: the longer the field, the less."""
    lengths = [getattr(text, field).count(" ") + 1 for text in texts]
    average = fmean(lengths or [1])
    return [
        _WEIGHTS[field] / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length / average) for length in lengths
    ]
