"""Two searches for many literals at once, which give the same hits: one in Rust, and one in plain Python."""

import re
import sys
from collections.abc import Callable
from functools import cached_property, partial
from itertools import compress, count
from operator import itemgetter

from manydoor._redaction.loading import loading

Hit = tuple[int, int, int]  # the literal's index, its start and its end
Search = Callable[[bytes], list[Hit]]

_HEAD = 4  # as many bytes as a C `int` has
_BLOCK = 2048
_BYTES_BEFORE_COMPILING = 200_000  # By then, compiling one pattern for all literals would have paid.
_PADDING = b"\xff" * (_HEAD - 1)


def accelerated_search(literals: list[bytes], *, is_for_long_texts: bool) -> Search | None:
    """A search by `ahocorasick_rs`, or None if that is not installed."""
    try:
        with loading():
            from ahocorasick_rs import BytesAhoCorasick, Implementation
    except ImportError:
        return None
    # A DFA runs three times faster, but takes longer to build.
    kind = Implementation.DFA if is_for_long_texts else Implementation.NoncontiguousNFA
    return partial(BytesAhoCorasick(literals, implementation=kind).find_matches_as_indexes, overlapping=True)


def gated(search: Search, literals: list[bytes]) -> Search:
    """A search for long texts that passes over each block with no literal, if pydantic is loaded.

    Its engine for patterns is as quick as the accelerator, but tells only whether there is a match.
    """
    pydantic_core = sys.modules.get("pydantic_core")
    if pydantic_core is None or not hasattr(pydantic_core, "SchemaValidator"):  # It may be half imported.
        return search
    pattern = "|".join("".join(f"\\x{byte:02x}" for byte in literal) for literal in literals)
    has_literal = pydantic_core.SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python
    longest = max(map(len, literals))

    def search_blocks(text: bytes) -> list[Hit]:
        hits: list[Hit] = []
        for block_start in range(0, len(text), _BLOCK):
            # A hit belongs to the block in which it ends.
            first = max(0, block_start - longest)
            block = text[first : block_start + _BLOCK]
            if has_literal(block):
                found = ((index, first + start, first + end) for index, start, end in search(block))
                hits += [hit for hit in found if hit[2] > block_start]
        return hits

    return search_blocks


class PortableSearch:
    """Searches at first with tables, which are quick to build, and then with a pattern, which runs faster."""

    def __init__(self, literals: list[bytes]) -> None:
        self._indexes: dict[bytes, list[int]] = {}
        for index, literal in enumerate(literals):
            self._indexes.setdefault(literal, []).append(index)
        self._searched = 0
        self._short: list[bytes] = []
        self._lengths_by_head: dict[int, set[int]] = {}
        for literal in self._indexes:
            if len(literal) < _HEAD:
                self._short.append(literal)
            else:
                head = int.from_bytes(literal[:_HEAD], sys.byteorder)
                self._lengths_by_head.setdefault(head, set()).add(len(literal))

    def __call__(self, text: bytes) -> list[Hit]:
        """Every occurrence, in the order of their ends and then of their starts."""
        self._searched += len(text)
        hits = self._by_pattern(text) if self._searched > _BYTES_BEFORE_COMPILING else self._by_heads(text)
        return sorted(hits, key=itemgetter(2, 1))

    def _by_heads(self, text: bytes) -> list[Hit]:
        """Looks up each four bytes of the text, as one number, among the heads of the literals."""
        hits: list[Hit] = []
        for literal in self._short:
            start = -1
            while (start := text.find(literal, start + 1)) >= 0:
                hits += [(index, start, start + len(literal)) for index in self._indexes[literal]]
        # With the padding, a literal that the end of the text cuts short cannot pass for a shorter one.
        padded = text + _PADDING
        size = len(text) - len(text) % _HEAD
        for offset in range(_HEAD):
            heads = memoryview(padded)[offset : offset + size].cast("I")
            if self._lengths_by_head.keys().isdisjoint(heads):
                continue
            for start in compress(count(offset, _HEAD), map(self._lengths_by_head.__contains__, heads)):
                for length in self._lengths_by_head[heads[start // _HEAD]]:
                    if indexes := self._indexes.get(padded[start : start + length]):
                        hits += [(index, start, start + length) for index in indexes]
        return hits

    def _by_pattern(self, text: bytes) -> list[Hit]:
        """Finds the longest literal at each place. The others there are its prefixes."""
        hits: list[Hit] = []
        start = -1
        while longest := self._pattern.search(text, start + 1):
            start = longest.start()
            for index, length in self._prefixes[longest[0]]:
                hits.append((index, start, start + length))
        return hits

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(_trie(list(self._indexes)))

    @cached_property
    def _prefixes(self) -> dict[bytes, list[tuple[int, int]]]:
        """For each literal, the index and the length of every literal that it begins with."""
        return {
            literal: [
                (index, length)
                for length in range(1, len(literal) + 1)
                for index in self._indexes.get(literal[:length], ())
            ]
            for literal in self._indexes
        }


def _trie(literals: list[bytes]) -> bytes:
    """A pattern for the longest of some literals, in which those that begin alike share their beginning."""
    rests: dict[bytes, list[bytes]] = {}
    for literal in filter(None, literals):
        rests.setdefault(literal[:1], []).append(literal[1:])
    branches = [re.escape(first) + _trie(rest) for first, rest in rests.items()]
    if b"" in literals:
        branches.append(b"")
    return branches[0] if len(branches) == 1 else b"(?:" + b"|".join(branches) + b")"
