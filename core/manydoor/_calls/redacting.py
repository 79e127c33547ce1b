"""The last step of a call: its encoded result becomes a redacted reply."""

from base64 import b64decode, b64encode
from typing import Any

from manydoor._model.reply import Reply
from manydoor._model.spec import Spec
from manydoor._redaction import Redactor, refusing
from manydoor._schema.results import Encoded

_WITHOUT_TEXT = frozenset({int, float, bool, type(None)})


def make_reply(
    spec: Spec, encoded: Encoded, choices: frozenset[str], redactor: Redactor, sparing: Redactor | None = None
) -> Reply:
    """Redact a result. Bytes and the schema's `choices` stay as they are.

    `sparing` is the redactor that spares the plugin's handles. It is used only where one may stand.
    """
    if spec.mime_type and spec.is_view:
        from manydoor._calls.view_pages import page_reply

        return page_reply(spec, encoded, redactor)
    has_no_text = type(encoded.value) in _WITHOUT_TEXT and not encoded.content
    if has_no_text or spec.reveals_secrets:
        return Reply(spec, encoded.value, encoded.json, encoded.is_content, 0, encoded.content)
    # A result that is too costly to check fails the call, since a notice in its place could pass for data.
    redactor, sparing = refusing(redactor), sparing and refusing(sparing)
    # The text that a read-only tool returns is a file's or a log's, whatever its form.
    for_text = sparing if sparing and spec.writes else redactor
    value, count, count_across = encoded.value, 0, 0
    if spec.streams and isinstance(value, list) and not (choices or encoded.binary):
        value, count_across = _redact_across_items(value, encoded.is_content, redactor)
        if count_across:
            encoded = encoded._replace(json=None)
    if encoded.is_content:
        value, count = _redact_content(value, redactor, for_text, encoded.binary)
    elif isinstance(value, str):
        value, count = for_text.data(value, keep=choices | encoded.binary)
    elif sparing and _is_wrapped_text(value):
        result, count = for_text.data(value["result"], keep=choices | encoded.binary)
        value = {"result": result}
    elif isinstance(value, (dict, list)):
        value, count = (sparing or redactor).data(value, keep=choices | encoded.binary, encoded=encoded.json)
    count += count_across
    text = None if count else encoded.json
    if not encoded.content:
        return Reply(spec, value, text, encoded.is_content, count)
    beside, count_beside = _redact_content(list(encoded.content), redactor, for_text)
    return Reply(spec, value, text, encoded.is_content, count + count_beside, tuple(beside))


def text_of_item(item: Any, is_content: bool) -> str | None:
    """The text of a stream's item, if it is a string or a block of text."""
    text = item.get("text") if is_content else item
    return text if isinstance(text, str) else None


def _redact_across_items(items: list[Any], is_content: bool, redactor: Redactor) -> tuple[list[Any], int]:
    """Redact a stream's text items as the one text that they make, whether as its chunks or as its lines."""
    if not is_content and str not in map(type, items):
        return items, 0
    from manydoor._calls.text_items import redact_text_items

    texts = [text_of_item(item, is_content) for item in items]
    pieces, count = redact_text_items([" " if text is None else text for text in texts], redactor)
    if not count:
        return items, 0
    clean = list(items)
    for index, text in enumerate(texts):
        if text is not None:
            clean[index] = items[index] | {"text": pieces[index]} if is_content else pieces[index]
    return clean, count


def _is_wrapped_text(value: Any) -> bool:
    """Whether it is a text in the object that MCP servers put round a result that is not one."""
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("result"), str)


def _redact_content(
    value: Any, redactor: Redactor, for_text: Redactor, binary: frozenset[str] = frozenset()
) -> tuple[Any, int]:
    """Redact a content block, a prompt's message, or a list of either. Data in `binary` stays as it is.

    `for_text` is for the tool's own words: a text block that is no file.
    """
    if isinstance(value, list):
        done = [_redact_content(item, redactor, for_text, binary) for item in value]
        return [item for item, _ in done], sum(count for _, count in done)
    block, total = dict(value), 0
    if "content" in block:
        block["content"], total = _redact_content(block["content"], redactor, for_text, binary)
    if "data" in block and block["type"] == "file" and block["data"] not in binary:
        block["data"], total = _redact_file(block["data"], redactor)
    is_own_words = block.get("type") == "text" and "uri" not in block
    for key in ("text", "uri"):
        if key in block:
            block[key], count = (for_text if is_own_words else redactor).text(block[key])
            total += count
    return block, total


def _redact_file(data: str, redactor: Redactor) -> tuple[str, int]:
    """A document that is UTF-8 text is text, even if it was read as bytes. Binary data is left alone."""
    try:
        text = b64decode(data).decode()
    except ValueError:
        return data, 0
    if "\0" in text:
        return data, 0
    text, count = redactor.text(text)
    return (b64encode(text.encode()).decode() if count else data), count
