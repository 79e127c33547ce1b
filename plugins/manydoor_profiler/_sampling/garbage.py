"""Shows the garbage collector's pauses, which would pass for a line's work, and keeps it out of samples."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

# No app chooses this threshold, and no sample reaches it.
_OUT_OF_REACH = 2**31 - 2

_usual_threshold = gc.get_threshold()[0]


def _on_collection(phase: str, _: object) -> None:
    """Do nothing. This is the first Python code after a collection, and so the place where it is sampled."""


@contextmanager
def showing_garbage_collection() -> Iterator[None]:
    """Let `is_after_garbage_collection` recognise the collections that happen inside the block."""
    gc.callbacks.insert(0, _on_collection)  # Before those of libraries, or the pause would be seen in theirs.
    try:
        yield
    finally:
        with suppress(ValueError):
            gc.callbacks.remove(_on_collection)


@contextmanager
def postponing_garbage_collection() -> Iterator[None]:
    """Make it safe to read other threads' frames inside the block.

    Python 3.11 may collect garbage while it makes the object for a frame. A collection runs Python code,
    during which the frame's thread can return from it, and the process then crashes on freed memory.
    Later versions collect only between instructions.
    """
    global _usual_threshold
    if sys.version_info >= (3, 12):
        yield
        return
    # Not `gc.disable`, because the app may call that meanwhile, and its choice could not be told from ours.
    if (threshold := gc.get_threshold()[0]) != _OUT_OF_REACH:
        _usual_threshold = threshold
    gc.set_threshold(_OUT_OF_REACH)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _OUT_OF_REACH:
            gc.set_threshold(_usual_threshold)


def is_after_garbage_collection(frame: FrameType) -> bool:
    """Whether a thread with this innermost frame has just collected garbage."""
    return frame.f_code is _on_collection.__code__ and frame.f_locals.get("phase") == "stop"
