"""`CutReply`: what a caller gets in place of a reply that is over its door's budget."""

import json
from typing import Any

from manydoor._model.errors import Failure
from manydoor._model.rendering import fence
from manydoor._model.spec import READ_REPLY


class CutReply(Failure):
    """The call succeeded, but its reply is over `reply_bytes`. The message has its size and its start.

    It is a failure, with the code `too_large`, because a part of a result fits no output schema and no typed
    field, and because no caller may take it for the whole.

    Args:
        name: The capability that answered.
        start: The first part of the reply's text.
        size: The length of the whole text, in bytes of UTF-8.
        reply_id: What `project_read_reply` knows the reply by. It is empty if the reply was not kept.
        marks: The reply's own marks, `untrusted` and `redacted`.
    """

    def __init__(self, name: str, start: str, size: int, reply_id: str, marks: dict[str, Any]) -> None:
        self._name = name
        self._start = start
        self._reply_marks = marks
        self.id = reply_id
        """What `project_read_reply` knows the reply by. It is empty if the reply was not kept."""
        self.size = size
        """The length of the whole text, in bytes of UTF-8."""
        self.offset = len(start.encode())
        """Where reading goes on."""
        shown = fence(start) if marks.get("untrusted") else start
        super().__init__(f"{self._explanation()}\n\n{shown}", "too_large")

    @property
    def marks(self) -> dict[str, Any]:
        """The reply's own marks, and under `cut` its `id`, `size` and `offset`, for a program to read."""
        return self._reply_marks | {"cut": {"id": self.id, "size": self.size, "offset": self.offset}}

    def shortened(self, most_bytes: int) -> "CutReply":
        """The same with a start of at most `most_bytes`, for a door whose errors hold little text."""
        start = start_of(self._start.encode(), most_bytes)
        return CutReply(self._name, start, self.size, self.id, self._reply_marks)

    def _explanation(self) -> str:
        what_happened = (
            f"{self._name} succeeded, but its reply of {self.size} bytes is over this door's budget. "
            f"Only the first {self.offset} follow."
        )
        if not self.id:
            return f"{what_happened} The rest could not be kept, so ask for less."
        arguments = json.dumps({"id": self.id, "offset": self.offset})
        return f"{what_happened} Do not repeat the call: to read on, call {READ_REPLY} with {arguments}."


def size_in_json(text: str) -> int:
    """The bytes that `text` takes inside a JSON string, which is how many clients show it to a model."""
    return len(json.dumps(text, ensure_ascii=False).encode()) - len('""')


def start_of(data: bytes, room: int) -> str:
    """Whole characters from the start of some UTF-8, which take at most `room` bytes in a JSON string."""
    text = data[:room].decode(errors="ignore")  # The slice may end within a character.
    while (size := size_in_json(text)) > room:
        text = text[: len(text) * room // size]
    return text
