"""The one call path, for tools, resources and prompts on every door. `RunningCall._steps` is all of it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from manydoor._calls.asking import get_approval, with_answers
from manydoor._calls.failures import as_failure
from manydoor._calls.marker import refuse_marker
from manydoor._calls.record import ApprovedBy, CallRecord
from manydoor._calls.redacting import make_reply
from manydoor._calls.view import DoorView, UnloadedResource
from manydoor._catalog.capability import Capability
from manydoor._model.budget import current_hold
from manydoor._model.channel import Channel, Deferred
from manydoor._model.context import Context
from manydoor._model.errors import Failure, MustDetach, Unanswered
from manydoor._model.events import Events
from manydoor._model.hooks import Call
from manydoor._model.limits import check_depth
from manydoor._model.pauses import dump_json
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind, Spec
from manydoor._model.weight import HUGE, IN_MEMORY, LARGE, SMALL, weight_of
from manydoor._redaction import Redactor
from manydoor._redaction.running import call_redactor
from manydoor._runtime.deadline import Deadline
from manydoor._runtime.encoding import encode_from_loop, encode_here
from manydoor._runtime.metering import Meter
from manydoor._runtime.workload import Workload, current_workload, forget_tracebacks, weight_of_result
from manydoor._schema.results import Encoded

if TYPE_CHECKING:
    from manydoor._calls.delivery import Delivery
    from manydoor._calls.questions import Questions
    from manydoor._model.credentials import GivenCredentials
    from manydoor._model.form import Form
    from manydoor._model.task import Task
    from manydoor._runtime.streams import ItemBuffer

Values = dict[str, Any]

_NOBODY_TO_ASK = (
    "Nobody can be asked here. Call it on a terminal, from an MCP client with elicitation, or over REST with "
    "the header `Manydoor-Ask: true`. A task that is detached waits for `manydoor tasks answer`."
)
_making_questions = threading.Lock()


class Accepted(NamedTuple):
    """A call of a task that has been authorised, validated and approved."""

    id: str
    spec: Spec
    arguments: Mapping[str, Any]
    """As the caller sent them, with the person's answers."""
    approved_by: ApprovedBy | None
    channel: Channel
    credentials: "GivenCredentials | None" = None
    """Those that the tool names."""
    withholds_id: bool = False
    """Whether lists must not show its id, since the caller's name does not tell whose it is."""


