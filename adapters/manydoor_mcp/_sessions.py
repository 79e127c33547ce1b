"""What a client of the handshake era sets for its whole session: a log level, and subscriptions."""

import weakref
from dataclasses import dataclass, field
from typing import get_args

import mcp_types as types

from manydoor import Gateway
from manydoor_mcp._changes import Changes, check_subscription_count
from manydoor_mcp._lists import SCHEME
from manydoor_mcp._requests import RequestContext, caller_of
from manydoor_mcp._skills import Skills

_LEVELS: tuple[str, ...] = get_args(types.LoggingLevel)


def _levels_from(lowest: str) -> tuple[str, ...]:
    return _LEVELS[_LEVELS.index(lowest) :]


@dataclass
class Session:
    """What one client has asked to be told."""

    log_levels: tuple[str, ...] = _levels_from("info")
    subscribed_uris: set[str] = field(default_factory=set)
    is_following_changes: bool = False


class Sessions:
    """Holds a `Session` for as long as its connection lasts, and serves the methods that change it."""

    def __init__(self, gateway: Gateway, skills: Skills, changes: Changes) -> None:
        self._gateway = gateway
        self._skills = skills
        self._changes = changes
        self._by_handshake: dict[int, Session] = {}

    def session_of(self, ctx: RequestContext) -> Session:
        """The session that a request belongs to. A request outside any gets one with the defaults."""
        # The SDK does not hand out the connection, but the handshake's parameters live just as long.
        handshake = ctx.session.client_params
        if handshake is None:
            return Session()
        key = id(handshake)
        if key not in self._by_handshake:
            self._by_handshake[key] = Session()
            weakref.finalize(handshake, self._by_handshake.pop, key)
        return self._by_handshake[key]

    async def set_level(self, ctx: RequestContext, params: types.SetLevelRequestParams) -> None:
        """Send this client the log lines of the given level and above."""
        self.session_of(ctx).log_levels = _levels_from(params.level)

    async def subscribe(self, ctx: RequestContext, params: types.SubscribeRequestParams) -> None:
        """Watch a resource. Raises `Failure` if the caller cannot read it, or watches too many."""
        caller = caller_of(ctx)
        if params.uri.startswith(SCHEME):
            await self._skills.read_file(caller, params.uri)
        else:
            await self._gateway.app.in_thread(self._gateway.spec, "resource", params.uri, caller)
        uris = self.session_of(ctx).subscribed_uris
        check_subscription_count(uris | {params.uri})
        self._changes.watch({params.uri} - uris)
        uris.add(params.uri)

    async def unsubscribe(self, ctx: RequestContext, params: types.UnsubscribeRequestParams) -> None:
        """Stop watching a resource. One that was not watched is no error."""
        uris = self.session_of(ctx).subscribed_uris
        self._changes.unwatch({params.uri} & uris)
        uris.discard(params.uri)

    async def follow(self, ctx: RequestContext, params: types.NotificationParams) -> None:
        """Tell a client of changes, from the end of its handshake to the end of its connection."""
        if ctx.session.client_params is None:
            return
        session = self.session_of(ctx)
        if not session.is_following_changes:
            session.is_following_changes = True
            try:
                await self._changes.follow(ctx, session.subscribed_uris)
            finally:
                self._changes.unwatch(session.subscribed_uris)
                session.subscribed_uris.clear()
