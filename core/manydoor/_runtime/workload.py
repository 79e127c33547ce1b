"""`Workload`: one request's share of the lanes, and of the memory that parsed requests take."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar, Token
from typing import Any, Self, TypeVar

from manydoor._model.config import Limits
from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.weight import AS_JSON, HUGE, LARGE, has_neighbours, weight_of
from manydoor._runtime import lanes
from manydoor._runtime.threads import Outcome, settle

T = TypeVar("T")

current_workload: ContextVar["Workload | None"] = ContextVar("current_workload", default=None)

_MOST_EXPANSION = 32  # Two bytes of text can make an empty list, which takes this many times as much.
_ROOM_PER_BYTE_IN_FLIGHT = 2

_closing: set["asyncio.Task[None]"] = set()


class Workload:
    """Keeps the large steps of one request off the event loop. Small ones run at once, where they are.

        with Workload(limits) as workload:
            arguments = await workload.read(body, parse_json, limits)
            reply = await gateway.request("tool", name, arguments)
            body = await workload.write(reply, lambda reply: reply.json.encode())

    A call that is made in the block joins it. When the block ends, the large values are freed gradually.
    """

    is_open = True
    """False once the block has ended."""
    _token: "Token[Workload | None]"

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._kept: list[Any] = []

    def __enter__(self) -> Self:
        self._token = current_workload.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.is_open = False
        current_workload.reset(self._token)
        if self._kept:
            if isinstance(error, (Failure, asyncio.CancelledError)):
                forget_tracebacks(error)
            # The task starts after the present one has let go of its own references.
            task = asyncio.get_running_loop().create_task(self._free(), context=Context())
            _closing.add(task)
            task.add_done_callback(_closing.discard)
        elif self in _room.weights:
            _room.resize(self, 0)

    @staticmethod
    def is_large(message: Any) -> bool:
        """Whether bytes, JSON data or a `Reply` is too large to be handled on the event loop."""
        if type(message) is bytes:
            return len(message) > LARGE
        if isinstance(message, Reply):
            return weight_of_result(message.value, message.encoded, message.content) > LARGE
        return weight_of(message, LARGE, AS_JSON) > LARGE

    async def read(self, raw: bytes, decode: Callable[..., T], /, *arguments: Any) -> T:
        """Return `decode(raw, *arguments)`. A large request first waits until there is memory for it.

        Raises:
            Failure: `unavailable`, if none comes free within `limits.queue_seconds`.
            Exception: Whatever `decode` raises.
        """
        if len(raw) <= LARGE or not has_neighbours.get():
            return decode(raw, *arguments)
        most = len(raw) * _MOST_EXPANSION
        await _room.enter(self, most, self._limits)

        def decode_and_weigh() -> tuple[T, int]:
            value = decode(raw, *arguments)
            return value, weight_of(value, min(most, _capacity(self._limits)))

        value, weight = await self.run(len(raw), decode_and_weigh)
        _room.resize(self, max(weight, len(raw)))
        return value

    async def write(self, reply: Reply, encode: Callable[..., T], /, *arguments: Any) -> T:
        """Return `encode(reply, *arguments)`. Raises what that raises."""
        weight = weight_of_result(reply.value, reply.encoded, reply.content)
        if weight <= LARGE:
            return encode(reply, *arguments)
        return await self.run(weight, encode, reply, *arguments)

    async def run(self, weight: int, function: Callable[..., T], /, *arguments: Any) -> T:
        """Return `function(*arguments)`, which only computes, on about `weight` bytes. Raises as it does."""
        if weight <= LARGE:
            return function(*arguments)
        if weight <= HUGE:
            return await run_by_weight(weight, function, *arguments)
        self.keep(arguments)
        result = await run_by_weight(weight, function, *arguments)
        self.keep(result)
        return result

    def keep(self, value: Any) -> None:
        """Hold a large value until the block ends, so that it is freed gradually. Safe on any thread."""
        if self.is_open and has_neighbours.get():
            self._kept.append(value)

    async def _free(self) -> None:
        try:
            await lanes.run_in_lane(HUGE + 1, lanes.free, self._kept)
        finally:
            _room.resize(self, 0)


async def offload(value: Any, function: Callable[..., T], /, *arguments: Any) -> T:
    """Return `function(*arguments)`, which only computes on `value`: in a lane, if `value` is large.

    Raises what `function` raises.
    """
    workload = current_workload.get()
    weight = weight_of(value, HUGE)
    if workload:
        return await workload.run(weight, function, *arguments)
    return await run_by_weight(weight, function, *arguments)


async def run_by_weight(weight: int, function: Callable[..., T], /, *arguments: Any) -> T:
    """Like `Workload.run`, but it keeps nothing until the request ends, so a stream's memory stays flat."""
    if weight <= LARGE or not has_neighbours.get():
        return function(*arguments)
    return await lanes.run_in_lane(weight, function, *arguments)


def forget_tracebacks(error: BaseException | None) -> None:
    """Let go of the frames that an error and its causes hold, and of the large values in those."""
    while error is not None and error.__traceback__ is not None:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__


def weight_of_result(value: Any, text: str | None, content: tuple[Any, ...]) -> int:
    """The weight of an encoded result, whose JSON `text` may be at hand."""
    weight = len(text) if text else weight_of(value, HUGE)
    return weight + weight_of(content, HUGE) if content else weight


def _capacity(limits: Limits) -> int:
    return _ROOM_PER_BYTE_IN_FLIGHT * limits.bytes_in_flight


class _Room:
    """The memory that large requests take once they are parsed. Any event loop of the process may use it.

    A request enters while the others leave any room at all, so that the largest is never kept out for ever.
    """

    def __init__(self) -> None:
        self.weights: dict[Workload, int] = {}
        self._waiting: dict[Workload, tuple[int, int, Outcome]] = {}
        self._lock = threading.Lock()

    async def enter(self, workload: Workload, weight: int, limits: Limits) -> None:
        admitted: Outcome = asyncio.get_running_loop().create_future()
        with self._lock:
            self._waiting[workload] = (weight, _capacity(limits), admitted)
            self._admit()
        try:
            async with asyncio.timeout(limits.queue_seconds):
                await admitted
        except TimeoutError:
            message = "Large requests fill the memory. Try again later, or raise limits.bytes_in_flight."
            raise Failure(message, "unavailable") from None
        finally:
            with self._lock:
                self._waiting.pop(workload, None)

    def resize(self, workload: Workload, weight: int) -> None:
        with self._lock:
            self.weights.pop(workload, None)
            if weight:
                self.weights[workload] = weight
            self._admit()

    def _admit(self) -> None:
        for workload, (weight, capacity, admitted) in list(self._waiting.items()):
            if not self._has_room(weight, capacity):
                continue
            del self._waiting[workload]
            self.weights[workload] = weight
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                admitted.get_loop().call_soon_threadsafe(settle, admitted, None, None)

    def _has_room(self, weight: int, capacity: int) -> bool:
        if sum(self.weights.values()) < capacity:
            return True
        # Requests of a moderate size have a share of their own, which a huge one cannot take from them.
        share = capacity // 4
        return weight <= share and sum(held for held in self.weights.values() if held <= share) < share


_room = _Room()