class RunningCall:
    """One request on its way from a door to a function and back. Make it on the event loop.

    `submit` stores the call of a task for a worker. Without it, or if it returns None, the tool runs here.
    """

    outcome: str | None = None
    """Once the call is over: `ok`, `deferred`, `accepted` or an error code."""
    _workload: Workload
    _deadline: Deadline
    _meter: Meter | None = None
    _delivery: "Delivery | None" = None
    _questions: "Questions | None" = None
    _weight = 0
    """That of the arguments. Each step that reads large ones leaves the event loop."""

    def __init__(
        self,
        view: DoorView,
        kind: Kind,
        name: str,
        arguments: Mapping[str, Any],
        channel: Channel,
        submit: Callable[[Accepted], Awaitable["Task | None"]] | None = None,
    ) -> None:
        services = view.services
        self.caller = channel.caller
        """Who made the call."""
        self._loop = asyncio.get_running_loop()
        self.events = Events(channel, self._loop)
        """Its progress and log lines, on their way to the door."""
        self._view = view
        self._services = services
        self._runner = services.runtime.runner
        self._kind: Kind = kind
        self._name = name
        self._arguments = arguments
        self._channel = channel
        self._submit = submit
        self._timeout = channel.timeout
        self._context = Context(services.config.root, services.redactions.redactor, self.events)
        self._record = CallRecord(view, kind, name, channel)

    @property
    def id(self) -> str:
        """The call's id, as the audit log has it."""
        return self._record.id

    @property
    def is_untrusted(self) -> bool:
        """Whether the function has marked what it says as coming from outside."""
        return self._context.untrusted

    def continue_task(self, id: str, approved_by: ApprovedBy | None) -> None:
        """Before `run`, make this the call that another process accepted."""
        self._record.id = id
        self._record.approved_by = approved_by

    def ask(self, question: str, answer_type: Any, default: Any) -> Any:
        """As `Context.ask`, on any thread. Its code is imported only now, since few functions ask."""
        from manydoor._calls.questions import Questions

        spec = self._record.spec
        assert spec
        refuses_marker = spec.writes and not self._services.redactions.accepts_marker(spec)
        with _making_questions:
            if self._questions is None:
                limits = self._services.config.limits
                self._questions = Questions(
                    spec, self._context, self._loop, limits, self._put, refuses_marker
                )
        return self._questions.ask(question, answer_type, default)

    async def run(self) -> Reply:
        """Make the call, record how it ended, and see that its events leave before its reply does.

        Raises:
            Failure: Whatever went wrong, in a form that is safe to send.
            Deferred: The door will put its questions to the person, and come back with a new call.
            asyncio.CancelledError: The caller gave up.
        """
        workload = current_workload.get()
        if workload is None or not workload.is_open:
            with Workload(self._services.config.limits):
                return await self.run()
        self._workload = workload
        runner = self._runner
        outcome = "cancelled"
        outer_redactor = call_redactor.get()
        try:
            with Deadline(self._loop, self._timeout, self._lateness) as deadline:
                runner.admit(deadline)
                try:
                    reply = await self._steps(deadline)
                finally:
                    runner.release(deadline)
                    if self._context.asker:
                        self._stop_asking()
            outcome = "accepted" if reply.task else "ok"
            return reply
        except Deferred:
            outcome = "deferred"
            raise
        except (Exception, SystemExit) as error:
            if self._delivery:
                await self._delivery.finish_before_failure()
            failure = await self._as_failure(error)
            outcome = failure.code
            try:
                raise failure from None
            finally:
                del failure  # With its traceback it would be a cycle, which keeps the arguments in memory.
        except asyncio.CancelledError:
            self.events.discard()
            raise
        finally:
            if call_redactor.get() is not outer_redactor:
                call_redactor.set(outer_redactor)
            self.outcome = outcome
            self.events.close()
            if self._delivery:
                self._delivery.abandon()
            self._context.cancelled = outcome in ("cancelled", "timeout")
            if self._weight > LARGE and self._services.audit and not runner.aborted:
                await self._finish_record_off_loop(outcome)
            else:
                self._record.finish(outcome)
            if self.events.is_sending:
                await self.events.flush()

    async def _steps(self, deadline: Deadline) -> Reply:
        services, view, record, run = self._services, self._view, self._record, self._workload.run
        limits = services.config.limits

        # Resolve and authorise.
        weight = self._weight = weight_of(self._arguments, HUGE)
        if weight > limits.depth * IN_MEMORY.container:  # Anything lighter has too few containers.
            await run(weight, check_depth, self._arguments, "request", limits)
        record.arguments = self._arguments
        # A resource is asked for by its URI, and kept under its name.
        ready = self._kind != "resource" and services.catalog.ready(self._kind, self._name, self.caller)
        capability = ready or await self._resolve()
        spec = record.spec = capability.call_spec
        view.authorise(spec, self.caller)
        if self._channel.check:
            self._channel.check(spec)
        self._context.redactor = services.redactions.redactor_for(spec)
        if self._submit and (spec.task or self._channel.detach):
            _check_detaching(spec, self._channel.detach)
        if spec.credentials:
            self._take_credentials(capability)

        # Ask for what is missing, and validate.
        if type(self._arguments) is not dict:
            self._arguments = _as_dict(self._arguments)
        if spec.asks:
            self._arguments = record.arguments = await with_answers(
                capability.spec, self._arguments, self._channel
            )
        if weight <= LARGE:
            values = self._validate(capability)
        else:
            values = await run(weight, self._validate, capability)
        if capability.takes_secrets:
            call_redactor.set(self._context.redactor)  # What a lane sets stays in that lane.

        # Get approval. The rest of a task's call is a worker's to do.
        if spec.destructive and not record.approved_by:
            await self._approve(capability, values)
        if spec.task and self._submit:
            accepted = Accepted(
                record.id,
                capability.spec,
                self._arguments,
                record.approved_by,
                self._channel,
                self._context.sent_credentials,
                self._shares_name_but_not_credentials(),
            )
            if task := await self._submit(accepted):
                return Reply(spec, None, None, False, 0, task=task)

        # Get room for the result, and put a writing call on record before it can do anything.
        hold = current_hold.get()
        if hold and not hold.is_claimed and not hold.is_closed:
            self._meter = Meter(hold, spec, self._arguments, services.large_results)
            if spec.name in services.large_results:
                await self._meter.wait_to_start()
        if services.audit and spec.writes:
            await run(weight, lambda: record.start(_as_run(capability, values)))

        # Run the function inside the hooks, then check and redact its result.
        if spec.may_ask:
            self._deadline, self._context.asker = deadline, self
        if spec.streams and self._channel.items:
            return await self._stream(capability, values, deadline)
        results = [await self._run_with_hooks(capability, values, deadline)]
        if isinstance(results[0], Encoded):  # A sync function's thread has seen to it.
            encoded = results[0]
        else:
            encoded = await encode_from_loop(capability, results, self._workload, limits)
        weight = weight_of_result(encoded.value, encoded.json, encoded.content)
        if weight > HUGE:
            self._workload.keep(encoded)
        if self._meter and self._meter.count_encoded(encoded):
            await self._meter.take_room()
        choices, redactor = capability.encode.choices, self._context.redactor
        if weight <= LARGE:
            reply = make_reply(spec, encoded, choices, redactor)
        else:
            reply = await run(weight, make_reply, spec, encoded, choices, redactor)
        if reply.redacted and (sparing := await self._redactor_sparing_handles(spec)):
            reply = await run(weight, make_reply, spec, encoded, choices, redactor, sparing)
        if self._context.untrusted:
            reply = reply._replace(spec=spec._replace(untrusted=True))
        return reply

    async def _stream(self, capability: Capability, values: Values, deadline: Deadline) -> Reply:
        """The last steps for a caller that takes items as they come."""
        from manydoor._calls.delivery import Delivery

        spec, limits = capability.call_spec, self._services.config.limits
        handles = await self._parameters_of_plugin(spec)
        delivery = Delivery(capability, self._context, self._channel, limits, handles, deadline)
        self._delivery = delivery
        wrappers = self._services.hooks.hook.manydoor_wrap_call.get_hookimpls()
        unaware = [hook.plugin_name for hook in wrappers if "streaming" not in hook.argnames]
        for name in unaware:
            self._view.report(
                f"The hook {name} takes no `streaming`, so a stream's items leave only at its end."
            )
        buffer = None if unaware else delivery.buffer
        rest = [await self._run_with_hooks(capability, values, deadline, buffer)]
        encoded = await encode_from_loop(capability, rest, self._workload, limits)
        if not isinstance(encoded.value, list):  # A hook has given another result.
            encoded = encoded._replace(value=[encoded.value], json=dump_json([encoded.value]).decode())
        if encoded.value or encoded.content:
            await delivery.buffer.extend([encoded])
        return await delivery.finish()

    async def _put(self, form: "Form") -> Mapping[str, Any] | None:
        """Put a form to the person, after all that the function has sent so far.

        Raises:
            Unanswered: Nobody can be asked.
        """
        if self._channel.elicit is None:
            raise Unanswered(_NOBODY_TO_ASK)
        with self._deadline.paused():
            if self._delivery:
                await self._delivery.flush()
            await asyncio.shield(self.events.flush())
            return await self._channel.elicit(form)

    def _stop_asking(self) -> None:
        self._context.asker = None
        del self._deadline  # It refers to this call, and a cycle would keep the arguments in memory.
        if self._questions:
            self._questions.close()
            self._questions = None

    def _take_credentials(self, capability: Capability) -> None:
        from manydoor._calls.credentials import check_credentials, take_credentials

        secrets = take_credentials(capability, self._channel.credentials, self._context)
        # The caller may have put one into an argument too.
        self._record.redactor = self._services.redactions.redactor.with_values(secrets)
        check_credentials(capability, self._context)

    def _shares_name_but_not_credentials(self) -> bool:
        """Whether others may call under this caller's name, each with credentials of their own."""
        is_shared_name = self.caller.name in ("token", "local") and self._view.policy.exposure != "process"
        return is_shared_name and bool(self._context.credentials)

    def _validate(self, capability: Capability) -> Values:
        spec = capability.call_spec
        if spec.writes and not self._services.redactions.accepts_marker(spec):
            refuse_marker(spec, self._arguments)
        ignore_unknown = self._view.policy.config.ignore_unknown_arguments
        if not capability.takes_secrets:
            is_small = self._weight <= SMALL and not spec.asks  # Answers were not weighed.
            return capability.validate(self._arguments, ignore_unknown, is_small)
        from manydoor._calls.secret_arguments import validate_hiding_secrets

        return validate_hiding_secrets(capability, self._arguments, ignore_unknown, self._context)

    async def _as_failure(self, error: BaseException) -> Failure:
        spec = self._record.spec
        name = spec.name if spec else self._kind
        weight = weight_of(error.args, HUGE)  # A message may quote a large argument.
        failure = await self._workload.run(weight, as_failure, error, name, self._context.redactor)
        if self._weight > LARGE:
            forget_tracebacks(error)
        return failure

    async def _finish_record_off_loop(self, outcome: str) -> None:
        self._record.end_span(outcome)
        # The entry is written even if the caller gives up meanwhile.
        await asyncio.shield(self._workload.run(self._weight, self._record.log, outcome))

    def _lateness(self) -> Failure:
        if self._runner.aborted:
            return Failure(f"{self._name} was stopped, because the process is shutting down.", "cancelled")
        return Failure(f"{self._name} did not finish within {self._timeout:g} s.", "timeout")

    async def _resolve(self) -> Capability:
        """Find the capability on a thread, since that may import its plugin or start its server.

        Raises:
            Failure: The name is unknown, refused or broken.
        """
        in_thread = self._services.runtime.in_thread
        if self._kind != "resource":
            return await in_thread(self._view.find, self._kind, self._name, self.caller)
        try:
            capability, variables = await in_thread(self._view.find_resource, self._name, self.caller)
        except UnloadedResource as unloaded:
            self._record.name = unloaded.listed_uri
            raise unloaded.failure from None
        self._arguments = self._record.arguments = variables
        return capability

    async def _approve(self, capability: Capability, values: Values) -> None:
        policy, redactor = self._view.policy, self._record.redactor or self._services.redactions.redactor
        if policy.is_approved(capability.spec):
            self._record.approved_by = "policy"
        else:
            as_run = await self._workload.run(self._weight, _as_run, capability, values)
            await get_approval(capability.spec, as_run, self._channel, policy, redactor)
            self._record.approved_by = "person"

    def _run_with_hooks(
        self, capability: Capability, values: Values, deadline: Deadline, buffer: "ItemBuffer | None" = None
    ) -> Awaitable[Any]:
        """Run the function inside the hooks' wrappers, on a thread, in a task or in a worker process."""
        spec, context, runtime = capability.call_spec, self._context, self._services.runtime
        wrappers = self._services.hooks.hook.manydoor_wrap_call.get_hookimpls()
        proceed: Callable[[], Awaitable[Any]]
        # The function's time starts only now, so the time that a person takes to answer does not count.
        if workers := runtime.workers(spec.plugin):
            start_clock = partial(self._start_clock, spec, deadline, deadline.when)
            # The worker starts the clock again once it is ready. This deadline bounds the wait for that.
            start_clock(self._services.config.limits.queue_seconds)
            proceed = partial(workers.run, spec, self._arguments, context, start_clock, buffer)
        else:
            if spec.timeout or self._services.config.limits.timeout:
                self._start_clock(spec, deadline, deadline.when)
            if buffer:
                proceed = partial(self._runner.stream, capability, values, context, buffer)
            else:
                proceed = partial(self._runner.run, capability, values, context, not wrappers, self._meter)
        for hook in wrappers:
            offered = {
                "call": Call(capability.spec, MappingProxyType(values), self._view.door, context),
                "proceed": proceed,
                "streaming": buffer is not None,
            }
            wrapper: Callable[..., Any] = hook.function
            proceed = partial(wrapper, *(offered[name] for name in hook.argnames))
        # A sync function's result may be lazy, as a QuerySet is, and must not be read on the event loop.
        if wrappers and not (capability.is_async or workers):
            return self._encode_on_thread(capability, proceed)
        return proceed()

    async def _encode_on_thread(
        self, capability: Capability, proceed: Callable[[], Awaitable[Any]]
    ) -> Encoded:
        return await self._services.runtime.in_thread(encode_here, capability, [await proceed()])

    def _start_clock(
        self, spec: Spec, deadline: Deadline, doors_deadline: float | None, grace: float = 0
    ) -> None:
        """Apply the function's timeout from now, unless the door's own deadline comes sooner."""
        seconds = spec.timeout or self._services.config.limits.timeout
        if not seconds or deadline.has_passed:
            return
        due = self._loop.time() + seconds + grace
        if doors_deadline is not None and doors_deadline <= due:
            due, self._timeout = doors_deadline, self._channel.timeout
        else:
            self._timeout = seconds
        deadline.move(0 if self._runner.aborted else due)

    async def _redactor_sparing_handles(self, spec: Spec) -> Redactor | None:
        """A redactor that leaves alone what the plugin wants back, such as a `session_id`, if it wants any.

        It takes all the plugin's schemas to tell, so this is asked only once a result has lost something.
        """
        sparing = self._context.redactor.with_handles(await self._parameters_of_plugin(spec))
        return None if sparing is self._context.redactor else sparing

    async def _parameters_of_plugin(self, spec: Spec) -> frozenset[str]:
        catalog = self._services.catalog
        names = catalog.known_parameters(spec.plugin)
        if names is None:
            names = await self._services.runtime.in_thread(catalog.parameters, spec.plugin)
        return names


def _check_detaching(spec: Spec, detaches: bool) -> None:
    """Check a caller's wish to wait or not against what the tool allows.

    Raises:
        Failure: It is no task, and the caller would detach.
        MustDetach: It runs only detached, and the caller would wait.
    """
    if detaches and not spec.task:
        message = f"{spec.name} is no task, so it did not run. Wait for it, or declare it with task=True."
        raise Failure(message, "invalid_argument")
    if not detaches and spec.task == "required":
        raise MustDetach(
            f"{spec.name} runs only as a detached task. Pass --detach, or use a client that knows of tasks."
        )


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
