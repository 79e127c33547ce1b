"""The OpenAPI 3.1 document: a path for each tool and prompt, and the paths that every server has."""

import json
import re
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from manydoor import REDACTED, Spec, schemas
from manydoor.doors import STATUS
from manydoor.schemas import Schema
from manydoor_rest._wire import (
    ANSWERS,
    ASK,
    AT_END,
    BATCHES,
    DETACH,
    EACH,
    FORM,
    ITEMS,
    JSON,
    NDJSON,
    ONLY_BEFORE,
    READ_RESOURCE,
    RETRY,
    TIMEOUT,
)

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_NOT_IN_A_COMPONENT_NAME = re.compile(r"[^A-Za-z0-9_-]")
_FAILURES = {status.http: f"The error `{code}`." for code, status in STATUS.items()} | {
    401: "The token is missing or wrong.",
    429: "The caller is past the rate limit.",
}
# These may come from the Origin check or a crowded server, before the door has the request.
_MAY_BE_PLAIN_TEXT = (403, 503)
_SECRET = {"type": "string", "format": "password"}
_CALL_HEADERS: dict[str, tuple[Schema, str]] = {
    TIMEOUT: ({"type": "number", "exclusiveMinimum": 0}, "Give up after this many seconds."),
    ASK: (
        {"type": "string", "enum": ["true", "false", ONLY_BEFORE]},
        "A person can be asked, so an error may hold `retry`, and `questions` or `forms`.",
    ),
    RETRY: ({"type": "string"}, "The `retry` that came with the questions."),
    ANSWERS: ({"type": "string"}, "All the answers so far, as a JSON object that is keyed by question."),
    FORM: ({"type": "boolean"}, "Put `form` beside the result."),
    DETACH: ({"type": "boolean"}, "Answer with 202 as soon as the call is accepted as a task."),
    ITEMS: ({"type": "string", "enum": [EACH, BATCHES, AT_END]}, "How NDJSON carries a generator's items."),
}


