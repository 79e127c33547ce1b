"""A finished result, as a door gets it."""

from typing import TYPE_CHECKING, Any, NamedTuple

from manydoor._model.pauses import dump_json
from manydoor._model.rendering import fence
from manydoor._model.spec import Spec

if TYPE_CHECKING:
    from manydoor._model.task import Task


class Reply(NamedTuple):
    """The result of a call, checked and redacted, for a door to send.

        reply = await gateway.request("tool", "orders_count", {"status": "open"})
        print(reply.fenced(reply.text), reply.notice)

    A call that fails gives no reply, and raises `Failure`.
    """

    spec: Spec
    """The capability that answered."""
    value: Any
    """The result as plain JSON data. A prompt's is a list of `{"role", "content"}`."""
    encoded: str | None
    """`value` as JSON text, if that has been made already. Read `json` instead."""
    is_content: bool
    """Whether `value` is a content block, a list of them or a list of messages, rather than data."""
    redacted: int
    """How many secrets were replaced by `[redacted]`."""
    content: tuple[dict[str, str], ...] = ()
    """Content blocks that came beside `value`, when that is data."""
    task: "Task | None" = None
    """What stands in place of a result, if the channel asked to `detach`."""

    @property
    def json(self) -> str:
        """`value` as compact JSON text."""
        return self.encoded or dump_json(self.value).decode()

    @property
    def untrusted(self) -> bool:
        """Whether the result holds text from outside, which a model must see fenced."""
        return self.spec.untrusted

    @property
    def text(self) -> str:
        """A string result as it is, and any other as JSON."""
        return self.value if isinstance(self.value, str) else self.json

    @property
    def mime_type(self) -> str:
        """The type of `text`."""
        if self.spec.mime_type:
            return self.spec.mime_type
        return "text/plain" if isinstance(self.value, str) else "application/json"

    @property
    def marks(self) -> dict[str, Any]:
        """`untrusted` and `redacted`, where they apply."""
        marks: dict[str, Any] = {}
        if self.untrusted:
            marks["untrusted"] = True
        if self.redacted:
            marks["redacted"] = self.redacted
        return marks

    @property
    def notice(self) -> str:
        """A line that says how many secrets were redacted, or ""."""
        if not self.redacted:
            return ""
        return "(1 secret redacted)" if self.redacted == 1 else f"({self.redacted} secrets redacted)"

    def fenced(self, text: str) -> str:
        """Return `text`, some form of this result that a model will read, fenced if it is untrusted."""
        return fence(text) if self.untrusted else text
