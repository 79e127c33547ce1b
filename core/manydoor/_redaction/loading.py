"""Tells whether this thread is setting redaction up, which happens at its first use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _State(threading.local):
    is_loading = False


_state = _State()


@contextmanager
def loading() -> Iterator[None]:
    """Mark the code that imports the rules or reads the known values."""
    was_loading = _state.is_loading
    _state.is_loading = True
    try:
        yield
    finally:
        _state.is_loading = was_loading


def is_loading() -> bool:
    """Whether a redactor would find its rules half imported, or its values half read, on this thread."""
    return _state.is_loading
