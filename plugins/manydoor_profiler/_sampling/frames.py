"""The frames behind a piece of work, also across greenlets and the tasks that await it.

asyncio is used only if the app has imported it. It has no public way to ask who awaits a task, so that is
read from the callbacks that wait for the task's end.
"""

import gc
import sys
from collections.abc import Iterator
from contextvars import Context
from functools import partial
from itertools import islice
from types import AsyncGeneratorType, CoroutineType, FrameType, FunctionType, GeneratorType
from typing import Any

#: An `asyncio.Task`, or another loop's equivalent.
Task = Any

_MAX_TASK_DEPTH = 50
_MAX_FUTURE_DEPTH = 4
# These stand between an `await` and the generator or coroutine that it drives.
_AWAIT_WRAPPERS = {"async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable"}


def running_loop() -> Any:
    """Return the event loop that is running in this thread, or None."""
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find() if find else None


def running_task(loop: Any) -> Task | None:
    """Return the task that a loop is running at this moment, if any. The loop may be another thread's."""
    return sys.modules["asyncio"].current_task(loop) if loop else None


def running_greenlet() -> Any:
    """Return this thread's current greenlet, or None if the app has no use for greenlets."""
    find = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return find() if find else None


def context_of(task: Task) -> Context | None:
    """Return the context variables of a task."""
    if hasattr(task, "get_context"):
        context: Context = task.get_context()
        return context
    # Before Python 3.12, only the garbage collector is shown a task's context.
    return next((held for held in gc.get_referents(task) if isinstance(held, Context)), None)


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame of this thread and those that led to it, innermost first."""
    return stack(frame, running_task(running_loop()), _parents(running_greenlet()))


def outer_frames(frame: FrameType | None) -> Iterator[FrameType] | None:
    """Return the frames that led to one of this thread, or None if `f_back` gives them all.

    It does unless the thread is running a task or a greenlet.
    """
    is_in_greenlet = "greenlet" in sys.modules and getattr(running_greenlet(), "parent", None) is not None
    if is_in_greenlet or running_loop() is not None:
        return islice(callers(frame), 1, None)
    return None


def stack(frame: FrameType | None, task: Task | None, greenlets: Iterator[Any]) -> Iterator[FrameType]:
    """Yield a running frame of any thread and those that led to it, innermost first.

    Args:
        frame: The innermost frame.
        task: The task that the thread is running. Below a task lies only the event loop, so the tasks that
            await it come next.
        greenlets: Those in which the stack goes on. Async SQLAlchemy runs in a greenlet, whose own stack
            ends before the code that awaits it.
    """
    task_frame = getattr(task.get_coro(), "cr_frame", None) if task else None
    while frame:
        yield frame
        if frame is task_frame:
            yield from suspended_stack(waiter_of(task))
            return
        frame = frame.f_back
        if frame is None and (greenlet := next(greenlets, None)) is not None:
            frame = greenlet.gr_frame


def suspended_stack(task: Task | None) -> Iterator[FrameType]:
    """Yield the frames of a suspended task and of the tasks that await it, innermost first."""
    for member in lineage(task):
        yield from reversed(awaits_of(member))


def lineage(task: Task | None) -> Iterator[Task]:
    """Yield a task, the task that awaits it, and so on."""
    for _ in range(_MAX_TASK_DEPTH):
        if task is None:
            return
        yield task
        task = waiter_of(task)


def awaits_of(task: Task) -> list[FrameType]:
    """Return the frames of a suspended task, outermost first."""
    frames = []
    awaited = task.get_coro()
    while awaited is not None:
        if isinstance(awaited, CoroutineType):
            frame, awaited = awaited.cr_frame, awaited.cr_await
        elif isinstance(awaited, GeneratorType):
            frame, awaited = awaited.gi_frame, awaited.gi_yieldfrom
        elif isinstance(awaited, AsyncGeneratorType):
            frame, awaited = awaited.ag_frame, awaited.ag_await
        elif type(awaited).__name__ in _AWAIT_WRAPPERS:
            frame, awaited = None, next(iter(gc.get_referents(awaited)), None)
        else:
            break
        if frame is not None and not _is_bridge(frame):
            frames.append(frame)
    return frames


def waiter_of(future: Any, depth: int = _MAX_FUTURE_DEPTH) -> Task | None:
    """Return the task that awaits a task: directly, through `gather`, `wait` or `shield`, or as its group."""
    asyncio = sys.modules["asyncio"]
    for callback, _ in getattr(future, "_callbacks", None) or ():
        for held in _held_by(callback):
            kind = type(held)
            if held is future:
                continue
            if issubclass(kind, asyncio.Task):
                # A callback may also hold a sibling. A waiting task is woken by a method of its own.
                waiter = held if held is getattr(callback, "__self__", None) else None
            elif issubclass(kind, asyncio.Future):
                waiter = waiter_of(held, depth - 1) if depth else None
            elif kind.__name__ == "TaskGroup":
                anyio_host = getattr(getattr(held, "cancel_scope", None), "_host_task", None)
                waiter = anyio_host or getattr(held, "_parent_task", None)
            else:
                continue
            if waiter is not None:
                return waiter
    return None


def _is_bridge(frame: FrameType) -> bool:
    # A search for the project's lines stops at asgiref, but here the line that awaits it is the one wanted.
    return frame.f_code.co_qualname == "SyncToAsync.__call__"


def _held_by(callback: object) -> list[Any]:
    if isinstance(callback, partial):
        return [*_held_by(callback.func), *callback.args]
    if isinstance(callback, FunctionType):
        return [*gc.get_referents(*callback.__closure__ or ()), *(callback.__defaults__ or ())]
    return [getattr(callback, "__self__", None)]


def _parents(greenlet: Any) -> Iterator[Any]:
    while greenlet is not None:
        greenlet = greenlet.parent
        yield greenlet
