"""What a call can do when a person is watching: show progress, and ask."""

import io
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from manydoor import Channel, Failure
from manydoor.doors import APPROVE, Question, printable
from manydoor.schemas import type_name
from manydoor_cli.session import Session, trace_context

_STOPS = (signal.SIGINT, signal.SIGTERM)


class Terminal:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._bar: Any = None

    def channel(self, timeout: float | None = None) -> Channel:
        watched = sys.stderr.isatty()
        asks = watched and self._session.stdio.input.isatty()
        return Channel(
            progress=self._progress if watched else None,
            ask=self._ask if asks else None,
            timeout=timeout,
            trace=trace_context(),
        )

    def end_progress(self) -> None:
        if self._bar:
            self._bar.render_finish()
            self._bar = None

    def _progress(self, done: float, total: float | None, message: str | None) -> None:
        if self._bar is None:
            endless = None if total else iter(int, 1)
            self._bar = click.progressbar(
                endless, length=1000 if total else None, file=sys.stderr, item_show_func=_one_line
            )
        self._bar.update(round(min(done / total, 1) * 1000) - self._bar.pos if total else 1, message)

    async def _ask(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        # This blocks the loop, which has nothing else to do, so signals must interrupt it directly.
        handlers = {one: signal.signal(one, signal.default_int_handler) for one in _STOPS}
        empty, sys.stdin = sys.stdin, io.TextIOWrapper(self._session.stdio.input)
        try:
            return {one.key: answer for one in questions if (answer := self._answer(one)) != ""}
        except click.Abort:
            raise Failure("Interrupted before the call ran.", "cancelled") from None
        finally:
            sys.stdin.detach()
            sys.stdin = empty
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _answer(self, question: Question) -> Any:
        message, schema = printable(question.message), question.schema
        if question.key == APPROVE or schema.get("type") == "boolean":
            return click.confirm(message, default=schema.get("default", False), err=True)
        secret = schema.get("writeOnly") or self._session.app.redactor.is_secret_key(question.key)
        label = message if type_name(schema) == "str" else f"{message} ({printable(type_name(schema))})"
        if "default" in schema:
            label += f" [{printable(str(schema['default']))}]"
        # An empty answer declines, so that the parameter's own default applies.
        return click.prompt(
            label, default="", show_default=False, hide_input=bool(secret), err=True, prompt_suffix=" "
        )


def _one_line(message: Any) -> str | None:
    return " ".join(printable(message).split())[:60] if isinstance(message, str) else None
