"""A finished result, and the last step in making one: redact and mark."""

from base64 import b64decode, b64encode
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
        if not self.redacted:
            return ""
        return "(1 secret redacted)" if self.redacted == 1 else f"({self.redacted} secrets redacted)"

    def fenced(self, text: str) -> str:
        """Return `text`, some form of this result that a model will read, fenced if it is untrusted."""
        return fence(text) if self.untrusted else text


def make_reply(spec: Spec, encoded: "Encoded", redactor: Redactor, choices: frozenset[str]) -> Reply:
    """Redact a result. Bytes and the schema's `choices` stay as they are."""
    if spec.reveals_secrets:
        return Reply(spec, encoded.value, encoded.json, encoded.is_content, 0, encoded.content)
    value, count = encoded.value, 0
    if encoded.is_content:
        value, count = _redact_content(value, redactor)
    elif isinstance(value, (str, dict, list)):
        value, count = redactor.data(value, keep=choices | encoded.binary, encoded=encoded.json)
    text = None if count else encoded.json
    if not encoded.content:
        return Reply(spec, value, text, encoded.is_content, count)
    beside, count_beside = _redact_content(list(encoded.content), redactor)
    return Reply(spec, value, text, encoded.is_content, count + count_beside, tuple(beside))


def _redact_content(value: Any, redactor: Redactor) -> tuple[Any, int]:
    """Redact a content block, a prompt's message, or a list of either."""
    if isinstance(value, list):
        done = [_redact_content(item, redactor) for item in value]
        return [item for item, _ in done], sum(count for _, count in done)
    block, total = dict(value), 0
    if "content" in block:
        block["content"], total = _redact_content(block["content"], redactor)
    if "data" in block and block["type"] == "file":
        block["data"], total = _redact_file(block["data"], redactor)
    for key in ("text", "uri"):
        if key in block:
            block[key], count = redactor.text(block[key])
            total += count
    return block, total


def _redact_file(data: str, redactor: Redactor) -> tuple[str, int]:
    """A document that is UTF-8 text is text, even if it was read as bytes. Binary data is left alone."""
    try:
        text = b64decode(data).decode()
    except ValueError:
        return data, 0
    if "\0" in text:
        return data, 0
    text, count = redactor.text(text)
    return (b64encode(text.encode()).decode() if count else data), count
