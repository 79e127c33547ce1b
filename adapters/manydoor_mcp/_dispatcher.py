"""JSON-RPC over lines, as the SDK's `Dispatcher`.

The SDK's own drops what it cannot parse, abandons running calls at the end of input, and spends more on
task groups and streams than a small call costs.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from functools import cached_property, partial
from itertools import count
from typing import Any

import anyio
from mcp.server.runner import modern_error_data
from mcp.shared.dispatcher import CallOptions, OnNotify, OnRequest, as_request_id
from mcp.shared.exceptions import MCPError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params, progress_token_from_params
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, INVALID_REQUEST, JSONRPCNotification, JSONRPCRequest, RequestId
from mcp_types.methods import INPUT_REQUIRED_METHODS as CALLS
from pydantic import ValidationError
from pydantic_core import to_json

from manydoor import Failure
from manydoor.doors import Limits, Overlong
from manydoor_mcp._pipes import Output
from manydoor_mcp._results import rpc_error
from manydoor_mcp._unreadable import Unreadable, read_message

Params = Mapping[str, Any] | None
Task = asyncio.Task[None]

_MOST_LOOKUPS = 64
_LONG_TEXT = 50_000


class Dispatcher:
    def __init__(self, output: Output, limits: Limits) -> None:
        self._output = output
        self._limits = limits
        self._ids = count(1)
        self._asked: dict[RequestId | None, asyncio.Future[dict[str, Any]]] = {}
        self._by_id: dict[RequestId | None, Task] = {}
        self.calls: set[Task] = set()
        self._lookups: set[Task] = set()
        self._call_ended = asyncio.Event()
        self._stalled = self._ended = False
        self._handling: set[Task] = set()
        self.answering: set[Task] = set()

    async def run(
        self, lines: AsyncIterator[bytes | Overlong], on_request: OnRequest, on_notify: OnNotify
    ) -> None:
        """Start work on each line. Requests are still `answering` when this returns."""
        try:
            async for line in lines:
                if self._output.full:
                    await self._output.emptied.wait()
                message = self._read(line)
                if isinstance(message, JSONRPCRequest):
                    if message.method in CALLS and len(self.calls) >= self._limits.calls:
                        await self._wait_for_room()
                    elif len(self._lookups) >= _MOST_LOOKUPS:
                        await asyncio.wait(self._lookups, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                    task = self._start(message, on_request)
                    if message.method == "initialize":  # What is piped in behind it depends on it.
                        await asyncio.wait([task])
                elif message and message.method == "notifications/cancelled":
                    if running := self._by_id.get(cancelled_request_id_from_params(message.params)):
                        running.cancel()
                elif message:
                    handling = on_notify(Exchange(self, None, None), message.method, message.params)
                    self._handling.add(task := asyncio.ensure_future(handling))
                    task.add_done_callback(self._handling.discard)
        finally:
            self._ended = True
            for answer in self._asked.values():
                if not answer.done():
                    answer.set_result({})

    def close(self) -> None:
        """Give up on what is still unanswered, and say so."""
        error = rpc_error(Failure("The server stopped before it had an answer.", "cancelled")).error
        for request_id, task in self._by_id.items():
            if not (task.done() or task.cancelling()):
                self._send({"jsonrpc": "2.0", "id": request_id, "error": error})
        for task in (*self.answering, *self._handling):
            task.cancel()

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        if self._output.full:
            await self._output.emptied.wait()
        self._send({"jsonrpc": "2.0", "method": method, "params": params or {}})

    async def send_raw_request(
        self, method: str, params: Params, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        if self._ended:
            raise MCPError(CONNECTION_CLOSED, "Connection closed")
        answer = self._asked[request_id := next(self._ids)] = asyncio.get_running_loop().create_future()
        self._send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}})
        try:
            result = (await answer).get("result")
        except asyncio.CancelledError:
            await self.notify("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._asked[request_id]
        if not isinstance(result, dict):
            raise MCPError(CONNECTION_CLOSED, "The client gave no answer")
        return result

    def _read(self, line: bytes | Overlong) -> JSONRPCRequest | JSONRPCNotification | None:
        """Return a request or notification; deal with anything else."""
        try:
            message = read_message(line, self._limits)
        except Unreadable as unreadable:
            self._send(unreadable.reply)
            return None
        members = message if isinstance(message, dict) else {}
        request_id = as_request_id(members.get("id"))
        if "method" not in members and ("result" in members or "error" in members):
            if (answer := self._asked.get(request_id)) and not answer.done():
                answer.set_result(members)
            return None
        try:
            return (JSONRPCRequest if "id" in members else JSONRPCNotification).model_validate(message)
        except ValidationError:
            if "id" not in members and isinstance(members.get("method"), str):
                return None
        error = {"code": INVALID_REQUEST, "message": "Send one JSON-RPC 2.0 request object on each line."}
        self._send({"jsonrpc": "2.0", "id": request_id, "error": error})
        return None

    async def _wait_for_room(self) -> None:
        """Stop reading while calls keep ending. If none does, read on: a cancellation may be next."""
        if not self._stalled:
            self._call_ended.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._limits.grace_seconds):
                    await self._call_ended.wait()
            self._stalled = not self._call_ended.is_set()

    def _start(self, request: JSONRPCRequest, on_request: OnRequest) -> Task:
        task = self._by_id[request.id] = asyncio.create_task(self._answer(request, on_request))
        self.answering.add(task)
        if request.method in CALLS and len(self.calls) < self._limits.calls:
            self.calls.add(task)
        elif request.method != "subscriptions/listen":
            self._lookups.add(task)
        task.add_done_callback(partial(self._finish, request.id))
        return task

    def _finish(self, request_id: RequestId, task: Task) -> None:
        self.answering.remove(task)
        self._lookups.discard(task)
        if self._by_id.get(request_id) is task:
            del self._by_id[request_id]
        if task in self.calls:
            self.calls.remove(task)
            self._stalled = False
            self._call_ended.set()

    async def _answer(self, request: JSONRPCRequest, on_request: OnRequest) -> None:
        reply = {"jsonrpc": "2.0", "id": request.id}
        try:
            result = await on_request(
                Exchange(self, request.id, request.params), request.method, request.params
            )
            self._send(reply | {"result": result})
        except Exception as error:
            self._send(reply | {"error": modern_error_data(error).model_dump(exclude_none=True)})

    def _send(self, message: dict[str, Any] | None) -> None:
        if message:
            self._output.write(_encoded(message))


def _encoded(message: dict[str, Any]) -> bytes:
    """A string result is sent twice, as text and as structure. Escape a long one only once."""
    result = message.get("result", {})
    text = result.get("structuredContent", {}).get("result")
    if type(text) is not str or len(text) < _LONG_TEXT or result["content"][0]["text"] != text:
        return to_json(message)
    mark = result["content"][0]["text"] = result["structuredContent"]["result"] = os.urandom(16).hex()
    return to_json(text).join(to_json(message).split(to_json(mark)))


class Exchange:
    """The SDK's `DispatchContext` for one message."""

    transport = TransportContext(kind="stdio", can_send_request=True)
    can_send_request = True
    message_metadata = None

    def __init__(self, dispatcher: Dispatcher, request_id: RequestId | None, params: Params) -> None:
        self.request_id = request_id
        self.notify, self.send_raw_request = dispatcher.notify, dispatcher.send_raw_request
        self._params = params

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        """Never set, since a cancellation interrupts the task instead."""
        return anyio.Event()

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        token = progress_token_from_params(self._params)
        report = {"progressToken": token, "progress": progress, "total": total, "message": message}
        await self.notify("notifications/progress", {k: v for k, v in report.items() if v is not None})
