"""A finished result, as a door gets it."""

from typing import Any, NamedTuple

from manydoor._model.rendering import fence
from manydoor._model.spec import Spec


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
