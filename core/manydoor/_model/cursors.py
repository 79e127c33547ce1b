"""The one cursor scheme, for every list on every door.

A cursor names its list and the last item sent. It holds no position and no state, so it is good on any
replica and while other items come and go.
"""

import contextlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import TypeVar

from manydoor._model.errors import Failure

T = TypeVar("T")

_FOREIGN_CURSOR = "That cursor is not one of this list's. Start again without one."


def make_cursor(list_name: str, last_key: str) -> str:
    """The cursor of the page that follows the item `last_key`."""
    return urlsafe_b64encode(f"{list_name}/{last_key}".encode()).decode()


def read_cursor(list_name: str, cursor: str) -> str:
    """The key that `cursor` was made from.

    Raises:
        Failure: It is not a cursor of this list.
    """
    with contextlib.suppress(ValueError):
        named, slash, key = urlsafe_b64decode(cursor).decode().partition("/")
        if slash and named == list_name:
            return key
    raise Failure(_FOREIGN_CURSOR, "invalid_argument")


def page_of(
    list_name: str, items: Sequence[T], key: Callable[[T], str], cursor: str | None, size: int
) -> tuple[Sequence[T], str | None]:
    """The next `size` items, and the cursor of the rest, which is None on the last page.

    Raises:
        Failure: The cursor is another list's, or its item has gone from a list that is not sorted by key.
    """
    start = 0
    if cursor is not None:
        start = _position_after(read_cursor(list_name, cursor), list(map(key, items)))
    page = items[start : start + size]
    has_more = start + size < len(items)
    next_cursor = make_cursor(list_name, key(page[-1])) if has_more else None
    return page, next_cursor


def _position_after(key: str, keys: list[str]) -> int:
    if key in keys:
        return keys.index(key) + 1
    if keys == sorted(keys):
        return bisect_right(keys, key)
    raise Failure(_FOREIGN_CURSOR, "invalid_argument")
