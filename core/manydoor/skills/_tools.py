"""`skills_search` and `skills_read`, which bring skills to a client that knows only tools."""

from collections.abc import Awaitable, Callable
from typing import Any

from manydoor._model.content import Content, File, Text
from manydoor._model.context import Context
from manydoor._model.errors import Failure, Unknown
from manydoor._model.plugin import Declaration
from manydoor._model.spec import Spec
from manydoor.skills._library import Library


def _spec(name: str, description: str, /, **parameters: str) -> Spec:
    """The parameters are all text, and the first is required."""
    properties = {key: {"type": "string", "description": note} for key, note in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": [next(iter(parameters))]}
    return Spec(
        "tool",
        name,
        description,
        input_schema=schema,
        read_only=True,
        idempotent=True,
        reveals_secrets=True,  # A skill reads alike through every door, and its digest must hold.
    )


_SEARCH = _spec(
    "skills_search",
    "Find skills, which are procedures for using these tools well. Search before an unfamiliar task.",
    query="Words that describe the task.",
)
_READ = _spec(
    "skills_read",
    "Read a skill's instructions, or one of the files that they mention.",
    name="A name from skills_search.",
    file="A path within the skill. Leave it out for the instructions.",
)
TOOLS = (_SEARCH, _READ)
"""Every gateway answers to these. A door whose clients have no other way to skills lists them."""


def declare_tools(library: Library, in_thread: Callable[..., Awaitable[Any]]) -> list[Declaration]:
    """The two tools over one door's library. A result is untrusted if a skill in it is."""

    async def search(arguments: dict[str, Any], context: Context) -> list[dict[str, Any]]:
        found = await in_thread(library.search, arguments["query"], context.caller)
        context.untrusted = any(skill.untrusted for skill in found)
        return [skill.to_json() for skill in found]

    async def read(arguments: dict[str, Any], context: Context) -> Content:
        try:
            document = await in_thread(library.read, arguments["name"], context.caller, arguments.get("file"))
        except Unknown as error:  # The tool exists, so the model gets to read what does not.
            raise Failure(error.message, error.code) from None
        context.untrusted = document.untrusted
        if document.text is None:
            return File(document.data, document.mime_type, document.uri)
        text = document.text
        if document.untrusted:
            text = f"The skill {document.skill} comes from {document.source}.\n\n{text}"
        return Text(text, document.mime_type, document.uri)

    return [Declaration(_SEARCH, search, typed=False), Declaration(_READ, read, typed=False)]
