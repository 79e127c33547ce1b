"""What the services do alike with their messages."""

import json
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from manydoor import Failure, Reply
from manydoor_grpc._pieces import PIECE_BYTES, merge_in_pieces

M = TypeVar("M", bound=Message)


def parse(message_class: type[M], raw: bytes, *, in_pieces: bool = False) -> M:
    """Read a request from its bytes. With `in_pieces`, other threads run meanwhile.

    Raises:
        Failure: They are no message of that class.
    """
    try:
        if not in_pieces or len(raw) <= PIECE_BYTES:
            return message_class.FromString(raw)
        message = message_class()
        merge_in_pieces(message, memoryview(raw))
        return message
    except DecodeError:
        problem = f"The request is not a valid {message_class.DESCRIPTOR.full_name}, or it nests too deeply."
        raise Failure(problem, "invalid_argument") from None


def fields_beside_result(reply: Reply) -> dict[str, Any]:
    """The fields that a tool's response has beside its result, in the generic and the typed services."""
    fields = {"is_content": reply.is_content, **reply.marks}
    if reply.content:
        fields["content_json"] = json.dumps(reply.content, ensure_ascii=False)
    return fields
