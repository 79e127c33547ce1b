"""Finds many literals in one pass over a text, ignoring letter case and which delimiter is used."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from manydoor._redaction.literal_search import Hit, PortableSearch, Search, accelerated_search, gated

# What can end a name. With the backslash among them, JSON's escaping hides no trigger.
_DELIMITERS = b"=\"'`\\[]>%&?@\t\r\n\x1b"
_FOLD = bytes.maketrans(_DELIMITERS, b":" * len(_DELIMITERS)).lower()
_LONG_TEXT = 2048
_SEARCHES_BEFORE_ACCELERATING = 50
_CHUNK = 65536


class Triggers:
    """A set of literals. Safe to share between threads."""

    def __init__(self, literals: Sequence[str]) -> None:
        self._literals = _folded("\0".join(literals)).split(b"\0")
        self._longest = max(map(len, self._literals))
        self._searches: dict[bool, Search] = {}
        self._portable: Search | None = None
        self._short_searches = 0

    def find(self, text: str) -> Iterable[tuple[int, list[Hit]]]:
        """Every occurrence, overlapping ones too, in the order of their ends.

        They come in batches, each after the position from which its own positions count.
        """
        is_long = len(text) > _LONG_TEXT
        search = self._searches.get(is_long) or self._choose_search(is_long)
        # The end of the text ends a name as a delimiter does.
        if len(text) <= _CHUNK:
            hits = search(_folded(text) + b":")
            return ((0, hits),) if hits else ()
        return self._find_in_chunks(text, search)

    def _find_in_chunks(self, text: str, search: Search) -> Iterator[tuple[int, list[Hit]]]:
        # The copies stay in the processor's cache, and other threads get their turn.
        for start in range(0, len(text), _CHUNK):
            overlap = min(start, self._longest)
            chunk = text[start - overlap : start + _CHUNK]
            hits = search(_folded(chunk if start + _CHUNK < len(text) else chunk + ":"))
            del hits[: bisect_right(hits, overlap, key=itemgetter(2))]  # The chunk before had these.
            if hits:
                yield start - overlap, hits

    def _choose_search(self, is_long: bool) -> Search:
        # For the few short texts of a command, loading the accelerator costs more than it saves.
        if not is_long and self._short_searches < _SEARCHES_BEFORE_ACCELERATING:
            self._short_searches += 1
            return self._portable_search()
        search = accelerated_search(self._literals, is_for_long_texts=is_long)
        if search is None:
            search = gated(self._portable_search(), self._literals) if is_long else self._portable_search()
        elif is_long:  # Once it is built, it is the quicker for short texts too.
            self._searches[False] = search
        self._searches[is_long] = search
        return search

    def _portable_search(self) -> Search:
        self._portable = self._portable or PortableSearch(self._literals)
        return self._portable


def _folded(text: str) -> bytes:
    # One byte for each character, so that offsets carry over.
    return text.encode("ascii", "replace").translate(_FOLD)
