"""`connect`: a running server's capabilities, with the methods that an `App` has for a project's own."""

import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Mapping
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from manydoor._model.channel import Channel
from manydoor._model.config import Config, Limits
from manydoor._model.errors import Failure
from manydoor._redaction import Redactor
from manydoor.http._remote import Remote, RemoteGateway
from manydoor.toolkit import entry_point_targets

if TYPE_CHECKING:
    from ssl import SSLContext

    from manydoor._model.following import Tasks
    from manydoor._model.task import Task
    from manydoor._runtime.background import Background
    from manydoor._runtime.threads import Threads

T = TypeVar("T")
Arguments = Mapping[str, Any] | None

# The server applies its own limits, which may be above the defaults.
_LIMITS = Limits(message_bytes=256 * 1024 * 1024, containers=100_000_000)


def connect(
    url: str,
    *,
    token: str | None = None,
    allow_http: bool = False,
    tls: "SSLContext | None" = None,
    credentials: Mapping[str, str] | None = None,
) -> "Client":
    """Return a client of the REST door at `url`. Nothing is sent until it is used.

        with manydoor.connect("https://tools.example.com") as tools:
            tools.call("orders_count", {"status": "open"})

    Args:
        url: `https://HOST/PATH`, `http://HOST/PATH` or `unix:PATH`. A bare `HOST:PORT` means `http`.
        token: The bearer token; MANYDOOR_TOKEN by default.
        allow_http: Send the token in the clear even to a host that is not loopback.
        tls: For an authority or a client certificate of your own.
        credentials: Values for `Credential` parameters, by their headers' names. Every request carries them.

    Raises:
        Failure: The URL or a secret is malformed, or a secret would cross a network in the clear.
    """
    target = dict(entry_point_targets("manydoor.remotes")).get("rest")
    if target is None:
        raise Failure("The REST client is not installed. Install manydoor again.", "unavailable")
    module, _, name = target.partition(":")
    make_remote = getattr(import_module(module), name)
    if token is None:
        token = os.environ.get("MANYDOOR_TOKEN", "")
    return Client(
        make_remote(url, token.strip(), allow_http=allow_http, tls=tls, credentials=credentials or {})
    )


class Client:
    """A server's capabilities. `connect` makes one. Use it in a `with` or `async with` block.

    Any number of threads and tasks may share it. A call is sent once: if its connection is lost, it raises
    `Failure` with `unavailable`, and the message says whether it may have run.
    """

    def __init__(self, remote: Remote) -> None:
        self.config = Config(Path(), limits=_LIMITS)
        """What holds on this side of the connection. No config file is read."""
        self._remote = remote
        self._lock = threading.Lock()
        self._background: Background | None = None
        self._threads: Threads | None = None

    @cached_property
    def redactor(self) -> Redactor:
        """A redactor with only the built-in rules. What the server sends is redacted already."""
        return Redactor()

    @property
    def tasks(self) -> "Tasks":
        """Lists, answers and cancels the caller's tasks."""
        return self.gateway().tasks

    def gateway(self, *, approve_all: bool = False) -> RemoteGateway:
        """For lists, skills, whole replies and a `Channel`. With `approve_all`, approval is always given."""
        return self._remote.gateway(self, approve_all)

    def call(self, name: str, arguments: Arguments = None, *, approve: bool = False) -> Any:
        """Call a tool from sync code, on any thread. Returns JSON data, or raises `Failure`."""
        return self.wait(self.acall(name, arguments, approve=approve))

    def stream(
        self, name: str, arguments: Arguments = None, *, approve: bool = False
    ) -> Generator[Any, None, None]:
        """Like `call`, but yield a generator's items as they come. Closing it cancels the call."""
        from manydoor._model.iterating import items

        return items(
            partial(self.gateway(approve_all=approve).request, "tool", name, arguments or {}), self.wait
        )

    def submit(self, name: str, arguments: Arguments = None, *, approve: bool = False) -> "Task":
        """Begin a task, and return once it is accepted. Raises `Failure` if it is not."""
        return self.wait(self.asubmit(name, arguments, approve=approve))

    def result(self, task_id: str) -> Any:
        """Wait for a task, and return or raise as `call` would have."""
        return self.wait(self.aresult(task_id))

    def read(self, uri: str) -> Any:
        """Read a resource from sync code. Returns JSON data, or raises `Failure`."""
        return self.wait(self.aread(uri))

    def prompt(self, name: str, arguments: Arguments = None) -> Any:
        """Get a prompt from sync code. Returns its messages, or raises `Failure`."""
        return self.wait(self.aprompt(name, arguments))

    async def acall(self, name: str, arguments: Arguments = None, *, approve: bool = False) -> Any:
        """Like `call`, for async code. Cancelling it cancels the call on the server."""
        return (await self.gateway(approve_all=approve).request("tool", name, arguments or {})).value

    def astream(
        self, name: str, arguments: Arguments = None, *, approve: bool = False
    ) -> AsyncGenerator[Any, None]:
        """Like `stream`, for async code."""
        from manydoor._model.iterating import async_items

        return async_items(partial(self.gateway(approve_all=approve).request, "tool", name, arguments or {}))

    async def asubmit(self, name: str, arguments: Arguments = None, *, approve: bool = False) -> "Task":
        """Like `submit`, for async code."""
        gateway = self.gateway(approve_all=approve)
        task = (await gateway.request("tool", name, arguments or {}, Channel(detach=True))).task
        assert task
        return task

    async def aresult(self, task_id: str) -> Any:
        """Like `result`, for async code. Cancelling it leaves the task running."""
        return (await self.tasks.wait(task_id)).value

    async def aread(self, uri: str) -> Any:
        """Like `read`, for async code."""
        return (await self.gateway().request("resource", uri, {})).value

    async def aprompt(self, name: str, arguments: Arguments = None) -> Any:
        """Like `prompt`, for async code."""
        return (await self.gateway().request("prompt", name, arguments or {})).value

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine for sync code, on an event loop that is kept for that. Raises what it raises."""
        from manydoor._runtime.background import Background  # A listing does without asyncio.

        with self._lock:
            background = self._background = self._background or Background()
        return background.wait(work)

    async def in_thread(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run blocking work, such as a listing, on a thread. Raises what `function` raises."""
        from manydoor._runtime.threads import Threads

        with self._lock:
            threads = self._threads = self._threads or Threads(_LIMITS.calls, None, keep_connections=True)
        return await threads.run(function, *arguments)

    def close(self) -> None:
        """End the calls in flight, and close the connections and threads. Never fails."""
        self._remote.close()
        with self._lock:
            background, self._background = self._background, None
        if background:
            background.wait(_other_tasks())
            background.stop()
        if self._threads:
            self._threads.close()

    async def aclose(self) -> None:
        """Like `close`, for async code."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.aclose()


async def _other_tasks() -> None:
    """Wait for the loop's other tasks, whose threads would wait for ever if it stopped before them."""
    import asyncio

    await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)
