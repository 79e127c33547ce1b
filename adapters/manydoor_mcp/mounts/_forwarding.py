"""Makes a spec of each entry in a server's lists, and forwards the calls of it."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import mcp_types as mcp
from mcp import Client, MCPError

from manydoor import Context, Failure, Kind, Message, Spec
from manydoor_mcp.mounts import _results
from manydoor_mcp.mounts._connection import Connection
from manydoor_mcp.mounts._schemas import checker, plain

Work = Callable[[dict[str, Any], Context, Client], Awaitable[Any]]


class Forwarder:
    """Translates the tools, prompts and resources of one mount."""

    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        self._connection = connection

    async def run(self, kind: Kind, work: Work, arguments: dict[str, Any], context: Context) -> Any:
        try:
            return await self._connection.use(partial(work, arguments, context))
        except MCPError as error:
            code = _results.code_of(error.code, kind)
            raise _results.failure(self.name, error.message, error.data, context.redactor, code) from None
        except (ValueError, RuntimeError) as error:
            message = f"The mount {self.name} gave an answer that cannot be used ({type(error).__name__})."
            raise Failure(f"{message} The call may have run.") from None

    def tool(self, spec: Spec, tool: mcp.Tool) -> tuple[Spec, Work]:
        schemas, hints = tool.meta or {}, tool.annotations or mcp.ToolAnnotations()
        given = schemas["input"] if isinstance(schemas["input"], dict) else {}
        check, output = checker(given), plain(schemas["output"]) or None

        async def call(arguments: dict[str, Any], context: Context, client: Client) -> Any:
            async def progress(progress: float, total: float | None, message: str | None) -> None:
                context.progress(progress, total, message)

            check(arguments)
            result = await client.call_tool(tool.name, arguments, progress_callback=progress)
            if result.is_error:
                text = "\n".join(block.text for block in result.content if block.type == "text")
                raise _results.failure(
                    self.name, text, (result.meta or {}).get("manydoor/error"), context.redactor
                )
            return _results.tool_value(self.name, result, has_schema=output is not None)

        return spec._replace(
            title=spec.title or hints.title,
            input_schema=plain(given | {"type": "object"}),
            output_schema=output,
            read_only=bool(hints.read_only_hint),
            destructive=not hints.read_only_hint and hints.destructive_hint is not False,
            idempotent=bool(hints.idempotent_hint),
        ), call

    def prompt(self, spec: Spec, prompt: mcp.Prompt) -> tuple[Spec, Work]:
        async def get(arguments: dict[str, Any], context: Context, client: Client) -> list[Message]:
            result = await client.get_prompt(
                prompt.name, {k: v for k, v in arguments.items() if v is not None}
            )
            return [Message(_results.content(self.name, one.content), one.role) for one in result.messages]

        taken = prompt.arguments or []
        members = {one.name: plain({"type": "string", "description": one.description}) for one in taken}
        schema = {
            "type": "object",
            "properties": members,
            "required": [one.name for one in taken if one.required],
        }
        return spec._replace(input_schema=schema), get

    def resource(self, spec: Spec, entry: mcp.Resource | mcp.ResourceTemplate) -> tuple[Spec, Work]:
        if isinstance(entry, mcp.Resource):
            uri = entry.uri.replace("{", "%7B").replace("}", "%7D")
        else:  # `{/x}`, `{/x*}` and `{x*}` in the core's spelling.
            uri = re.sub(
                r"\{(/?)(\w+)(\*?)\}", lambda at: f"{at[1]}{{{'+' * len(at[3])}{at[2]}}}", entry.uri_template
            )

        async def read(values: dict[str, Any], context: Context, client: Client) -> Any:
            target = entry.uri if isinstance(entry, mcp.Resource) else expand(uri, values)
            return _results.resource_value(self.name, await client.read_resource(target))

        # With the mount's name as its scheme, a URI is unique, and leads to this plugin alone.
        return spec._replace(uri=f"{self.name}:{uri}", mime_type=entry.mime_type), read


def expand(template: str, values: dict[str, str]) -> str:
    """Unlike RFC 6570's `{+x}`, this escapes `%`, so the server gets the value that the core checked."""

    def fill(found: re.Match[str]) -> str:
        if found[1] != "?":
            return quote(values[found[2]], safe="/:@" if found[1] else "")
        query = urlencode({key: values[key] for key in found[2].split(",") if key in values}, quote_via=quote)
        return query and f"?{query}"

    return re.sub(r"\{([+?]?)([\w,]+)\}", fill, template)
