"""Encodes a message for stdio."""

from pydantic_core import to_json

from manydoor_mcp._results import Json

_LONG_TEXT = 50_000
_SLICE = 64 * 1024


def encode(message: Json) -> list[bytes]:
    """A message's JSON, in pieces to be written one after another.

    MCP has a string result sent twice, as text and as structured content. Escaping is most of what a long
    one costs, so it is escaped once, and those pieces are written twice.
    """
    result = message.get("result")
    text = _long_string_of(result) if result else None
    if result is None or text is None:
        return [to_json(message)]
    escaped = _escaped(text)
    pieces = [b'{"jsonrpc":"2.0","id":%b,"result":{' % to_json(message["id"])]
    for name, value in result.items():
        if name not in ("content", "structuredContent"):
            pieces.append(b"%b:%b," % (to_json(name), to_json(value)))
    pieces += [b'"content":[{"type":"text","text":"', *escaped, b'"}],']
    pieces += [b'"structuredContent":{"result":"', *escaped, b'"}}}']
    return pieces


def _escaped(text: str) -> list[bytes]:
    """`text` as JSON without its quotes. `to_json` holds its output twice, so it gets a slice at a time."""
    return [to_json(text[start : start + _SLICE])[1:-1] for start in range(0, len(text), _SLICE)]


def _long_string_of(result: Json) -> str | None:
    """The long string that is all of a tool result's content and all of its structured content, if any."""
    structure = result.get("structuredContent")
    text = structure.get("result") if structure else None
    if not isinstance(text, str) or len(text) < _LONG_TEXT:
        return None
    is_all = structure == {"result": text} and result["content"] == [{"type": "text", "text": text}]
    return text if is_all else None
