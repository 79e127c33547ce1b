"""The one call path, for tools, resources and prompts on every door. `RunningCall._steps` is all of it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from manydoor._calls.asking import get_approval, with_answers
from manydoor._calls.failures import as_failure
from manydoor._calls.marker import refuse_marker
from manydoor._calls.record import CallRecord
from manydoor._calls.redacting import make_reply
from manydoor._calls.view import DoorView, UnloadedResource
from manydoor._catalog.capability import Capability
from manydoor._model.budget import current_hold
from manydoor._model.channel import Channel, Deferred
from manydoor._model.context import Context
from manydoor._model.errors import Failure
from manydoor._model.events import Events
from manydoor._model.hooks import Call
from manydoor._model.limits import check_depth
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind, Spec
from manydoor._redaction import Redactor
from manydoor._redaction.running import call_redactor
from manydoor._runtime.metering import Meter

Values = dict[str, Any]


class RunningCall:
    """One request on its way from a door to a function and back. Make it on the event loop."""

    outcome: str | None = None
    """Once the call is over: `ok`, `deferred` or an error code."""

    def __init__(
        self, view: DoorView, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel
    ) -> None:
        services = view.services
        self.caller = channel.caller
        """Who made the call."""
        self.events = Events(channel, asyncio.get_running_loop())
        """Its progress and log lines, on their way to the door."""
        self._view = view
        self._services = services
        self._kind: Kind = kind
        self._name = name
        self._arguments = arguments
        self._channel = channel
        self._timeout = channel.timeout
        self._context = Context(services.config.root, services.redactions.redactor, self.events)
        self._record = CallRecord(view, kind, name, channel)
        self._meter: Meter | None = None

    @property
    def id(self) -> str:
        """The call's id, as the audit log has it."""
        return self._record.id

    async def run(self) -> Reply:
        """Make the call, record how it ended, and see that its events leave before its reply does.

        Raises:
            Failure: Whatever went wrong, in a form that is safe to send.
            Deferred: The door will put its questions to the person, and come back with a new call.
            asyncio.CancelledError: The caller gave up.
        """
        outcome = "cancelled"
        outer_redactor = call_redactor.get()
        try:
            reply = await self._run_until_deadline()
            outcome = "ok"
            return reply
        except Deferred:
            outcome = "deferred"
            raise
        except (Exception, SystemExit) as error:
            spec = self._record.spec
            failure = as_failure(error, spec.name if spec else self._kind, self._context.redactor)
            outcome = failure.code
            raise failure from None
        except asyncio.CancelledError:
            self.events.discard()
            raise
        finally:
            if call_redactor.get() is not outer_redactor:
                call_redactor.set(outer_redactor)
            self.outcome = outcome
            self.events.close()
            self._context.cancelled = outcome in ("cancelled", "timeout")
            self._record.finish(outcome)
            if self.events.is_sending:
                await self.events.flush()

    async def _steps(self, deadline: asyncio.Timeout) -> Reply:
        services, view, record = self._services, self._view, self._record

        # Resolve and authorise.
        check_depth(self._arguments, "request", services.config.limits)
        record.arguments = self._arguments
        capability = self._ready_capability() or await self._resolve()
        spec = record.spec = capability.call_spec
        view.authorise(spec, self.caller)
        self._context.redactor = services.redactions.redactor_for(spec)

        # Ask for what is missing, and validate.
        if type(self._arguments) is not dict:
            self._arguments = _as_dict(self._arguments)
        if spec.asks:
            self._arguments = record.arguments = await with_answers(
                capability.spec, self._arguments, self._channel
            )
        if spec.writes and not services.redactions.accepts_marker(spec):
            refuse_marker(spec, self._arguments)
        ignore_unknown = view.policy.config.ignore_unknown_arguments
        if capability.takes_secrets:
            from manydoor._calls.secret_arguments import validate_hiding_secrets

            values = validate_hiding_secrets(capability, self._arguments, ignore_unknown, self._context)
        else:
            values = capability.validate(self._arguments, ignore_unknown)

        # Get approval and room for the result, and put a writing call on record before it can do anything.
        if spec.destructive:
            await self._approve(capability, values)
        hold = current_hold.get()
        if hold and not hold.is_claimed and not hold.is_closed:
            self._meter = Meter(hold, spec, self._arguments, services.large_results)
            await self._meter.wait_to_start()
        if spec.writes and services.audit:
            record.start(_as_run(capability, values))

        # Run the function inside the hooks, then check and redact its result.
        result = await self._run_with_hooks(capability, values, deadline)
        encoded = capability.encode(result)
        if self._meter:
            await self._meter.finish(encoded)
        reply = make_reply(spec, encoded, capability.encode.choices, self._context.redactor)
        if reply.redacted and (sparing := await self._redactor_sparing_handles(spec)):
            reply = make_reply(spec, encoded, capability.encode.choices, self._context.redactor, sparing)
        if self._context.untrusted:
            reply = reply._replace(spec=spec._replace(untrusted=True))
        return reply

    async def _run_until_deadline(self) -> Reply:
        runner = self._services.runtime.runner
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                runner.admit(deadline)
                try:
                    return await self._steps(deadline)
                finally:
                    runner.release(deadline)
        except TimeoutError:
            if not deadline.expired():  # The function raised this one itself.
                raise
        if runner.aborted:
            raise Failure(f"{self._name} was stopped, because the process is shutting down.", "cancelled")
        raise Failure(f"{self._name} did not finish within {self._timeout:g} s.", "timeout")

    def _ready_capability(self) -> Capability | None:
        if self._kind == "resource":  # It is asked for by its URI, and kept under its name.
            return None
        return self._services.catalog.ready(self._kind, self._name, self.caller)

    async def _resolve(self) -> Capability:
        """Find the capability on a thread, since that may import its plugin or start its server.

        Raises:
            UnloadedResource: Or any other `Failure`, if the name is unknown, refused or broken.
        """
        in_thread = self._services.runtime.in_thread
        if self._kind != "resource":
            return await in_thread(self._view.find, self._kind, self._name, self.caller)
        try:
            capability, variables = await in_thread(self._view.find_resource, self._name, self.caller)
        except UnloadedResource as failure:
            self._record.name = failure.listed_uri
            raise
        self._arguments = self._record.arguments = variables
        return capability

    async def _approve(self, capability: Capability, values: Values) -> None:
        policy, redactor = self._view.policy, self._services.redactions.redactor
        if policy.is_approved(capability.spec):
            self._record.approved_by = "policy"
        else:
            await get_approval(capability.spec, _as_run(capability, values), self._channel, policy, redactor)
            self._record.approved_by = "person"

    async def _run_with_hooks(self, capability: Capability, values: Values, deadline: asyncio.Timeout) -> Any:
        """Run the function inside the hooks' wrappers, on a thread, in a task or in a worker process."""
        spec, context, runtime = capability.call_spec, self._context, self._services.runtime
        wrappers = self._services.hooks.hook.manydoor_wrap_call.get_hookimpls()
        proceed: Callable[[], Awaitable[Any]]
        # The function's time starts only now, so the time that a person takes to answer does not count.
        if workers := runtime.workers(spec.plugin):
            start_clock = partial(self._start_clock, spec, deadline, deadline.when())
            # The worker starts the clock again once it is ready. This deadline bounds the wait for that.
            start_clock(self._services.config.limits.queue_seconds)
            proceed = partial(workers.run, spec, self._arguments, context, start_clock)
        else:
            self._start_clock(spec, deadline, deadline.when())
            proceed = partial(runtime.runner.run, capability, values, context, not wrappers, self._meter)
        for hook in wrappers:
            offered = {
                "call": Call(capability.spec, MappingProxyType(values), self._view.door, context),
                "proceed": proceed,
            }
            wrapper: Callable[..., Any] = hook.function
            proceed = partial(wrapper, *(offered[name] for name in hook.argnames))
        result = await proceed()
        # A sync function's result may be lazy, as a QuerySet is, and must not be read on the event loop.
        may_be_lazy = capability.declaration.typed and not (capability.is_async or workers)
        if wrappers and may_be_lazy:
            return await runtime.in_thread(capability.encode, result)
        return result

    def _start_clock(
        self, spec: Spec, deadline: asyncio.Timeout, doors_deadline: float | None, grace: float = 0
    ) -> None:
        """Apply the function's timeout from now, unless the door's own deadline comes sooner."""
        seconds = spec.timeout or self._services.config.limits.timeout
        if not seconds or deadline.expired():
            return
        due = asyncio.get_running_loop().time() + seconds + grace
        if doors_deadline is not None and doors_deadline <= due:
            due, self._timeout = doors_deadline, self._channel.timeout
        else:
            self._timeout = seconds
        deadline.reschedule(0 if self._services.runtime.runner.aborted else due)

    async def _redactor_sparing_handles(self, spec: Spec) -> Redactor | None:
        """A redactor that leaves alone what the plugin wants back, such as a `session_id`, if it wants any.

        It takes all the plugin's schemas to tell, so this is asked only once a result has lost something.
        """
        catalog = self._services.catalog
        names = catalog.known_parameters(spec.plugin)
        if names is None:
            names = await self._services.runtime.in_thread(catalog.parameters, spec.plugin)
        sparing = self._context.redactor.with_handles(names)
        return None if sparing is self._context.redactor else sparing


def _as_dict(arguments: Any) -> Values:
    if not isinstance(arguments, Mapping):
        raise Failure("The arguments must be a JSON object, keyed by name.", "invalid_argument")
    return dict(arguments)


def _as_run(capability: Capability, values: Values) -> Any:
    """What the function will be given, defaults included."""
    if capability.declaration.typed:
        return values
    from manydoor._schema.defaults import with_defaults
    from manydoor._schema.typed_secrets import without_typed_secrets

    schema = capability.spec.input_schema
    return without_typed_secrets(with_defaults(values, schema), schema)
