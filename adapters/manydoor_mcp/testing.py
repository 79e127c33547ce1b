"""The MCP doors' clients for `manydoor.testing`: the SDK's own client, speaking to a real process."""

import json
import queue
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from typing import Any
from unittest import SkipTest

import httpx2
import mcp_types as types
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.extension import advertise
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from manydoor import Failure
from manydoor.doors import VIEW_TYPE, Form, Kind, without_notice
from manydoor.testing import Answer, Stage
from manydoor_mcp import _apps, _tasks
from manydoor_mcp._calls import STREAM_KEY

Json = dict[str, Any]

# For each kind, the client's methods that list it, and the field of the result that holds the entries.
_LIST_METHODS = {
    "tool": {"list_tools": "tools"},
    "prompt": {"list_prompts": "prompts"},
    "resource": {"list_resources": "resources", "list_resource_templates": "resourceTemplates"},
}
_ITEMS_FIELD = {"tool": "content", "prompt": "messages", "resource": "contents"}
_SPEC_FIELDS = {"inputSchema": "input_schema", "uriTemplate": "uri", "mimeType": "mime_type"}
# Skills appear in MCP's lists as tools and resources, which no plugin has and no other door lists.
_SKILL_PREFIXES = ("skills_", "skill://")
_UNFINISHED = ("working", "input_required")
# Without the extension, a client is not shown all that the other doors list.
_DEFAULT_OPTIONS: Json = {"extensions": [advertise(_apps.EXTENSION, {"mimeTypes": [VIEW_TYPE]})]}


@contextmanager
def stdio(stage: Stage, mode: str = "auto", **options: Any) -> Iterator["Connection"]:
    """Start the `mcp` door and connect to it. `mode` and `options` go to the SDK's `Client`."""
    options = _DEFAULT_OPTIONS | options
    program, *words = stage.command
    server = StdioServerParameters(
        command=program,
        args=[*words, "serve", "mcp"],
        env=stage.env | stage.credential_variables,
        cwd=stage.project,
    )
    with (
        tempfile.TemporaryFile("w") as log,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(stdio_client(server, log), mode=mode, **options)) as client,
        closing(Connection(portal, client, partial(stdio, stage, mode))) as connection,
    ):
        yield connection


legacy = partial(stdio, mode="legacy")
"""Like `stdio`, as a client of the handshake era."""


@contextmanager
def http(stage: Stage) -> Iterator["Connection"]:
    """Start the `mcp-http` door on a free loopback port, and connect to it."""
    with (
        stage.serve("mcp-http=127.0.0.1:0") as server,
        dial(
            f"http://{server.addresses['mcp-http']}/mcp", server.token, stage.credential_headers
        ) as connection,
    ):
        yield connection


@contextmanager
def dial(url: str, token: str, headers: Mapping[str, str] = {}, **options: Any) -> Iterator["Connection"]:
    """Connect to an `mcp-http` door that is already open. `options` go to the SDK's `Client`."""
    options = _DEFAULT_OPTIONS | options
    web = httpx2.AsyncClient(
        headers={"authorization": f"Bearer {token}", **headers}, timeout=None, trust_env=False
    )
    transport = streamable_http_client(url, http_client=web, max_sse_event_size=None)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(web),
        portal.wrap_async_context_manager(Client(transport, **options)) as client,
        closing(Connection(portal, client, partial(dial, url, token, headers))) as connection,
    ):
        yield connection


class _Request(types.Request[Json, str]):
    pass


class _TaskRequest(_Request):
    name_param = "taskId"


