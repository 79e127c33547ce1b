"""Finds many literals in one pass over a text, ignoring letter case and which delimiter is used."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

from manydoor._redaction.loading import loading

Hit = tuple[int, int, int]  # the literal's index, its start and its end

# What can end a name. With the backslash among them, JSON's escaping hides no trigger.
_DELIMITERS = b"=\"'`\\[]>%&?@\t\r\n\x1b"
_FOLD = bytes.maketrans(_DELIMITERS, b":" * len(_DELIMITERS)).lower()
_LONG_TEXT = 2048
_CHUNK = 65536


class Triggers:
    """A set of literals. Safe to share between threads."""

    def __init__(self, literals: Sequence[str]) -> None:
        self._literals = _folded("\0".join(literals)).split(b"\0")
        self._longest = max(map(len, self._literals))
        self._searches: dict[bool, Callable[[bytes], list[Hit]]] = {}

    def find(self, text: str) -> list[Hit]:
        """Every occurrence, overlapping ones too, in the order of their ends."""
        long = len(text) > _LONG_TEXT
        if not (search := self._searches.get(long)):
            search = self._searches[long] = _searcher(self._literals, long)
        # The end of the text ends a name as a delimiter does.
        if len(text) <= _CHUNK:
            return search(_folded(text) + b":")
        # In chunks, the copies stay in the processor's cache, which is faster than copying the whole text.
        hits = []
        for start in range(0, len(text), _CHUNK):
            overlap = min(start, self._longest)
            chunk = text[start - overlap : start + _CHUNK]
            found = search(_folded(chunk if start + _CHUNK < len(text) else chunk + ":"))
            shift = start - overlap
            hits += [(index, first + shift, end + shift) for index, first, end in found if end > overlap]
        return hits


def _folded(text: str) -> bytes:
    # One byte for each character, so that offsets carry over.
    return text.encode("ascii", "replace").translate(_FOLD)


def _searcher(literals: list[bytes], long: bool) -> Callable[[bytes], list[Hit]]:
    if sys.version_info >= (3, 15):  # ahocorasick-rs has no wheel there, and users may have no compiler
        return portable_searcher(literals)
    with loading():
        from ahocorasick_rs import BytesAhoCorasick, Implementation

    # A DFA runs three times faster, but building one would dominate a short-lived process.
    kind = Implementation.DFA if long else Implementation.NoncontiguousNFA
    return partial(BytesAhoCorasick(literals, implementation=kind).find_matches_as_indexes, overlapping=True)


def portable_searcher(literals: list[bytes]) -> Callable[[bytes], list[Hit]]:
    """A search in plain Python that finds what the automaton would."""
    by_head: dict[bytes, list[tuple[int, bytes]]] = {}
    for index, literal in enumerate(literals):
        by_head.setdefault(literal[:4], []).append((index, literal))

    def search(text: bytes) -> list[Hit]:
        hits = []
        for head, group in by_head.items():
            start = -1
            while (start := text.find(head, start + 1)) >= 0:
                hits += [
                    (i, start, start + len(whole)) for i, whole in group if text.startswith(whole, start)
                ]
        return sorted(hits, key=lambda hit: (hit[2], hit[1]))

    return search
