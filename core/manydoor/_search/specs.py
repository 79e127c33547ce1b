"""The specs of `tools_search` and of the three tools that call what it finds."""

from collections import Counter
from collections.abc import Sequence

from manydoor._model.spec import Spec

SEARCH = "tools_search"

_ROOM_FOR_PREFIXES = 400
_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The tool's name."},
        "arguments": {"type": "object", "additionalProperties": True, "description": "Its arguments."},
    },
    "required": ["name"],
}

SEARCH_SPEC = Spec(
    "tool",
    SEARCH,
    "Find tools by what they do. Most tools are not listed, so search before you conclude that there is "
    "none. Each match has its input_schema, and in call_with the tool that runs it.",
    title="Search tools",
    input_schema={
        "type": "object",
        "properties": {
            "query": {
                "type": "string",
                "description": 'An action and its object, such as "cancel order". '
                "A tool's exact name shows that tool at length, and NAME.PARAMETER one of its parameters.",
            },
            "offset": {"type": "integer", "minimum": 0, "description": "How many matches to skip."},
        },
        "required": ["query"],
    },
    read_only=True,
    idempotent=True,
    open_world=False,
    visibility="model",
)
_READ = Spec(
    "tool",
    "tools_call_read",
    f"Call a tool from {SEARCH} that only reads.",
    title="Call a tool that reads",
    input_schema=_CALL_SCHEMA,
    visibility="model",
    read_only=True,
)
_WRITE = Spec(
    "tool",
    "tools_call_write",
    f"Call a tool from {SEARCH} that may change something, and is not marked destructive.",
    title="Call a tool that writes",
    input_schema=_CALL_SCHEMA,
    visibility="model",
)
_DESTRUCTIVE = Spec(
    "tool",
    "tools_call_destructive",
    f"Call a tool from {SEARCH} that may delete or overwrite something.",
    title="Call a destructive tool",
    input_schema=_CALL_SCHEMA,
    visibility="model",
    destructive=True,
)
CALLING_TOOLS = {spec.name: spec for spec in (_READ, _WRITE, _DESTRUCTIVE)}
NAMES = (SEARCH, *CALLING_TOOLS)


def is_for_a_model(spec: Spec) -> bool:
    """Whether it is a tool, and not one that only views may call."""
    return spec.kind == "tool" and spec.visibility != "app"


def calling_tool_for(spec: Spec) -> str:
    """The name of the calling tool whose marks are true of `spec`."""
    if spec.destructive:
        return _DESTRUCTIVE.name
    return _READ.name if spec.read_only else _WRITE.name


def specs_in_place_of(tools: Sequence[Spec]) -> list[Spec]:
    """The search, which names the plugins of `tools`, and each calling tool that one of them needs."""
    needed = set(map(calling_tool_for, tools))
    search = SEARCH_SPEC._replace(description=f"{SEARCH_SPEC.description} {_overview(tools)}".rstrip())
    return [search, *(spec for name, spec in CALLING_TOOLS.items() if name in needed)]


def _overview(tools: Sequence[Spec]) -> str:
    """Tells a model what there is to search for. Many clients show it no instructions."""
    counts = Counter(spec.plugin for spec in tools)
    shown: list[str] = []
    room = _ROOM_FOR_PREFIXES
    for plugin, count in counts.most_common():
        entry = f"{plugin} ({count})"
        room -= len(entry) + len(", ")
        if room < 0:
            shown.append(f"and {len(counts) - len(shown)} more")
            break
        shown.append(entry)
    return f"Tools by prefix: {', '.join(shown)}." if shown else ""
