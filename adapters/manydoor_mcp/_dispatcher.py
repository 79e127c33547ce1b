"""JSON-RPC over lines, as the SDK's `Dispatcher`.

The SDK's own drops what it cannot parse, abandons running calls at the end of input, and spends more on
task groups and streams than a small call costs.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from functools import cached_property, partial
from itertools import count
from typing import Any

import anyio
from mcp.shared.exceptions import MCPError
from mcp_types import CONNECTION_CLOSED, INVALID_REQUEST, JSONRPCNotification, JSONRPCRequest, RequestId
from mcp_types.methods import INPUT_REQUIRED_METHODS as CALL_METHODS
from pydantic import ValidationError

from manydoor import Failure
from manydoor.doors import LARGE_BYTES, Budget, Hold, Overlong, current_hold
from manydoor_mcp._bypass import Bypass, stdio_bypass
from manydoor_mcp._encoding import encode_json
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._pipes import Output
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import (
    CallOptions,
    OnNotify,
    OnRequest,
    Outbound,
    ServerMessageMetadata,
    TransportContext,
    as_request_id,
    cancelled_request_id_from_params,
    modern_error_data,
    progress_token_from_params,
)
from manydoor_mcp._unreadable import Unreadable, outer_members, read_message

Params = Mapping[str, Any] | None
Task = asyncio.Task[None]

_MOST_LOOKUPS = 64
_LOOKUP_WAIT_SECONDS = 1


class Dispatcher:
    """Answers each request in a task of its own, and reads more slowly when too many are running."""

    def __init__(self, output: Output, budget: Budget) -> None:
        self._output = output
        self._budget = budget
        self._limits = budget.limits
        self.answering: set[Task] = set()
        """The task of every request that has no answer yet."""
        self.calls: set[Task] = set()
        """Those that run a capability, up to `limits.calls`."""
        self._lookups: set[Task] = set()
        """The others, such as lists. A stream of changes, which only waits, is in neither set."""
        self._tasks_by_id: dict[RequestId | None, Task] = {}
        self._notification_tasks: set[Task] = set()
        self._own_ids = count(1)
        self._awaited_answers: dict[RequestId | None, asyncio.Future[Json]] = {}
        self._call_ended = asyncio.Event()
        self._calls_are_stalled = False
        self._input_has_ended = False

    async def run(
        self, lines: AsyncIterator[bytes | Overlong], on_request: OnRequest, on_notify: OnNotify
    ) -> None:
        """Start work on each line. Requests are still `answering` when this returns."""
        try:
            async for line in lines:
                if self._output.full:
                    await self._output.emptied.wait()
                is_large = isinstance(line, bytes) and Bypass.is_large(line)
                message = await self._skim(line) if is_large else self._read(line)
                if isinstance(message, JSONRPCRequest):
                    if message.method in CALL_METHODS and len(self.calls) >= self._limits.calls:
                        await self._wait_for_a_call()
                    elif len(self._lookups) >= _MOST_LOOKUPS:
                        await self._wait_for_a_lookup()
                    hold = Hold(self._budget, "stdio")
                    if len(line) > LARGE_BYTES and not await self._make_room(message, hold, len(line)):
                        continue
                    task = self._start(message, on_request, hold, line)
                    if message.method == "initialize":  # The requests piped in behind it depend on it.
                        await asyncio.wait([task])
                elif message:
                    self.take_notification(message.method, message.params, on_notify)
        finally:
            self._input_has_ended = True
            for answer in self._awaited_answers.values():
                if not answer.done():
                    answer.set_result({})

    def close(self) -> None:
        """Give up on what is still unanswered, and say so."""
        error = rpc_error(Failure("The server stopped before it had an answer.", "cancelled")).error
        for request_id, task in self._tasks_by_id.items():
            if not (task.done() or task.cancelling()):
                self._send({"jsonrpc": "2.0", "id": request_id, "error": error})
        for task in (*self.answering, *self._notification_tasks):
            task.cancel()

    def take_notification(self, method: str, params: Params, on_notify: OnNotify) -> None:
        """Cancel the request that a notification names, or pass it to `on_notify` in a task of its own."""
        if method == "notifications/cancelled":
            if running := self._tasks_by_id.get(cancelled_request_id_from_params(params)):
                running.cancel()
            return
        task = asyncio.ensure_future(on_notify(Exchange(self, None, None), method, params))
        self._notification_tasks.add(task)
        task.add_done_callback(self._notification_tasks.discard)

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        """Send a notification, once the client has read enough of what came before."""
        if self._output.full:
            await self._output.emptied.wait()
        self._send({"jsonrpc": "2.0", "method": method, "params": params or {}})

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        """Send a request to the client, and return its result.

        Raises:
            MCPError: The client answered with an error, or its input ended first.
            asyncio.CancelledError: The call was cancelled, and the client has been told.
        """
        if self._input_has_ended:
            raise MCPError(CONNECTION_CLOSED, "Connection closed")
        request_id = next(self._own_ids)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._awaited_answers[request_id] = answer
        self._send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}})
        try:
            result = (await answer).get("result")
        except asyncio.CancelledError:
            await self.notify("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._awaited_answers[request_id]
        if not isinstance(result, dict):
            raise MCPError(CONNECTION_CLOSED, "The client gave no answer")
        return result

    def _read(self, line: bytes | Overlong) -> JSONRPCRequest | JSONRPCNotification | None:
        """Return a request or notification. Deliver an answer, and refuse anything else."""
        try:
            message = read_message(line, self._limits)
        except Unreadable as unreadable:
            self._refuse(unreadable)
            return None
        return self._sort(message)

    async def _skim(self, line: Any) -> JSONRPCRequest | JSONRPCNotification | None:
        """As `_read`, for a large line. A call is only recognised, and is parsed in its own task."""
        members = outer_members(Overlong.of(line))
        method, request_id = members.get("method"), as_request_id(members.get("id"))
        if method in CALL_METHODS and request_id is not None:
            return JSONRPCRequest(jsonrpc="2.0", id=request_id, method=method)
        with Bypass(self._limits) as bypass:
            return await self._read_large(line, bypass)

    async def _read_large(self, line: bytes, bypass: Bypass) -> JSONRPCRequest | JSONRPCNotification | None:
        try:
            return self._sort(await bypass.read_large(line, self._limits))
        except Unreadable as unreadable:
            self._refuse(unreadable)
            return None

    def _refuse(self, unreadable: Unreadable) -> None:
        if unreadable.reply:
            self._send(unreadable.reply)

    def _sort(self, message: Any) -> JSONRPCRequest | JSONRPCNotification | None:
        members = message if isinstance(message, dict) else {}
        request_id = as_request_id(members.get("id"))
        is_answer = "method" not in members and ("result" in members or "error" in members)
        if is_answer:
            answer = self._awaited_answers.get(request_id)
            if answer and not answer.done():
                answer.set_result(members)
            return None
        try:
            if "id" in members:
                return JSONRPCRequest.model_validate(message)
            return JSONRPCNotification.model_validate(message)
        except ValidationError:
            is_notification = "id" not in members and isinstance(members.get("method"), str)
            if is_notification:  # Even a malformed one gets no answer.
                return None
        error = {"code": INVALID_REQUEST, "message": "Send one JSON-RPC 2.0 request object on each line."}
        self._send({"jsonrpc": "2.0", "id": request_id, "error": error})
        return None

    async def _wait_for_a_lookup(self) -> None:
        await asyncio.wait(self._lookups, timeout=_LOOKUP_WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)

    async def _wait_for_a_call(self) -> None:
        """Stop reading while calls keep ending. If none does, read on: a cancellation may be next."""
        if not self._calls_are_stalled:
            self._call_ended.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._limits.grace_seconds):
                    await self._call_ended.wait()
            self._calls_are_stalled = not self._call_ended.is_set()

    async def _make_room(self, request: JSONRPCRequest, hold: Hold, size: int) -> bool:
        """Stop reading while large requests pile up. Returns False if this one had to be refused."""
        try:
            if self._budget.is_overdrawn or not hold.join_backlog(size):
                await hold.reserve(size)
        except Failure as failure:
            self._send({"jsonrpc": "2.0", "id": request.id, "error": rpc_error(failure).error})
            return False
        return True

    def _start(self, request: JSONRPCRequest, on_request: OnRequest, hold: Hold, line: Any) -> Task:
        task = asyncio.create_task(self._answer(request, on_request, hold, line))
        self._tasks_by_id[request.id] = task
        self.answering.add(task)
        if request.method in CALL_METHODS and len(self.calls) < self._limits.calls:
            self.calls.add(task)
        elif request.method != "subscriptions/listen":
            self._lookups.add(task)
        task.add_done_callback(partial(self._finish, request.id, hold))
        return task

    def _finish(self, request_id: RequestId, hold: Hold, task: Task) -> None:
        if hold.size:
            self._output.when_emptied(hold.close)
        else:
            hold.close()
        self.answering.remove(task)
        self._lookups.discard(task)
        if self._tasks_by_id.get(request_id) is task:
            del self._tasks_by_id[request_id]
        if task in self.calls:
            self.calls.remove(task)
            self._calls_are_stalled = False
            self._call_ended.set()

    async def _answer(self, request: JSONRPCRequest, on_request: OnRequest, hold: Hold, line: bytes) -> None:
        reply = {"jsonrpc": "2.0", "id": request.id}
        current_hold.set(hold)
        try:
            if len(line) > LARGE_BYTES:
                await hold.reserve(len(line))
            with Bypass(self._limits) as bypass:
                stdio_bypass.set(bypass)
                whole = await self._read_large(line, bypass) if bypass.is_large(line) else request
                if whole is None:  # It has been refused.
                    return
                exchange = Exchange(self, request.id, whole.params)
                response = reply | {"result": await on_request(exchange, whole.method, whole.params)}
                self._output.write(bypass.encode(response))
        except Failure as failure:
            self._send(reply | {"error": rpc_error(failure).error})
        except Exception as error:
            self._send(reply | {"error": modern_error_data(error).model_dump(exclude_none=True)})

    def _send(self, message: Json) -> None:
        self._output.write(encode_json(message))


class Exchange:
    """The SDK's `DispatchContext` for one message."""

    transport = TransportContext(kind="stdio", can_send_request=True)
    can_send_request = True
    message_metadata: ServerMessageMetadata | None = None

    def __init__(self, outbound: Outbound, request_id: RequestId | None, params: Params) -> None:
        self.request_id = request_id
        self.notify = outbound.notify
        self.send_raw_request = outbound.send_raw_request
        self._params = params

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        """Never set, since a cancellation interrupts the task instead."""
        return anyio.Event()

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Report the request's progress, under the token that it came with."""
        token = progress_token_from_params(self._params)
        report = {"progressToken": token, "progress": progress, "total": total, "message": message}
        given = {name: value for name, value in report.items() if value is not None}
        await self.notify("notifications/progress", given)
