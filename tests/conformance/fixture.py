"""What the official MCP conformance suite expects of a server, written on Manydoor's public API alone."""

import asyncio
import io
import wave
from itertools import count
from typing import Annotated, Literal

from pydantic import Field

from manydoor import Ask, Audio, Context, Failure, File, Image, Plugin, Text

plugin = Plugin("test", skills="skills")
serial = count()
PNG = b"\x89PNG\r\n\x1a\n"
Name = Annotated[str, Ask("What is your name?")]


@plugin.tool
def simple_text() -> Text:
    """Return text."""
    return Text("This is a simple text response for testing.")


@plugin.tool
def image_content() -> Image:
    """Return an image."""
    return Image(PNG)


@plugin.tool
def audio_content() -> Audio:
    """Return silence."""
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
    return Audio(sound.getvalue())


@plugin.tool
def embedded_resource() -> File:
    """Return a document."""
    return File("This is an embedded resource content.", uri="test://embedded-resource")


@plugin.tool
def multiple_content_types():
    """Return text, an image and a document."""
    document = File('{"test":"data","value":123}', "application/json", "test://mixed-content-resource")
    return ["Multiple content types test:", Image(PNG), document]


@plugin.tool
def error_handling() -> None:
    """Fail."""
    raise Failure("This tool intentionally returns an error for testing")


@plugin.tool
async def tool_with_progress(ctx: Context) -> str:
    """Report three steps."""
    for done in (0, 50, 100):
        ctx.progress(done, total=100)
        await asyncio.sleep(0.05)
    return "Done."


@plugin.tool(name="logging_tool")
@plugin.tool
async def tool_with_logging(ctx: Context) -> str:
    """Log three lines."""
    for line in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        ctx.log(line)
        await asyncio.sleep(0.05)
    return "Done."


@plugin.tool
def elicitation(
    message: str, username: Annotated[str, Ask("Your name?")], email: Annotated[str, Ask("Your email?")]
) -> str:
    """Ask for two values."""
    return f"User response: {username}, {email}"


@plugin.tool
def elicitation_sep1034_defaults(
    name: Name = "John Doe",
    age: Annotated[int, Ask("Age?")] = 30,
    score: Annotated[float, Ask("Score?")] = 95.5,
    status: Annotated[Literal["active", "inactive", "pending"], Ask("Status?")] = "active",
    verified: Annotated[bool, Ask("Verified?")] = True,
) -> str:
    """Ask for values that have defaults."""
    return f"Elicitation completed: {name}, {age}, {score}, {status}, {verified}"


Option = Literal["option1", "option2", "option3"]
Value = Literal["value1", "value2", "value3"]
Named = Annotated[
    Literal["opt1", "opt2", "opt3"], Field(json_schema_extra={"enumNames": ["One", "Two", "Three"]})
]


@plugin.tool
def elicitation_sep1330_enums(
    untitledSingle: Annotated[Option, Ask("One option?")],
    titledSingle: Annotated[Value, Ask("One value?")],
    legacyEnum: Annotated[Named, Ask("One named option?")],
    untitledMulti: Annotated[list[Option], Ask("Some options?")],
    titledMulti: Annotated[list[Value], Ask("Some values?")],
) -> str:
    """Ask for choices."""
    return (
        f"Elicitation completed: {untitledSingle} {titledSingle} {legacyEnum} {untitledMulti} {titledMulti}"
    )


@plugin.tool(name="input_required_result_tampered_state")
@plugin.tool(name="streaming_elicitation")
@plugin.tool
def input_required_result_elicitation(name: Name) -> str:
    """Greet the person."""
    return f"Hello, {name}!"


@plugin.tool
def input_required_result_request_state(ok: Annotated[bool, Ask("Please confirm")]) -> str:
    """Ask for a yes or no."""
    return f"state-ok: {ok}"


@plugin.tool(destructive=True)
def input_required_result_multi_round(name: Name) -> str:
    """Ask for a name, and then for approval."""
    return f"Removed {name}."


@plugin.tool
def region(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Take an argument that is repeated in a header."""
    return region


@plugin.tool
def greet(name: str) -> str:
    """Say hello."""
    return f"Hello, {name}!"


@plugin.tool(task="required")
def tool_with_task(name: Name) -> str:
    """Ask for a name, and then greet it in a task."""
    return f"Hello, {name}!"


@plugin.tool
def trigger_tool_change() -> None:
    """Add a tool."""
    plugin.tool(name=f"added_{next(serial)}")(simple_text)


@plugin.tool
def trigger_prompt_change() -> None:
    """Add a prompt."""
    plugin.prompt(name=f"added_{next(serial)}")(simple_prompt)


@plugin.resource("test://watched-resource", name="watched")
@plugin.resource("test://static-text")
def static_text() -> str:
    """Some text."""
    return "This is the content of the static text resource."


@plugin.resource("test://static-binary", mime_type="image/png")
def static_binary() -> bytes:
    """Some bytes."""
    return PNG


@plugin.resource("test://template/{id}/data")
def template(id: str) -> dict[str, str | bool]:
    """Data by id."""
    return {"id": id, "templateTest": True, "data": f"Data for ID: {id}"}


@plugin.prompt
def simple_prompt() -> str:
    """A fixed prompt."""
    return "This is a simple prompt for testing."


@plugin.prompt
def prompt_with_arguments(arg1: str, arg2: str) -> str:
    """A prompt that quotes its arguments."""
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@plugin.prompt
def prompt_with_embedded_resource(resourceUri: str):
    """A prompt with a document."""
    document = File("Embedded resource content for testing.", "text/plain", resourceUri)
    return [document, "Please process the embedded resource above."]


@plugin.prompt
def prompt_with_image():
    """A prompt with an image."""
    return [Image(PNG), "Please analyze the image above."]


@plugin.prompt
def input_required_result_prompt(context: Annotated[str, Ask("What context should the prompt use?")]) -> str:
    """A prompt that asks first."""
    return f"Work within {context}."
