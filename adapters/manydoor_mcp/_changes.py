"""Tells clients of both eras that the plugins changed, and with them the lists and any resource."""

import asyncio
from collections import Counter
from collections.abc import Collection

from mcp.server import subscriptions
from mcp_types import SubscriptionsListenRequestParams, SubscriptionsListenResult

from manydoor import Failure
from manydoor.doors import Host
from manydoor_mcp._requests import RequestContext

_TOOLS_CHANGED = subscriptions.ToolsListChanged()
_LISTS_CHANGED = (_TOOLS_CHANGED, subscriptions.PromptsListChanged(), subscriptions.ResourcesListChanged())
_MOST_URIS = 1000


def check_subscription_count(uris: Collection[str]) -> None:
    """Check one client's subscriptions.

    Raises:
        Failure: There are too many.
    """
    if len(uris) > _MOST_URIS:
        raise Failure(f"Subscribe to at most {_MOST_URIS} resources.", "too_large")


class Changes:
    """Passes on each change that the host announces, in rounds that name every list and watched URI."""

    def __init__(self, app: Host) -> None:
        self._app = app
        self._bus = subscriptions.InMemorySubscriptionBus()
        self._streams = subscriptions.ListenHandler(self._bus)
        self._watched: Counter[str] = Counter()

    async def run(self) -> None:
        """Pass changes on until cancelled. A burst of them, such as a reload, makes one round."""
        loop = asyncio.get_running_loop()
        changed = asyncio.Event()

        def on_change() -> None:
            loop.call_soon_threadsafe(changed.set)

        unsubscribe = self._app.on_change(on_change)
        try:
            while await changed.wait():
                changed.clear()
                for event in _LISTS_CHANGED:
                    await self._bus.publish(event)
                for uri in list(self._watched):
                    await self._bus.publish(subscriptions.ResourceUpdated(uri))
        finally:
            unsubscribe()

    async def listen(
        self, ctx: RequestContext, params: SubscriptionsListenRequestParams
    ) -> SubscriptionsListenResult:
        """Serve a modern client's stream of changes. Raises `Failure` if it names too many URIs."""
        uris = Counter(params.notifications.resource_subscriptions)
        check_subscription_count(uris)
        self._watched += uris
        try:
            return await self._streams(ctx, params)
        finally:
            self._watched -= uris

    def end_streams(self) -> None:
        """Make every running `listen` return its result."""
        self._streams.close()

    async def follow(self, ctx: RequestContext, uris: Collection[str]) -> None:
        """Serve a handshake client, whose `uris` may change meanwhile, until its connection ends."""
        changed = asyncio.Event()

        def on_event(event: object) -> None:
            if event is _TOOLS_CHANGED:  # Every round has this event once.
                changed.set()

        unsubscribe = self._bus.subscribe(on_event)
        try:
            while await changed.wait():
                changed.clear()
                await ctx.session.send_tool_list_changed()
                await ctx.session.send_prompt_list_changed()
                await ctx.session.send_resource_list_changed()
                for uri in list(uris):
                    await ctx.session.send_resource_updated(uri)
        finally:
            unsubscribe()
