"""Describes an exception or a timeout by the lines of the project's own code."""

import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from ..describing.code import Code
from ..describing.frames import main_thread_frames

#: The file name of the code that `app_eval` was given.
CALLERS_CODE = "<code>"

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))


def of_exception(error: BaseException, root: Path) -> dict[str, Any]:
    """Return an exception's type, message, causes and frames."""
    causes = _causes(error)
    # Frameworks wrap the app's error in their own, so the deepest frame may be a cause's.
    stack = [frame for exception in (error, *causes) for frame in _frames(exception)]
    return {
        "type": type(error).__name__,
        "message": _message(error),
        "causes": [f"{type(cause).__name__}: {_message(cause)}" for cause in causes],
        "frames": _project_frames(stack, root),
    }


def of_timeout(message: str, root: Path) -> dict[str, Any]:
    """Return what the main thread is running or awaiting, in the shape of an exception."""
    running = main_thread_frames()[::-1]
    frames = [*running, *(awaiting for frame in running for awaiting in _awaiting(frame))]
    stack = [traceback.FrameSummary(frame.f_code.co_filename, frame.f_lineno, "") for frame in frames]
    return {"type": "Timeout", "message": message, "frames": _project_frames(stack, root)}


def _project_frames(stack: list[traceback.FrameSummary], root: Path) -> list[dict[str, Any]]:
    """Return each line of the project or the caller once, innermost first."""
    code = Code(root)
    lines = {}
    for frame in reversed(stack):
        file = CALLERS_CODE if frame.filename == CALLERS_CODE else code.project_file(frame.filename)
        if file and not frame.filename.startswith(_OWN_FOLDER):
            lines[f"{file}:{frame.lineno}"] = frame.line
    return [{"source": source, "code": line} for source, line in lines.items()]


def _awaiting(frame: FrameType) -> Iterator[FrameType]:
    """If this frame runs an event loop, yield the frames in which its main task is suspended."""
    if frame.f_code.co_name != "run_until_complete":
        return
    task = frame.f_locals.get("future")
    coroutine = task.get_coro() if task and hasattr(task, "get_coro") else None
    while coroutine and getattr(coroutine, "cr_suspended", False):
        yield coroutine.cr_frame
        coroutine = coroutine.cr_await


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be made)"


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain[1:]


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = list(traceback.extract_tb(error.__traceback__))
    # The line with a syntax error never ran, so it is in no traceback.
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "", line=error.text))
    return frames
