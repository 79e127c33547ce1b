"""Results that are media rather than data, and the messages of a prompt."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self


class Content:
    """One block of a result. A tool may return one, or a list of blocks and strings.

    As JSON it is `{"type", "mime_type", "text" | "data", "uri"?}`, with `data` in base64.
    """

    def __init__(self, data: bytes | str, mime_type: str, uri: str | None = None) -> None:
        self.data = data
        self.mime_type = mime_type
        self.uri = uri

    def to_json(self) -> dict[str, str]:
        kind = next(base for base in (Text, Image, Audio, File) if isinstance(self, base))
        block = {"type": kind.__name__.lower(), "mime_type": self.mime_type}
        if self.uri:
            block["uri"] = self.uri
        if isinstance(self.data, str):
            return block | {"text": self.data}
        return block | {"data": b64encode(self.data).decode()}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        as_json = core_schema.plain_serializer_function_ser_schema(
            Content.to_json, return_schema=handler.generate_schema(dict[str, str])
        )
        return core_schema.is_instance_schema(cls, serialization=as_json)


class Text(Content):
    def __init__(self, text: str, mime_type: str = "text/plain", uri: str | None = None) -> None:
        super().__init__(text, mime_type, uri)


class Image(Content):
    def __init__(self, data: bytes, mime_type: str = "image/png") -> None:
        super().__init__(_binary(data), mime_type)


class Audio(Content):
    def __init__(self, data: bytes, mime_type: str = "audio/wav") -> None:
        super().__init__(_binary(data), mime_type)


class File(Content):
    """A document, as text or bytes. `uri` names it; a bare file name will do."""

    def __init__(self, data: bytes | str, mime_type: str | None = None, uri: str | None = None) -> None:
        from mimetypes import guess_type

        fallback = "text/plain" if isinstance(data, str) else "application/octet-stream"
        super().__init__(data, mime_type or guess_type(uri or "")[0] or fallback, uri)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        return cls(Path(path).read_bytes(), uri=Path(path).name)


class Message:
    """One turn of a prompt. A prompt may also return bare strings and content, which the user says."""

    def __init__(self, content: str | Content, role: Literal["user", "assistant"] = "user") -> None:
        if role not in ("user", "assistant"):
            raise ValueError(f"A message's role is 'user' or 'assistant', not {role!r}.")
        self.content = Text(content) if isinstance(content, str) else content
        self.role = role

    def to_json(self) -> dict[str, Any]:
        return {"role": self.role, "content": self.content.to_json()}


class WithContent(NamedTuple):
    """A result that is data, with content blocks beside it, such as a screenshot and its size."""

    value: Any
    """The data. It is checked against the tool's output schema."""
    content: Sequence[Content]


def _binary(data: bytes) -> bytes:
    if isinstance(data, (str, Path)):
        raise TypeError("Media takes its bytes, such as Path(...).read_bytes(), and no path or base64 text.")
    return data
