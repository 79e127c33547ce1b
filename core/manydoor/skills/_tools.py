"""`skills_search` and `skills_read`, which bring skills to a client that knows only tools."""

from typing import TYPE_CHECKING, Any

from manydoor._model.content import Content, File, Text
from manydoor._model.context import Context
from manydoor._model.errors import Failure, Unknown
from manydoor._model.plugin import Declaration, Plugin
from manydoor._model.spec import Spec

if TYPE_CHECKING:
    from manydoor._catalog.capability import Capability
    from manydoor._model.host import Host
    from manydoor.skills._library import Library


def _spec(name: str, description: str, parameters: dict[str, str], required: str) -> Spec:
    """The spec of a tool that only reads. `parameters` describes each parameter; all are text."""
    properties = {key: {"type": "string", "description": note} for key, note in parameters.items()}
    return Spec(
        "tool",
        name,
        description,
        input_schema={"type": "object", "properties": properties, "required": [required]},
        read_only=True,
        idempotent=True,
        reveals_secrets=True,  # A skill reads alike through every door, and its digest must hold.
    )


_SEARCH = _spec(
    "skills_search",
    "Find skills, which are procedures for using these tools well. Search before an unfamiliar task.",
    {"query": "Words that describe the task."},
    required="query",
)
_READ = _spec(
    "skills_read",
    "Read a skill's instructions, or one of the files that they mention.",
    {
        "name": "A name from skills_search.",
        "file": "A path within the skill. Leave it out for the instructions.",
    },
    required="name",
)
TOOLS = (_SEARCH, _READ)
"""Every gateway answers to these. A door whose clients have no other way to skills lists them."""


class SkillsPlugin(Plugin):
    """The plugin of the two tools. Each door has its own, outside the catalog, since each has its library.

    A result is untrusted if a skill in it is.
    """

    def __init__(self, library: "Library", app: "Host") -> None:
        super().__init__("skill-tools")  # `Plugin` refuses the name `skills`, to keep the tools' names free.
        self._library = library
        self._app = app
        for spec, function in ((_SEARCH, self._search), (_READ, self._read)):
            self.declarations["tool", spec.name] = Declaration(spec, function, typed=False)

    def capabilities(self) -> dict[str, "Capability"]:
        """The tools by name, ready for the call path."""
        from manydoor._catalog.capability import Capability

        return {
            declaration.spec.name: Capability(self, declaration, self._app.config.limits, self._app.redactor)
            for declaration in self.declarations.values()
        }

    async def _search(self, arguments: dict[str, Any], context: Context) -> list[dict[str, Any]]:
        found = await self._app.in_thread(self._library.search, arguments["query"], context.caller)
        context.untrusted = any(skill.untrusted for skill in found)
        return [skill.to_json() for skill in found]

    async def _read(self, arguments: dict[str, Any], context: Context) -> Content:
        name, file = arguments["name"], arguments.get("file")
        try:
            document = await self._app.in_thread(self._library.read, name, context.caller, file)
        except Unknown as error:
            # A door takes `Unknown` to mean that the tool is unknown, and would not show it to the model.
            raise Failure(error.message, error.code) from None
        context.untrusted = document.untrusted
        text = document.text
        if text is None:
            return File(document.data, document.mime_type, document.uri)
        if document.untrusted:
            text = f"The skill {document.skill} comes from {document.source}.\n\n{text}"
        return Text(text, document.mime_type, document.uri)
