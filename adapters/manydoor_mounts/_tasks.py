"""Waits for the tools that a server runs as tasks, by the Tasks extension or by the revision of 2025."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

import anyio
import mcp_types as mcp
from mcp import Client, ClientSession, MCPError, Method
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from mcp.client.session import ClientRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter

from manydoor_mounts._repair import repair

_DEFAULT_POLL_MS = 500
_SHORTEST_POLL_MS = 20
_LONGEST_POLL_MS = 30_000
_SECONDS_TO_CANCEL = 2


class _Created(mcp.Result):
    result_type: Literal["task"]
    task_id: str
    poll_interval_ms: float | None = None


class _Named(mcp.RequestParams):
    task_id: str


class _Responses(_Named):
    input_responses: dict[str, Any]


class _State(mcp.Result):
    status: str
    status_message: str | None = None
    poll_interval_ms: float | None = None
    input_requests: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    error: mcp.ErrorData | None = None


_GET = Method("tasks/get", _Named, _State, name_param="taskId")
_UPDATE = Method("tasks/update", _Responses, mcp.Result, name_param="taskId")
_CANCEL = Method("tasks/cancel", _Named, mcp.Result, name_param="taskId")
_LEGACY_RESULT = Method("tasks/result", _Named, mcp.CallToolResult)


class TasksExtension(ClientExtension):
    """Makes the SDK's `call_tool` wait for a task that the mount `name` returns."""

    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self, name: str) -> None:
        self._name = name

    def claims(self) -> Sequence[ResultClaim[Any]]:
        """The one result that it handles."""
        return [ResultClaim(result_type="task", model=_Created, resolve=self._wait)]

    async def _wait(self, created: _Created, claim: ClaimContext) -> mcp.CallToolResult:
        """Poll a task to its end.

        Raises:
            MCPError: It failed, or was cancelled.
        """
        session, id = claim.session, created.task_id
        answered: set[str] = set()
        poll_ms = created.poll_interval_ms
        async with _cancelled_with_call(session, id):
            while True:
                await asyncio.sleep(
                    min(max(poll_ms or _DEFAULT_POLL_MS, _SHORTEST_POLL_MS), _LONGEST_POLL_MS) / 1000
                )
                state = await session.request(_GET, _Named(task_id=id))
                if state.status not in ("working", "input_required"):
                    break
                poll_ms = state.poll_interval_ms
                for key, request in (state.input_requests or {}).items():
                    if key not in answered:
                        answered.add(key)
                        await _answer(session, id, key, request)
        if state.error:
            raise MCPError.from_error_data(state.error)
        if state.status != "completed" or state.result is None:
            raise MCPError(
                mcp.INTERNAL_ERROR, f"Its task is {state.status}. {state.status_message or ''}".strip()
            )
        repair(self._name, state.result)
        return mcp.CallToolResult.model_validate(state.result, by_name=False)


def asks_for_extension(error: MCPError) -> bool:
    """Whether a server has refused a call, without running it, because the client did not declare tasks."""
    return error.code == mcp.MISSING_REQUIRED_CLIENT_CAPABILITY and TasksExtension.identifier in str(
        error.data
    )


def needs_legacy_task(client: Client, tool: mcp.Tool) -> bool:
    """Whether the session is of the handshake era, and its server runs the tool only as a task."""
    is_required = tool.execution is not None and tool.execution.task_support == "required"
    return is_required and client.protocol_version not in MODERN_PROTOCOL_VERSIONS


async def call_as_legacy_task(client: Client, name: str, arguments: dict[str, Any]) -> mcp.CallToolResult:
    """Call such a tool. The request for its result stays open to the end, and carries its questions."""
    params = mcp.CallToolRequestParams(name=name, arguments=arguments, task=mcp.TaskMetadata())
    created = await client.session.send_request(mcp.CallToolRequest(params=params), mcp.CreateTaskResult)
    id = created.task.task_id
    async with _cancelled_with_call(client.session, id):
        return await client.request(_LEGACY_RESULT, _Named(task_id=id))


async def _answer(session: ClientSession, id: str, key: str, request: Any) -> None:
    """Answer one of a task's requests for input.

    Raises:
        MCPError: It asks for what this client has not offered, such as sampling.
    """
    typed: mcp.InputRequest = TypeAdapter(mcp.InputRequest).validate_python(request, by_name=False)
    response = await session.dispatch_input_request(
        ClientRequestContext(session=session, request_id=key), typed
    )
    if isinstance(response, mcp.ErrorData):
        raise MCPError.from_error_data(response)
    responses = {key: response.model_dump(by_alias=True, exclude_none=True)}
    await session.request(_UPDATE, _Responses(task_id=id, input_responses=responses))


@asynccontextmanager
async def _cancelled_with_call(session: ClientSession, id: str) -> AsyncIterator[None]:
    """Cancel a task if its block does not see it to the end. What the block raised passes on."""
    try:
        yield
    except BaseException:
        with anyio.move_on_after(_SECONDS_TO_CANCEL, shield=True), suppress(MCPError):
            await session.request(_CANCEL, _Named(task_id=id))
        raise
