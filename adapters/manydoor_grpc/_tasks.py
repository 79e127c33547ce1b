"""The generic service's methods on one task. Each raises `Failure` as the gateway's tasks do."""

from manydoor import Caller, Channel, Failure, Gateway, Task, parse_json
from manydoor.doors import Workload
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._calls import Context
from manydoor_grpc._events import last_event, with_events
from manydoor_grpc._messages import message_of, parse


class TaskMethods:
    """All but `wait` block."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._limits = gateway.app.config.limits

    def get(self, request: v1.TaskRequest, caller: Caller) -> v1.Task:
        """`GetTask`."""
        return task_message(self._gateway.tasks.get(request.id, caller))

    async def wait(self, raw: bytes, channel: Channel, context: Context) -> None:
        """`WaitTask`."""
        id = parse(v1.TaskRequest, raw).id
        with Workload(self._limits) as workload:
            reply = await self._gateway.tasks.wait(id, with_events(channel, context, with_items=False))
            await context.write(await workload.write(reply, last_event))

    def answer(self, request: v1.AnswerTaskRequest, caller: Caller) -> v1.Task:
        """`AnswerTask`.

        Raises:
            Failure: The fields are no JSON object, or do not fit.
        """
        fields = parse_json(request.fields_json, self._limits)
        if not (fields is None or isinstance(fields, dict)):
            raise Failure("fields_json must be a JSON object, or null to decline.", "invalid_argument")
        return task_message(self._gateway.tasks.answer(request.id, fields, caller, request.key or None))

    def cancel(self, request: v1.TaskRequest, caller: Caller) -> v1.Task:
        """`CancelTask`."""
        return task_message(self._gateway.tasks.cancel(request.id, caller))


def task_message(task: Task) -> v1.Task:
    """A task as its message."""
    forms = [message_of(v1.Form, form._asdict()) for form in task.questions]
    return message_of(v1.Task, task.to_json() | {"questions": forms})
