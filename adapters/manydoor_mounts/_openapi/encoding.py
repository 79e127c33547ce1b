"""Encodes a request's body from a call's arguments."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manydoor import Failure
from manydoor.doors import exact_json
from manydoor.schemas import decode_base64
from manydoor_mounts._openapi import media, styles
from manydoor_mounts._openapi.model import Body, Operation, Parameter

Part = tuple[str, tuple[str | None, bytes, str | None]]
"""A part of a multipart body as httpx takes it: its name, and then its file name, bytes and type."""


class Payload(NamedTuple):
    """An encoded body, or the parts of one."""

    media_type: str | None = None
    content: bytes | None = None
    parts: list[Part] | None = None


_NO_PARTS = Payload("multipart/form-data; boundary=empty", b"--empty--\r\n")  # httpx would send no body.


def body_value(operation: Operation, body: Body, arguments: dict[str, Any]) -> Any:
    """The data that the arguments put in the body, or None if no body is to be sent."""
    if body.argument:
        return arguments.get(body.argument)
    file_names = {field.filename_argument for field in body.fields.values()}
    elsewhere = {*operation.parameters, *file_names, body.type_argument}
    value = {
        body.fields[name].name if name in body.fields else name: item
        for name, item in arguments.items()
        if name not in elsewhere and (item is not None or body.kind == "json")
    }
    return value if value or body.required else None


def encode_body(body: Body, value: Any, arguments: dict[str, Any]) -> Payload:
    """Encode what `body_value` gave. Raises `Failure` if bytes are not base64."""
    media_type = arguments.get(body.type_argument or "") or body.media_type
    if body.kind == "json":
        return Payload(media_type, exact_json(value))
    if body.kind == "text":
        return Payload(media_type, value.encode())
    if body.kind == "bytes":
        return Payload(media_type, _decoded(body.argument or "", value))
    declared = {field.name: field for field in body.fields.values()}
    fields = [(declared.get(name) or Parameter(name, "body", style=""), item) for name, item in value.items()]
    fields = [(field, item) for field, item in fields if item is not None]
    if body.kind == "multipart":
        parts = [part for field, item in fields for part in _parts(field, item, arguments)]
        return Payload(parts=parts) if parts else _NO_PARTS
    pairs = [pair for field, item in fields for pair in styles.in_query(field, item)]
    return Payload(media_type, "&".join(map("=".join, pairs)).encode())


def _parts(field: Parameter, value: Any, arguments: dict[str, Any]) -> Iterator[Part]:
    if field.filename_argument:
        yield from _file_parts(field, _as_list(value), _as_list(arguments.get(field.filename_argument) or []))
    elif field.style or field.media_type:
        for name, text in styles.as_pairs(field, value):
            yield name, (None, text.encode(), field.media_type)
    else:
        for item in _as_list(value):
            media_type = media.JSON if isinstance(item, (dict, list)) else None
            yield field.name, (None, styles.as_text(item).encode(), media_type)


def _file_parts(field: Parameter, files: list[str], names: list[str]) -> Iterator[Part]:
    """Yield a part for each file. With no type, httpx guesses one from the file's name.

    Raises:
        Failure: The names do not go with the files.
    """
    if names and len(names) != len(files):
        raise Failure(f"Give {field.filename_argument} one name for each file.", "invalid_argument")
    for index, file in enumerate(files):
        name = names[index] if names else ""
        yield field.name, (name or field.name, _decoded(field.name, file), field.media_type)


def _as_list(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _decoded(name: str, text: str) -> bytes:
    """Decode an argument.

    Raises:
        Failure: It is not base64.
    """
    try:
        return decode_base64(text)
    except ValueError:
        raise Failure(f"{name} must be base64.", "invalid_argument") from None
