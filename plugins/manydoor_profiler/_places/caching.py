"""A cache for facts about classes, which never change once they are known."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_MAX_ANSWERS = 4096


def cached(function: F) -> F:
    """Return a function with a bounded cache, and with its signature, which `lru_cache` hides from mypy."""
    return cast("F", lru_cache(maxsize=_MAX_ANSWERS)(function))