class Connection:
    """The SDK's async client for sync tests, with answers in the form that every door's client gives.

    A client that declares the Tasks extension gets tasks unasked, so `connect_again` opens one for those.
    """

    def __init__(
        self, portal: BlockingPortal, client: Client, connect_again: Callable[..., Any] | None = None
    ) -> None:
        self.portal = portal
        self.client = client
        self._connect_again = connect_again
        self._others = ExitStack()

    def close(self) -> None:
        """Close the connection for tasks, if one was opened."""
        self._others.close()

    def send(self, method: str, *arguments: Any, **options: Any) -> Json:
        """Call a method of the SDK's client, and return its result as it was on the wire.

        Raises:
            Failure: The server answered with one.
            MCPError: The server answered with any other error.
        """
        with _translating_errors():
            result = self.portal.call(partial(getattr(self.client, method), *arguments, **options))
        return dict(result.model_dump(by_alias=True, exclude_none=True))

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, get a prompt, or read the resource whose URI is `name`.

        Raises:
            Failure: The call failed.
        """
        if kind == "tool":
            result = self.send("call_tool", name, dict(arguments))
        elif kind == "prompt":
            result = self.send("get_prompt", name, {key: _as_text(value) for key, value in arguments.items()})
        else:
            result = self.send("read_resource", name)
        return _answer(kind, result)

    def stream(self, name: str, arguments: Mapping[str, Any], on_item: Callable[[Any], None]) -> None:
        """Call a tool with its items as progress. Raises `Failure` if the call fails."""
        batches: queue.SimpleQueue[str | None] = queue.SimpleQueue()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            batches.put(message)

        options: Json = {"progress_callback": on_progress, "meta": {STREAM_KEY: True}}
        call = self.portal.start_task_soon(partial(self.client.call_tool, name, dict(arguments), **options))
        call.add_done_callback(lambda _: batches.put(None))
        try:
            for batch in iter(batches.get, None):
                for item in json.loads(batch)["result"]:
                    on_item(item)
        finally:
            call.cancel()
        with _translating_errors():
            value = _answer("tool", call.result().model_dump(by_alias=True, exclude_none=True)).value
        if value != []:
            on_item(value)

    def submit(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Begin a task, and return its id.

        Raises:
            Failure: The call was refused.
            SkipTest: The client is of the handshake era, or the tool is no task and has simply run.
        """
        if self.client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            raise SkipTest("The handshake era has no Tasks extension.")
        result = self._send_with_tasks("tools/call", {"name": name, "arguments": dict(arguments)})
        if result["resultType"] != "task":
            _answer("tool", result)
            raise SkipTest("Over MCP the server decides what is a task.")
        return str(result["taskId"])

    def task(self, id: str) -> tuple[bool, Sequence[Form]]:
        """Send `tasks/get`."""
        task = self._send_with_tasks("tasks/get", {"taskId": id})
        requests = {key: request["params"] for key, request in task.get("inputRequests", {}).items()}
        forms = [Form(key, params["message"], params["requestedSchema"]) for key, params in requests.items()]
        return task["status"] not in _UNFINISHED, forms

    def result(self, id: str) -> Answer:
        """Send `tasks/get` until the task has finished.

        Raises:
            Failure: It did not complete, or its call failed.
        """
        while (task := self._send_with_tasks("tasks/get", {"taskId": id}))["status"] in _UNFINISHED:
            time.sleep(task["pollIntervalMs"] / 1000)
        if "result" in task:
            return _answer("tool", task["result"])
        raise Failure(
            task["statusMessage"], task["error"]["data"]["code"] if "error" in task else "cancelled"
        )

    def answer(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """Send `tasks/update`."""
        response = {"action": "decline"} if fields is None else {"action": "accept", "content": dict(fields)}
        self._send_with_tasks("tasks/update", {"taskId": id, "inputResponses": {key: response}})

    def cancel(self, id: str) -> None:
        """Send `tasks/cancel`."""
        self._send_with_tasks("tasks/cancel", {"taskId": id})

    def _send_with_tasks(self, method: str, params: Json) -> Json:
        connection = self._with_tasks
        request_class = _Request if method == "tools/call" else _TaskRequest
        request = request_class(method=method, params=params)
        with _translating_errors():
            result = connection.portal.call(connection.client.session.send_request, request, _tasks.AnyResult)
        return dict(result.model_dump(by_alias=True))

    @cached_property
    def _with_tasks(self) -> "Connection":
        assert self._connect_again
        connection: Connection = self._others.enter_context(
            self._connect_again(extensions=[advertise(_tasks.EXTENSION)])
        )
        return connection

    def list(self, kind: Kind) -> list[Json]:
        """Every page of the tools, prompts or resources, with their fields named as in a `Spec`."""
        entries = []
        for method, field in _LIST_METHODS[kind].items():
            page: Json = {"nextCursor": None}
            while "nextCursor" in page:
                page = self.send(method, cursor=page["nextCursor"])
                entries += page[field]
        specs = [_spec_json(entry) for entry in entries]
        return [spec for spec in specs if not (spec.get("uri") or spec["name"]).startswith(_SKILL_PREFIXES)]


@contextmanager
def _translating_errors() -> Iterator[None]:
    """A block that sends a request.

    Raises:
        Failure: In place of an `MCPError` that stands for one.
        MCPError: Any other.
    """
    try:
        yield
    except MCPError as error:
        if isinstance(error.data, dict) and "code" in error.data:
            raise Failure(error.message, error.data["code"]) from error
        raise


def _spec_json(entry: Json) -> Json:
    """An entry of a list, with what MCP spells in its own way under the names of a `Spec` too."""
    meta = entry.get("_meta", {})
    ui = meta.get("ui", {})
    labels = {
        "tags": meta.get("manydoor/tags"),
        "credentials": meta.get("manydoor/credentials"),
        "icons": [_renamed(icon) for icon in entry["icons"]] if "icons" in entry else None,
        "open_world": entry.get("annotations", {}).get("openWorldHint"),
        "view": ui.get("resourceUri"),
        "visibility": ui.get("visibility", [None])[0],
        "ui": ui if ui and "mimeType" in entry else None,
    }
    return _renamed(entry) | {key: value for key, value in labels.items() if value is not None}


def _renamed(fields: Json) -> Json:
    return {_SPEC_FIELDS.get(key, key): value for key, value in fields.items()}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _answer(kind: Kind, result: Json) -> Answer:
    """Undo what the door did to a reply.

    Raises:
        Failure: The result stands for one.
    """
    if result.get("isError"):
        raise Failure(result["content"][0]["text"], result["_meta"]["manydoor/error"]["code"])
    meta = result.get("_meta", {})
    untrusted = meta.get("manydoor/untrusted", False)
    redacted = meta.get("manydoor/redacted", 0)
    items = result[_ITEMS_FIELD[kind]]
    if redacted:
        items = items[:-1]  # The last is the notice of how many secrets were redacted.
    if kind == "prompt":
        messages = [{"role": item["role"], "content": _block(item["content"], untrusted)} for item in items]
        return Answer(messages, untrusted, redacted)
    is_view = kind == "resource" and [item.get("mimeType") for item in items] == [VIEW_TYPE]
    blocks = [_block(item, untrusted and not is_view) for item in items]
    if "structuredContent" not in result:
        return Answer(_value_of_blocks(blocks, meta.get("manydoor/shape")), untrusted, redacted)
    structure = result["structuredContent"]
    if untrusted:
        structure = without_notice(structure)
    as_text, *beside = blocks
    return Answer(_unwrapped(structure, as_text["text"]), untrusted, redacted, tuple(beside))


def _unwrapped(structure: Json, text: str) -> Any:
    """The text holds the bare value, so it tells a wrapped result from an object with that one key."""
    if structure.keys() != {"result"}:
        return structure
    is_wrapped = structure["result"] == text or structure != json.loads(text)
    return structure["result"] if is_wrapped else structure


def _value_of_blocks(blocks: list[Json], shape: str | None) -> Any:
    if shape == "blocks":
        return blocks
    if shape == "block":
        return blocks[0]
    text = blocks[0]["text"]
    return json.loads(text) if shape == "json" else text


def _block(item: Json, fenced: bool) -> Json:
    """Turn an MCP content block, or a resource's contents, back into the core's block."""
    body = item.get("resource", item)
    block = {"type": item.get("type"), "mime_type": body.get("mimeType", "text/plain")}
    block |= item.get("_meta", {}).get("manydoor/block", {})
    if "text" not in body:
        return block | {"data": body.get("data", body.get("blob"))}
    return block | {"text": _unfenced(body["text"]) if fenced else body["text"]}


def _unfenced(text: str) -> str:
    _warning, _opening_tag, *lines, _closing_tag = text.split("\n")
    return "\n".join(lines)
