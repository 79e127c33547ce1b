"""Keeps results within `limits.bytes_in_flight`, though nobody knows their size until they exist.

A result is counted in the moment when its function returns. If it is large, later calls like it wait for room
before they run. Only the calls that were running already can overshoot, and the budget's backlog bounds that.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import is_dataclass
from itertools import islice
from typing import Any, NamedTuple

from manydoor._model.budget import LARGE_BYTES, Hold
from manydoor._model.content import Content
from manydoor._model.errors import Failure
from manydoor._model.spec import Spec
from manydoor._schema.results import Encoded

_SCALARS = frozenset({int, float, bool, type(None)})
_SCALAR_BYTES = 8
_MOST_VALUES_SAMPLED = 64
_ITEMS_SAMPLED = 2  # The items of a list are alike, unlike the fields of an object.
NOT_STARTED = object()
"""Stands in for the result of a function that must wait for room, and then be started again."""
DROPPED = object()
"""Stands in for a result that there was no room to keep."""


class LargeResult(NamedTuple):
    """The latest large result of a function."""

    size: int
    arguments: Mapping[str, Any] | None
    """What it was called with, unless that was large too."""


class Meter:
    """Counts the result of one call.

    Args:
        hold: The room of the call's request.
        spec: What is called.
        arguments: The arguments as the caller sent them.
        history: The large results of all functions, by name. This call's is put there.
    """

    has_large_result = False
    """Whether `count` took the result for a large one, which must then be given to `settle`."""
    _result_bytes = 0

    def __init__(
        self, hold: Hold, spec: Spec, arguments: Mapping[str, Any], history: dict[str, LargeResult]
    ) -> None:
        hold.is_claimed = True
        self._hold = hold
        self._spec = spec
        self._request_bytes = hold.size
        self._arguments = None if hold.size else arguments
        self._history = history

    async def wait_to_start(self) -> None:
        """Wait for room if a large result is likely. Raises `Failure` if none comes free."""
        if size := self._room_needed():
            await self._hold.reserve(size, is_reply=True)

    def must_wait(self) -> bool:
        """Whether a large result has become likely while the call was queued. Ask just before it starts."""
        return bool(self._history and self._room_needed())

    async def call_async(self, function: Callable[[], Awaitable[Any]]) -> Any:
        """Call an async function in its task and count its result, unless it must wait. Raises as it does."""
        return NOT_STARTED if self.must_wait() else self.count(await function())

    async def settle(self, result: Any) -> None:
        """Wait for room for a large result that `count` returned. Raises `Failure` if there is none."""
        if result is DROPPED:
            raise self._loss()
        if not isinstance(result, Encoded):
            await self._wait_to_reply()  # Before it is encoded, which takes as much memory again.

    def count(self, result: Any) -> Any:
        """Count a result by an estimate, on any thread. Returns it, or `DROPPED` if it cannot be kept."""
        if type(result) in _SCALARS:
            return result
        size = _estimate(result)
        self.has_large_result = size > LARGE_BYTES
        return DROPPED if self.has_large_result and not self._can_keep(size) else result

    def count_encoded(self, encoded: Encoded) -> bool:
        """Count the result's true size, and return whether `take_room` has anything to do.

        Raises:
            Failure: There is no room to keep it.
        """
        size = len(encoded.json or encoded.value)
        for block in encoded.content:
            size += sum(map(len, block.values()))
        if size > LARGE_BYTES:
            if not self._can_keep(size):
                raise self._loss()
            return True
        self._result_bytes = size
        latest = self._history.get(self._spec.name)
        if latest and latest.arguments == self._arguments:
            del self._history[self._spec.name]
        return self._hold.size > 0

    async def take_room(self) -> None:
        """Hold exactly the room that the request or its reply needs. Raises `Failure` if there is none."""
        await self._wait_to_reply()
        self._hold.resize(max(self._request_bytes, self._result_bytes))

    def _room_needed(self) -> int:
        """The size that the result is likely to have, if the call must wait for that much room, or else 0."""
        latest = self._history.get(self._spec.name)
        hold = self._hold
        if latest is None or hold.is_reply or hold.is_closed or latest.size <= hold.size:
            return 0
        # Other arguments may give a small result, which is presumed unless memory is short.
        is_likely = latest.arguments == self._arguments or hold.budget.is_overdrawn
        return latest.size if is_likely else 0

    def _can_keep(self, size: int) -> bool:
        """Note a large result's size, and put it in the backlog if there is a place for it."""
        # The encoder refuses a larger one.
        size = self._result_bytes = min(size, self._hold.budget.limits.message_bytes)
        if size > max(self._request_bytes, LARGE_BYTES):
            self._history[self._spec.name] = LargeResult(size, self._arguments)
        return self._hold.join_backlog(size)

    async def _wait_to_reply(self) -> None:
        # `unavailable` invites a retry, which would make the same changes again.
        await self._hold.reserve(self._result_bytes, is_reply=True, may_refuse=not self._spec.writes)

    def _loss(self) -> Failure:
        if not self._spec.writes:
            return self._hold.budget.refusal()
        return Failure(
            f"{self._spec.name} ran and its changes stand, but there was no room to keep its result. "
            "Make fewer such calls at once, or raise limits.bytes_in_flight.",
            "too_large",
        )


def _estimate(value: Any, samples: int = _MOST_VALUES_SAMPLED) -> int:
    """About how long a result is as JSON, judged by a few of its values. A lazy one is left unread."""
    kind = type(value)
    if kind in _SCALARS:
        return _SCALAR_BYTES
    if kind is str or kind is bytes:
        return len(value)
    if kind is list or kind is tuple:
        members = value
        samples_here = min(samples, _ITEMS_SAMPLED)
    elif kind is dict:
        members = value.values()
        samples_here = samples
    elif issubclass(kind, Content) or hasattr(kind, "__pydantic_fields__") or is_dataclass(kind):
        members = getattr(value, "__dict__", {}).values()
        samples_here = samples
    else:
        return _SCALAR_BYTES
    sampled = list(islice(members, samples_here))
    if not sampled:
        return _SCALAR_BYTES
    sampled_bytes = sum(_estimate(member, (samples - 1) // len(sampled)) for member in sampled)
    return sampled_bytes * len(members) // len(sampled)
