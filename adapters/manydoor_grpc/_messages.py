"""What the services do alike with their messages."""

import json
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from manydoor import Failure, Reply
from manydoor_grpc import manydoor_v1_pb2 as v1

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


def tool_response(reply: Reply) -> v1.CallToolResponse:
    """A tool's reply in the generic service."""
    return v1.CallToolResponse(result_json=reply.json, **fields_beside_result(reply))


def message_of(message_class: type[M], values: dict[str, Any]) -> M:
    """Take the values that the class has a field for. The field `x_json` takes `x` as JSON text."""
    declared = message_class.DESCRIPTOR.fields_by_name
    fields = {}
    for key, value in values.items():
        if key in declared:
            fields[key] = value
        elif f"{key}_json" in declared:
            fields[f"{key}_json"] = json.dumps(value)
    return message_class(**fields)
