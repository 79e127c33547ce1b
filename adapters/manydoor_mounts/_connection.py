"""The sessions of one mount: which caller gets which, how many there are, and when they end."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import httpx2
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from manydoor import Context, Failure
from manydoor.doors import Host
from manydoor_mounts._authorizing import refusal_in
from manydoor_mounts._config import read_mount
from manydoor_mounts._credentials import credential_names, own_credentials
from manydoor_mounts._listing import Lists
from manydoor_mounts._session import Session, Tasks, User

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

    A session carries one set of credentials for all its life, and serves only calls that bring the same.
    The listing session has those of this process's own variables, if any, and never a caller's.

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
        self._credential_names = credential_names(self._mount.credentials)
        self._tasks = tasks
        self._publish = publish
        self._is_modern = is_modern
        self._listing = self._new_listing_session()
        self._sessions: dict[User, Session] = {}
        self._losses: dict[User, _Loss] = {}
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
                or it has ended since this caller wrote to it. `permission_denied`, if the caller's
                credential is missing or refused.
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
        connection._published = self._published
        return connection

    def own_lists(self, caller: str) -> Lists | None:
        """What the caller's session offers, or None if that is what is published. Any thread may ask.

        A name does not tell which credentials its caller has, so a session with any is never meant.
        """
        session = self._sessions.get(User(caller)) if self.keeps_callers_apart else None
        if session is None or session.lists is self._published.lists:
            return None
        return session.lists

    async def _on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _use(self, work: Work[T], context: Context | None, writes: bool) -> T:
        self._open()
        session = self._session_of(self._user_of(context)) if context else self._listing
        session.calls_in_flight += 1
        try:
            with suppress(SessionNotFoundError):  # The work never began, so a new session may run it.
                return await self._send(session, work, context, writes)
            return await self._send(session, work, context, writes)
        except ConnectionClosedError as error:
            raise refusal_in(error) or self._interruption(session, context, error) from None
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
                user = self._user_of(context)
                _remember(session.users, user, writes or session.users.get(user, False))

    # Which session a caller gets

    def _user_of(self, context: Context) -> User:
        """Raises `Failure` if the caller lacks a credential that the mount passes on."""
        credentials = frozenset((name, context.credential(name)) for name in self._credential_names)
        return User(context.caller.name, credentials)

    def _session_of(self, user: User) -> Session:
        if self._mount.shared:
            return self._listing
        if user in self._sessions:
            return self._sessions[user]
        credentials = dict(user.credentials)
        is_first_owner = user.caller in _UNNAMED_CALLERS and not self._sessions
        if is_first_owner and credentials == self._listing.credentials:
            session = self._listing
        else:
            self._make_room(user)
            self._separate_listing()
            session = self._new_session(credentials)
        self._sessions[user] = session
        self._loop.call_later(self._mount.idle_seconds, self._end_if_idle, user, session)
        return session

    def _new_session(self, credentials: Mapping[str, str]) -> Session:
        return Session(self._name, self._app, self._tasks, self._on_lists, self._is_modern, credentials)

    def _new_listing_session(self) -> Session:
        own = own_credentials(self._mount.credentials)
        self._app.redactor.learn(own.values())
        has_all = len(own) == len(self._credential_names)
        return self._new_session(own if has_all else {})

    def _separate_listing(self) -> None:
        """With a second caller, the common lists must come from a session that no caller has used."""
        is_taken = self._listing in self._sessions.values()
        if is_taken:
            self._listing = self._new_listing_session()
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
        has_changed = (lists.tools, lists.prompts) != (before.tools, before.prompts)
        if is_private and has_changed and not session.credentials:
            self._app.changed()

    # When a session ends

    def _make_room(self, newcomer: User) -> None:
        """At the limit, end a session that has nothing to lose, or one of a caller who has several.

        Raises:
            Failure: `unavailable`, if there is none.
        """
        if len(self._sessions) < self._mount.max_sessions:
            return
        idle = {
            user: session
            for user, session in self._sessions.items()
            if not session.calls_in_flight and session is not self._listing
        }
        for user, session in idle.items():
            if session.is_lost or not session.is_stateful:
                self._end(user, "was lost")
                return
        # A caller can make up any number of credentials, and must not crowd the others out with them.
        counts = Counter(user.caller for user in self._sessions)
        spare = [user for user in idle if counts[user.caller] > counts[newcomer.caller] + 1]
        if spare:
            self._end(min(spare, key=lambda user: idle[user].last_used), "gave way to another caller's")
            return
        raise Failure(
            f"The mount {self._name} has a session for each of {len(self._sessions)} other callers, which is "
            f"its limit. Try again later, or raise mounts.{self._name}.max_sessions.",
            "unavailable",
        )

    def _end_if_idle(self, user: User, session: Session) -> None:
        """End the session if its time is up, and otherwise look again when it could be."""
        if self._sessions.get(user) is not session:
            return
        idle_seconds = self._mount.idle_seconds
        if session.calls_in_flight or session is self._listing:
            seconds_left = idle_seconds
        else:
            seconds_left = session.last_used + idle_seconds - self._loop.time()
        if seconds_left > 0:
            self._loop.call_later(seconds_left, self._end_if_idle, user, session)
        else:
            self._end(user, f"ended after {idle_seconds:g} s with no call")

    def _end(self, user: User, how: str) -> None:
        session = self._sessions.pop(user)
        self._record_loss(session, how)
        session.end()

    def _open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._loop = asyncio.get_running_loop()
            self._app.on_close(lambda: self._on_own_loop(self._close()))

    async def _close(self) -> None:
        self._is_open = False
        self._listing = self._new_listing_session()
        self._sessions.clear()
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CLOSE_SECONDS)

    # What its callers are told

    def _record_loss(self, session: Session, how: str) -> None:
        for user, had_written in session.users.items():
            _remember(self._losses, user, _Loss(how, had_written))
        session.users.clear()

    def _report_loss(self, context: Context) -> None:
        """Tell a caller, once, that its session ended.

        Raises:
            Failure: `unavailable`, if it had written, since the call may depend on what is gone.
        """
        loss = self._losses.pop(self._user_of(context), None)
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
            session.users.pop(self._user_of(context), None)  # This message tells the caller.
            news += " Anything kept in its session is gone."
        return Failure(f"{news} The next call connects again.", "unavailable")


def _remember(by_user: dict[User, T], user: User, value: T) -> None:
    """Set an entry, and forget the oldest if there are too many: JWTs can name any number of callers."""
    by_user[user] = value
    if len(by_user) > _MOST_REMEMBERED_CALLERS:
        oldest = next(iter(by_user))
        del by_user[oldest]
