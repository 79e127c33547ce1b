"""Reads the content types of the MCP SDK and FastMCP, which a ported tool returns, without importing them."""

from base64 import b64decode
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, get_origin

from pydantic_core import from_json

from manydoor._model.content import Audio, Content, File, Image, Message, Text, WithContent
from manydoor._model.errors import Failure
from manydoor._schema.hints import parts

_PACKAGES = ("mcp", "mcp_types", "fastmcp")
# The helpers, with the method by which each gives its block.
_HELPERS = {"Image": "to_image_content", "Audio": "to_audio_content", "File": "to_resource_content"}
_BLOCKS = ("TextContent", "ImageContent", "AudioContent", "EmbeddedResource", "ResourceLink")
_RESULTS = ("CallToolResult", "ToolResult")
_MESSAGES = ("PromptMessage", "Message")
_NAMES = (*_HELPERS, *_BLOCKS, *_RESULTS, *_MESSAGES)


@lru_cache(maxsize=1024)
def ported_name(kind: type) -> str | None:
    """The name of the content type of the SDK or FastMCP that `kind` is or derives from, if any."""
    for base in kind.__mro__:
        if base.__name__ in _NAMES and str(base.__module__).partition(".")[0] in _PACKAGES:
            return base.__name__
    return None


def declares_ported(hint: Any) -> bool:
    """Whether a hint names such a type, alone or in a union or list. In a dict it is data."""
    if get_origin(hint) is dict:
        return False
    return any(isinstance(part, type) and ported_name(part) for part in parts(hint))


def from_ported(value: Any) -> Any:
    """Return Manydoor's equal of a ported value, and any other value as it is.

    Raises `Failure` for a result that is marked as an error, and `ValueError` for data that is not base64.
    """
    kind: type = type(value)
    name = ported_name(kind)
    if name is None:
        return value
    if name in _HELPERS:
        return from_ported(getattr(value, _HELPERS[name])())
    if name in _RESULTS:
        return _from_result(value)
    if name in _MESSAGES:
        return Message(from_ported(value.content), value.role)
    return _from_block(name, value)


def _from_block(name: str, block: Any) -> Content:
    if name == "TextContent":
        return Text(block.text)
    if name == "ImageContent":
        return Image(_decoded(block.data), block.mime_type)
    if name == "AudioContent":
        return Audio(_decoded(block.data), block.mime_type)
    if name == "EmbeddedResource":
        body = block.resource
        data = body.text if hasattr(body, "text") else _decoded(body.blob)
        return File(data, body.mime_type, str(body.uri))
    return Text(block.model_dump_json(by_alias=True, exclude_none=True), "application/json")


def _decoded(data: str) -> bytes:
    return b64decode("".join(data.split()), validate=True)


def _from_result(result: Any) -> Any:
    blocks = [from_ported(block) for block in result.content]
    if result.is_error:
        raise Failure("\n".join(_texts(blocks)) or "The tool reported an error.")
    data = result.structured_content
    if data is None:
        return blocks
    beside = [block for block in blocks if not _repeats(block, data)]
    return WithContent(data, beside) if beside else data


def _texts(blocks: Iterable[Content]) -> list[str]:
    return [block.data for block in blocks if isinstance(block.data, str)]


def _repeats(block: Content, data: Any) -> bool:
    """Whether a block is only the JSON text of `data`, which each door writes for itself."""
    try:
        return isinstance(block, Text) and bool(from_json(block.data) == data)
    except ValueError:
        return False
