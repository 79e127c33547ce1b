"""A task's call and its result as bytes. Both are JSON, so nothing that is stored can run as code."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from manydoor._calls.call import Accepted
from manydoor._calls.record import ApprovedBy
from manydoor._model.channel import Caller
from manydoor._model.config import Limits
from manydoor._model.credentials import GivenCredentials
from manydoor._model.exact_json import exact_json
from manydoor._model.limits import parse_json
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec

_TRACE_KEYS = ("traceparent", "tracestate", "baggage")


class StoredCall(NamedTuple):
    """All that a worker goes by. It is sealed, so that whoever can write to the store cannot forge one."""

    tool: str
    door: str
    caller: Caller
    approved_by: ApprovedBy | None
    can_ask: bool
    trace: Mapping[str, str]
    arguments: Mapping[str, Any]
    credentials: GivenCredentials


def call_bytes(accepted: Accepted, door: str) -> bytes:
    """What `read_call` reads. Raises `Failure` if the arguments are not JSON data."""
    channel = accepted.channel
    trace = channel.trace or {}
    heading = {
        "tool": accepted.spec.name,
        "door": door,
        "caller": channel.caller._asdict(),
        "approved_by": accepted.approved_by,
        "can_ask": channel.detach or channel.elicit is not None,
        "trace": {key: str(trace[key]) for key in _TRACE_KEYS if key in trace},
    }
    if sent := accepted.credentials:
        heading["credentials"] = {"values": sent.values, "advice": sent.advice}
    return json.dumps(heading).encode() + b"\n" + exact_json(accepted.arguments)


def read_call(data: bytes, limits: Limits) -> StoredCall:
    """The reverse of `call_bytes`. Raises `Failure` if the arguments are past this process's limits."""
    first_line, _, arguments = data.partition(b"\n")
    heading = json.loads(first_line)
    return StoredCall(
        heading["tool"],
        heading["door"],
        _caller_from(**heading["caller"]),
        heading["approved_by"],
        heading["can_ask"],
        heading["trace"],
        parse_json(arguments, limits),
        GivenCredentials(**heading.get("credentials", {"values": {}})),
    )


def _caller_from(
    name: str,
    allow: list[str] | None,
    scopes: Sequence[str] = (),
    claims: Any = None,
    unchecked_keys: Sequence[str] = (),
    **later: Any,
) -> Caller:
    patterns = None if allow is None else tuple(allow)
    return Caller(name, patterns, tuple(scopes), claims or {}, tuple(unchecked_keys))


def reply_bytes(reply: Reply) -> bytes:
    """What `read_reply` reads."""
    heading = {
        "output_schema": reply.spec.output_schema,
        "streams": reply.spec.streams,
        "is_content": reply.is_content,
        "redacted": reply.redacted,
        "content": reply.content,
    }
    return f"{json.dumps(heading)}\n{reply.json}".encode()


def read_reply(data: bytes, spec: Spec) -> Reply:
    """The reverse of `reply_bytes`. `spec` is what the task's ticket knows of the tool."""
    first_line, _, text = data.decode().partition("\n")
    heading = json.loads(first_line)
    spec = spec._replace(output_schema=heading["output_schema"], streams=heading["streams"])
    content = tuple(heading["content"])
    return Reply(spec, json.loads(text), text, heading["is_content"], heading["redacted"], content)
