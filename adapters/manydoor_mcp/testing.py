"""The MCP doors' clients for `manydoor.testing`: the SDK's own client, speaking to a real process."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from manydoor import Failure
from manydoor.doors import Kind, without_notice
from manydoor.testing import Answer, Stage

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


@contextmanager
def stdio(stage: Stage, mode: str = "auto", **options: Any) -> Iterator["Connection"]:
    """Start the `mcp` door and connect to it. `mode` and `options` go to the SDK's `Client`."""
    program, *words = stage.command
    server = StdioServerParameters(
        command=program, args=[*words, "serve", "mcp"], env=stage.env, cwd=stage.project
    )
    with (
        tempfile.TemporaryFile("w") as log,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(stdio_client(server, log), mode=mode, **options)) as client,
    ):
        yield Connection(portal, client)


legacy = partial(stdio, mode="legacy")
"""Like `stdio`, as a client of the handshake era."""


@contextmanager
def http(stage: Stage) -> Iterator["Connection"]:
    """Start the `mcp-http` door on a free loopback port, and connect to it."""
    with (
        stage.serve("mcp-http=127.0.0.1:0") as server,
        dial(f"http://{server.addresses['mcp-http']}/mcp", server.token) as connection,
    ):
        yield connection


@contextmanager
def dial(url: str, token: str, **options: Any) -> Iterator["Connection"]:
    """Connect to an `mcp-http` door that is already open. `options` go to the SDK's `Client`."""
    web = httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=None, trust_env=False)
    transport = streamable_http_client(url, http_client=web, max_sse_event_size=None)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(web),
        portal.wrap_async_context_manager(Client(transport, **options)) as client,
    ):
        yield Connection(portal, client)


class Connection:
    """The SDK's async client for sync tests, with answers in the form that every door's client gives."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self.portal = portal
        self.client = client

    def send(self, method: str, *arguments: Any, **options: Any) -> Json:
        """Call a method of the SDK's client, and return its result as it was on the wire.

        Raises:
            Failure: The server answered with one.
            MCPError: The server answered with any other error.
        """
        try:
            result = self.portal.call(partial(getattr(self.client, method), *arguments, **options))
        except MCPError as error:
            if isinstance(error.data, dict) and "code" in error.data:
                raise Failure(error.message, error.data["code"]) from error
            raise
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
        if result.get("isError"):
            raise Failure(result["content"][0]["text"], result["_meta"]["manydoor/error"]["code"])
        return _answer(kind, result)

    def list(self, kind: Kind) -> list[Json]:
        """Every page of the tools, prompts or resources, with their fields named as in a `Spec`."""
        entries = []
        for method, field in _LIST_METHODS[kind].items():
            page: Json = {"nextCursor": None}
            while "nextCursor" in page:
                page = self.send(method, cursor=page["nextCursor"])
                entries += page[field]
        specs = [{_SPEC_FIELDS.get(key, key): value for key, value in entry.items()} for entry in entries]
        return [spec for spec in specs if not spec.get("uri", spec["name"]).startswith(_SKILL_PREFIXES)]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _answer(kind: Kind, result: Json) -> Answer:
    """Undo what the door did to a reply."""
    meta = result.get("_meta", {})
    untrusted = meta.get("manydoor/untrusted", False)
    redacted = meta.get("manydoor/redacted", 0)
    items = result[_ITEMS_FIELD[kind]]
    if redacted:
        items = items[:-1]  # The last is the notice of how many secrets were redacted.
    if kind == "prompt":
        messages = [{"role": item["role"], "content": _block(item["content"], untrusted)} for item in items]
        return Answer(messages, untrusted, redacted)
    blocks = [_block(item, untrusted) for item in items]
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
