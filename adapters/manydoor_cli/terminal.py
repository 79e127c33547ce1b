"""What a call can do when a person is watching: show progress, and ask."""

import io
import itertools
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import click

from manydoor import Channel, Failure
from manydoor.doors import APPROVE, Question, printable
from manydoor.schemas import type_name
from manydoor_cli.session import Session, trace_context

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_BAR_STEPS = 1000
_LONGEST_BAR_MESSAGE = 60


class Terminal:
    """The progress bar and the questions of one call. Both appear on stderr."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._bar: Any = None

    def channel(self, timeout: float | None = None) -> Channel:
        """A channel that shows progress if stderr is a terminal, and asks if stdin is one too."""
        is_watched = sys.stderr.isatty()
        can_ask = is_watched and self._session.stdio.input.isatty()
        return Channel(
            progress=self._progress if is_watched else None,
            ask=self._ask if can_ask else None,
            timeout=timeout,
            trace=trace_context(),
        )

    def end_progress(self) -> None:
        """End the line of the progress bar, if one was shown."""
        if self._bar:
            self._bar.render_finish()
            self._bar = None

    def _progress(self, done: float, total: float | None, message: str | None) -> None:
        if self._bar is None:
            # Click shows a bar of unknown length for an iterable that has none.
            steps = range(_BAR_STEPS) if total else itertools.count()
            self._bar = click.progressbar(steps, file=sys.stderr, item_show_func=_bar_message)
        if total:
            position = round(min(done / total, 1) * _BAR_STEPS)
            self._bar.update(position - self._bar.pos, message)
        else:
            self._bar.update(1, message)

    async def _ask(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        try:
            with _reading_from(self._session.stdio.input):
                answers = {question.key: self._answer(question) for question in questions}
        except click.Abort:
            raise Failure("Interrupted before the call ran.", "cancelled") from None
        # An empty answer declines, so that the parameter's own default applies.
        return {key: answer for key, answer in answers.items() if answer != ""}

    def _answer(self, question: Question) -> Any:
        label, schema = printable(question.message), question.schema
        if question.key == APPROVE or schema.get("type") == "boolean":
            return click.confirm(label, default=schema.get("default", False), err=True)
        if type_name(schema) != "str":
            label += f" ({printable(type_name(schema))})"
        if "default" in schema:
            label += f" [{printable(str(schema['default']))}]"
        is_secret = schema.get("writeOnly") or self._session.host.redactor.is_secret_key(question.key)
        return click.prompt(
            label, default="", show_default=False, hide_input=bool(is_secret), err=True, prompt_suffix=" "
        )


@contextmanager
def _reading_from(keyboard: BinaryIO) -> Iterator[None]:
    """Let click's prompts read the real standard input, which is otherwise kept from plugins."""
    # A prompt blocks the loop, which has nothing else to do, so signals must interrupt it directly.
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS}
    empty_stdin = sys.stdin
    sys.stdin = reader = io.TextIOWrapper(keyboard)
    try:
        yield
    finally:
        reader.detach()
        sys.stdin = empty_stdin
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _bar_message(message: Any) -> str | None:
    if not isinstance(message, str):
        return None
    return " ".join(printable(message).split())[:_LONGEST_BAR_MESSAGE]
