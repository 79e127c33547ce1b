"""Replies and failures in MCP's shapes.

What MCP has no field for goes in `_meta`, so that a client can rebuild the value that other doors give:
`manydoor/shape` on a result, and `manydoor/block` on a content block.
"""

from base64 import b64encode
from typing import Any
from urllib.parse import quote

from manydoor import Failure, Reply, Spec
from manydoor.doors import CutReply, can_declare_notice, with_notice
from manydoor_mcp._apps import ui_meta

Json = dict[str, Any]

UNCACHED: Json = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
"""The fields that the 2026 era requires of a list or a read. The SDK drops them for older clients."""


def failed_call(failure: Failure) -> Json:
    """A failure as the result of a tool call."""
    meta = {"manydoor/error": {"code": failure.code}}
    if isinstance(failure, CutReply):
        meta |= {f"manydoor/{key}": mark for key, mark in failure.marks.items()}
    return {"resultType": "complete", "content": [_text(failure.message)], "isError": True, "_meta": meta}


def returns_object(spec: Spec) -> bool:
    """Whether a result is `structuredContent` as it stands, and needs no `result` key round it."""
    schema = spec.output_schema
    if schema is None or schema.get("type") != "object":
        return False
    return not spec.untrusted or can_declare_notice(schema)


def trust_mark(untrusted: bool) -> Json:
    """The fields that mark an entry or a result as untrusted, which are none for a trusted one."""
    return {"_meta": {"manydoor/untrusted": True}} if untrusted else {}


def tool_result(reply: Reply) -> Json:
    """A tool's reply: content as it is, and data both as text and as structured content."""
    if reply.is_content:
        result = _empty_result(reply, _shape(reply))
        result["content"] = [_block(block, reply) for block in _blocks(reply)]
    else:
        result = _empty_result(reply, None)
        beside = [_block(block, reply) for block in reply.content]
        result["content"] = [_text(reply.fenced(reply.text)), *beside]
        structured = reply.value if returns_object(reply.spec) else {"result": reply.value}
        result["structuredContent"] = with_notice(structured) if reply.untrusted else structured
    # The notice is an item of its own, here and below, so that JSON text still parses.
    if reply.redacted:
        result["content"].append(_text(reply.notice))
    return result


def prompt_result(reply: Reply) -> Json:
    """A prompt's reply, as messages."""
    messages = [
        {"role": message["role"], "content": _block(message["content"], reply)} for message in reply.value
    ]
    if reply.redacted:
        messages.append({"role": "user", "content": _text(reply.notice)})
    description = reply.spec.description or None
    return _empty_result(reply, None) | {"description": description, "messages": messages}


def resource_result(reply: Reply, uri: str, shows_views: bool = False) -> Json:
    """The reply to a read of `uri`, with an item for each content block."""
    if reply.spec.is_view:
        contents = [_view_contents(reply, uri, shows_views)]
    elif reply.is_content:
        contents = [_contents(block, uri, reply) | _origin(block) for block in _blocks(reply)]
    else:
        contents = [_contents({"mime_type": reply.mime_type, "text": reply.text}, uri, reply)]
    if reply.redacted:
        contents.append({"uri": uri, "mimeType": "text/plain", "text": reply.notice})
    return _empty_result(reply, _shape(reply)) | UNCACHED | {"contents": contents}


def _empty_result(reply: Reply, shape: str | None) -> Json:
    """A result that holds only the reply's marks."""
    if not (shape or reply.redacted or reply.untrusted):
        return {"resultType": "complete"}
    marks = reply.marks
    if shape:
        marks["shape"] = shape
    return {"resultType": "complete", "_meta": {f"manydoor/{key}": mark for key, mark in marks.items()}}


def _shape(reply: Reply) -> str | None:
    """How to rebuild the value from the result's items, or None if it is the one item's text."""
    if reply.is_content:
        return "blocks" if isinstance(reply.value, list) else "block"
    return None if isinstance(reply.value, str) else "json"


def _blocks(reply: Reply) -> list[Json]:
    return reply.value if isinstance(reply.value, list) else [reply.value]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _block(block: Json, reply: Reply) -> Json:
    """One of the core's blocks as MCP's. What is not text, an image or audio is an embedded resource."""
    if block["type"] == "text":
        text = _text(reply.fenced(block["text"]))
        return text if block["mime_type"] == "text/plain" else text | _origin(block)
    if block["type"] in ("image", "audio") and "data" in block:
        return {"type": block["type"], "data": block["data"], "mimeType": block["mime_type"]}
    name = block.get("uri", reply.spec.name)
    uri = name if ":" in name else f"attachment:///{quote(name)}"
    return {"type": "resource", "resource": _contents(block, uri, reply)} | _origin(block)


def _contents(block: Json, uri: str, reply: Reply) -> Json:
    if "data" in block:
        return {"uri": uri, "mimeType": block["mime_type"], "blob": block["data"]}
    # Inside a fence, a document is no longer of its own type.
    mime_type = "text/plain" if reply.untrusted else block["mime_type"]
    return {"uri": uri, "mimeType": mime_type, "text": reply.fenced(block["text"])}


def _view_contents(reply: Reply, uri: str, shows_views: bool) -> Json:
    """A fence would break a page. So a client that may hand an untrusted one to its model gets no text."""
    contents: Json = {"uri": uri, "mimeType": reply.mime_type}
    if reply.untrusted and not shows_views:
        contents["blob"] = b64encode(reply.text.encode()).decode()
    else:
        contents["text"] = reply.text
    if meta := ui_meta(reply.spec):
        contents["_meta"] = meta
    return contents


def _origin(block: Json) -> Json:
    """The `_meta` that holds all of the core's block but its body."""
    details = {key: value for key, value in block.items() if key not in ("text", "data")}
    return {"_meta": {"manydoor/block": details}}
