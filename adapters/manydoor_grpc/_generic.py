"""The service `manydoor.v1.Capabilities`."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from google.protobuf.message import Message

from manydoor import Caller, Channel, Failure, Gateway, Reply, parse_json
from manydoor.doors import LARGE_BYTES, Kind, Workload, page_of
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._calls import Context, Route
from manydoor_grpc._events import last_event, with_events
from manydoor_grpc._messages import message_of, parse, tool_response
from manydoor_grpc._tasks import TaskMethods, task_message

M = TypeVar("M", bound=Message)

SERVICE = v1.DESCRIPTOR.services_by_name["Capabilities"]
_DEFAULT_PAGE_SIZE = 200
_LARGEST_PAGE_SIZE = 1000
_DEFAULT_SEARCH_LIMIT = 10


class GenericService:
    """Lists and calls any capability, with arguments and results as JSON text."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._host = gateway.app
        self._limits = gateway.app.config.limits

    def routes(self) -> dict[str, Route]:
        """Each method's route, by the method's name."""
        list_tools = partial(self._list, "tool", v1.ListToolsResponse, v1.Tool)
        list_resources = partial(self._list, "resource", v1.ListResourcesResponse, v1.Resource)
        list_prompts = partial(self._list, "prompt", v1.ListPromptsResponse, v1.Prompt)
        tasks = TaskMethods(self._gateway)
        return {
            "CallTool": Route(partial(self._call, "tool", v1.CallToolRequest, _tool_response)),
            "StreamTool": Route(self._stream_tool, streams_replies=True),
            "SubmitTask": Route(self._submit_task),
            "ListTasks": self._in_thread(self._list_tasks, v1.ListRequest),
            "GetTask": self._in_thread(tasks.get, v1.TaskRequest),
            "WaitTask": Route(tasks.wait, streams_replies=True),
            "AnswerTask": self._in_thread(tasks.answer, v1.AnswerTaskRequest),
            "CancelTask": self._in_thread(tasks.cancel, v1.TaskRequest),
            "ReadResource": Route(self._read_resource),
            "GetPrompt": Route(partial(self._call, "prompt", v1.GetPromptRequest, _prompt_response)),
            "ListTools": self._in_thread(list_tools, v1.ListRequest),
            "ListResources": self._in_thread(list_resources, v1.ListRequest),
            "ListPrompts": self._in_thread(list_prompts, v1.ListRequest),
            "ListSkills": self._in_thread(self._list_skills, v1.ListSkillsRequest),
            "SearchSkills": self._in_thread(self._search_skills, v1.SearchSkillsRequest),
            "GetSkill": self._in_thread(self._get_skill, v1.GetSkillRequest),
            "ReadSkill": self._in_thread(self._read_skill, v1.ReadSkillRequest),
        }

    def _in_thread(self, function: Callable[[M, Caller], Message], request_class: type[M]) -> Route:
        """The route to a function that may block."""

        async def method(raw: bytes, channel: Channel, context: Context) -> bytes:
            response = await self._host.in_thread(function, parse(request_class, raw), channel.caller)
            return response.SerializeToString()

        return Route(method)

    async def _stream_tool(self, raw: bytes, channel: Channel, context: Context) -> None:
        channel = with_events(channel, context, parse(v1.CallToolRequest, raw).stream_items)
        await context.write(await self._call("tool", v1.CallToolRequest, last_event, raw, channel, context))

    async def _submit_task(self, raw: bytes, channel: Channel, context: Context) -> bytes:
        channel = channel._replace(detach=True)
        return await self._call("tool", v1.CallToolRequest, _accepted_task, raw, channel, context)

    async def _read_resource(self, raw: bytes, channel: Channel, context: Context) -> bytes:
        request = parse(v1.ReadResourceRequest, raw)
        with Workload(self._limits) as workload:
            reply = await self._gateway.request("resource", request.uri, {}, channel)
            return await workload.write(reply, _resource_response)

    async def _call(
        self,
        kind: Kind,
        request_class: type[v1.CallToolRequest | v1.GetPromptRequest],
        to_response: Callable[[Reply], bytes],
        raw: bytes,
        channel: Channel,
        context: Context,
    ) -> bytes:
        with Workload(self._limits) as workload:
            is_small = len(raw) <= LARGE_BYTES  # As most are, which then need no step of the workload's.
            if is_small:
                name, text = _name_and_arguments(request_class, raw)
            else:
                name, text = await workload.run(len(raw), _name_and_arguments, request_class, raw)
            try:
                if is_small:
                    arguments = parse_json(text, self._limits)
                else:
                    arguments = await workload.read(text, parse_json, self._limits)
            except Failure as failure:
                self._gateway.record_refusal(kind, name, failure, channel)
                raise
            reply = await self._gateway.request(kind, name, arguments, channel)
            return await workload.write(reply, to_response)

    def _list(
        self,
        kind: Kind,
        response_class: Callable[..., Message],
        entry_class: type[Message],
        request: v1.ListRequest,
        caller: Caller,
    ) -> Message:
        field = f"{kind}s"
        by_name = attrgetter("name")
        specs = sorted((spec for spec in self._gateway.served(caller) if spec.kind == kind), key=by_name)
        page, token = page_of(field, specs, by_name, request.page_token or None, _page_size(request))
        entries = [message_of(entry_class, spec.to_json() | {"task": bool(spec.task)}) for spec in page]
        return response_class(**{field: entries}, next_page_token=token)

    def _list_tasks(self, request: v1.ListRequest, caller: Caller) -> Message:
        tasks = self._gateway.tasks.list(caller)
        page, token = page_of(
            "tasks", tasks, attrgetter("id"), request.page_token or None, _page_size(request)
        )
        return v1.ListTasksResponse(tasks=map(task_message, page), next_page_token=token)

    def _list_skills(self, request: v1.ListSkillsRequest, caller: Caller) -> Message:
        skills, token = self._gateway.skills.page(caller, request.page_token)
        return v1.ListSkillsResponse(skills=[skill.to_json() for skill in skills], next_page_token=token)

    def _search_skills(self, request: v1.SearchSkillsRequest, caller: Caller) -> Message:
        skills = self._gateway.skills.search(request.query, caller, request.limit or _DEFAULT_SEARCH_LIMIT)
        return v1.SearchSkillsResponse(skills=[skill.to_json() for skill in skills])

    def _get_skill(self, request: v1.GetSkillRequest, caller: Caller) -> Message:
        skill = self._gateway.skills.get(request.name, caller)
        files = [file._asdict() for file in self._gateway.skills.manifest(skill)]
        values = {"skill": skill.to_json(), "frontmatter": skill.frontmatter, "files": files}
        return message_of(v1.GetSkillResponse, values)

    def _read_skill(self, request: v1.ReadSkillRequest, caller: Caller) -> Message:
        document = self._gateway.skills.read(request.name, caller, request.path)
        return message_of(v1.ReadSkillResponse, document._asdict())


def _name_and_arguments(request_class: Any, raw: bytes) -> tuple[str, bytes]:
    request = parse(request_class, raw)
    return request.name, request.arguments_json.encode() or b"{}"


def _page_size(request: v1.ListRequest) -> int:
    return min(request.page_size or _DEFAULT_PAGE_SIZE, _LARGEST_PAGE_SIZE)


def _tool_response(reply: Reply) -> bytes:
    return tool_response(reply).SerializeToString()


def _accepted_task(reply: Reply) -> bytes:
    assert reply.task
    return task_message(reply.task).SerializeToString()


def _resource_response(reply: Reply) -> bytes:
    mime_type = "" if reply.is_content else reply.mime_type
    return v1.ReadResourceResponse(
        result_json=reply.json, is_content=reply.is_content, mime_type=mime_type, **reply.marks
    ).SerializeToString()


def _prompt_response(reply: Reply) -> bytes:
    return v1.GetPromptResponse(result_json=reply.json, **reply.marks).SerializeToString()
