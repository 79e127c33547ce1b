"""An event loop on a thread of its own, so that sync programs can make calls from any thread."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def keep_running(main: "asyncio.Future[T]") -> T:
    """Run the loop until `main` is done, even if a task that a tool started calls `sys.exit`."""
    while not main.done():
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            main.get_loop().run_until_complete(main)
    return main.result()


class Background:
    """A running event loop that any thread can hand work to."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopped = self._loop.create_future()
        self._thread = threading.Thread(target=keep_running, args=(self._stopped,), daemon=True)
        self._thread.start()

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on the loop, and return or raise what it does.

        Raises:
            RuntimeError: The caller is on the loop's own thread, where waiting would never end.
        """
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("This would wait for itself. In async code, await `app.gateway().request`.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # Ends the work if the wait was interrupted, as by Ctrl-C.

    def stop(self) -> None:
        """Stop the loop, and wait for its thread to end."""
        self._loop.call_soon_threadsafe(self._stopped.set_result, None)
        self._thread.join()
        self._loop.close()
