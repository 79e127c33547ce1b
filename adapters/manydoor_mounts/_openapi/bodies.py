"""Reads an operation's request body: chooses a media type, and makes arguments of its fields."""

from typing import Any, NamedTuple

from manydoor.schemas import Schema
from manydoor_mounts._openapi import media
from manydoor_mounts._openapi.document import Node, member, text_of
from manydoor_mounts._openapi.inputs import Inputs
from manydoor_mounts._openapi.model import Body, BodyKind, Parameter, Unusable
from manydoor_mounts._openapi.parameters import STYLES, styled
from manydoor_mounts._openapi.schemas import Schemas, types_of

_FORMS: dict[str, BodyKind] = {
    "application/x-www-form-urlencoded": "form",
    "multipart/form-data": "multipart",
}
_BEST_KINDS_FIRST = ("json", "form", "multipart", "text", "bytes")
_BEST_TYPES_FIRST = (media.JSON, "application/merge-patch+json")
_STYLE_KEYS = ("style", "explode", "allowReserved")
_TEXT: Schema = {"type": "string"}
_BASE64: Schema = {"type": "string", "contentEncoding": "base64"}


class _Choice(NamedTuple):
    """One of the media types in which an operation takes its body."""

    kind: BodyKind
    media_type: str
    schema: Schema
    shapes: list[Schema]
    encoding: Node
    files: dict[str, bool]
    """The fields that hold files, each with whether it takes a list of them."""


def add_body(inputs: Inputs, node: Node, schemas: Schemas) -> Body | None:
    """Add the arguments for a Request Body Object. Returns None if the body can hold nothing.

    Raises:
        Unusable: It cannot be sent in any of its media types.
    """
    content = member(node, "content", dict)
    choices = [choice for key, held in content.items() if (choice := _read_choice(key, held, schemas))]
    if content and not choices:
        raise Unusable(f"a body of the type {', '.join(content)} cannot be made from arguments")
    if not choices:
        return None
    best = min(choices, key=_rank)
    is_required = node.get("required") is True
    body = Body(best.kind, _sendable(best), is_required, best.schema, None, {}, None)
    if best.kind == "text":
        body = _add_whole(inputs, body._replace(schema=_TEXT), node, f"The body, as {body.media_type}.")
    elif best.kind == "bytes":
        body = _add_whole(inputs, body._replace(schema=_BASE64), node, "The body's bytes.")
    elif _has_fields(best.shapes):
        fields = _add_fields(inputs, best, is_required)
        body = body._replace(fields=fields, advice=_advice(best.shapes, fields, is_required))
    else:
        body = _add_whole(inputs, body, node, "")
    return body._replace(type_argument=_add_type_argument(inputs, best, choices))


def _read_choice(media_type: str, node: Any, schemas: Schemas) -> _Choice | None:
    node = node if isinstance(node, dict) else {}
    schema = schemas.convert(node.get("schema"))
    shapes = schemas.shapes(schema)
    kind = _kind_of(media_type, shapes)
    if kind is None:
        return None
    encoding = member(node, "encoding", dict)
    files = _files_among(_fields_of(shapes), encoding, schemas) if kind == "multipart" else {}
    return _Choice(kind, media_type, schema, shapes, encoding, files)


def _kind_of(media_type: str, shapes: list[Schema]) -> BodyKind | None:
    essence = media.essence(media_type)
    types = {name for shape in shapes for name in types_of(shape)}
    if essence in _FORMS:
        if types <= {"object"}:
            return _FORMS[essence]
        return "text" if _FORMS[essence] == "form" else None
    if essence.startswith("multipart/"):
        return None
    if media.is_json(essence) or (essence in ("*/*", "application/*") and types - {"string"}):
        return "json"
    if any(map(_is_binary, shapes)):
        return "bytes"
    return "text" if media.is_text(essence) or ("*" in essence and types) else "bytes"


def _rank(choice: _Choice) -> tuple[bool, int, int]:
    """Lower is better. A form that takes files comes first, since its rivals could not carry them."""
    essence = media.essence(choice.media_type)
    type_rank = (*_BEST_TYPES_FIRST, essence).index(essence) + ("*" in essence)
    return not choice.files, _BEST_KINDS_FIRST.index(choice.kind), type_rank


def _sendable(choice: _Choice) -> str:
    """The media type to send, which cannot be a range such as `*/*`."""
    if "*" not in choice.media_type:
        return choice.media_type
    return {"json": media.JSON, "text": "text/plain"}.get(choice.kind, media.BYTES)


