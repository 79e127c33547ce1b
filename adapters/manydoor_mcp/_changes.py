"""Tells clients of both eras that a resource's data changed, or that the plugins did, and with them all."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from mcp.server import subscriptions
from mcp_types import SubscriptionsListenRequestParams, SubscriptionsListenResult

from manydoor import Caller, Failure, Gateway
from manydoor.doors import ResourceWatch
from manydoor_mcp._requests import RequestContext, caller_of

_TOOLS_CHANGED = subscriptions.ToolsListChanged()
_LISTS_CHANGED = (_TOOLS_CHANGED, subscriptions.PromptsListChanged(), subscriptions.ResourcesListChanged())
_MOST_URIS = 1000
_POLL_SECONDS = 0.1


def check_subscription_count(uris: Collection[str]) -> None:
    """Check one client's subscriptions.

    Raises:
        Failure: There are too many.
    """
    if len(uris) > _MOST_URIS:
        raise Failure(f"Subscribe to at most {_MOST_URIS} resources.", "too_large")


class Changes:
    """Passes on each change that the host or a plugin announces."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._bus = subscriptions.InMemorySubscriptionBus()
        self._streams = subscriptions.ListenHandler(self._bus)
        self._watch = ResourceWatch(gateway.app.config.root)
        self._wake = asyncio.Event()

    async def run(self) -> None:
        """Pass changes on until cancelled. A burst of them, such as a reload, makes one round."""
        loop = asyncio.get_running_loop()
        lists_changed = False

        def on_change() -> None:
            nonlocal lists_changed
            lists_changed = True
            loop.call_soon_threadsafe(self._wake.set)

        unsubscribe = self._gateway.app.on_change(on_change)
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS if self._watch.uris else None):
                        await self._wake.wait()
                self._wake.clear()
                uris = self._watch.changed() if self._watch.uris else []
                if lists_changed:
                    lists_changed, uris = False, list(self._watch.uris)
                    for event in _LISTS_CHANGED:
                        await self._bus.publish(event)
                for uri in uris:
                    await self._bus.publish(subscriptions.ResourceUpdated(uri))
        finally:
            unsubscribe()

    def watch(self, uris: Collection[str]) -> None:
        """Count a subscription to each of `uris`."""
        self._watch.add(uris)
        self._wake.set()

    def unwatch(self, uris: Collection[str]) -> None:
        """Take back what `watch` counted."""
        self._watch.remove(uris)

    async def listen(
        self, ctx: RequestContext, params: SubscriptionsListenRequestParams
    ) -> SubscriptionsListenResult:
        """Serve a modern client's stream of changes. Raises `Failure` if it names too many URIs."""
        uris = list(dict.fromkeys(params.notifications.resource_subscriptions or ()))
        check_subscription_count(uris)
        if uris:
            uris = await self._gateway.app.in_thread(self._not_refused, uris, caller_of(ctx))
            params.notifications.resource_subscriptions = uris
        self.watch(uris)
        try:
            return await self._streams(ctx, params)
        finally:
            self.unwatch(uris)

    def end_streams(self) -> None:
        """Make every running `listen` return its result."""
        self._streams.close()

    async def follow(self, ctx: RequestContext, uris: Collection[str]) -> None:
        """Serve a handshake client, whose `uris` may change meanwhile, until its connection ends."""
        news: dict[object, None] = {}
        has_news = asyncio.Event()

        def on_event(event: object) -> None:
            is_own = isinstance(event, subscriptions.ResourceUpdated) and event.uri in uris
            if is_own or event is _TOOLS_CHANGED:  # Every round of the lists has this event once.
                news[event] = None
                has_news.set()

        unsubscribe = self._bus.subscribe(on_event)
        try:
            while await has_news.wait():
                has_news.clear()
                events = list(news)
                news.clear()
                for event in events:
                    if isinstance(event, subscriptions.ResourceUpdated):
                        await ctx.session.send_resource_updated(event.uri)
                    else:
                        await ctx.session.send_tool_list_changed()
                        await ctx.session.send_prompt_list_changed()
                        await ctx.session.send_resource_list_changed()
        finally:
            unsubscribe()

    def _not_refused(self, uris: list[str], caller: Caller) -> list[str]:
        """Who may not read a resource may not learn when it changes. One that is missing may yet come."""
        allowed = []
        for uri in uris:
            try:
                self._gateway.spec("resource", uri, caller)
            except Failure as failure:
                if failure.code == "permission_denied":
                    continue
            allowed.append(uri)
        return allowed
