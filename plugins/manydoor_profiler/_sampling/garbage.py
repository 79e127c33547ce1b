"""Makes the garbage collector's pauses visible. Else they would pass for the work of an innocent line."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


def _on_collection(phase: str, _: object) -> None:
    """Do nothing. This is the first Python code after a collection, and so the place where it is sampled."""


@contextmanager
def showing_garbage_collection() -> Iterator[None]:
    """Let `is_after_garbage_collection` recognise the collections that happen inside the block."""
    gc.callbacks.append(_on_collection)
    try:
        yield
    finally:
        with suppress(ValueError):
            gc.callbacks.remove(_on_collection)


def is_after_garbage_collection(frame: FrameType) -> bool:
    """Whether a thread with this innermost frame has just collected garbage."""
    return frame.f_code is _on_collection.__code__ and frame.f_locals.get("phase") == "stop"
