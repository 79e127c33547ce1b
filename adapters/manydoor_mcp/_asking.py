"""The core's questions as elicitation: a request to the client, or in the 2026 era a result to retry."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, InputResponses
from pydantic import ValidationError

from manydoor import Deferred
from manydoor.doors import APPROVE, Question
from manydoor.schemas import Schema, type_name
from manydoor_mcp._requests import RequestContext, is_modern
from manydoor_mcp._results import Json

Ask = Callable[[Sequence[Question]], Awaitable[Mapping[str, Any]]]

# The types that a form's field may have, each with the keywords that it may carry.
_FIELD_KEYWORDS = {
    "string": ("enum", "enumNames", "minLength", "maxLength", "default"),
    "integer": ("minimum", "maximum", "default"),
    "number": ("minimum", "maximum", "default"),
    "boolean": ("default",),
}
_FIELD_FORMATS = ("email", "uri", "date", "date-time")


def asker(ctx: RequestContext, state: str | None, responses: InputResponses | None) -> Ask | None:
    """One request's `Channel.ask`: None unless the client shows forms and there is a way to send one."""
    capabilities = ctx.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    if modes is None:
        return None
    only_opens_urls = modes.form is None and modes.url is not None
    if only_opens_urls:
        return None
    if is_modern(ctx):
        finished_rounds, open_round = json.loads(state) if state else ({}, None)
        return partial(_ask_by_retry, finished_rounds, open_round, responses or {})
    return partial(_ask_by_request, ctx) if ctx.session.can_send_request else None


async def _ask_by_request(ctx: RequestContext, questions: Sequence[Question]) -> Mapping[str, Any]:
    message, schema = _form(questions)
    try:
        return _answers(await ctx.session.elicit_form(message, schema, related_request_id=ctx.request_id))
    except (MCPError, ValidationError):
        return {}


async def _ask_by_retry(
    finished_rounds: Json, open_round: str | None, responses: InputResponses, questions: Sequence[Question]
) -> Mapping[str, Any]:
    """Answer from what the client sent with its retry.

    The state, which the SDK has authenticated, holds each finished round and the name of the open one.

    Raises:
        Deferred: There is no answer yet. It holds the result that asks.
    """
    first_key = questions[0].key
    name = f"user_{first_key}"
    response = responses.get(name)
    # A value may come unasked, as it could among the arguments. Approval counts only if it was asked for.
    is_acceptable = name == open_round or first_key != APPROVE
    if is_acceptable and isinstance(response, ElicitResult):
        finished_rounds.setdefault(name, _answers(response))
    if name in finished_rounds:
        return dict(finished_rounds[name])
    message, schema = _form(questions)
    params = {"mode": "form", "message": message, "requestedSchema": schema}
    requests = {name: {"method": "elicitation/create", "params": params}}
    state = json.dumps([finished_rounds, name])
    raise Deferred({"resultType": "input_required", "inputRequests": requests, "requestState": state})


def _form(questions: Sequence[Question]) -> tuple[str, Json]:
    """One message and one form for all the questions."""
    fields = {}
    for question in questions:
        title = "Approve" if question.key == APPROVE else question.message
        fields[question.key] = _field(question.schema) | {"title": title}
    required = [key for key, field in fields.items() if "default" not in field]
    message = "\n".join(dict.fromkeys(question.message for question in questions))
    return message, {"type": "object", "properties": fields, "required": required}


def _field(schema: Schema) -> Json:
    """A form holds only plain values and choices. The core converts anything else from text."""
    field = _picked(schema, "description")
    match schema:
        case {"type": "array", "items": {"type": "string", "enum": choices}}:
            return field | {"type": "array", "items": {"type": "string", "enum": choices}}
        case {"type": str(kind)} if _fits_a_field(kind, schema):
            if schema.get("format") in _FIELD_FORMATS:
                field["format"] = schema["format"]
            return field | _picked(schema, "type", *_FIELD_KEYWORDS[kind])
    hint = f"{field.get('description', '')} As JSON: {type_name(schema)}"
    return {"type": "string", "description": hint.lstrip()}


def _fits_a_field(kind: str, schema: Schema) -> bool:
    if "enum" in schema:
        return kind == "string"
    return kind in _FIELD_KEYWORDS


def _picked(schema: Schema, *keywords: str) -> Json:
    return {keyword: schema[keyword] for keyword in keywords if keyword in schema}


def _answers(result: ElicitResult) -> Json:
    return dict(result.content or {}) if result.action == "accept" else {}
