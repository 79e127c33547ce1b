"""Reads the main thread's stack safely from any thread."""

import gc
import sys
import threading
from types import FrameType

_OUT_OF_REACH = 2**31 - 2


def main_thread_frames() -> list[FrameType]:
    """Return the main thread's frames, innermost first.

    Python 3.11 may collect garbage while it makes the object for a frame. A collection runs Python code,
    during which the frame's thread can return from it, and the process then crashes on freed memory. So
    collection is put off until every object is made.
    """
    threshold = gc.get_threshold()[0]
    # The profiler does the same with the same number, and whoever set it puts back the usual one.
    is_at_risk = sys.version_info < (3, 12) and threshold != _OUT_OF_REACH
    if is_at_risk:
        gc.set_threshold(_OUT_OF_REACH)
    try:
        frames = []
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame:
            frames.append(frame)
            frame = frame.f_back
        return frames
    finally:
        if is_at_risk and gc.get_threshold()[0] == _OUT_OF_REACH:
            gc.set_threshold(threshold)
