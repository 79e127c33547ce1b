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

_LISTS = {"tool": ["tools"], "prompt": ["prompts"], "resource": ["resources", "resource_templates"]}
_NAMES = {"inputSchema": "input_schema", "uriTemplate": "uri", "mimeType": "mime_type"}


@contextmanager
def stdio(stage: Stage, mode: str = "auto", **options: Any) -> Iterator["Connection"]:
    """`options` go to the SDK's `Client`."""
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


@contextmanager
def http(stage: Stage) -> Iterator["Connection"]:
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
    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self.portal = portal
        self.client = client

    def send(self, method: str, *arguments: Any, **options: Any) -> Json:
        """Call a method of the SDK's client, and return its result as it was on the wire."""
        try:
            result = self.portal.call(partial(getattr(self.client, method), *arguments, **options))
        except MCPError as error:
            if isinstance(error.data, dict) and "code" in error.data:
                raise Failure(error.message, error.data["code"]) from error
            raise
        return dict(result.model_dump(by_alias=True, exclude_none=True))

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        if kind == "tool":
            result = self.send("call_tool", name, dict(arguments))
        elif kind == "prompt":
            texts = {key: one if isinstance(one, str) else json.dumps(one) for key, one in arguments.items()}
            result = self.send("get_prompt", name, texts)
        else:
            result = self.send("read_resource", name)
        meta = result.get("_meta", {})
        if result.get("isError"):
            raise Failure(result["content"][0]["text"], meta["manydoor/error"]["code"])
        untrusted, redacted = meta.get("manydoor/untrusted", False), meta.get("manydoor/redacted", 0)
        items = result[{"tool": "content", "prompt": "messages", "resource": "contents"}[kind]]
        items = items[:-1] if redacted else items
        value: Any
        beside: tuple[Json, ...] = ()
        if kind == "prompt":
            value = [{"role": one["role"], "content": _block(one["content"], untrusted)} for one in items]
        elif "structuredContent" in result:
            # The text holds the bare value, so it tells a wrapped result from an object with that one key.
            structured, text = result["structuredContent"], _block(items[0], untrusted)["text"]
            structured = without_notice(structured) if untrusted else structured
            beside = tuple(_block(item, untrusted) for item in items[1:])
            wrapped = structured.keys() == {"result"} and (
                structured["result"] == text or structured != json.loads(text)
            )
            value = structured["result"] if wrapped else structured
        else:
            blocks, shape = [_block(item, untrusted) for item in items], meta.get("manydoor/shape")
            value = blocks if shape == "blocks" else blocks[0] if shape == "block" else blocks[0]["text"]
            value = json.loads(value) if shape == "json" else value
        return Answer(value, untrusted, redacted, beside)

    def list(self, kind: Kind) -> list[Json]:
        items = []
        for name in _LISTS[kind]:
            page: Json = {"nextCursor": None}
            while "nextCursor" in page:
                page = self.send(f"list_{name}", cursor=page["nextCursor"])
                items += page[name.replace("_t", "T")]
        listed = [{_NAMES.get(key, key): value for key, value in item.items()} for item in items]
        # Skills appear here as tools and resources, which no plugin has and no other door lists.
        return [one for one in listed if not one.get("uri", one["name"]).startswith(("skills_", "skill://"))]


def _block(item: Json, fenced: bool) -> Json:
    """Turn an MCP content block, or a resource's contents, back into the core's block."""
    body = item.get("resource", item)
    block = {"type": item.get("type"), "mime_type": body.get("mimeType", "text/plain")}
    block |= item.get("_meta", {}).get("manydoor/block", {})
    if "text" not in body:
        return block | {"data": body.get("data", body.get("blob"))}
    return block | {"text": body["text"].split("\n", 2)[2].rpartition("\n")[0] if fenced else body["text"]}
