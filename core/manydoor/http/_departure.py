"""Ends a request's work when its client disconnects."""

import asyncio
from typing import Self

from starlette.requests import ClientDisconnect, Request

# Watching takes a task, which would add a tenth to a short call. Most calls have ended by this time.
_UNWATCHED_SECONDS = 0.05


class WhileConnected:
    """A `with` block that is cancelled if the client leaves, and then raises Starlette's `ClientDisconnect`.

    Read the request's whole body first.
    """

    _watching: "asyncio.Task[None] | None" = None
    _has_left = False

    def __init__(self, request: Request) -> None:
        self._receive = request.receive

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._timer = task.get_loop().call_later(_UNWATCHED_SECONDS, self._start_watching)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._timer.cancel()
        if self._watching:
            self._watching.cancel()
        # A cancellation that someone else asked for as well must still go on its way.
        if self._has_left and not self._task.uncancel():
            raise ClientDisconnect from None

    def _start_watching(self) -> None:
        self._watching = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._has_left = True
        self._task.cancel()
