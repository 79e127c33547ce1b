"""Results that are media rather than data, and the messages of a prompt."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self


class Content:
    """One block of a result: the base of `Text`, `Image`, `Audio` and `File`.

    A tool may return one, or a list of blocks and strings:

        return ["The chart:", Image(png_bytes)]
    """

    def __init__(self, data: bytes | str, mime_type: str, uri: str | None = None) -> None:
        self.data = data
        """The text, or the bytes."""
        self.mime_type = mime_type
        """The type of `data`, such as `image/png`."""
        self.uri = uri
        """What names the block, if anything does."""

    def to_json(self) -> dict[str, str]:
        """Return the block as `type`, `mime_type`, any `uri`, and either `text` or `data` in base64."""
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
    """A block of text, such as `Text(report, "text/markdown")`. It is redacted like any other text."""

    def __init__(self, text: str, mime_type: str = "text/plain", uri: str | None = None) -> None:
        super().__init__(text, mime_type, uri)


class Image(Content):
    """A picture, such as `Image(path.read_bytes(), "image/jpeg")`. It is never redacted.

    Raises:
        TypeError: `data` is a path or base64 text, and not the bytes.
    """

    def __init__(self, data: bytes, mime_type: str = "image/png") -> None:
        super().__init__(_binary(data), mime_type)


class Audio(Content):
    """A sound, such as `Audio(path.read_bytes(), "audio/mpeg")`. It is never redacted.

    Raises:
        TypeError: `data` is a path or base64 text, and not the bytes.
    """

    def __init__(self, data: bytes, mime_type: str = "audio/wav") -> None:
        super().__init__(_binary(data), mime_type)


class File(Content):
    """A document, such as `File(rows, uri="report.csv")`.

    One that is UTF-8 text is redacted, even if it is given as bytes. Any other arrives as it is.

    Args:
        data: Its text or its bytes.
        mime_type: By default it is guessed from `uri`.
        uri: Names it. A bare file name will do.
    """

    def __init__(self, data: bytes | str, mime_type: str | None = None, uri: str | None = None) -> None:
        from mimetypes import guess_type

        fallback = "text/plain" if isinstance(data, str) else "application/octet-stream"
        super().__init__(data, mime_type or guess_type(uri or "")[0] or fallback, uri)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Make a document of a file's bytes, under the file's name.

        Raises:
            OSError: The file cannot be read.
        """
        return cls(Path(path).read_bytes(), uri=Path(path).name)


class Message:
    """One turn of a prompt. A prompt may also return bare strings and content, which the user says.

        return [Message("What is wrong?"), Message("I will read the order first.", "assistant")]

    Raises:
        ValueError: The role is neither `user` nor `assistant`.
    """

    def __init__(self, content: str | Content, role: Literal["user", "assistant"] = "user") -> None:
        if role not in ("user", "assistant"):
            raise ValueError(f"A message's role is 'user' or 'assistant', not {role!r}.")
        self.content = Text(content) if isinstance(content, str) else content
        self.role = role

    def to_json(self) -> dict[str, Any]:
        """Return the message as its `role` and its `content` block."""
        return {"role": self.role, "content": self.content.to_json()}


class WithContent(NamedTuple):
    """A result that is data, with content blocks beside it. Declare the data's type as the result's.

        def screenshot() -> Size:
            return WithContent(Size(width=800, height=600), [Image(png_bytes)])

    A door sends both, and a Python caller finds the blocks in `Reply.content`.
    """

    value: Any
    """The data. It is checked against the tool's output schema."""
    content: Sequence[Content]
    """The blocks that go with it."""


def _binary(data: bytes) -> bytes:
    if isinstance(data, (str, Path)):
        raise TypeError("Media takes its bytes, such as Path(...).read_bytes(), and no path or base64 text.")
    return data
