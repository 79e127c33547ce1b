"""A server's results in the core's terms."""

import json
import re
from collections.abc import Sequence
from typing import Any

import mcp_types as mcp

from manydoor import Audio, Content, File, Image, Message, Text, WithContent
from manydoor.doors import NOTICE_KEY, without_notice
from manydoor.schemas import decode_base64
from manydoor_mounts._copies import spells, without_copies
from manydoor_mounts._output import Output

# What another Manydoor adds to a result for a model to read. This one marks the result itself.
_FENCED = re.compile(r"[^\n]*\n<(?P<tag>untrusted-\w+)>\n(?P<text>.*)\n</(?P=tag)>", re.DOTALL)
_REDACTION_NOTE = re.compile(r"\(\d+ secrets? redacted\b.*\)")


def tool_value(mount: str, result: mcp.CallToolResult, output: Output) -> Any:
    """A tool's result: its data, its content, or both where each says something of its own."""
    blocks = _without_marks(result.content, result)
    if not has_structure(result, output):
        return _content_value(mount, blocks)
    structure = result.structured_content
    has_notice = output.has_notice if output.is_declared else _is_marked(result, "untrusted")
    if has_notice and isinstance(structure, dict) and NOTICE_KEY in structure:
        structure = without_notice(structure)
    other_blocks = without_copies(blocks, structure)
    if other_blocks and structure == {} and not output.is_declared:
        return _content_value(mount, blocks)
    beside = [content(mount, block) for block in other_blocks] + _audience_notes(other_blocks)
    value = structure
    if _is_wrapper(structure, blocks, output):
        value = structure["result"]
        if undeclared := {key: item for key, item in structure.items() if key != "result"}:
            beside.append(Text(json.dumps(undeclared, ensure_ascii=False), "application/json"))
    return WithContent(value, beside) if beside else value


def has_structure(result: mcp.CallToolResult, output: Output) -> bool:
    """Whether the result has structured content. Null means none, unless the schema is not an object's."""
    if result.structured_content is not None:
        return True
    schema = output.schema or {}
    is_object = output.is_wrapped or schema.get("type", "object") == "object"
    may_be_null = not is_object or "anyOf" in schema
    return may_be_null and "structured_content" in result.model_fields_set


def resource_value(mount: str, result: mcp.ReadResourceResult, listed_type: str | None) -> Any:
    """A resource's one file, or the list of them. `listed_type` is the media type that its list gave."""
    files = [_file(mount, body, listed_type) for body in _without_marks(result.contents, result)]
    return files[0] if len(files) == 1 else files


def prompt_value(mount: str, result: mcp.GetPromptResult) -> list[Message]:
    """A prompt's messages."""
    blocks = _without_marks([message.content for message in result.messages], result)
    # Only a last block can be missing from `blocks`.
    pairs = zip(blocks, result.messages, strict=False)
    return [Message(content(mount, block), message.role) for block, message in pairs]


def content(mount: str, block: mcp.ContentBlock) -> Content:
    """One block. A link becomes JSON text, with a URI that leads through the mount."""
    match block:
        case mcp.TextContent():
            return Text(block.text, _original_type(block) or "text/plain")
        case mcp.ImageContent() | mcp.AudioContent():
            data = _decode(block.data)
            if data is None:
                return _undecodable(block.type)
            return Image(data, block.mime_type) if block.type == "image" else Audio(data, block.mime_type)
        case mcp.EmbeddedResource():
            body = block.resource
            return _file(mount, body.model_copy(update={"meta": block.meta or body.meta}), None)
    link = block.model_copy(update={"uri": f"{mount}:{block.uri}"})
    return Text(link.model_dump_json(by_alias=True, exclude_none=True), "application/json")


def _content_value(mount: str, blocks: Sequence[mcp.ContentBlock]) -> Any:
    """A result with no data: null for no block, a string for one of text, and otherwise a list."""
    if not blocks:
        return None
    notes = _audience_notes(blocks)
    if len(blocks) == 1 and blocks[0].type == "text":
        return WithContent(blocks[0].text, notes) if notes else blocks[0].text
    return [content(mount, block) for block in blocks] + notes


def _is_wrapper(structure: Any, blocks: Sequence[mcp.ContentBlock], output: Output) -> bool:
    """Whether the key `result` only carries the value, and is no part of it."""
    if not isinstance(structure, dict) or "result" not in structure:
        return False
    if output.is_declared:
        return output.is_wrapped
    # With no schema to say so, the text shows it: it is that of the value, and not of the wrapper.
    if len(structure) > 1 or not blocks or blocks[0].type != "text":
        return False
    return spells(blocks[0].text, [structure["result"]])


def _audience_notes(blocks: Sequence[mcp.ContentBlock]) -> list[Content]:
    """The core's content has no audience, so a note says which blocks are not meant for everybody."""
    notes: list[Content] = []
    for number, block in enumerate(blocks, 1):
        audience = set(block.annotations.audience or ()) if block.annotations else set()
        if len(audience) == 1:
            which = f"block {number}" if len(blocks) > 1 else f"this {block.type}"
            notes.append(Text(f"(The server means {which} for the {audience.pop()} only.)"))
    return notes


def _file(
    mount: str, body: mcp.TextResourceContents | mcp.BlobResourceContents, listed_type: str | None
) -> Content:
    data = body.text if isinstance(body, mcp.TextResourceContents) else _decode(body.blob)
    if data is None:
        return _undecodable("resource")
    return File(data, _original_type(body) or body.mime_type or listed_type, f"{mount}:{body.uri}")


def _decode(text: str) -> bytes | None:
    try:
        return decode_base64(text)
    except ValueError:
        return None


def _undecodable(kind: str) -> Text:
    return Text(f"(A block of the type {kind} is left out, because its data is not base64.)")


def _is_marked(result: mcp.Result, mark: str) -> bool:
    return bool(result.meta and result.meta.get(f"manydoor/{mark}"))


def _original_type(part: Any) -> str | None:
    """The media type that another Manydoor notes where MCP has no field for it, or its fence hides it."""
    match part.meta:
        case {"manydoor/block": {"mime_type": str(mime_type)}}:
            return mime_type
    return None


def _without_marks(parts: Sequence[Any], result: mcp.Result) -> Sequence[Any]:
    """Take another Manydoor's fences, and its count of redacted secrets, off blocks or resource contents."""
    if parts and _is_marked(result, "redacted") and _REDACTION_NOTE.fullmatch(getattr(parts[-1], "text", "")):
        parts = parts[:-1]
    if _is_marked(result, "untrusted"):
        return [_unfenced(part) for part in parts]
    return parts


def _unfenced(part: Any) -> Any:
    if isinstance(part, mcp.EmbeddedResource):
        return part.model_copy(update={"resource": _unfenced(part.resource)})
    fenced = _FENCED.fullmatch(getattr(part, "text", ""))
    return part.model_copy(update={"text": fenced["text"]}) if fenced else part
