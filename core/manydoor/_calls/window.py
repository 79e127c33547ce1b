"""`Window`: redacts a stream's items a few at a time, with what came before them in view."""

import time
from bisect import bisect_right
from typing import Any

from manydoor._calls.redacting import make_reply, text_of_item
from manydoor._model.pauses import dump_json
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec
from manydoor._redaction import REDACTED, Redactor
from manydoor._schema.results import Encoded

_CHARACTERS_BEHIND = 8192  # A private key of 8,192 bits fits.
_MOST_ITEMS_BEHIND = 2048
_LONGEST_HEADING = 1024
_CHARACTERS_AHEAD = 4096
_SHORT_WORD = 8
_SECONDS_FOR_A_PLAIN_WORD = 0.1
_SECONDS_FOR_ANY_WORD = 2.0


class Window:
    """A secret may be split between text items, and a table's first row may name a secret column.

    So the first item and the latest text stay in view, and text that ends in mid-word is held back for a
    moment. The time depends only on the form of that word, so it says nothing about the known secrets.
    """

    def __init__(self, spec: Spec, choices: frozenset[str]) -> None:
        self._spec = spec
        self._choices = choices
        self._behind = _Behind()
        self._held: list[Encoded] = []
        self._arrivals: list[float] = []
        """When each of those came."""
        self._open_word = ""

    @property
    def hold_seconds(self) -> float | None:
        """How long the items that are held back may wait for more. None if there are none."""
        if not self._held:
            return None
        due = self._arrivals[0] + _SECONDS_FOR_ANY_WORD
        if self._is_word_plain:
            due = min(due, self._arrivals[-1] + _SECONDS_FOR_A_PLAIN_WORD)
        return max(due - time.monotonic(), 0)

    @property
    def _is_word_plain(self) -> bool:
        word = self._open_word
        return len(word) < _SHORT_WORD or word.rstrip(".,:;!?…").isalpha()

    def release(
        self, items: list[Encoded], redactor: Redactor, sparing: Redactor | None, is_last: bool
    ) -> list[Reply]:
        """Take in `items`, and return those that may leave. With `is_last`, none is held back.

        Raises:
            TooCostly: They cannot be checked for secrets.
        """
        now = time.monotonic()
        pending = self._held + items
        arrivals = self._arrivals + [now] * len(items)
        ready = len(pending)
        if pending and not is_last:
            ready = max(self._count_ready(pending), self._count_overdue(arrivals, now))
        self._held, self._arrivals = pending[ready:], arrivals[ready:]
        replies = []
        start = 0
        while start < ready:
            # A reply holds either data or content.
            is_content = pending[start].is_content
            others = (index for index in range(start, ready) if pending[index].is_content != is_content)
            end = next(others, ready)
            ahead = [item for item in pending[end:] if item.is_content == is_content] if end == ready else []
            replies.append(self._reply(pending[start:end], ahead, redactor, sparing))
            start = end
        return replies

    def _count_ready(self, items: list[Encoded]) -> int:
        """How many come before the unfinished word at the end, if there is one."""
        word, ready = "", len(items)
        while ready and len(word) < _CHARACTERS_AHEAD:
            item = items[ready - 1]
            text = text_of_item(item.value[-1], item.is_content) if item.value and not item.binary else None
            if text is None or text[-1:].isspace():
                break
            ready -= 1
            tail = text[-_CHARACTERS_AHEAD:]
            last_word = "".join(tail.rsplit(maxsplit=1)[-1:])
            word = last_word + word
            if last_word != tail or len(items) - ready >= _CHARACTERS_AHEAD:
                break
        self._open_word = word
        return ready

    def _count_overdue(self, arrivals: list[float], now: float) -> int:
        """How many have waited their time. Items without spaces would otherwise be one endless word."""
        if self._is_word_plain and arrivals[-1] + _SECONDS_FOR_A_PLAIN_WORD <= now:
            return len(arrivals)
        return bisect_right(arrivals, now - _SECONDS_FOR_ANY_WORD)

    def _reply(
        self, items: list[Encoded], ahead: list[Encoded], redactor: Redactor, sparing: Redactor | None
    ) -> Reply:
        is_content = items[0].is_content
        values = [value for item in items for value in item.value]
        text = "[" + ",".join(item.json[1:-1] for item in items if item.value and item.json) + "]"
        before = self._behind.as_items(is_content)
        after = [value for item in ahead for value in item.value]
        in_view = Encoded(
            [*before, *values, *after],
            None if before or after else text,
            is_content,
            tuple(block for item in items for block in item.content),
            frozenset().union(*(item.binary for item in items if item.binary)),
        )
        reply = make_reply(self._spec, in_view, self._choices, redactor, sparing)
        if not in_view.binary:
            self._behind.add(values, is_content)
        if not reply.redacted:
            return reply._replace(value=values, encoded=text)
        clean = reply.value[len(before) : len(before) + len(values)]
        clean_text = dump_json(clean).decode()
        count = _markers(clean_text, reply.content) - _markers(text, in_view.content)
        return reply._replace(value=clean, encoded=clean_text, redacted=max(count, int(clean != values)))


class _Behind:
    """What stays in view of the items that have left: the first row or line, and the latest text."""

    def __init__(self) -> None:
        self._first_row: list[Any] = []
        self._first_line = ""
        self._latest: list[str] = []
        self._has_begun = False
        self._has_lost_start = False

    def as_items(self, is_content: bool) -> list[Any]:
        """The items to put before new ones."""
        texts = [self._first_line, *self._latest] if self._has_lost_start else self._latest
        if is_content:
            return [{"type": "text", "text": text} for text in texts]
        return [*self._first_row, *texts]

    def add(self, items: list[Any], is_content: bool) -> None:
        """Take in items that are leaving, before they are redacted."""
        if items and not self._has_begun:
            self._has_begun = True
            self._first_row = items[:1] if isinstance(items[0], list) else []
            start = (text_of_item(items[0], is_content) or "")[:_LONGEST_HEADING]
            self._first_line = "".join(start.partition("\n")[:2])
        if is_content or str in map(type, items):
            texts = (text_of_item(item, is_content) for item in items)
            self._keep_end_of(self._latest + [" " if text is None else text for text in texts])
        elif self._latest and self._latest[-1] != " ":
            self._latest.append(" ")

    def _keep_end_of(self, texts: list[str]) -> None:
        kept: list[str] = []
        room = _CHARACTERS_BEHIND
        for text in reversed(texts):
            if room <= 0 or len(kept) >= _MOST_ITEMS_BEHIND:
                break
            kept.append(text[-room:])
            room -= len(text)
        kept.reverse()
        if room < 0 or len(kept) < len(texts):
            self._has_lost_start = True
            _, line_end, whole_lines = "".join(kept).partition("\n")
            if line_end and whole_lines:  # A table is not recognised across half a row.
                kept = [whole_lines]
        self._latest = kept


def _markers(text: str, blocks: tuple[dict[str, str], ...]) -> int:
    return text.count(REDACTED) + sum(block.get("text", "").count(REDACTED) for block in blocks)
