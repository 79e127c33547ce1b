"""Answers a client's first requests from `Memory` while the SDK loads, which is most of a launch."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from pydantic_core import to_json

from manydoor import Caller, Failure, Gateway, parse_json
from manydoor.doors import LARGE_BYTES, Overlong
from manydoor_mcp._lists import listing
from manydoor_mcp._loading import load_sdk
from manydoor_mcp._memory import INITIALIZED, Memory
from manydoor_mcp._pipes import Output
from manydoor_mcp._results import Json

Line = bytes | Overlong

_MEMBERS = {"jsonrpc", "id", "method", "params"}
# Loading competes for the interpreter, so it starts only once the client pauses or needs the SDK.
_PAUSE_SECONDS = 0.1
# A listing that waits for a slow import must not hold up the messages behind it.
_LISTING_SECONDS = 2


class Message(NamedTuple):
    """A request, or with no `id` a notification."""

    method: str
    params: Json | None
    id: int | str | None


class Opening:
    """The start of a connection, up to the first message that is not remembered or until the SDK is in."""

    def __init__(self, gateway: Gateway, lines: AsyncIterator[Line], output: Output) -> None:
        self._gateway = gateway
        self._app = gateway.app
        self._lines = lines
        self._output = output
        self._next_line: asyncio.Future[Line | None] = asyncio.ensure_future(anext(lines, None))
        self._loading: asyncio.Task[None] | None = None
        self._has_missed_change = False
        self._stop_watching = self._app.on_change(self._note_change)
        self.memory = Memory(self._app)
        self.handled: list[Message] = []
        """What the SDK has not seen, and needs in order to reach the state that the client assumes."""

    async def run(self) -> bool:
        """Answer what is remembered, and load the SDK. Returns False if the input ended before that."""
        while await self._line_comes_first():
            line = self._next_line.result()
            if line is None:
                return False
            if not await self._handle(line):
                break
            self._next_line = asyncio.ensure_future(anext(self._lines, None))
        await self._load()
        return True

    def skip(self) -> None:
        """In place of `run`: load the SDK before anything else can run, and remember nothing."""
        self.memory.end()
        load_sdk()

    async def remaining_lines(self) -> AsyncIterator[Line]:
        """The lines that were not handled. Read them once the SDK has seen those that were."""
        self._stop_watching()
        if self._has_missed_change:
            self._app.changed()
        if first := await self._next_line:
            yield first
            async for line in self._lines:
                yield line

    def close(self) -> None:
        """Stop reading and waiting."""
        self._next_line.cancel()
        if self._loading:
            self._loading.cancel()

    async def _line_comes_first(self) -> bool:
        """Wait for the next line or for the SDK."""
        if not self._loading:
            # Until the first line, nothing says whether its listing will import the SDK too.
            await asyncio.wait([self._next_line], timeout=_PAUSE_SECONDS if self.handled else None)
            if self._next_line.done():
                return True
        loading = self._load()
        either: list[asyncio.Future[Any]] = [self._next_line, loading]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return not loading.done()

    async def _handle(self, line: Line) -> bool:
        """Deal with a line, or return False to leave it to the SDK."""
        message = self._read(line)
        file = self.memory.file_for(message.method, message.params) if message else None
        if message is None or file is None:
            return False
        if message.id is not None:
            answer = self.memory.recall(file)
            if answer is None:
                return False
            current = await self._listing(message)
            if current is None or not answer.is_for(current):
                return False
            self._output.write(
                b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (to_json(message.id), answer.result)
            )
        self.memory.follow(message.method, message.params)
        self.handled.append(message)
        return True

    def _read(self, line: Line) -> Message | None:
        """The message, if it has the most usual form. Any other is for the SDK to judge."""
        if isinstance(line, Overlong) or len(line) > LARGE_BYTES:
            return None
        try:
            members = parse_json(line, self._app.config.limits)
        except Failure:
            return None
        if not isinstance(members, dict) or members.keys() - _MEMBERS or members.get("jsonrpc") != "2.0":
            return None
        message = Message(members.get("method", ""), members.get("params"), members.get("id"))
        is_notification = message.method == INITIALIZED
        has_usual_id = "id" not in members if is_notification else type(message.id) in (int, str)
        return message if has_usual_id and isinstance(members.get("params", {}), dict) else None

    async def _listing(self, request: Message) -> Json | None:
        cursor = (request.params or {}).get("cursor")
        try:
            async with asyncio.timeout(_LISTING_SECONDS):
                return await self._app.in_thread(listing, self._gateway, request.method, Caller(), cursor)
        except Exception:  # The SDK's handler will meet it again, and report it.
            return None

    def _note_change(self) -> None:
        if any(message.method == INITIALIZED for message in self.handled):
            self._has_missed_change = True

    def _load(self) -> asyncio.Task[None]:
        self._loading = self._loading or asyncio.create_task(self._app.in_thread(load_sdk))
        return self._loading
