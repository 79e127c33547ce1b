"""The core's questions as elicitation: a request to the client, or in the 2026 era a result to retry."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, InputResponses
from pydantic import ValidationError

from manydoor import Deferred, Unanswered
from manydoor.doors import ANSWER, APPROVE, Form, Parked, Question
from manydoor.schemas import Schema, type_name
from manydoor_mcp._requests import RequestContext, is_modern
from manydoor_mcp._results import Json

Ask = Callable[[Sequence[Question]], Awaitable[Mapping[str, Any]]]

PARKED = "parked:"
"""Starts the state of a call that is running. The rest is the ticket under which it is parked."""

# The types that a form's field may have, each with the keywords that it may carry.
_FIELD_KEYWORDS = {
    "string": ("enum", "enumNames", "minLength", "maxLength", "default"),
    "integer": ("minimum", "maximum", "default"),
    "number": ("minimum", "maximum", "default"),
    "boolean": ("default",),
}
_FIELD_FORMATS = ("email", "uri", "date", "date-time")


def shows_forms(ctx: RequestContext) -> bool:
    """Whether the client shows forms, and there is a way to send one."""
    capabilities = ctx.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    if modes is None:
        return False
    only_opens_urls = modes.form is None and modes.url is not None
    return not only_opens_urls and (is_modern(ctx) or ctx.session.can_send_request)


def asker(ctx: RequestContext, state: str | None, responses: InputResponses | None) -> Ask:
    """One request's `Channel.ask`, for a client that `shows_forms`."""
    if not is_modern(ctx):
        return partial(_ask_by_request, ctx)
    finished_rounds, open_round = json.loads(state) if state else ({}, None)
    return partial(_ask_by_retry, finished_rounds, open_round, responses or {})


async def elicit_by_request(ctx: RequestContext, form: Form) -> Json | None:
    """`Channel.elicit` in the handshake era.

    Raises:
        Unanswered: The client answered with an error.
    """
    try:
        result = await ctx.session.elicit_form(
            form.message, _schema_of(form), related_request_id=ctx.request_id
        )
    except (MCPError, ValidationError):
        raise Unanswered("The client could not show the form.") from None
    return fields_in(result)


def elicitation_of(form: Form) -> Json:
    """The request that shows a running call's form."""
    params = {"mode": "form", "message": form.message, "requestedSchema": _schema_of(form)}
    return {"method": "elicitation/create", "params": params}


def input_required(parked: Parked) -> Json:
    """The result with which a running call asks, in the 2026 era."""
    requests = {form.key: elicitation_of(form) for form in parked.forms}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": PARKED + parked.ticket}


def fields_in(result: ElicitResult) -> Json | None:
    """The fields of a form that the person accepted, or else None."""
    return dict(result.content or {}) if result.action == "accept" else None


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


def _schema_of(form: Form) -> Json:
    fields = {}
    for name, member in form.schema.get("properties", {}).items():
        schema = _without_null(member) if isinstance(member, dict) else {}
        fields[name] = _field(schema) | {
            "title": schema.get("title") or ("Answer" if name == ANSWER else name)
        }
    return {"type": "object", "properties": fields, "required": list(form.schema.get("required", ()))}


def _without_null(schema: Schema) -> Schema:
    """A field that may be null is, in a form, one that may be left empty."""
    schema = {keyword: value for keyword, value in schema.items() if value is not None}
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        del schema["anyOf"]
        return {**schema, **options[0]}
    if isinstance(schema.get("type"), list):
        kinds = [kind for kind in schema["type"] if kind != "null"]
        return schema | {"type": kinds[0]} if len(kinds) == 1 else schema
    return schema


def _field(schema: Schema) -> Json:
    """A form holds only plain values and choices. The core converts anything else from text."""
    field = _picked(schema, "description")
    match schema:
        case {"type": "string", "oneOf": [{"const": str(), "title": str()}, *_]}:
            return field | _picked(schema, "type", "oneOf", "default")
        case {"type": "array", "items": {"anyOf": [{"const": str(), "title": str()}, *_]}}:
            return field | _picked(schema, "type", "items", "default")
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
    return fields_in(result) or {}
