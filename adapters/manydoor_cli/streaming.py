"""`--stream`: prints a generator's items as they come, one on each line."""

import json
from typing import Any

from manydoor import Failure, Reply
from manydoor.doors import dump_json, error_json, fence, item_lines
from manydoor_cli.console import Console
from manydoor_cli.replies import block_text


class ItemPrinter:
    """The output of one stream. Writing blocks while the reader is behind, which holds the generator back."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._end_of_fence = ""
        self._redacted = 0
        self._has_printed = False
        self._write_error: OSError | None = None

    async def print(self, reply: Reply) -> None:
        """`Channel.items`.

        Raises:
            Failure: Stdout takes no more, so the call should end.
        """
        self._redacted += reply.redacted
        self._has_printed = True
        try:
            self._console.write(item_lines(reply).decode() if self._console.json else self._text_of(reply))
        except OSError as error:
            self._write_error = error
            raise Failure("The output has been closed.", "cancelled") from None

    def finish(self, failure: Failure | None) -> None:
        """End the output. In JSON, a failure that came after items is its last line too.

        Raises:
            OSError: An item was not written, as when the reader was `head` and has left.
        """
        if self._write_error:
            raise self._write_error
        console = self._console
        console.write(self._end_of_fence)
        if console.json and failure and self._has_printed:
            console.write(json.dumps(error_json(failure), separators=(",", ":")))
        elif self._redacted and not console.json:
            console.note(f"({self._redacted} {'secret' if self._redacted == 1 else 'secrets'} redacted)")

    def _text_of(self, reply: Reply) -> str:
        lines = []
        if reply.untrusted and not self._end_of_fence:
            *start, _, self._end_of_fence = fence("").split("\n")
            lines += start
        if reply.is_content:
            lines += [_line_of(block_text(self._console, block)) for block in reply.value]
        else:
            lines += map(_line_of, reply.value)
        lines += [block_text(self._console, block) for block in reply.content]
        return "".join(f"{line}\n" for line in lines)


def _line_of(item: Any) -> str:
    """A line of text as it is, and anything else as JSON."""
    if isinstance(item, str) and "\n" not in (line := item.removesuffix("\n")):
        return line
    return dump_json(item).decode()
