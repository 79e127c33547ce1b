"""What the services do alike with their messages."""

import json
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from manydoor import Failure, Reply

M = TypeVar("M", bound=Message)


def parse(message_class: type[M], raw: bytes) -> M:
    """Read a request from its bytes.

    Raises:
        Failure: They are no message of that class.
    """
    try:
        return message_class.FromString(raw)
    except DecodeError:
        raise malformed(message_class) from None


def malformed(message_class: type[Message]) -> Failure:
    """The refusal of bytes that are no message of that class."""
    problem = f"The request is not a valid {message_class.DESCRIPTOR.full_name}, or it nests too deeply."
    return Failure(problem, "invalid_argument")


def fields_beside_result(reply: Reply) -> dict[str, Any]:
    """The fields that a tool's response has beside its result, in the generic and the typed services."""
    fields = reply.marks
    if reply.is_content:
        fields["is_content"] = True
    if reply.content:
        fields["content_json"] = json.dumps(reply.content, ensure_ascii=False)
    return fields
