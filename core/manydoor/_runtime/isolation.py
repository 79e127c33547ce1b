"""`isolate = true`: runs a plugin's functions in worker processes, one call at a time in each.

The two sides exchange pickled tuples over the worker's standard streams. `hosting/_worker.py` is the other
side. It is sent its set-up, and then:

    ("call", kind, name, arguments, channel, streaming)    The channel holds only the caller and credentials.
    ("answer", key, fields, problem)    The fields of a form, or else why there are none.

It sends:

    ("started", open_states)            The plugin is imported, and the call's state is open.
    ("progress", done, total, message)
    ("log", message, level)
    ("items", items, untrusted)         Some of a generator's items, if the call is streaming.
    ("ask", form)
    ("result", value, untrusted)        This or `failure` ends the call.
    ("failure", message, code)
    ("closing", open_states)            Its input has ended.
    ("closed", losses)                  Its state has closed, apart from the losses.
"""

import asyncio
import contextlib
import io
import logging
import pickle
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manydoor._model.channel import Channel
from manydoor._model.config import Config
from manydoor._model.context import Context
from manydoor._model.errors import Failure
from manydoor._model.form import Form
from manydoor._model.spec import Spec
from manydoor._model.weight import LARGE
from manydoor._runtime.children import end_children, end_group
from manydoor._runtime.closing import Closing
from manydoor._runtime.workload import offload
from manydoor._schema.results import Encoded

if TYPE_CHECKING:
    from manydoor._runtime.streams import ItemBuffer

HEADER_BYTES = 8
"""The size of the length that comes before each message."""

# How long a worker has to leave a cancelled call. One with state gets longer, since killing it loses that.
_CANCEL_SECONDS = 0.3
_CANCEL_SECONDS_WITH_STATE = 2


def frame(*message: Any) -> bytes:
    """Encode one message: its length, then its pickle."""
    stream = _PausingStream()
    pickler = pickle.Pickler(stream)
    # A message is a tree, so no table of its millions of objects is needed to find cycles.
    pickler.fast = True
    pickler.dump(message)
    return stream.tell().to_bytes(HEADER_BYTES) + stream.getvalue()


def _unpickle(body: bytes) -> Any:
    return pickle.loads(body) if len(body) <= LARGE else pickle.load(_PausingStream(body))


