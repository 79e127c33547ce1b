"""The Tasks extension: a call that returns a task, and the methods that follow one."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import mcp_types as types
from mcp.shared.exceptions import MCPError
from pydantic import ConfigDict, ValidationError

from manydoor import Caller, Channel, Code, Failure, Gateway, Task
from manydoor.doors import NoOpenForm, fence
from manydoor_mcp._asking import elicitation_of, fields_in
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._requests import RequestContext, bypass_of, caller_of, is_modern
from manydoor_mcp._results import Json, failed_call, tool_result
from manydoor_mcp._sdk import Method

EXTENSION = "io.modelcontextprotocol/tasks"

_STATUS = {"queued": "working", "interrupted": "failed"}
_YOUNG_SECONDS = 0.01
_PAUSE_SECONDS = 0.0005
_SHORTEST_POLL_MS = 50
_LONGEST_POLL_MS = 5000
_POLLS_IN_A_LIFETIME = 10  # A task is asked after at a tenth of its age, so a quick one is seen quickly.


class TaskParams(types.RequestParams):
    """Those of `tasks/get` and `tasks/cancel`."""

    task_id: str


class UpdateParams(TaskParams):
    """Those of `tasks/update`."""

    input_responses: dict[str, Any]


class AnyResult(types.Result):
    """A result whose fields are the extension's to choose."""

    model_config = ConfigDict(extra="allow")


GET = Method("tasks/get", TaskParams, AnyResult, name_param="taskId")
UPDATE = Method("tasks/update", UpdateParams, AnyResult, name_param="taskId")
CANCEL = Method("tasks/cancel", TaskParams, AnyResult, name_param="taskId")


def knows_tasks(ctx: RequestContext) -> bool:
    """Whether the request declares the extension, which only the 2026 era has."""
    capabilities = ctx.session.client_capabilities
    return bool(capabilities and EXTENSION in (capabilities.extensions or ()) and is_modern(ctx))


def missing_extension(message: str) -> MCPError:
    """The refusal of a client that would have to declare the extension."""
    data: Json = {"requiredCapabilities": {"extensions": {EXTENSION: {}}}, "code": "invalid_argument"}
    return MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, message, data)


def created_task(task: Task) -> Json:
    """The result of a call that has become a task."""
    return _task_fields(task) | {"resultType": "task"}


class Tasks:
    """Serves the extension's methods. Each raises `Failure` as the gateway's tasks do."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def methods(self) -> dict[Method[Any, Any], Callable[[RequestContext, Any], Awaitable[Any]]]:
        """Each method with its handler."""
        return {GET: self._get, UPDATE: self._update, CANCEL: self._cancel}

    async def _get(self, ctx: RequestContext, params: TaskParams) -> AnyResult:
        caller = _admitted(ctx)
        task = await self._gateway.app.in_thread(self._look, params.task_id, caller)
        fields = _task_fields(task)
        if task.questions:
            fields["inputRequests"] = {form.key: elicitation_of(form) for form in task.questions}
        elif task.is_finished and task.status != "cancelled":
            fields |= await self._ending(ctx, task, caller)
        return AnyResult.model_validate(fields)

    def _look(self, id: str, caller: Caller) -> Task:
        """A task that has just begun gets a moment to finish, which spares its client a whole interval."""
        task = self._gateway.tasks.get(id, caller)
        while task.status in ("queued", "working") and 0 <= time.time() - task.created < _YOUNG_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            task = self._gateway.tasks.get(id, caller)
        return task

    async def _ending(self, ctx: RequestContext, task: Task, caller: Caller) -> Json:
        """A tool's own failure is a result, as in a call. Only a crash or an interruption is an error.

        Raises:
            Failure: The store did not give the result.
        """
        if task.error:
            failure = Failure(task.error["message"], cast(Code, task.error["code"]))
            if task.status == "interrupted" or failure.code == "internal":
                return {"status": "failed", "error": rpc_error(failure).error.model_dump(exclude_none=True)}
            return {"status": "completed", "result": failed_call(failure)}
        try:
            reply = await self._gateway.tasks.wait(task.id, Channel(caller, log=lambda level, message: None))
        except Failure as failure:
            if failure.code != "too_large":  # It is the store that failed, and not the task.
                raise
            return {"status": "completed", "result": failed_call(failure)}
        return await bypass_of(ctx).nested_result("result", reply, tool_result)

    async def _update(self, ctx: RequestContext, params: UpdateParams) -> AnyResult:
        await self._gateway.app.in_thread(self._answer_all, params, _admitted(ctx))
        return AnyResult()

    def _answer_all(self, params: UpdateParams, caller: Caller) -> None:
        """Pass on the responses to open forms. The specification says to ignore any other.

        Raises:
            Failure: A response is no result of an elicitation, or its fields do not fit.
        """
        tasks = self._gateway.tasks
        for form in tasks.get(params.task_id, caller).questions:
            if form.key in params.input_responses:
                try:
                    response = types.ElicitResult.model_validate(params.input_responses[form.key])
                except ValidationError:
                    raise Failure(
                        f"The response to {form.key} is no ElicitResult.", "invalid_argument"
                    ) from None
                with suppress(NoOpenForm):
                    tasks.answer(params.task_id, fields_in(response), caller, form.key)

    async def _cancel(self, ctx: RequestContext, params: TaskParams) -> AnyResult:
        await self._gateway.app.in_thread(self._gateway.tasks.cancel, params.task_id, _admitted(ctx))
        return AnyResult()


def _admitted(ctx: RequestContext) -> Caller:
    """The caller of one of the extension's methods.

    Raises:
        MCPError: The request does not declare the extension.
    """
    if not knows_tasks(ctx):
        raise missing_extension(f"{ctx.method} needs the extension {EXTENSION}.")
    return caller_of(ctx)


def _task_fields(task: Task) -> Json:
    shown = task.to_json()
    age_ms = (time.time() - task.created) * 1000
    fields = {
        "taskId": task.id,
        "status": _STATUS.get(task.status, task.status),
        "createdAt": shown["created"],
        "lastUpdatedAt": shown["updated"],
        "ttlMs": int((task.expires - task.created) * 1000) if task.expires else None,
        "pollIntervalMs": int(min(max(age_ms / _POLLS_IN_A_LIFETIME, _SHORTEST_POLL_MS), _LONGEST_POLL_MS)),
    }
    if message := _status_message(task):
        fields["statusMessage"] = message
    return fields


def _status_message(task: Task) -> str | None:
    if task.error:
        return task.error["message"]
    if not task.progress:
        return task.note
    done, total, message = (task.progress[key] for key in ("done", "total", "message"))
    amount = f"{done:.12g}" if total is None else f"{done:.12g} of {total:.12g}"
    if not message:
        return amount
    return f"{amount}: {fence(message) if task.untrusted else message}"
