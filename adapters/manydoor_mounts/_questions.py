"""Forwards a server's questions to the caller whose call it is serving."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import mcp_types as mcp

from manydoor import Context, Failure

_own_call: ContextVar[Context | None] = ContextVar("own_call", default=None)


class Questions:
    """The calls that are in flight in one session, of the mount `name`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._calls: list[Context] = []

    @contextmanager
    def serving(self, context: Context | None) -> Iterator[None]:
        """A block that makes the requests of one call."""
        if context is None:
            yield
            return
        self._calls.append(context)
        token = _own_call.set(context)
        try:
            yield
        finally:
            _own_call.reset(token)
            self._calls.remove(context)

    async def elicit(self, context: object, params: mcp.ElicitRequestParams) -> mcp.ElicitResult:
        """The SDK's callback. Whatever nobody answers is cancelled, and the caller is told why."""
        call = self._asked_call()
        # Only forms are forwarded, since a page would open on this machine and not on the caller's.
        if call is None or not isinstance(params, mcp.ElicitRequestFormParams):
            return mcp.ElicitResult(action="cancel")
        try:
            schema: dict[str, Any] = dict(params.requested_schema)
            fields = await call.ask(f"The mount {self._name} asks: {params.message}", schema)
            return mcp.ElicitResult(action="accept", content=fields)
        except Exception as error:
            reason = error.message if isinstance(error, Failure) else "Its form cannot be shown."
            call.log(f"A question of the mount {self._name} went unanswered. {reason}", "warning")
            return mcp.ElicitResult(action="cancel")

    def _asked_call(self) -> Context | None:
        """In the handshake era a question names no call, so it is put only if one caller has them all."""
        if own := _own_call.get():
            return own
        if len({call.caller.name for call in self._calls}) == 1:
            return self._calls[-1]
        for call in self._calls:
            call.log(f"The mount {self._name} asked something while it served several callers.", "warning")
        return None
