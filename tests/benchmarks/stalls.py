"""How long health checks and small calls wait while one large call is handled, and what bad input costs.

Each large value goes in as an argument and comes back as the result. `python -m tests.benchmarks.stalls`
runs every shape on every door, in more detail. It takes words that choose among the doors, shapes and
sizes, such as `grpc rows 16`.
"""

import base64
import http.client
import itertools
import json
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import grpc
import psutil

from manydoor import App
from manydoor.doors import Limits
from manydoor.testing import Stage
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._codec import Codec
from manydoor_grpc._names import method_of
from tests.benchmarks.harness import Row

MEBIBYTE = 1024 * 1024
SIZES = {"1.6": int(1.6 * MEBIBYTE), "16": 16 * MEBIBYTE - 4096}
DOORS = ("mcp-http", "stdio", "grpc", "typed")
LONGEST_WAIT_MS = 250
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def repeated(item, size):
    """A JSON list of about `size` bytes. `item` makes the text of each member, and all are of one length."""
    return "[" + ",".join(map(item, range(size // (len(item(0)) + 1)))) + "]"


def auth_log(size):
    line = (
        "Jun 14 15:16:{:02} web sshd[{:07}]: Failed password for user u{:06} from 10.0.0.{:03} port 22 ssh2\n"
    )
    count = size // (len(line.format(0, 0, 0, 0)) + 1)
    return json.dumps("".join(line.format(n % 60, n, n * 7 % 999983, n % 250) for n in range(count)))


# Each shape's tool, and the JSON text of its argument by size.
SHAPES = {
    "integers": ("echo_integers", lambda size: "[" + "7," * (size // 2) + "7]"),
    "lists": ("echo_lists", lambda size: repeated(lambda _: "[1,2,3,4,5,6,7,8]", size)),
    "dicts": ("echo_any", lambda size: repeated(lambda _: '{"ab":1.5,"cd":2}', size)),
    "rows": (
        "echo_rows",
        lambda size: repeated('{{"id":1{0:07},"name":"n{0:07}","price":1.5,"tags":["a"]}}'.format, size),
    ),
    "dict": ("echo_dict", lambda size: "{" + repeated('"k{:07}":100'.format, size)[1:-1] + "}"),
    "string": ("echo_text", lambda size: json.dumps("word " * (size // 5))),
    "nesting": (
        "echo_any",
        lambda size: repeated(lambda _: "[" * 90 + json.dumps("leaf " * 300) + "]" * 90, size),
    ),
    "auth-log": ("echo_text", auth_log),
    "bytes": (
        "echo_bytes",
        lambda size: json.dumps(base64.b64encode(bytes(range(256)) * (size // 342)).decode()),
    ),
}


class Doors:
    """One server with every door. Messages stay as bytes, so that this process never holds up its probes."""

    def __init__(self, server, project):
        self._server = server
        self._project = project
        self.process = psutil.Process(server.process.pid)
        self._channel = grpc.insecure_channel(
            server.addresses["grpc"], [("grpc.max_receive_message_length", -1)]
        )
        self._ids = itertools.count(1)
        self._awaited = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read_stdio, daemon=True).start()

    def prepare(self, door, tool, arguments):
        """Return a function that makes the call, and says whether it succeeded."""
        name = f"load_{tool}"
        if door == "grpc":
            request = v1.CallToolRequest(name=name, arguments_json=arguments).SerializeToString()
            return lambda: self._rpc("/manydoor.v1.Capabilities/CallTool", request)
        if door == "typed":
            with App(self._project) as app:
                codec = Codec(app.gateway("grpc").spec("tool", name), Limits())
            message = codec.request_class(**codec._request.write(json.loads(arguments)))
            # Protobuf takes quadratic time to read a map's keys in the order of its own hash table.
            request = message.SerializeToString(deterministic=True)
            return lambda: self._rpc(f"/manydoor.tools.load.Tools/{method_of(name)}", request)
        params = (
            f'"params":{{"name":"{name}","arguments":{arguments},"_meta":{json.dumps(META)}}}}}\n'.encode()
        )
        if door == "stdio":
            return lambda: self._on_stdio(params)
        return lambda: self._post(name, params)

    def health(self, door):
        if door in ("grpc", "typed"):
            return self._rpc("/grpc.health.v1.Health/Check", b"")
        return self._http("GET", "/healthz") == b"ok\n"

    def longest_tick(self):
        call = self._channel.unary_unary("/manydoor.v1.Capabilities/CallTool")
        request = v1.CallToolRequest(name="load_longest_tick").SerializeToString()
        return float(v1.CallToolResponse.FromString(call(request, metadata=self._metadata)).result_json)

    def close(self):
        self._channel.close()

    @property
    def _metadata(self):
        return [("authorization", f"Bearer {self._server.token}")]

    def _rpc(self, path, request):
        try:
            self._channel.unary_unary(path)(request, metadata=self._metadata, timeout=120)
        except grpc.RpcError:
            return False
        return True

    def _http(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection(self._server.addresses["mcp-http"], timeout=120)
        try:
            connection.request(method, path, body, dict([*self._metadata, *headers]))
            return connection.getresponse().read()
        finally:
            connection.close()

    def _post(self, name, params):
        headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": "2026-07-28",
            "mcp-method": "tools/call",
            "mcp-name": name,
        }
        return _succeeded(self._http("POST", "/mcp", _opening(0) + params, headers.items()))

    def _on_stdio(self, params):
        number = next(self._ids)
        answer = self._awaited[number] = Future()
        with self._writing:
            self._server.process.stdin.writelines([_opening(number), params])
            self._server.process.stdin.flush()
        return _succeeded(answer.result(120))

    def _read_stdio(self):
        for line in self._server.process.stdout:
            number = int(line[:100].partition(b'"id":')[2].partition(b",")[0])
            self._awaited.pop(number).set_result(line)


def _opening(number):
    return b'{"jsonrpc":"2.0","id":%d,"method":"tools/call",' % number


def _succeeded(response):
    return b'"structuredContent"' in response


@contextmanager
def serving(work, config=""):
    shutil.copy(Path(__file__).with_name("stalls_plugin.py"), work / "load.py")
    (work / "manydoor.toml").write_text(f'load = ["load.py"]\naudit = "audit.jsonl"\n{config}')
    with Stage(work).serve("mcp", "mcp-http=127.0.0.1:0", "grpc=127.0.0.1:0") as server:
        doors = Doors(server, work)
        doors.longest_tick()
        try:
            yield doors
        finally:
            doors.close()


class Cost(NamedTuple):
    succeeded: bool
    health_ms: float
    small_call_ms: float
    tick_ms: float
    """The longest stall in CPU time, which a busy machine does not distort."""
    cpu_ms: float
    peak_megabytes: float


def measure(doors, door, tool, value):
    """Make one large call, with probes beside it until the server has freed what it held."""
    large = doors.prepare(door, tool, f'{{"value":{value}}}')
    small = doors.prepare(door, "add", '{"a":1,"b":2}')
    assert small()
    is_over = threading.Event()

    def longest_wait(probe):
        longest = 0
        while not is_over.wait(0.02):
            started = time.perf_counter()
            assert probe()
            longest = max(longest, time.perf_counter() - started)
        return longest * 1000

    doors.longest_tick()
    Path(f"/proc/{doors.process.pid}/clear_refs").write_text("5")  # Resets the peak of its memory.
    cpu_before = sum(doors.process.cpu_times()[:2])
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(longest_wait, probe) for probe in (lambda: doors.health(door), small)]
        try:
            succeeded = large()
            while doors.process.cpu_percent(0.1) > 35:
                pass
        finally:
            is_over.set()
    cpu_ms = (sum(doors.process.cpu_times()[:2]) - cpu_before) * 1000
    status = Path(f"/proc/{doors.process.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    return Cost(succeeded, *(wait.result() for wait in waits), doors.longest_tick() * 1000, cpu_ms, peak)


def stalls(doors, chosen=()):
    """Yield each case's name and cost. Where `chosen` names no size, shape or door, all are taken."""
    sizes, shapes, door_names = (
        [name for name in names if name in chosen] or names for names in (SIZES, SHAPES, DOORS)
    )
    for size, shape in itertools.product(sizes, shapes):
        tool, make = SHAPES[shape]
        value = make(SIZES[size])
        for door in door_names:
            yield f"{size} MiB of {shape} on {door}", measure(doors, door, tool, value)


def bad_input(doors):
    """Yield the name of each case that must be refused, with its cost and that of a valid one of its size."""
    row = json.dumps(dict.fromkeys("abcdefghij", 1), separators=(",", ":"))
    for size, size_bytes in SIZES.items():
        valid = measure(doors, "grpc", "count_wide", repeated(lambda _: row, size_bytes))
        invalid = measure(doors, "grpc", "count_wide", repeated(lambda _: "{}", size_bytes))
        yield f"{size} MiB of empty rows", invalid, valid
    yield (
        "A generator of a million 1 kB lines",
        *(measure(doors, "grpc", "lines", n) for n in (10**6, 16_000)),
    )


def run(work):
    with serving(work) as doors:
        for name, refused, valid in bad_input(doors):
            assert valid.succeeded
            assert not refused.succeeded
            yield Row(f"{name}: CPU time", refused.cpu_ms, "A valid call", valid.cpu_ms, "ms", 1)
            yield Row(f"{name}: peak", refused.peak_megabytes, "A valid call", valid.peak_megabytes, "MB", 1)
        # To stay within two minutes, the doors take turns at the largest size.
        turns = [("16", shape, door) for shape, door in zip(SHAPES, itertools.cycle(DOORS))]
        for name, cost in itertools.chain(*(stalls(doors, chosen) for chosen in [("1.6",), *turns])):
            assert cost.succeeded, name
            yield Row(f"{name}: health check", cost.health_ms, "The limit", LONGEST_WAIT_MS, "ms", 1)
            yield Row(f"{name}: small call", cost.small_call_ms, "The limit", LONGEST_WAIT_MS, "ms", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as served:
        print(f"{'':36}", *Cost._fields)
        for case, figures in stalls(served, sys.argv[1:]):
            print(f"{case:36}", *(f"{figure:10.0f}" for figure in figures), flush=True)
