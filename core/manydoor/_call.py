"""The one call path, for tools, resources and prompts on every door.

resolve → authorise → ask → validate → approve → record → hooks → run → encode → redact
"""

import asyncio
import logging
import os
import sys
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from manydoor._asking import get_approval, with_answers
from manydoor._capability import Capability
from manydoor._channel import Channel, Deferred
from manydoor._context import Context
from manydoor._disclosure import has_typed_secrets, with_defaults, without_typed_secrets
from manydoor._errors import Failure, Unknown
from manydoor._events import Events
from manydoor._hooks import Call
from manydoor._limits import check_depth
from manydoor._marker import refuse_marker
from manydoor._plugin import DefinitionError
from manydoor._redaction import Redactor
from manydoor._rendering import encodable, printable
from manydoor._reply import Reply, make_reply
from manydoor._spec import Kind, Spec
from manydoor._threads import Crash

if TYPE_CHECKING:
    from manydoor._gateway import Gateway

_LONGEST_MESSAGE = 8000
_CORE = os.path.dirname(__file__) + os.sep


class RunningCall:
    """One request on its way from a door to a function and back."""

    spec: Spec | None = None
    """Set once the name is resolved."""
    outcome = "cancelled"
    """`ok`, `deferred` or an error code, once the call is over."""
    approved_by: str | None = None
    """For a destructive tool: `person`, or `policy` where the door does not ask."""

    def __init__(
        self, gateway: "Gateway", kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel
    ) -> None:
        self.kind, self.name, self.arguments, self.channel = kind, name, arguments, channel
        self._gateway = gateway
        self._app = app = gateway.app
        self.caller = channel.caller
        self.events = Events(channel, asyncio.get_running_loop())
        self._context = Context(app.config.root, app.redactor, self.events)
        self._started = time.perf_counter()
        self._timeout = channel.timeout

    @cached_property
    def id(self) -> str:
        """Ties together the audit entries of one call."""
        return os.urandom(8).hex()

    async def run(self) -> Reply:
        """Make the call, and record how it ended.

        Raises:
            Failure: Whatever went wrong, in a form that is safe to send.
            Deferred: The door will ask its questions, and come back with a new call.
        """
        finish_span = None
        if "opentelemetry.sdk" in sys.modules:
            from manydoor._telemetry import start_span

            finish_span = start_span(self._gateway.door, self.kind, self.channel.trace)
        try:
            reply = await self._run_until_deadline()
            self.outcome = "ok"
            return reply
        except Deferred:
            self.outcome = "deferred"
            raise
        except (Exception, SystemExit) as error:
            failure = as_failure(error, self.spec.name if self.spec else self.kind, self._context.redactor)
            self.outcome = failure.code
            raise failure from None
        except asyncio.CancelledError:
            self.events.discard()
            raise
        finally:
            self.events.close()
            self._context.cancelled = self.outcome in ("cancelled", "timeout")
            if finish_span:
                seconds = time.perf_counter() - self._started
                finish_span(self.spec.name if self.spec else "", self.outcome, seconds)
            if self._app.audit:
                self._app.audit.record(**self._audit_fields(self.outcome))
            if self.events.is_sending:
                await self.events.flush()

    async def _run_until_deadline(self) -> Reply:
        runner = self._app.runner
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                runner.admit(deadline)
                try:
                    return await self._steps(deadline)
                finally:
                    runner.release(deadline)
        except TimeoutError:
            if not deadline.expired():
                raise
        if runner.aborted:
            raise Failure(f"{self.name} was stopped, because the process is shutting down.", "cancelled")
        raise Failure(f"{self.name} did not finish within {self._timeout:g} s.", "timeout")

    async def _steps(self, deadline: asyncio.Timeout) -> Reply:
        app, gateway = self._app, self._gateway
        check_depth(self.arguments, "request", app.config.limits)

        # A resource is asked for by its URI, and kept under its name.
        ready = None
        if self.kind != "resource":
            ready = app.catalog.ready_for(self.kind, self.name, self.channel.caller)
        capability = ready or await self._resolve()
        spec = self.spec = capability.spec
        gateway.authorised(capability, self.caller)
        self._context.redactor = app.redactions.redactor_for(spec)

        if type(self.arguments) is not dict:
            self.arguments = _as_dict(self.arguments)
        if spec.asks:
            self.arguments = await with_answers(spec, self.arguments, self.channel)
        if spec.writes and not app.redactions.accepts_marker(spec):
            refuse_marker(spec, self.arguments)
        values = capability.validate(self.arguments, gateway.policy.config.ignore_unknown_arguments)

        if spec.destructive:
            await self._approve(capability, values)
        if app.audit and spec.writes:
            app.audit.require(**self._audit_fields("started"), ran_with=_as_run(capability, values))

        result = await self._with_hooks(capability, values, deadline)
        encoded = capability.encode(result)

        reply = make_reply(spec, encoded, self._context.redactor, capability.encode.choices)
        if reply.redacted and (sparing := await self._sparing_handles(spec)) is not self._context.redactor:
            reply = make_reply(spec, encoded, sparing, capability.encode.choices)
        if self._context.untrusted:
            reply = reply._replace(spec=spec._replace(untrusted=True))
        return reply

    async def _resolve(self) -> Capability:
        gateway, caller = self._gateway, self.caller
        if self.kind != "resource":
            return await self._app.in_thread(gateway.find, self.kind, self.name, caller)
        capability, self.arguments = await self._app.in_thread(gateway.find_resource, self.name, caller)
        return capability

    async def _approve(self, capability: Capability, values: dict[str, Any]) -> None:
        policy = self._gateway.policy
        if policy.is_approved(capability.spec):
            self.approved_by = "policy"
            return
        await get_approval(
            capability.spec, _as_run(capability, values), self.channel, policy, self._app.redactor
        )
        self.approved_by = "person"

    async def _with_hooks(
        self, capability: Capability, values: dict[str, Any], deadline: asyncio.Timeout
    ) -> Any:
        """Run the function inside the hooks' wrappers, on a thread, in a task or in a worker process."""
        app, spec, context = self._app, capability.spec, self._context
        wrappers = app.hooks.hook.manydoor_wrap_call.get_hookimpls()
        # The time that a person takes to answer, or a worker to start, is not the function's.
        start_clock = partial(self._start_clock, spec, deadline, deadline.when())
        proceed: Callable[[], Awaitable[Any]]
        if workers := app.workers(spec.plugin):
            start_clock(app.config.limits.queue_seconds)
            proceed = partial(workers.run, spec, self.arguments, context, start_clock)
        else:
            start_clock()
            proceed = partial(app.runner.run, capability, values, context, not wrappers)
        for hook in wrappers:
            call = Call(spec, MappingProxyType(values), self._gateway.door, context)
            offered = {"call": call, "proceed": proceed}
            wrapper: Callable[..., Any] = hook.function
            proceed = partial(wrapper, *(offered[name] for name in hook.argnames))
        result = await proceed()
        if wrappers and not (workers or capability.is_async) and capability.declaration.typed:
            return await app.in_thread(capability.encode, result)  # It may be lazy, as a QuerySet is.
        return result

    def _start_clock(
        self, spec: Spec, deadline: asyncio.Timeout, doors_deadline: float | None, grace: float = 0
    ) -> None:
        """Apply the function's timeout from now, unless the door's own deadline comes sooner."""
        seconds = spec.timeout or self._app.config.limits.timeout
        if not seconds or deadline.expired():
            return
        due = asyncio.get_running_loop().time() + seconds + grace
        if doors_deadline is not None and doors_deadline <= due:
            due, self._timeout = doors_deadline, self.channel.timeout
        else:
            self._timeout = seconds
        deadline.reschedule(0 if self._app.runner.aborted else due)

    async def _sparing_handles(self, spec: Spec) -> Redactor:
        """The redactor that leaves alone what the plugin wants back, such as a `session_id`."""
        catalog = self._app.catalog
        names = catalog.known_parameters.get(spec.plugin)
        if names is None:
            names = await self._app.in_thread(catalog.parameters, spec.plugin)
        return self._context.redactor.with_handles(names)

    def _audit_fields(self, outcome: str) -> dict[str, Any]:
        spec = self.spec
        fields = {
            "id": self.id,
            "caller": self.caller.name,
            "door": self._gateway.door,
            "kind": self.kind,
            "capability": self.name,
            "outcome": outcome,
            "duration_ms": round((time.perf_counter() - self._started) * 1000, 3),
            "arguments": without_typed_secrets(self.arguments, spec.input_schema if spec else None),
        }
        if spec and spec.uri and has_typed_secrets(spec.input_schema):
            fields["capability"] = spec.uri  # The URI that was read spells the secret out.
        if self.approved_by:
            fields["approved_by"] = self.approved_by
        return fields