def openapi(specs: list[Spec], root_path: str, wants_token: bool) -> Json:
    """The document for a caller who may use `specs`, of a door that is mounted at `root_path`."""
    components: dict[str, Schema] = json.loads(files("manydoor_rest").joinpath("_schemas.json").read_bytes())
    components["Error"]["properties"]["error"]["properties"]["code"]["enum"] = list(STATUS)
    paths = _fixed_paths()
    for spec in specs:
        if spec.kind != "resource":
            paths[f"/v1/{spec.kind}s/{quote(spec.name)}"] = _path_of(spec, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Manydoor", "version": "1"},
        "servers": [{"url": quote(root_path) or "/"}],
        "security": [{"token": []}] if wants_token else [],
        "paths": paths,
        "components": {
            "schemas": components,
            "responses": {str(status): _failure(status) for status in _FAILURES},
            "parameters": {name: _parameter(name, "header", *rest) for name, rest in _CALL_HEADERS.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _fixed_paths() -> Json:
    text = {"type": "string"}
    search = [
        _parameter("query", "query", text, "Find the skills that match these words, best first."),
        _parameter("limit", "query", {"type": "integer", "minimum": 1}, "The most matches; 10 by default."),
    ]
    skill = [
        _parameter("name", "path", text, "The skill's name.") | {"required": True},
        _parameter("file", "query", text, "One of its files; SKILL.md by default."),
    ]
    uri = {"type": "object", "properties": {"uri": text}, "required": ["uri"], "additionalProperties": False}
    return {
        "/v1/tools": _list_path("tools", "Spec"),
        "/v1/resources": _list_path("resources", "Spec"),
        "/v1/prompts": _list_path("prompts", "Spec"),
        "/v1/plugins": _list_path("plugins", "Plugin"),
        "/v1/skills": _list_path("skills", "Skill", parameters=search),
        "/v1/skills/{name}": {"get": _get("skills.show", _reference("SkillFile"), parameters=skill)},
        READ_RESOURCE: {"post": _post("resources.read", uri, {})},
        **_task_paths(),
    }


def _task_paths() -> Json:
    id = {"parameters": [_parameter("id", "path", {"type": "string"}, "The task's id.") | {"required": True}]}
    task = _reference("TaskReply")

    def action(name: str, body: Schema) -> Json:
        request = {"requestBody": {"required": True, "content": {JSON: {"schema": body}}}}
        return id | {"post": _get(f"tasks.{name}", task, **request)}

    return {
        "/v1/tasks": _list_path("tasks", "Task"),
        "/v1/tasks/{id}": id | {"get": _get("tasks.get", task)},
        "/v1/tasks/{id}/wait": id | {"post": _post("tasks.wait", {"type": "object"}, {})},
        "/v1/tasks/{id}/answer": action("answer", _reference("TaskAnswer")),
        "/v1/tasks/{id}/cancel": action("cancel", {"type": "object"}),
    }


def _list_path(collection: str, item: str, **more: Any) -> Json:
    items = {"type": "array", "items": _reference(item)}
    document = {"type": "object", "properties": {collection: items}, "required": [collection]}
    return {"get": _get(f"{collection}.list", document, **more)}


def _path_of(spec: Spec, components: dict[str, Schema]) -> Json:
    """The path of a tool or prompt. Its schemas are added to `components`."""
    # No tool's name has a dot, so a tool's operation can have the plain name.
    name = spec.name if spec.kind == "tool" else f"prompts.{spec.name}"
    arguments = _add_component(f"{name}.arguments", spec.input_schema, components)
    value = _add_component(f"{name}.result", spec.output_schema, components) if spec.output_schema else {}
    call: Json = _post(name, arguments, value) | {"tags": [spec.plugin], "description": spec.description}
    if spec.tags:
        # As `tags`, they would make a generated client repeat the operation, or move it.
        call["x-manydoor-tags"] = list(spec.tags)
    for header in spec.credentials:
        call["parameters"].append(_parameter(header, "header", _SECRET, "The caller's own credential."))
    if spec.task:
        accepted = {JSON: {"schema": _reference("TaskReply")}, NDJSON: {}}
        call["responses"]["202"] = {"description": "It is accepted as a task.", "content": accepted}
    if spec.title:
        call["summary"] = spec.title
    return {"post": call, "get": _get(f"{name}.inspect", _reference("Spec"), tags=["inspect"])}


def _get(operation: str, document: Schema, **more: Any) -> Json:
    return {"operationId": operation, "responses": _responses({JSON: {"schema": document}}), **more}


def _post(operation: str, body: Schema, value: Schema) -> Json:
    beside = {
        "content": {"type": "array", "items": _reference("Block")},
        "untrusted": {"type": "boolean", "description": "The result holds text from outside."},
        "redacted": {"type": "integer", "description": "How many secrets were replaced."},
        "form": _reference("Form"),
    }
    document = {"type": "object", "properties": {"result": value, **beside}, "required": ["result"]}
    return {
        "operationId": operation,
        "parameters": [{"$ref": f"#/components/parameters/{name}"} for name in _CALL_HEADERS],
        "requestBody": {"required": True, "content": {JSON: {"schema": body}}},
        "responses": _responses({JSON: {"schema": document}, NDJSON: {}}),
    }


def _responses(content: Json) -> Json:
    failures = {str(status): {"$ref": f"#/components/responses/{status}"} for status in sorted(_FAILURES)}
    return {"200": {"description": "It succeeded.", "content": content}, **failures}


def _failure(status: int) -> Json:
    content: Json = {JSON: {"schema": _reference("Error")}, NDJSON: {}}
    if status in _MAY_BE_PLAIN_TEXT:
        content["text/plain"] = {}
    return {"description": _FAILURES[status], "content": content}


def _parameter(name: str, place: str, schema: Schema, description: str) -> Json:
    return {"name": name, "in": place, "description": description, "schema": schema}


def _reference(component: str) -> Schema:
    return {"$ref": _SCHEMAS + component}


def _add_component(name: str, root: Schema, components: dict[str, Schema]) -> Schema:
    """Add a schema and each of its `$defs` as components, where generators look. Returns a `$ref`."""
    schema = schemas.rewrite(root, partial(_as_part_of, name))
    for key, definition in schema.pop("$defs", {}).items():
        components[_definition_name(name, key)] = definition
    components[name] = schema
    return _reference(name)


def _as_part_of(component: str, schema: Schema) -> Schema:
    """One schema within a component, whose references must lead through the whole document."""
    changed = {key: value for key, value in schema.items() if key != "$schema"}
    if isinstance(reference := schema.get("$ref"), str):
        key = reference.removeprefix("#/$defs/")  # A listing has no other kind of reference.
        changed |= _reference(_definition_name(component, key))
    if "default" in schema and not _has_plain_default(schema):
        del changed["default"]
    return changed


def _has_plain_default(schema: Schema) -> bool:
    """Whether the default surely fits its schema. OpenAPI demands that, since generated clients send it."""
    default = schema["default"]
    is_structured = isinstance(default, (dict, list)) and bool(default)
    if is_structured or "format" in schema or REDACTED in str(default):
        return False
    try:
        return schemas.Checker(schema).first_violation(default) is None
    except ValueError:  # It holds a reference.
        return False


def _definition_name(component: str, key: str) -> str:
    spelled = _NOT_IN_A_COMPONENT_NAME.sub(lambda found: f".{ord(found[0]):x}.", key)
    return f"{component}.defs.{spelled}"  # Generators name a field's type COMPONENT + FIELD.
