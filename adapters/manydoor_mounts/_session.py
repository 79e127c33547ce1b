"""One session with a server: starts it on demand, follows its lists, and starts it again when it is lost."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from mcp import Client, MCPError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError

from manydoor import Failure
from manydoor.doors import Host, fence
from manydoor.toolkit import conceal_variables
from manydoor_mounts._authorizing import refusal_in
from manydoor_mounts._config import read_mount
from manydoor_mounts._http import open_http
from manydoor_mounts._listing import Lists, read_lists
from manydoor_mounts._questions import Questions
from manydoor_mounts._stdio import open_stdio
from manydoor_mounts._streams import Status
from manydoor_mounts._tasks import TasksExtension
from manydoor_mounts._views import apps_extension

Tasks = set[asyncio.Task[None]]

_RELIST_PAUSE_SECONDS = 0.1
_RELISTEN_PAUSE_SECONDS = 2
_MOST_ROUNDS_OF_QUESTIONS = 100

_log = logging.getLogger("manydoor")


class User(NamedTuple):
    """Whom a session is for. Callers that share a name, but not their credentials, are different users."""

    caller: str
    credentials: frozenset[tuple[str, str]] = frozenset()


class Session:
    """A process of a stdio server, or a session of an HTTP one. Use it from one event loop.

    Args:
        name: The mount's name.
        app: Whose config applies.
        tasks: Gets the task that holds the session open. Cancelling that task ends the session.
        on_lists: Takes the server's lists, at each start and after each change.
        is_modern: Whether to try the 2026 era first, even on stdio.
        credentials: The caller's own, by name, which the session carries for all its life.
    """

    def __init__(
        self,
        name: str,
        app: Host,
        tasks: Tasks,
        on_lists: Callable[["Session", Lists, Client], None],
        is_modern: bool,
        credentials: Mapping[str, str],
    ) -> None:
        self.credentials = credentials
        self.calls_in_flight = 0
        self.last_used = 0.0
        """When its latest call ended, by the event loop's clock."""
        self.users: dict[User, bool] = {}
        """For each user that has used it since it started, whether that user ran a writing tool."""
        self.lists: Lists | None = None
        """What the server offered it at the latest reading."""
        self.questions = Questions(name)
        """Knows the calls in flight, and puts the server's questions to their callers."""
        self._name = name
        self._app = app
        self._mount = read_mount(app.config, name)
        self._tasks = tasks
        self._on_lists = on_lists
        self._is_modern = is_modern
        self._attempt: _Attempt | None = None
        self._start_timeout: str | None = None
        """The message of the last start that timed out, until another start succeeds or fails."""

    @property
    def is_lost(self) -> bool:
        """Whether it has ended, or has failed to start."""
        return self._attempt is not None and self._attempt.status.lost and self._attempt.outcome.done()

    @property
    def is_stateful(self) -> bool:
        """Whether the server can keep anything for this session."""
        return self._attempt is not None and self._attempt.status.stateful

    def start(self) -> "asyncio.Future[Client | Failure]":
        """Start the session unless it is running. The future gets the client, or why there is none."""
        if self._attempt is None or self.is_lost:
            self.end()
            self._attempt = _Attempt(self._run)
            self._tasks.add(self._attempt.task)
            self._attempt.task.add_done_callback(self._tasks.discard)
        return self._attempt.outcome

    async def client(self, preface: str = "") -> Client:
        """Return the connected client, starting the session if it is not running.

        Raises:
            Failure: With `preface`, and then the reason why it does not start.
        """
        started = self.start()
        # After one timeout, further attempts go on in the background, and hold nobody up.
        if self._start_timeout:
            raise Failure(preface + self._start_timeout, "unavailable")
        outcome = await asyncio.shield(started)
        if isinstance(outcome, Failure):
            raise Failure(preface + outcome.message, outcome.code)
        return outcome

    def end(self) -> None:
        """Begin to close the session. Its process ends in the background."""
        if self._attempt:
            self._attempt.stop("It was stopped.")

    async def _run(self, attempt: "_Attempt") -> None:
        """Hold the session open until it is cancelled or fails. A failure to start becomes the outcome."""
        seconds = self._mount.start_seconds

        def time_out() -> None:
            if not attempt.outcome.done():
                reason = f"It gave no answer in {seconds:g} s. Check it, or raise its start_seconds."
                self._start_timeout = reason
                attempt.stop(reason)

        timer = asyncio.get_running_loop().call_later(seconds, time_out)
        failure = Failure("It was stopped.", "unavailable")
        try:
            await self._negotiate(attempt)
        except Exception as error:
            failure = _failure_for(error)
            table = self._app.config.mounts[self._name]
            failure = Failure(conceal_variables(failure.message, table), failure.code)
            self._start_timeout = None
        finally:
            timer.cancel()
            attempt.mark_lost(failure)

    async def _negotiate(self, attempt: "_Attempt") -> None:
        """Connect in the protocol era that the server speaks.

        Raises:
            ConnectionClosedError: The server went away.
            MCPError: It refused a request.
        """
        if self._mount.url or self._is_modern:
            await self._connect(attempt, "auto")
            return
        # On stdio the handshake goes first: the modern probe makes older servers exit or stall.
        try:
            await self._connect(attempt, "legacy")
        except* ConnectionClosedError:
            raise
        except* MCPError:
            if attempt.outcome.done():
                raise
            attempt.status.lost = False
            await self._connect(attempt, "auto")

    async def _connect(self, attempt: "_Attempt", mode: str) -> None:
        """Connect, read the lists, hand the client to those who wait for it, and then follow the lists."""
        changed = asyncio.Event()

        async def on_message(message: object) -> None:
            if getattr(message, "method", "").endswith("/list_changed"):
                changed.set()

        open_transport = open_http if self._mount.url else open_stdio
        transport = open_transport(self._name, self._mount, self._app, attempt.status, self.credentials)
        async with (
            Client(
                transport,
                mode=mode,
                message_handler=on_message,
                elicitation_callback=self.questions.elicit,
                input_required_max_rounds=_MOST_ROUNDS_OF_QUESTIONS,
                extensions=[TasksExtension(self._name), apps_extension()],
                cache=None,
                validate_tool_results=False,
            ) as client,
            asyncio.TaskGroup() as group,
        ):
            group.create_task(_listen_for_changes(client, changed))
            self._on_lists(self, await read_lists(self._name, client), client)
            attempt.outcome.set_result(client)
            if self._start_timeout:
                self._start_timeout = None
                self._app.changed()
            await self._follow_lists(client, changed)

    async def _follow_lists(self, client: Client, changed: asyncio.Event) -> None:
        while await changed.wait():
            changed.clear()
            try:
                self._on_lists(self, await read_lists(self._name, client), client)
            except (MCPError, ValueError) as error:
                _log.debug("%s keeps its last lists: %s", self._name, type(error).__name__)
            await asyncio.sleep(_RELIST_PAUSE_SECONDS)  # So a burst of changes costs only one more reading.