class _PausingStream(io.BytesIO):
    """Pickle reads or writes 64 KiB at a time. Since these methods are Python, other threads run between."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)

    def write(self, data: Any, /) -> int:
        return super().write(data)


class _Worker:
    """The parent's end of one worker process."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self.process = process
        self.input = process.stdin
        self.open_states = 0
        self._output = process.stdout
        self._next_size: int | None = None

    async def receive(self) -> Any:
        """Return the next message. A cancel loses only a large one. Raises `IncompleteReadError` last."""
        if self._next_size is None:
            self._next_size = int.from_bytes(await self._output.readexactly(HEADER_BYTES))
        body = await self._output.readexactly(self._next_size)
        self._next_size = None
        return await offload(body, _unpickle, body)

    async def expect(self, kind: str, seconds: float) -> Any:
        """Skip to a message of `kind` and return its value, or None if none comes in time."""
        with contextlib.suppress(TimeoutError, asyncio.IncompleteReadError):
            async with asyncio.timeout(seconds):
                while True:
                    received_kind, value, *_ = await self.receive()
                    if received_kind == kind:
                        return value
        return None

    async def relay(self, form: Form, context: Context) -> None:
        """Put the function's question, and send it the answer."""
        fields = problem = None
        try:
            fields = await context.ask(form.message, form.schema)
        except Failure as failure:
            problem = failure.message
        self.input.write(frame("answer", form.key, fields, problem))

    async def end(self, seconds: float) -> None:
        """Wait that long for the process to exit. Then kill it, and whatever it started."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), seconds)
        if self.process.returncode is None:
            await asyncio.to_thread(end_children, self.process.pid)
            with contextlib.suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()
        end_group(self.process.pid)


class Workers:
    """The worker processes of one plugin."""

    def __init__(self, plugin: str, config: Config, files: list[Path], closing: Closing) -> None:
        self._plugin = plugin
        self._limits = config.limits
        self._closing = closing
        self._setup = frame(config, files, sys.path)
        self._slots = asyncio.Semaphore(config.limits.processes)
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._outdated: set[_Worker] = set()  # Busy workers that must not be used again.
        self._stopping: set[asyncio.Task[None]] = set()

    async def run(
        self,
        spec: Spec,
        arguments: Mapping[str, Any],
        context: Context,
        started: Callable[[], None],
        buffer: "ItemBuffer | None",
    ) -> Any:
        """Make one call. `started` is called once a worker has imported the plugin and opened its state.

        A generator's items go into `buffer`, if there is one.

        Raises:
            Failure: The function failed, its worker died, or no worker came free in time.
        """
        try:
            async with asyncio.timeout(self._limits.queue_seconds):
                await self._slots.acquire()
        except TimeoutError:
            message = f"All workers of {spec.plugin} stayed busy. Try again later, or raise limits.processes."
            raise Failure(message, "unavailable") from None
        try:
            worker = await self._take()
            kind, *details = await self._call(worker, spec, arguments, context, started, buffer)
        finally:
            self._slots.release()
        if kind == "failure":
            raise Failure(*details)
        result, marked_untrusted = details
        context.untrusted |= marked_untrusted
        return result

    async def close(self) -> None:
        """Stop the workers. One that is in a call, as at a reload, stops when that call ends."""
        self._outdated |= self._busy
        while self._idle:
            self._stop_soon(self._idle.pop(), in_call=False)
        if self._stopping:
            await asyncio.wait(self._stopping)

    async def _take(self) -> _Worker:
        """Return an idle worker that is still alive, or else start one."""
        while self._idle:
            worker = self._idle.pop()
            if worker.process.returncode is None:
                return worker
            self._stop_soon(worker, in_call=False)
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-Pm", "manydoor.hosting._worker", stdin=pipe, stdout=pipe, start_new_session=True
        )
        worker = _Worker(process)
        worker.input.write(self._setup)
        return worker

    async def _call(
        self,
        worker: _Worker,
        spec: Spec,
        arguments: Mapping[str, Any],
        context: Context,
        started: Callable[[], None],
        buffer: "ItemBuffer | None",
    ) -> list[Any]:
        """Return the worker's `result` or `failure` message, and put the worker back or stop it.

        Raises:
            Failure: The worker died.
        """
        answered = False
        relays = []
        self._busy.add(worker)
        try:
            channel = Channel(context.caller, credentials=context.sent_credentials)
            call = "call", spec.kind, spec.name, arguments, channel, buffer is not None
            worker.input.write(await offload(arguments, frame, *call))
            while not answered:
                kind, *details = await worker.receive()
                if kind == "started":
                    (worker.open_states,) = details
                    started()
                elif kind == "progress":
                    context.progress(*details)
                elif kind == "log":
                    context.log(*details)
                elif kind == "items" and buffer:
                    items, marked_untrusted = details
                    context.untrusted |= marked_untrusted
                    await buffer.extend(
                        [Encoded(*item[:-1])._replace(binary=frozenset(item[-1])) for item in items]
                    )
                elif kind == "ask":
                    relays.append(asyncio.create_task(worker.relay(details[0], context)))
                else:
                    answered = True
            return [kind, *details]
        except asyncio.IncompleteReadError:
            status = await worker.process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            message = f"The worker process of {spec.name} died ({cause})."
            if worker.open_states:
                message += " Its state did not close."
                worker.open_states = 0  # The caller is told, so it is not reported again at the end.
            raise Failure(message, "internal") from None
        finally:
            for relay in relays:
                relay.cancel()
            if answered and worker not in self._outdated:
                self._idle.append(worker)
            else:
                self._stop_soon(worker, in_call=not answered)
            self._busy.discard(worker)
            self._outdated.discard(worker)

    def _stop_soon(self, worker: _Worker, *, in_call: bool) -> None:
        task = asyncio.create_task(self._stop(worker, in_call))
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    async def _stop(self, worker: _Worker, in_call: bool) -> None:
        """Close the worker's input, which cancels its call and closes its state. Kill it if it ignores us."""
        grace_seconds = self._limits.grace_seconds
        if not in_call:
            seconds_to_answer = max(grace_seconds, _CANCEL_SECONDS_WITH_STATE)
        elif worker.open_states:
            seconds_to_answer = _CANCEL_SECONDS_WITH_STATE
        else:
            seconds_to_answer = _CANCEL_SECONDS

        worker.input.close()
        open_states = await worker.expect("closing", seconds_to_answer)
        if open_states is None:  # It is hung or dead.
            if worker.open_states:
                self._lose_state()
            await worker.end(0)
            return

        if open_states:
            seconds_to_close = open_states * self._limits.close_seconds + seconds_to_answer
            losses = await worker.expect("closed", seconds_to_close)
            if losses is None:
                self._lose_state()
            for loss in losses or ():
                self._closing.lose(loss)
        await worker.end(_CANCEL_SECONDS if in_call else grace_seconds)

    def _lose_state(self) -> None:
        loss = f"A worker of plugin {self._plugin} ended before its state closed."
        logging.getLogger("manydoor").error("%s", loss)
        self._closing.lose(loss)
