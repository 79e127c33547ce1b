"""The sessions of one mount: which caller gets which, how many there are, and when they end."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import httpx2
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from manydoor import Context, Failure
from manydoor.doors import Host
from manydoor_mounts._config import read_mount
from manydoor_mounts._listing import Lists
from manydoor_mounts._session import Session, Tasks

T = TypeVar("T")
Work = Callable[[Client], Awaitable[T]]

_UNNAMED_CALLERS = ("local", "token")
_MOST_REMEMBERED_CALLERS = 10_000
_CLOSE_SECONDS = 2.5


class _Loss(NamedTuple):
    """The end of a session, of which a caller that used it has yet to be told."""

    how: str
    """Completes "Your session …"."""
    had_written: bool


class _Published(NamedTuple):
    """The lists that every caller may see, and the client that read them."""

    lists: Lists
    client: Client


class Connection:
    """Gives each caller a session of its own, unless the mount is `shared`.

    The lists that all callers see come from the listing session, which starts first. So that a single user
    needs a single process, the first caller takes that session over if it is `local` or the shared token.

    The sessions live on the loop of `Host.wait`, since a plugin is made by sync code, maybe before any other
    loop exists.

    Args:
        name: The mount's name.
        app: Whose config applies.
        tasks: Those of all the app's mounts, so that they close side by side.
        publish: Takes the lists that every caller may see, whenever they are read.
        is_modern: Whether to try the 2026 era first, even on stdio.
    """

    def __init__(
        self,
        name: str,
        app: Host,
        tasks: Tasks,
        publish: Callable[[Lists, Client], None],
        is_modern: bool = False,
    ) -> None:
        self._name = name
        self._app = app
        self._mount = read_mount(app.config, name)
        self._tasks = tasks
        self._publish = publish
        self._is_modern = is_modern
        self._listing = self._new_session()
        self._sessions: dict[str, Session] = {}
        self._losses: dict[str, _Loss] = {}
        self._is_open = False
        access = app.config.access
        has_named_callers = bool(access.tokens or access.jwt or access.client_ca)
        self.keeps_callers_apart = has_named_callers and not self._mount.shared
        """Whether there may be several callers, so that what a caller's session lists is not for all."""

    async def start(self) -> None:
        """Start the listing session. Raises `Failure` with the reason if it does not start."""
        self._open()
        await self._listing.client()

    async def use(self, work: Work[T], context: Context | None = None, *, writes: bool = False) -> T:
        """Run `work`, from any loop. It is repeated only if the server says that it never began.

        Args:
            work: Makes requests with the client that it is given.
            context: The call, whose caller's session is used. Without one, the listing session is.
            writes: Whether the work may leave state in the session.

        Raises:
            Failure: `unavailable`, if there is no room for a session, or it does not start, or it is lost,
                or it has ended since this caller wrote to it.
        """
        return await self._on_own_loop(self._use(work, context, writes))

    @property
    def is_stateful(self) -> bool:
        """Whether the server can keep anything for a session."""
        return self._listing.is_stateful

    @cached_property
    def for_tasks(self) -> "Connection":
        """Further sessions, of the 2026 era, for the tools that a server runs only as tasks."""
        connection = Connection(
            self._name, self._app, self._tasks, lambda lists, client: None, is_modern=True
        )
        connection._loop = self._loop
        return connection

    def own_lists(self, caller: str) -> Lists | None:
        """What the caller's session offers, or None if that is what is published. Any thread may ask."""
        session = self._sessions.get(caller) if self.keeps_callers_apart else None
        if session is None or session.lists is self._published.lists:
            return None
        return session.lists

    async def _on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _use(self, work: Work[T], context: Context | None, writes: bool) -> T:
        self._open()
        session = self._session_of(context.caller.name) if context else self._listing
        session.calls_in_flight += 1
        try:
            with suppress(SessionNotFoundError):  # The work never began, so a new session may run it.
                return await self._send(session, work, context, writes)
            return await self._send(session, work, context, writes)
        except ConnectionClosedError as error:
            raise self._interruption(session, context, error) from None
        finally:
            session.calls_in_flight -= 1
            session.last_used = self._loop.time()

    async def _send(self, session: Session, work: Work[T], context: Context | None, writes: bool) -> T:
        """Run `work` once, and note who has used the session.

        Raises:
            SessionNotFoundError: The server has forgotten the session, and so did not run the work.
        """
        if session.is_lost:
            self._record_loss(session, "was lost")
        if context and self._losses:
            self._report_loss(context)
        client = await session.client(f"The mount {self._name} did not start a session: ")
        may_have_run = True
        try:
            with session.questions.serving(context):
                return await work(client)
        except SessionNotFoundError:
            may_have_run = False
            raise
        finally:
            if context and may_have_run and session.is_stateful:
                caller = context.caller.name
                _remember(session.users, caller, writes or session.users.get(caller, False))

    # Which session a caller gets

    def _session_of(self, caller: str) -> Session:
        if self._mount.shared:
            return self._listing
        if caller in self._sessions:
            return self._sessions[caller]
        if caller in _UNNAMED_CALLERS and not self._sessions:
            session = self._listing
        else:
            self._make_room()
            self._separate_listing()
            session = self._new_session()
        self._sessions[caller] = session
        self._loop.call_later(self._mount.idle_seconds, self._end_if_idle, caller, session)
        return session

    def _new_session(self) -> Session:
        return Session(self._name, self._app, self._tasks, self._on_lists, self._is_modern)

    def _separate_listing(self) -> None:
        """With a second caller, the common lists must come from a session that no caller has used."""
        is_taken = self._listing in self._sessions.values()
        if is_taken:
            self._listing = self._new_session()
            self._listing.start()
        if not self.keeps_callers_apart:
            self.keeps_callers_apart = True
            if not is_taken:
                self._publish(self._published.lists, self._published.client)

    def _on_lists(self, session: Session, lists: Lists, client: Client) -> None:
        is_private = self.keeps_callers_apart and session in self._sessions.values()
        before = session.lists or lists
        if session is self._listing and not is_private:
            self._published = _Published(lists, client)
            self._publish(lists, client)
        published = self._published.lists
        session.lists = published if lists.has_same_entries(published) else lists
        # Every client hears of a change, so new resources, which a link leads to anyway, are not announced.
        if is_private and (lists.tools, lists.prompts) != (before.tools, before.prompts):
            self._app.changed()

    # When a session ends

    def _make_room(self) -> None:
        """At the limit, end a session that has nothing to lose.

        Raises:
            Failure: `unavailable`, if there is none.
        """
        if len(self._sessions) < self._mount.max_sessions:
            return
        for caller, session in self._sessions.items():
            holds_nothing = session.is_lost or not session.is_stateful
            if holds_nothing and not session.calls_in_flight and session is not self._listing:
                self._end(caller, "was lost")
                return
        raise Failure(
            f"The mount {self._name} has a session for each of {len(self._sessions)} other callers, which is "
            f"its limit. Try again later, or raise mounts.{self._name}.max_sessions.",
            "unavailable",
        )

    def _end_if_idle(self, caller: str, session: Session) -> None:
        """End the session if its time is up, and otherwise look again when it could be."""
        if self._sessions.get(caller) is not session:
            return
        idle_seconds = self._mount.idle_seconds
        if session.calls_in_flight or session is self._listing:
            seconds_left = idle_seconds
        else:
            seconds_left = session.last_used + idle_seconds - self._loop.time()
        if seconds_left > 0:
            self._loop.call_later(seconds_left, self._end_if_idle, caller, session)
        else:
            self._end(caller, f"ended after {idle_seconds:g} s with no call")

    def _end(self, caller: str, how: str) -> None:
        session = self._sessions.pop(caller)
        self._record_loss(session, how)
        session.end()

    def _open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._loop = asyncio.get_running_loop()
            self._app.on_close(lambda: self._on_own_loop(self._close()))

    async def _close(self) -> None:
        self._is_open = False
        self._listing = self._new_session()
        self._sessions.clear()
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CLOSE_SECONDS)

    # What its callers are told

    def _record_loss(self, session: Session, how: str) -> None:
        for caller, had_written in session.users.items():
            _remember(self._losses, caller, _Loss(how, had_written))
        session.users.clear()

    def _report_loss(self, context: Context) -> None:
        """Tell a caller, once, that its session ended.

        Raises:
            Failure: `unavailable`, if it had written, since the call may depend on what is gone.
        """
        loss = self._losses.pop(context.caller.name, None)
        if loss is None:
            return
        news = f"Your session with the mount {self._name} {loss.how}, and anything kept in it is gone."
        if loss.had_written:
            raise Failure(f"{news} This call did not run. The next one starts a new session.", "unavailable")
        context.log(f"{news} This call runs in a new session.", "warning")

    def _interruption(self, session: Session, context: Context | None, error: Exception) -> Failure:
        """The failure of a call whose connection broke."""
        if isinstance(error.__cause__, httpx2.ConnectError):
            return Failure(f"The mount {self._name} cannot be reached. Try again.", "unavailable")
        news = f"The mount {self._name} was lost during the call, which may have run and was not repeated."
        if context and session.is_lost:
            session.users.pop(context.caller.name, None)  # This message tells the caller.
            news += " Anything kept in its session is gone."
        return Failure(f"{news} The next call connects again.", "unavailable")


def _remember(by_caller: dict[str, T], caller: str, value: T) -> None:
    """Set an entry, and forget the oldest if there are too many: JWTs can name any number of callers."""
    by_caller[caller] = value
    if len(by_caller) > _MOST_REMEMBERED_CALLERS:
        oldest = next(iter(by_caller))
        del by_caller[oldest]