def _add_type_argument(inputs: Inputs, best: _Choice, choices: list[_Choice]) -> str | None:
    """Let the caller say which type the body has, where the document allows several for one schema."""
    if best.kind in _FORMS.values() or _sendable(best).startswith(media.JSON):
        return None
    of_same_kind = [choice for choice in choices if choice.kind == best.kind]
    alike = [choice.media_type for choice in of_same_kind if choice.schema == best.schema]
    schema = _TEXT | {"description": "The media type of the body.", "default": _sendable(best)}
    if any("*" in media_type for media_type in alike) or alike == [media.BYTES]:
        return inputs.add("content_type", "body", schema | {"pattern": r"^[\w.+-]+/[\w.+-]+(;[ -~]*)?$"})
    return inputs.add("content_type", "body", schema | {"enum": alike}) if len(alike) > 1 else None


def _add_whole(inputs: Inputs, body: Body, node: Node, note: str) -> Body:
    description = f"{text_of(node, 'description')} {note}".strip()
    schema = body.schema | {"description": description} if description else body.schema
    return body._replace(argument=inputs.add("body", "request", schema, required=body.required))


def _has_fields(shapes: list[Schema]) -> bool:
    """Whether the body is always an object, and one that lists its fields or allows none."""
    is_object = all(types_of(shape) == {"object"} for shape in shapes)
    lists_fields = any("properties" in shape for shape in shapes)
    is_closed = any(shape.get("additionalProperties") is False for shape in shapes)
    return is_object and (lists_fields or is_closed)


def _fields_of(shapes: list[Schema]) -> dict[str, Schema]:
    """Each field that any shape has or requires, with all the forms that it may take."""
    forms: dict[str, list[Schema]] = {}
    for shape in shapes:
        for name, field in shape.get("properties", {}).items():
            if field not in forms.setdefault(name, []):
                forms[name].append(field)
    fields = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
    return fields | {name: {} for shape in shapes for name in shape.get("required", ()) if name not in fields}


def _add_fields(inputs: Inputs, choice: _Choice, is_required: bool) -> dict[str, Parameter]:
    shapes = choice.shapes
    inputs.is_open = any(shape.get("additionalProperties", "properties" not in shape) for shape in shapes)
    fields = {}
    for name, schema in _fields_of(shapes).items():
        if schema.get("readOnly") and not any(name in shape.get("required", ()) for shape in shapes):
            continue
        if name in choice.files:
            description = schema.get("description", "A file's bytes.")
            schema = _one_or_many(_BASE64, choice.files[name]) | {"description": description}
        is_always_needed = is_required and all(name in shape.get("required", ()) for shape in shapes)
        fields[inputs.add(name, "body", schema, required=is_always_needed)] = _field(name, choice)
    for argument, field in fields.items():
        if field.name in choice.files:
            schema = _one_or_many(_TEXT, choice.files[field.name])
            schema = schema | {"description": f"The file name to send with {argument}."}
            filename_argument = inputs.add(f"{argument}_filename", "body", schema)
            fields[argument] = field._replace(filename_argument=filename_argument)
    return fields


def _advice(shapes: list[Schema], fields: dict[str, Parameter], is_required: bool) -> str:
    """Say which fields need each other, which one list of required arguments cannot show."""

    def arguments_of(names: set[str]) -> str:
        return " and ".join(argument for argument, field in fields.items() if field.name in names)

    needs = [set(shape.get("required", ())) for shape in shapes]
    common = set.intersection(*needs)
    choices = [arguments_of(need - common) for need in needs]
    sentences = []
    if common and not is_required:
        sentences.append(f"With any field of the body, give {arguments_of(common)}.")
    if all(choices):
        sentences.append(f"Give one of these: {'; '.join(dict.fromkeys(choices))}.")
    return " ".join(sentences)


def _field(name: str, choice: _Choice) -> Parameter:
    """How a field is written, by its Encoding Object. With no style, a form's objects are JSON."""
    encoding = member(choice.encoding, name, dict)
    if choice.kind != "json" and any(key in encoding for key in _STYLE_KEYS):
        return styled(name, "body", encoding, STYLES["query"])
    listed = member(encoding, "contentType", str)
    is_one_type = listed and listed.isascii() and listed.isprintable() and not set(listed) & set(",*")
    return Parameter(name, "body", style="", media_type=listed if is_one_type else None)


def _files_among(fields: dict[str, Schema], encoding: Node, schemas: Schemas) -> dict[str, bool]:
    files = {}
    for name, field in fields.items():
        shapes = schemas.shapes(field)
        items = [item for shape in shapes if "items" in shape for item in schemas.shapes(shape["items"])]
        listed = member(member(encoding, name, dict), "contentType", str)
        is_untyped_file = listed and not media.is_text(listed) and not any(map(types_of, items or shapes))
        if is_untyped_file or any(map(_is_binary, [*shapes, *items])):
            files[name] = bool(items)
    return files


def _is_binary(shape: Schema) -> bool:
    return shape.get("format") == "binary"


def _one_or_many(schema: Schema, is_list: bool) -> Schema:
    return {"type": "array", "items": schema} if is_list else schema
