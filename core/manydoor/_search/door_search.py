"""The `ToolSearch` of one door."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from manydoor._calls.view import DoorView
from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.errors import Failure, Unknown
from manydoor._model.patterns import matches
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind, Spec
from manydoor._search.instructions import split_instructions
from manydoor._search.specs import (
    CALLING_TOOLS,
    NAMES,
    SEARCH,
    SEARCH_SPEC,
    calling_tool_for,
    is_for_a_model,
    specs_in_place_of,
)

if TYPE_CHECKING:
    from manydoor._search.finder import Finder

Request = Callable[[Kind, str, Mapping[str, Any], Channel], Awaitable[Reply]]

_ALWAYS_LISTED = ("skills_*", "project_*")  # Manydoor's own tools, which belong to no plugin.


class DoorSearch:
    """Lists and calls under the policy of `view`. `ToolSearch` documents its methods.

    Args:
        view: What the door may use.
        request: The door's `Gateway.request`.
    """

    def __init__(self, view: DoorView, request: Request) -> None:
        self._view = view
        self._request = request

    def listed(self, tools: Sequence[Spec]) -> list[Spec]:
        """What to list for a caller who may use `tools`."""
        kept = [*_ALWAYS_LISTED, *self._view.policy.config.always_list]
        searched = [spec for spec in tools if is_for_a_model(spec) and not matches(spec.name, _ALWAYS_LISTED)]
        named = {spec.name for spec in tools if matches(spec.name, kept, spec.tags)}
        # A host shows only a listed tool's view, and lets that call only what is listed.
        with_views = {spec.plugin for spec in tools if spec.view and spec.name in named}
        shown = [
            spec for spec in tools if spec.name in named or (spec.is_for_views and spec.plugin in with_views)
        ]
        return [*specs_in_place_of(searched), *(spec for spec in shown if spec.name not in NAMES)]

    def instructions(self, caller: Caller = LOCAL) -> str:
        """How to search, and as many trusted plugins' instructions as fit."""
        return split_instructions(self._view.trusted_plugins(caller))[0]

    def target(self, name: str, arguments: object) -> str | None:
        """The name of the catalog's tool that `request` would run, if any."""
        if name not in NAMES:
            return name
        called = arguments.get("name") if name != SEARCH and isinstance(arguments, Mapping) else None
        return called if isinstance(called, str) else None

    async def request(self, name: str, arguments: Mapping[str, Any], channel: Channel = SILENT) -> Reply:
        """Call a tool. Raises `Failure`, or a `Deferred` from `channel.ask`."""
        if name == SEARCH:
            return await self._search(arguments, channel)
        if name in CALLING_TOOLS:
            return await self._call(name, arguments, channel)
        return await self._request("tool", name, arguments, channel)

    async def _search(self, arguments: Mapping[str, Any], channel: Channel) -> Reply:
        """A search is a listing, so no hook wraps it. It is recorded as a call is."""
        from manydoor._calls.record import CallRecord

        record = CallRecord(self._view, "tool", SEARCH, channel)
        record.spec, record.arguments = SEARCH_SPEC, arguments
        outcome = "cancelled"
        try:
            reply = await self._view.services.runtime.in_thread(self._finder.find, arguments, channel.caller)
            outcome = "ok"
            return reply
        except Exception as error:
            outcome = error.code if isinstance(error, Failure) else "internal"
            raise
        finally:
            record.finish(outcome)

    async def _call(self, calling_tool: str, envelope: Mapping[str, Any], channel: Channel) -> Reply:
        """Take the real call out of its envelope. From then on, it is that call.

        Raises:
            Failure: The envelope is wrong, or the call failed.
        """
        from manydoor._calls.record import CallRecord
        from manydoor._search.envelope import open_envelope

        try:
            name, arguments = await open_envelope(envelope, self._view)
        except Failure as failure:
            # The arguments are left out, since nothing says which of them are typed as secrets.
            CallRecord(self._view, "tool", calling_tool, channel).finish(failure.code)
            raise
        channel = channel._replace(check=partial(_check_marks, calling_tool))
        try:
            return await self._request("tool", name, arguments, channel)
        except Unknown as unknown:
            # A door takes `Unknown` to mean that the calling tool is unknown, and would not show the model.
            if name == SEARCH:
                raise Failure(f"Call {name} itself, not through {calling_tool}.", unknown.code) from None
            raise Failure(f"{unknown.message} Here, {SEARCH} lists them.", unknown.code) from None

    @cached_property
    def _finder(self) -> "Finder":
        from manydoor._search.finder import Finder

        return Finder(self._view)


def _check_marks(calling_tool: str, spec: Spec) -> None:
    """Keep a calling tool's marks true, since a client may let it run unasked because of them.

    Raises:
        Failure: Another calling tool has the marks of `spec`, or it is meant for views alone.
    """
    if not is_for_a_model(spec):
        raise Failure(f"Only a view may call {spec.name}.", "permission_denied")
    needed = calling_tool_for(spec)
    if needed != calling_tool:
        message = f"{calling_tool} is not for {spec.name}, which did not run. Call it with {needed}."
        raise Failure(message, "invalid_argument")
