"""`Questions`: what `ctx.ask` does, from a function's hint to a form, and from its fields to a value."""

import asyncio
import concurrent.futures
import os
from collections.abc import Awaitable, Callable, Generator, Mapping
from typing import Any

from pydantic import ValidationError

from manydoor._calls.marker import refuse_marker
from manydoor._catalog.capability import schema_without_secrets
from manydoor._catalog.signatures import explain
from manydoor._model.config import Limits
from manydoor._model.context import NO_DEFAULT, Context
from manydoor._model.errors import Failure, Unanswered
from manydoor._model.form import ANSWER, Form
from manydoor._model.plugin import DefinitionError
from manydoor._model.rendering import encodable
from manydoor._model.spec import Schema, Spec
from manydoor._redaction.running import call_redactor
from manydoor._schema.fitting import Mismatch
from manydoor._schema.hints import adapter_for, typed_dict_of
from manydoor._schema.parameters import DeclaredParameters, Parameters, describe
from manydoor._schema.plain_form import for_input
from manydoor._schema.secret_values import secrets_by_schema

Put = Callable[[Form], Awaitable[Mapping[str, Any] | None]]

_ATTEMPTS = 3
_LONGEST_QUESTION = 100_000
_LONGEST_QUOTED = 200
_HOLDS_MARKER = "That holds the marker of a hidden secret, which must not be written back."


class Questions:
    """The questions of one call.

    Args:
        spec: What is called.
        context: Its redactor learns each answer that is typed as a secret.
        loop: The call's event loop.
        limits: They bound an answer, as they do arguments.
        put: Shows a form, and returns its fields, or None if it is declined. It may raise `Unanswered`.
        refuses_marker: Whether an answer may not hold `[redacted]`.
    """

    def __init__(
        self,
        spec: Spec,
        context: Context,
        loop: asyncio.AbstractEventLoop,
        limits: Limits,
        put: Put,
        refuses_marker: bool,
    ) -> None:
        self._spec = spec
        self._context = context
        self._loop = loop
        self._limits = limits
        self._put = put
        self._refuses_marker = refuses_marker
        self._open: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    def ask(self, question: str, answer_type: Any, default: Any) -> Any:
        """As `Context.ask`, on any thread.

        Raises:
            DefinitionError: JSON cannot hold `answer_type`.
            Failure: There is no answer, or the call ended meanwhile.
        """
        try:
            expected = _Expected(answer_type)
        except Exception as error:
            raise DefinitionError(f"{self._spec.name} cannot ask for that: {explain(error)}.") from error

        def start() -> "concurrent.futures.Future[Any]":
            return asyncio.run_coroutine_threadsafe(self._answer(question, expected, default), self._loop)

        if _has_running_loop():
            return _PendingAnswer(start, self._context)
        try:
            answer = start().result()
        except concurrent.futures.CancelledError:
            raise Failure(f"{self._spec.name} ended while it waited for an answer.", "cancelled") from None
        call_redactor.set(self._context.redactor)
        return answer

    def close(self) -> None:
        """Withdraw the open questions, since the call is over. Call it on the event loop."""
        self._is_closed = True
        for task in self._open:
            task.cancel()

    async def _answer(self, question: str, expected: "_Expected", default: Any) -> Any:
        """Get an answer, or else the default.

        Raises:
            Unanswered: There is neither.
            asyncio.CancelledError: The call is over.
        """
        task = asyncio.current_task()
        if task is None or self._is_closed:
            raise asyncio.CancelledError
        self._open.add(task)
        message = self._context.redactor.text(encodable(str(question)))[0]
        try:
            return await self._valid_answer(message, expected)
        except Unanswered as failure:
            if default is not NO_DEFAULT:
                return default
            asked = f"{self._spec.name} asked {message[:_LONGEST_QUOTED]!r}, and got no answer."
            reason = failure.message.removeprefix(asked).strip()  # An isolated plugin's parent has said it.
            raise Unanswered(f"{asked} {reason}") from None
        finally:
            self._open.discard(task)

    async def _valid_answer(self, message: str, expected: "_Expected") -> Any:
        """Ask until the answer fits.

        Raises:
            Unanswered: The person declines, or does not get it right.
            Failure: The question is too long.
        """
        if len(message) > _LONGEST_QUESTION:
            raise Failure(f"A question may have {_LONGEST_QUESTION} characters.", "too_large")
        schema = schema_without_secrets(expected.schema, self._context.redactor)
        problem = ""
        for _ in range(_ATTEMPTS):
            fields = await self._put(Form(os.urandom(6).hex(), f"{problem} {message}".lstrip(), schema))
            if fields is None:
                raise Unanswered("The person declined.")
            self._context.redactor = self._context.redactor.with_values(secrets_by_schema(fields, schema))
            try:
                if self._refuses_marker:
                    refuse_marker(self._spec, fields)
                return expected.value_of(fields, self._limits)
            except (Mismatch, ValidationError) as error:
                problem = self._context.redactor.text(f"That does not fit: {describe(error)}")[0]
            except Failure as failure:
                problem = failure.message if failure.code == "too_large" else _HOLDS_MARKER
        raise Unanswered(problem)


class _Expected:
    """The form that asks for a value of one type, or for the fields of one JSON Schema."""

    def __init__(self, answer_type: Any) -> None:
        self._parameters: Parameters | DeclaredParameters
        self._is_one_field = False
        if isinstance(answer_type, dict):
            self.schema: Schema = for_input(answer_type)
            self._parameters = DeclaredParameters(self.schema)
            return
        parameters = Parameters(adapter_for(answer_type))
        if not parameters.schema.get("properties"):
            self._is_one_field = True
            parameters = Parameters(adapter_for(typed_dict_of("Answer", {ANSWER: answer_type})))
        self._parameters = parameters
        self.schema = parameters.schema

    def value_of(self, fields: Mapping[str, Any], limits: Limits) -> Any:
        """The answer in its type. Raises as `Parameters.validate` does."""
        value = self._parameters.validate(dict(fields), False, limits)
        return value[ANSWER] if self._is_one_field else value


class _PendingAnswer:
    """What async code awaits. Nothing is asked until it does."""

    def __init__(self, start: Callable[[], "concurrent.futures.Future[Any]"], context: Context) -> None:
        self._start = start
        self._context = context

    def __await__(self) -> Generator[Any, None, Any]:
        answer = yield from asyncio.wrap_future(self._start()).__await__()
        call_redactor.set(self._context.redactor)
        return answer

    def __bool__(self) -> bool:
        """Refuse to stand for a yes.

        Raises:
            DefinitionError: Always.
        """
        raise DefinitionError("In async code, write `await ctx.ask(...)`. Nobody was asked.")


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
