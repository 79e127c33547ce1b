"""A door's reply budget: a longer reply is kept and cut, and `project_read_reply` reads on in it."""

from base64 import b64decode
from functools import cached_property
from typing import TYPE_CHECKING, Any

from manydoor._calls.kept_replies import Block, KeptReplies
from manydoor._calls.view import DoorView
from manydoor._model.channel import Caller
from manydoor._model.content import Audio, Content, File, Image, WithContent
from manydoor._model.context import Context
from manydoor._model.cut import CutReply, size_in_json, start_of
from manydoor._model.errors import Failure
from manydoor._model.plugin import Declaration, Plugin
from manydoor._model.reply import Reply
from manydoor._model.spec import READ_REPLY, Spec

if TYPE_CHECKING:
    from manydoor._catalog.capability import Capability

# Room for the explanation or a page's other fields, and for the fence of an untrusted reply.
_FRAME_BYTES = 600
# The start travels as an error, and Claude Code cuts the middle out of one of over 10,000 characters.
_LONGEST_START = 8000
# No character takes more in UTF-8 or in a JSON string.
_MOST_BYTES_PER_CHARACTER = 6
_UTF8_CONTINUATION = range(0x80, 0xC0)

_SPEC = Spec(
    "tool",
    READ_REPLY,
    "Read on in a reply that was cut for its length. Nothing runs again.",
    input_schema={
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id that the cut reply gave."},
            "offset": {
                "type": "integer",
                "minimum": 0,
                "default": 0,
                "description": "The offset that the cut reply gave, or the last page's next_offset.",
            },
        },
        "required": ["id"],
    },
    output_schema={
        "type": "object",
        "properties": {
            "size": {"type": "integer", "description": "The bytes in the whole reply."},
            "next_offset": {"type": "integer", "description": "Absent on the last page."},
            "redacted": {"type": "integer", "description": "The secrets replaced in the whole reply."},
            "text": {"type": "string"},
        },
        "required": ["size", "text"],
    },
    read_only=True,
    idempotent=True,
    reveals_secrets=True,  # What is kept was redacted whole, under the rules of its own capability.
)


class ReplyBudget:
    """Holds the replies of one door to `most_bytes`."""

    def __init__(self, view: DoorView, most_bytes: int) -> None:
        self._view = view
        self._most_bytes = most_bytes
        self._room = min(most_bytes, view.services.config.limits.message_bytes) - _FRAME_BYTES

    def specs(self, caller: Caller) -> list[Spec]:
        """What the budget adds to the caller's list of tools."""
        return [_SPEC] if self._view.allows(READ_REPLY, caller) else []

    @cached_property
    def tool(self) -> "Capability":
        """`project_read_reply`, ready for the call path."""
        from manydoor._catalog.capability import Capability

        services = self._view.services
        declaration = Declaration(_SPEC, self._read_page, typed=False)
        limits, redactor = services.config.limits, services.redactions.redactor
        return Capability(Plugin("reply-budget"), declaration, limits, redactor)

    async def apply(self, reply: Reply, caller: Caller) -> Reply:
        """Return a reply that fits. One for a person or a view always does, since neither can read on.

        Raises:
            CutReply: It does not fit.
        """
        import asyncio  # A listing does without it.

        if reply.spec.name == READ_REPLY:
            return reply._replace(redacted=reply.value.get("redacted", 0))
        is_for_model = reply.spec.kind != "prompt" and not reply.spec.is_for_views
        if is_for_model and not self._plainly_fits(reply):
            await asyncio.to_thread(self._cut_if_over, reply, caller)
        return reply

    def _plainly_fits(self, reply: Reply) -> bool:
        """A test that is cheap enough for the event loop."""
        text = reply.value if isinstance(reply.value, str) else reply.encoded
        if text is None or reply.content:
            return False
        return len(text) * _MOST_BYTES_PER_CHARACTER <= self._most_bytes

    def _cut_if_over(self, reply: Reply, caller: Caller) -> None:
        text, media = _text_and_media(reply)
        data = text.encode()
        is_json = not (reply.is_content or isinstance(reply.value, str))
        if len(data) <= self._most_bytes and (is_json or size_in_json(text) <= self._most_bytes):
            return
        reply_id = ""
        if self._view.allows(READ_REPLY, caller):
            try:
                reply_id = self._kept_for(caller).keep(reply.spec, reply.redacted, data, media)
            except OSError as error:
                self._view.report(f"A reply over `reply_bytes` could not be kept: {error.strerror}.")
        start = start_of(data, min(self._room, _LONGEST_START))
        raise CutReply(reply.spec.name, start, len(data), reply_id, reply.marks)

    async def _read_page(self, arguments: dict[str, Any], context: Context) -> WithContent:
        """The page at an offset, with the reply's media if it is the last.

        Raises:
            Failure: The reply has gone, the caller may not use its capability, or the offset is wrong.
        """
        offset = int(arguments.get("offset", 0))
        if offset < 0:
            raise Failure("offset must be at least 0.", "invalid_argument")
        kept = self._kept_for(context.caller)
        part = await self._view.services.runtime.in_thread(kept.read, arguments["id"], offset, self._room)
        self._view.authorise(part.spec, context.caller)
        if offset > part.size:
            raise Failure(f"offset is past the end of the reply, at {part.size}.", "invalid_argument")
        if part.data and part.data[0] in _UTF8_CONTINUATION:
            raise Failure("offset is within a character. Use one that a reply gave.", "invalid_argument")
        context.untrusted = part.spec.untrusted
        text = start_of(part.data, self._room)
        end = offset + len(text.encode())
        page = {"size": part.size, "redacted": part.redacted} if part.redacted else {"size": part.size}
        if end < part.size:
            return WithContent({**page, "next_offset": end, "text": text}, [])
        return WithContent({**page, "text": text}, [_as_content(block) for block in part.media])

    def _kept_for(self, caller: Caller) -> KeptReplies:
        return KeptReplies(self._view.services.config.root, self._view.door, caller.name)


def _text_and_media(reply: Reply) -> tuple[str, list[Block]]:
    """All the text of a reply, with each block on a line of its own, and the blocks that are not text."""
    if reply.is_content:
        texts = []
        blocks = reply.value if isinstance(reply.value, list) else [reply.value]
    else:
        texts = [reply.text]
        blocks = list(reply.content)
    media = []
    for block in blocks:
        text = _text_of(block)
        if text is None:
            media.append(block)
        else:
            texts.append(text)
    return "\n".join(texts), media


def _text_of(block: Block) -> str | None:
    """A document that is UTF-8 is text, even if it was read as bytes."""
    if "text" in block or block["type"] != "file":
        return block.get("text")
    try:
        text = b64decode(block["data"]).decode()
    except ValueError:
        return None
    return None if "\0" in text else text


def _as_content(block: Block) -> Content:
    data = b64decode(block["data"])
    if block["type"] == "image":
        return Image(data, block["mime_type"])
    if block["type"] == "audio":
        return Audio(data, block["mime_type"])
    return File(data, block["mime_type"], block.get("uri"))
