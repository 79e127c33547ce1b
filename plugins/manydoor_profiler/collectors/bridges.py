"""Follows work across the bridges between sync and async code, where one side waits for the other."""

import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from manydoor_profiler._recording.collector import Collector
from manydoor_profiler._recording.recording import Recording, current
from manydoor_profiler._sampling.frames import Task, running_loop, running_task
from manydoor_profiler._sampling.workers import Worker

#: The task that awaits the sync code of this context.
_awaiting_task: ContextVar[Task | None] = ContextVar("awaiting_task", default=None)


class Anyio(Collector):
    """Samples what Starlette and FastAPI run in anyio's threads: sync endpoints, dependencies and tasks."""

    def install(self) -> None:
        """Wrap the functions that are given to `to_thread.run_sync`."""
        from anyio import to_thread

        run_sync = to_thread.run_sync

        @functools.wraps(run_sync)
        async def run_sampled(func: Callable[..., Any], *args: Any, **options: Any) -> Any:
            if (recording := current()) is None:
                return await run_sync(func, *args, **options)
            task = running_task(running_loop())

            def call(*args: Any) -> Any:
                with Worker(recording.workers, called_by=task):
                    return func(*args)

            return await run_sync(call, *args, **options)

        to_thread.run_sync = run_sampled  # type: ignore[assignment]


class Asgiref(Collector):
    """Samples what Django runs through `sync_to_async` and `async_to_sync`."""

    def install(self) -> None:
        """Wrap the ends of each bridge."""
        from asgiref.sync import AsyncToSync, SyncToAsync

        call: Any = SyncToAsync.__call__
        thread_handler: Any = SyncToAsync.thread_handler
        main_wrap: Any = AsyncToSync.main_wrap

        @functools.wraps(call)
        async def call_sampled(bridge: Any, /, *args: Any, **named: Any) -> Any:
            previous = _awaiting_task.get()
            _awaiting_task.set(running_task(running_loop()))
            try:
                return await call(bridge, *args, **named)
            finally:
                _awaiting_task.set(previous)

        @functools.wraps(thread_handler)
        def handle_sampled(*args: Any) -> Any:
            # The last argument is the app's function, which asgiref calls in the context of its caller.
            *leading, function = args
            return thread_handler(*leading, functools.partial(_call_sampled, function))

        @functools.wraps(main_wrap)
        def wrap_sampled(*args: Any, **named: Any) -> Any:
            coroutine = main_wrap(*args, **named)
            recording = current()
            return _await_sampled(recording, coroutine) if recording else coroutine

        SyncToAsync.__call__ = call_sampled  # type: ignore[method-assign, assignment]
        SyncToAsync.thread_handler = handle_sampled  # type: ignore[method-assign]
        AsyncToSync.main_wrap = wrap_sampled  # type: ignore[method-assign]


def _call_sampled(function: Callable[[], Any]) -> Any:
    if (recording := current()) is None:
        return function()
    with Worker(recording.workers, called_by=_awaiting_task.get()):
        return function()


async def _await_sampled(recording: Recording, coroutine: Awaitable[Any]) -> Any:
    with Worker(recording.workers):
        return await coroutine
