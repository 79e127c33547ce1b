"""Replies of about 16 kB, for tools whose reader pays for every word."""

import json
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

PAGE_BYTES = 15_000
"""How many bytes a reply's items may take. The rest of 16 kB is for its cursor and notes."""


def json_size(value: object) -> int:
    """How many bytes a value takes as JSON. Raises `TypeError` if it is not plain JSON data."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def fit_page(items: Iterable[T], beside: object = None) -> list[T]:
    """The first items that fit in a reply that also holds `beside`; at least one, so that paging advances.

    One item is read beyond those returned, and no more. Fails as `json_size` does.
    """
    page: list[T] = []
    room = PAGE_BYTES - json_size(beside)
    for item in items:
        room -= json_size(item) + len(", ")
        if room < 0 and page:
            break
        page.append(item)
    return page