class _Attempt:
    """One start of a session, and the connection that comes of it."""

    def __init__(self, run: Callable[["_Attempt"], Coroutine[Any, Any, None]]) -> None:
        self.outcome: asyncio.Future[Client | Failure] = asyncio.get_running_loop().create_future()
        """The client, or the reason why there is none."""
        self.status = Status()
        self.task = asyncio.create_task(run(self))

    def mark_lost(self, reason: Failure) -> None:
        """Note that it is over. Whoever still waits for the client gets `reason`."""
        self.status.lost = True
        if not self.outcome.done():
            self.outcome.set_result(reason)

    def stop(self, reason: str) -> None:
        """Mark it as lost, and close its transport."""
        self.mark_lost(Failure(reason, "unavailable"))
        if not self.task.cancelling():  # A second cancellation would cut its clean-up short.
            self.task.cancel()


async def _listen_for_changes(client: Client, changed: asyncio.Event) -> None:
    """A modern server tells of changes only on request, and a proxy or restart may cut that request."""
    offers = client.server_capabilities
    if not any(offer and offer.list_changed for offer in (offers.tools, offers.prompts, offers.resources)):
        return
    may_have_missed_changes = False
    with suppress(ListenNotSupportedError):
        while True:
            with suppress(MCPError, SubscriptionLost):
                async with client.listen(
                    tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                ) as events:
                    if may_have_missed_changes:
                        changed.set()
                    async for _ in events:
                        changed.set()
            may_have_missed_changes = True
            await asyncio.sleep(_RELISTEN_PAUSE_SECONDS)


def _failure_for(error: BaseException) -> Failure:
    """Say why a session did not start."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return refusal_in(error) or Failure(_reason_for(error), "unavailable")


def _reason_for(error: BaseException) -> str:
    if isinstance(error, Failure):
        return error.message
    if isinstance(error, ConnectionClosedError):
        cause = error.__cause__
        return f"Check its url: {cause!r}." if cause else "It closed the connection; the log has its stderr."
    return fence(f"{type(error).__name__}: {error}")
