"""Makes a spec of each entry in a server's lists, and forwards the calls of it."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import mcp_types as mcp
from mcp import Client, MCPError

from manydoor import Context, Failure, Spec
from manydoor.doors import Kind, offload
from manydoor_mounts import _errors, _results
from manydoor_mounts._adjusting import adjust
from manydoor_mounts._arguments import ArgumentChecker
from manydoor_mounts._config import Mount
from manydoor_mounts._connection import Connection, Work
from manydoor_mounts._output import output_of
from manydoor_mounts._repair import original_of
from manydoor_mounts._schemas import plain
from manydoor_mounts._stand_ins import restore_structure, with_stand_ins
from manydoor_mounts._tasks import asks_for_extension, call_as_legacy_task, needs_legacy_task
from manydoor_mounts._templates import expand, in_core_syntax
from manydoor_mounts._views import View, page_value, visibility_of

Handler = Callable[[dict[str, Any], Context], Awaitable[Any]]


class Forwarder:
    """Translates the tools, prompts and resources of one mount."""

    def __init__(self, name: str, mount: Mount, connection: Connection) -> None:
        self._name = name
        self._mount = mount
        self._connection = connection

    async def send(self, kind: Kind, work: Work[Any], context: Context, *, writes: bool = False) -> Any:
        """Run `work` in the caller's session.

        Raises:
            Failure: There is no session, or the server sent an error or an answer that cannot be used.
        """
        try:
            return await self._use(work, context, writes)
        except MCPError as error:
            failure = _errors.request_failure(self._name, error, kind, context.redactor)
            raise failure from None
        except (ValueError, RuntimeError) as error:
            message = f"The mount {self._name} gave an answer that cannot be used ({type(error).__name__})."
            raise Failure(f"{message} The call may have run.") from None

    async def _use(self, work: Work[Any], context: Context, writes: bool) -> Any:
        """Run `work`, in a session that can have tasks if the server refuses it in one that cannot.

        Raises:
            MCPError: The server sent any other error.
        """
        try:
            return await self._connection.use(work, context, writes=writes)
        except MCPError as error:
            if not asks_for_extension(error):
                raise
        return await self._connection.for_tasks.use(work, context, writes=writes)

    def tool(self, spec: Spec, tool: mcp.Tool) -> tuple[Spec, Handler]:
        """Complete the spec of a tool, and make its handler."""
        original = original_of(tool)
        hints = tool.annotations or mcp.ToolAnnotations()
        input_schema = original.input_schema if isinstance(original.input_schema, dict) else {}
        checker = ArgumentChecker(input_schema)
        has_headers = "x-mcp-header" in str(input_schema)  # The SDK reads those from the arguments.
        output = output_of(original.output_schema, original.is_untrusted)

        async def call(arguments: dict[str, Any], context: Context, client: Client) -> Any:
            async def progress(progress: float, total: float | None, message: str | None) -> None:
                context.progress(progress, total, message)

            if needs_legacy_task(client, tool):
                result = await call_as_legacy_task(client, tool.name, arguments)
            else:
                result = await client.call_tool(tool.name, arguments, progress_callback=progress)
            restore_structure(result)
            if result.is_error:
                raise _errors.tool_failure(self._name, result, context.redactor)
            if output.schema and not _results.has_structure(result, output):
                raise _errors.missing_structure(self._name, result, context.redactor)
            return await offload(result, _results.tool_value, self._name, result, output)

        async def handle(arguments: dict[str, Any], context: Context) -> Any:
            await offload(arguments, checker.check, arguments)
            async with nullcontext(arguments) if has_headers else with_stand_ins(arguments) as given:
                work = partial(call, given, context)
                return await self.send("tool", work, context, writes=spec.writes)

        spec = spec._replace(
            title=spec.title or hints.title,
            input_schema=plain(input_schema | {"type": "object"}),
            output_schema=output.schema,
            read_only=bool(hints.read_only_hint),
            destructive=not hints.read_only_hint and hints.destructive_hint is not False,
            idempotent=bool(hints.idempotent_hint),
            open_world=hints.open_world_hint,
            visibility=visibility_of(tool),
        )
        spec = adjust(self._mount, spec, tool.name)
        return spec, handle

    def prompt(self, spec: Spec, prompt: mcp.Prompt) -> tuple[Spec, Handler]:
        """Complete the spec of a prompt, and make its handler."""

        async def get(arguments: dict[str, Any], client: Client) -> Any:
            return _results.prompt_value(self._name, await client.get_prompt(prompt.name, arguments))

        async def handle(arguments: dict[str, Any], context: Context) -> Any:
            given = {name: value for name, value in arguments.items() if value is not None}
            return await self.send("prompt", partial(get, given), context)

        parameters = prompt.arguments or []
        schema = {
            "type": "object",
            "properties": {
                parameter.name: plain({"type": "string", "description": parameter.description})
                for parameter in parameters
            },
            "required": [parameter.name for parameter in parameters if parameter.required],
        }
        return adjust(self._mount, spec._replace(input_schema=schema)), handle

    def resource(self, spec: Spec, entry: mcp.Resource | mcp.ResourceTemplate) -> tuple[Spec, Handler]:
        """Complete the spec of a resource or a template, and make its handler."""
        if isinstance(entry, mcp.Resource):
            uri = entry.uri.replace("{", "%7B").replace("}", "%7D")
        else:
            uri = in_core_syntax(entry.uri_template)

        async def read(target: str, client: Client) -> Any:
            return _results.resource_value(self._name, await client.read_resource(target), entry.mime_type)

        async def handle(values: dict[str, Any], context: Context) -> Any:
            if isinstance(entry, mcp.Resource):
                target = entry.uri
            elif "whole-uri" in values:
                target = values["whole-uri"].removeprefix(f"{self._name}:")
            else:
                target = expand(uri, values)
            return await self.send("resource", partial(read, target), context)

        # With the mount's name as its scheme, a URI is unique, and leads to this plugin alone.
        spec = spec._replace(uri=f"{self._name}:{uri}", mime_type=entry.mime_type)
        return adjust(self._mount, spec), handle

    def view(self, spec: Spec, view: View) -> tuple[Spec, Handler]:
        """Complete the spec of a tool's view, and make its handler."""

        async def read(client: Client) -> Any:
            result = await client.read_resource(view.uri)
            return await offload(result, page_value, self._name, view, result)

        async def handle(values: dict[str, Any], context: Context) -> Any:
            return await self.send("resource", read, context)

        return adjust(self._mount, spec), handle
