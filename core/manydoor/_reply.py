"""A finished result, and the last step in making one: redact and mark."""

from base64 import b64decode, b64encode
from collections.abc import Container
from typing import TYPE_CHECKING, Any, NamedTuple

from manydoor._redaction import Redactor
from manydoor._rendering import fence
from manydoor._spec import Spec

if TYPE_CHECKING:
    from manydoor._results import Encoded


class Reply(NamedTuple):
    spec: Spec
    value: Any
    """The result as plain JSON data. A prompt's is a list of `{"role", "content"}`."""
    encoded: str | None
    is_content: bool
    """Whether `value` is a content block, a list of them or a list of messages, rather than data."""
    redacted: int
    content: tuple[dict[str, str], ...] = ()
    """Content blocks that came beside `value`, when that is data."""

    @property
    def json(self) -> str:
        """`value` as compact JSON text."""
        from pydantic_core import to_json

        return self.encoded or to_json(self.value).decode()

    @property
    def untrusted(self) -> bool:
        return self.spec.untrusted

    @property
    def text(self) -> str:
        """A string result as it is, and any other as JSON."""
        return self.value if isinstance(self.value, str) else self.json

    @property
    def mime_type(self) -> str:
        """The type of `text`."""
        return self.spec.mime_type or ("text/plain" if isinstance(self.value, str) else "application/json")

    @property
    def marks(self) -> dict[str, Any]:
        """`untrusted` and `redacted`, where they apply."""
        return {
            key: mark for key, mark in (("untrusted", self.untrusted), ("redacted", self.redacted)) if mark
        }

    @property
    def notice(self) -> str:
        """A line that says how many secrets were redacted, or ""."""
        return f"({self.redacted} secret{'s' * (self.redacted > 1)} redacted)" if self.redacted else ""

    def fenced(self, text: str) -> str:
        """Return `text`, some form of this result that a model will read, fenced if it is untrusted."""
        return fence(text) if self.untrusted else text


def make_reply(spec: Spec, encoded: "Encoded", redactor: Redactor, keep: Container[str]) -> Reply:
    value, text, is_content = encoded.value, encoded.json, encoded.is_content
    count = 0
    if spec.reveals_secrets or value is None or isinstance(value, (int, float)):
        pass
    elif is_content:
        value, count = _redact_content(value, redactor)
    elif isinstance(value, str) and "contentEncoding" in (spec.output_schema or ()):
        value, count = _redact_base64(value, redactor)
    else:
        value, count = redactor.data(value, keep=keep, encoded=text)
    beside, count_beside = list(encoded.content), 0
    if beside and not spec.reveals_secrets:
        beside, count_beside = _redact_content(beside, redactor)
    return Reply(spec, value, None if count else text, is_content, count + count_beside, tuple(beside))


def _redact_content(value: Any, redactor: Redactor) -> tuple[Any, int]:
    if isinstance(value, list):
        done = [_redact_content(item, redactor) for item in value]
        return [item for item, _ in done], sum(count for _, count in done)
    block, total = dict(value), 0
    for key, redact in (
        ("content", _redact_content),
        ("data", _redact_base64),
        ("text", _text),
        ("uri", _text),
    ):
        if key in block:
            block[key], count = redact(block[key], redactor)
            total += count
    return block, total


def _text(text: str, redactor: Redactor) -> tuple[str, int]:
    return redactor.text(text)


def _redact_base64(data: str, redactor: Redactor) -> tuple[str, int]:
    """A file read as bytes is often text, and then as likely as any to hold a secret."""
    try:
        text, count = redactor.text(b64decode(data).decode())
    except ValueError:
        return data, 0
    return b64encode(text.encode()).decode() if count else data, count