def _as_dict(arguments: Any) -> dict[str, Any]:
    if not isinstance(arguments, Mapping):
        raise Failure("The arguments must be a JSON object, keyed by name.", "invalid_argument")
    return dict(arguments)


def _as_run(capability: Capability, values: dict[str, Any]) -> Any:
    """What the function will be given, defaults included."""
    if capability.declaration.typed:
        return values
    schema = capability.spec.input_schema
    return without_typed_secrets(with_defaults(values, schema), schema)


def as_failure(error: BaseException, name: str, redactor: Redactor) -> Failure:
    """Make any exception safe to send. An unexpected one goes to the log, under a reference."""
    error = error.__cause__ or error if isinstance(error, Crash) else error
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, DefinitionError):
        error = Failure(str(error), "unavailable")
    if isinstance(error, Failure):
        message = redactor.text(encodable(error.message))[0]
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[:_LONGEST_MESSAGE]}… ({len(message) - _LONGEST_MESSAGE} more characters)"
        return Unknown(message) if isinstance(error, Unknown) else Failure(message, error.code)
    reference = os.urandom(4).hex()
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(_CORE):
        frames = frames.tb_next  # The way from the door to the function tells its author nothing.
    lines = traceback.format_exception(type(error), error, frames)
    details = printable(redactor.text(encodable("".join(lines)))[0])
    logging.getLogger("manydoor").error("%s failed (reference %s)\n%s", name, reference, details.rstrip())
    return Failure(f"{name} raised {type(error).__name__}. See reference {reference} on stderr.", "internal")
