"""The core's questions as elicitation: a request to the client, or in the 2026 era a result to retry."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, InputResponses
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from manydoor import Deferred
from manydoor.doors import APPROVE, Question
from manydoor.schemas import Schema, type_name
from manydoor_mcp._results import Json

_FIELD_KEYS = {
    "string": ("enum", "enumNames", "minLength", "maxLength", "default"),
    "integer": ("minimum", "maximum", "default"),
    "number": ("minimum", "maximum", "default"),
    "boolean": ("default",),
}
_FORMATS = ("email", "uri", "date", "date-time")


def asker(
    ctx: ServerRequestContext[Any], state: str | None, responses: InputResponses | None
) -> Callable[[Sequence[Question]], Awaitable[Mapping[str, Any]]] | None:
    """One request's `Channel.ask`: None unless the client shows forms and there is a way to send one."""
    capabilities = ctx.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    if modes is None or (modes.form is None and modes.url is not None):
        return None
    if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
        rounds, asked = json.loads(state) if state else ({}, None)
        return partial(_ask_by_retry, rounds, asked, responses or {})
    return partial(_ask_now, ctx) if ctx.session.can_send_request else None


async def _ask_now(ctx: ServerRequestContext[Any], questions: Sequence[Question]) -> Mapping[str, Any]:
    try:
        return _answers(await ctx.session.elicit_form(*form(questions), related_request_id=ctx.request_id))
    except (MCPError, ValidationError):
        return {}


async def _ask_by_retry(
    rounds: Json, asked: str | None, responses: InputResponses, questions: Sequence[Question]
) -> Mapping[str, Any]:
    """Answer from the retry, or raise `Deferred` with the result that asks.

    The state, which the SDK has authenticated, holds each finished round and the name of the open one.
    A value may come unasked, as it could among the arguments. Approval counts only for a question put.
    """
    name = f"user_{questions[0].key}"
    response = responses.get(name) if name == asked or questions[0].key != APPROVE else None
    if name not in rounds and isinstance(response, ElicitResult):
        rounds[name] = _answers(response)
    if name in rounds:
        return dict(rounds[name])
    message, schema = form(questions)
    params = {"mode": "form", "message": message, "requestedSchema": schema}
    requests = {name: {"method": "elicitation/create", "params": params}}
    saved = json.dumps([rounds, name])
    raise Deferred({"resultType": "input_required", "inputRequests": requests, "requestState": saved})


def form(questions: Sequence[Question]) -> tuple[str, Json]:
    """One message and one form for all the questions."""
    fields = {
        one.key: _field(one.schema) | {"title": "Approve" if one.key == APPROVE else one.message}
        for one in questions
    }
    required = [key for key, field in fields.items() if "default" not in field]
    message = "\n".join(dict.fromkeys(one.message for one in questions))
    return message, {"type": "object", "properties": fields, "required": required}


def _field(schema: Schema) -> Json:
    """A form holds only plain values and choices. The core converts anything else from text."""
    kind, items = schema.get("type"), schema.get("items")
    field = {key: schema[key] for key in ("description",) if key in schema}
    if kind == "array" and isinstance(items, dict) and items.get("type") == "string" and "enum" in items:
        return field | {"type": "array", "items": {"type": "string", "enum": items["enum"]}}
    if not isinstance(kind, str) or kind not in _FIELD_KEYS or (kind != "string" and "enum" in schema):
        hint = f"{field.get('description', '')} As JSON: {type_name(schema)}"
        return {"type": "string", "description": hint.lstrip()}
    field |= {"format": schema["format"]} if schema.get("format") in _FORMATS else {}
    return field | {key: schema[key] for key in ("type", *_FIELD_KEYS[kind]) if key in schema}


def _answers(result: ElicitResult) -> Json:
    return dict(result.content or {}) if result.action == "accept" else {}
