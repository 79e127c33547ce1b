"""The service `manydoor.v1.Capabilities`."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from google.protobuf import message_factory
from google.protobuf.message import DecodeError, Message

from manydoor import Caller, Channel, Failure, Gateway, Reply, parse_json
from manydoor.doors import Kind, Level, Limits, page_of
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._calls import Context, Route

M = TypeVar("M", bound=Message)

SERVICE = v1.DESCRIPTOR.services_by_name["Capabilities"]
_PAGE, _LARGEST_PAGE = 200, 1000


def parse(kind: type[M], raw: bytes) -> M:
    try:
        return kind.FromString(raw)
    except DecodeError:
        message = f"The request is not a valid {kind.DESCRIPTOR.full_name}, or it nests too deeply."
        raise Failure(message, "invalid_argument") from None


def arguments_of(text: str, limits: Limits) -> Any:
    return parse_json(text, limits) if text else {}


def about_result(reply: Reply) -> dict[str, Any]:
    """The fields that a tool's response has beside its result, in the generic and the typed services."""
    fields = {"is_content": reply.is_content, **reply.marks}
    if reply.content:
        fields["content_json"] = json.dumps(reply.content, ensure_ascii=False)
    return fields


class Generic:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._app = gateway.app
        self._limits = gateway.app.config.limits

    def routes(self) -> Iterator[tuple[str, Route]]:
        yield "CallTool", (self._call_tool, False, False)
        yield "StreamTool", (self._stream_tool, False, True)
        yield "ReadResource", (self._read_resource, False, False)
        yield "GetPrompt", (self._get_prompt, False, False)
        blocking: dict[str, Callable[[Any, Caller], Message]] = {
            "ListTools": partial(self._list, "tool", v1.ListToolsResponse, v1.Tool),
            "ListResources": partial(self._list, "resource", v1.ListResourcesResponse, v1.Resource),
            "ListPrompts": partial(self._list, "prompt", v1.ListPromptsResponse, v1.Prompt),
            "ListSkills": self._list_skills,
            "SearchSkills": self._search_skills,
            "GetSkill": self._get_skill,
            "ReadSkill": self._read_skill,
        }
        for name, function in blocking.items():
            kind = message_factory.GetMessageClass(SERVICE.methods_by_name[name].input_type)
            yield name, (partial(self._in_thread, function, kind), False, False)

    async def _call(self, raw: bytes, channel: Channel) -> v1.CallToolResponse:
        request = parse(v1.CallToolRequest, raw)
        arguments = arguments_of(request.arguments_json, self._limits)
        reply = await self._gateway.request("tool", request.name, arguments, channel)
        return v1.CallToolResponse(result_json=reply.json, **about_result(reply))

    async def _call_tool(self, raw: bytes, channel: Channel, context: Context) -> bytes:
        return (await self._call(raw, channel)).SerializeToString()

    async def _stream_tool(self, raw: bytes, channel: Channel, context: Context) -> None:
        async def send(**event: Any) -> None:
            await context.write(v1.ToolEvent(**event).SerializeToString())

        async def progress(done: float, total: float | None, message: str | None) -> None:
            await send(progress=v1.Progress(done=done, total=total, message=message))

        async def log(level: Level, message: str) -> None:
            await send(log=v1.Log(level=level, message=message))

        await send(result=await self._call(raw, channel._replace(progress=progress, log=log)))

    async def _read_resource(self, raw: bytes, channel: Channel, context: Context) -> bytes:
        reply = await self._gateway.request("resource", parse(v1.ReadResourceRequest, raw).uri, {}, channel)
        mime_type = "" if reply.is_content else reply.mime_type
        return v1.ReadResourceResponse(
            result_json=reply.json, is_content=reply.is_content, mime_type=mime_type, **reply.marks
        ).SerializeToString()

    async def _get_prompt(self, raw: bytes, channel: Channel, context: Context) -> bytes:
        request = parse(v1.GetPromptRequest, raw)
        arguments = arguments_of(request.arguments_json, self._limits)
        reply = await self._gateway.request("prompt", request.name, arguments, channel)
        return v1.GetPromptResponse(result_json=reply.json, **reply.marks).SerializeToString()

    async def _in_thread(
        self,
        function: Callable[[M, Caller], Message],
        kind: type[M],
        raw: bytes,
        channel: Channel,
        _: Context,
    ) -> bytes:
        return (await self._app.in_thread(function, parse(kind, raw), channel.caller)).SerializeToString()

    def _list(
        self,
        kind: Kind,
        response: Callable[..., M],
        entry: type[Message],
        request: v1.ListRequest,
        caller: Caller,
    ) -> M:
        field, by_name = f"{kind}s", attrgetter("name")
        specs = sorted((spec for spec in self._gateway.served(caller) if spec.kind == kind), key=by_name)
        size = min(request.page_size or _PAGE, _LARGEST_PAGE)
        page, token = page_of(field, specs, by_name, request.page_token or None, size)
        return response(**{field: [_filled(entry, spec.to_json()) for spec in page]}, next_page_token=token)

    def _list_skills(self, request: v1.ListSkillsRequest, caller: Caller) -> Message:
        skills, token = self._gateway.skills.page(caller, request.page_token)
        return v1.ListSkillsResponse(skills=[skill.to_json() for skill in skills], next_page_token=token)

    def _search_skills(self, request: v1.SearchSkillsRequest, caller: Caller) -> Message:
        skills = self._gateway.skills.search(request.query, caller, request.limit or 10)
        return v1.SearchSkillsResponse(skills=[skill.to_json() for skill in skills])

    def _get_skill(self, request: v1.GetSkillRequest, caller: Caller) -> Message:
        skill = self._gateway.skills.get(request.name, caller)
        files = [file._asdict() for file in self._gateway.skills.manifest(skill)]
        return _filled(
            v1.GetSkillResponse, {"skill": skill.to_json(), "frontmatter": skill.frontmatter, "files": files}
        )

    def _read_skill(self, request: v1.ReadSkillRequest, caller: Caller) -> Message:
        return _filled(
            v1.ReadSkillResponse, self._gateway.skills.read(request.name, caller, request.path)._asdict()
        )


def _filled(kind: type[M], values: dict[str, Any]) -> M:
    """Take the values that `kind` has a field for; the field `x_json` takes `x` as JSON text."""
    fields = kind.DESCRIPTOR.fields_by_name
    texts = {f"{key}_json": json.dumps(value) for key, value in values.items() if f"{key}_json" in fields}
    return kind(**{key: value for key, value in values.items() if key in fields}, **texts)
