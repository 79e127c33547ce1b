"""Tells which hits are worth showing: of 500 in a loop, the one with a None, a zero or another status."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

_TOKEN = re.compile(
    r"""(?:(?P<field>\w+)(?:=|':\ ))?
        (?: (?P<number>(?:Decimal\(')?-?\d[\w.:+-]*(?:'\))?)
          | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
          | (?P<name>[\w.]+|\[\]|\{\}|\(\)) )""",
    re.VERBOSE,
)
_ZERO = re.compile(r"[^1-9]*")
_WORD = re.compile(r"'[A-Za-z_]{1,16}'")
# A field with more words than this holds names, and is no status.
_MAX_WORDS = 4


class Novelty:
    """Remembers the kinds of value that each variable and field has had."""

    def __init__(self) -> None:
        self._hits: set[int] = set()
        self._kinds: set[tuple[str, str]] = set()
        self._words: dict[str, set[str]] = defaultdict(set)

    def is_distinct(self, texts: Mapping[str, str]) -> bool:
        """Whether these values differ from all that it was asked about before."""
        known = len(self._hits)
        self._hits.add(hash(tuple(texts.items())))
        return len(self._hits) > known

    def score(self, texts: Mapping[str, str]) -> int:
        """Return how much is new in these values. A new kind of value outweighs a new word."""
        kinds, words = self._unknown(texts)
        return 3 * len(kinds) + len(words)

    def learn(self, texts: Mapping[str, str]) -> int:
        """Remember these values, and return how many of their kinds and words were new."""
        kinds, words = self._unknown(texts)
        self._kinds |= kinds
        for slot, word in words:
            self._words[slot].add(word)
        return len(kinds) + len(words)

    def _unknown(self, texts: Mapping[str, str]) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
        kinds, words = set(), set()
        for slot, token in _tokens(texts):
            kinds.add((slot, _kind_of(token)))
            word, known = token["text"] or "", self._words[slot]
            if word not in known and len(known) < _MAX_WORDS and _WORD.fullmatch(word):
                words.add((slot, word))
        return kinds - self._kinds, words


def _tokens(texts: Mapping[str, str]) -> Iterator[tuple[str, re.Match[str]]]:
    for name, text in texts.items():
        for token in _TOKEN.finditer(text):
            yield f"{name}.{token['field']}", token


def _kind_of(token: re.Match[str]) -> str:
    if number := token["number"]:
        if _ZERO.fullmatch(number):
            return "zero"
        return "negative" if number.removeprefix("Decimal('").startswith("-") else "positive"
    if text := token["text"]:
        return "empty text" if len(text) == len("''") else "text"
    return token["name"]
