"""What a call can do when a person is watching: show progress, and ask."""

import io
import itertools
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from manydoor import Channel, Failure
from manydoor.doors import APPROVE, Question, printable
from manydoor.schemas import type_name
from manydoor_cli.session import Session, trace_context

if TYPE_CHECKING:
    from manydoor.doors import Form

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_BAR_STEPS = 1000
_LONGEST_BAR_MESSAGE = 60


class Terminal:
    """The progress bar and the questions of one call. Both appear on stderr."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._bar: Any = None

    @property
    def can_ask(self) -> bool:
        """Whether stdin and stderr are both a terminal."""
        return sys.stderr.isatty() and self._session.stdio.input.isatty()

    def channel(self, timeout: float | None = None) -> Channel:
        """A channel that shows progress if stderr is a terminal, and asks if it can."""
        progress = self._progress if sys.stderr.isatty() else None
        channel = Channel(
            progress=progress, timeout=timeout, trace=trace_context(), credentials=self._session.credentials
        )
        return channel._replace(ask=self._ask, elicit=self._elicit) if self.can_ask else channel

    def fill_in(self, form: "Form") -> dict[str, Any] | None:
        """Ask for each field of a form. Leaving out one that it needs declines it.

        Raises:
            click.Abort: The person pressed Ctrl-C.
        """
        self.end_progress()
        fields = form.schema.get("properties", {})
        if len(fields) == 1:
            questions = [Question(name, form.message, field) for name, field in fields.items()]
        elif fields:
            click.echo(printable(form.message), err=True)
            questions = [
                Question(name, f"  {_label_of(name, field)}:", field) for name, field in fields.items()
            ]
        else:
            return {} if self._answers([Question(APPROVE, form.message, {})])[APPROVE] else None
        answers = self._answers(questions)
        return answers if answers.keys() >= set(form.schema.get("required", ())) else None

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
            return self._answers(questions)
        except click.Abort:
            raise Failure("Interrupted before the call ran.", "cancelled") from None

    async def _elicit(self, form: "Form") -> Mapping[str, Any] | None:
        try:
            return self.fill_in(form)
        except click.Abort:
            raise Failure("Interrupted at a question.", "cancelled") from None

    def _answers(self, questions: Sequence[Question]) -> dict[str, Any]:
        with _reading_from(self._session.stdio.input):
            answers = {question.key: self._answer(question) for question in questions}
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


def _label_of(name: str, field: dict[str, Any]) -> str:
    label = str(field.get("title") or name)
    return f"{label}, {field['description']}" if "description" in field else label


def _bar_message(message: Any) -> str | None:
    if not isinstance(message, str):
        return None
    return " ".join(printable(message).split())[:_LONGEST_BAR_MESSAGE]
