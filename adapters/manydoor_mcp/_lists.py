"""What a client is told of the catalog: the instructions, and the lists a page at a time.

Nothing here imports the SDK, since the stdio door reads it before that has loaded.
"""

from operator import attrgetter
from typing import TYPE_CHECKING

from manydoor import Caller, Gateway, Spec
from manydoor.doors import Kind
from manydoor_mcp._apps import kept_from_outside_views
from manydoor_mcp._entries import page, prompt_entry, resource_entry, tool_entry
from manydoor_mcp._results import UNCACHED, Json, trust_mark

if TYPE_CHECKING:
    from manydoor.skills import Skill

GREETINGS = ("initialize", "server/discover")
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
SCHEME = "skill://"

_NAME = attrgetter("name")


def listing(gateway: Gateway, method: str, caller: Caller, cursor: str | None = None) -> Json:
    """All that the catalog puts into the answer to one of `GREETINGS` or `LISTS`. It may block.

    Raises:
        Failure: The cursor is not one of this list's.
    """
    search = gateway.tool_search
    match method:
        case "tools/list":
            served = _served(gateway, caller)
            tools = [spec for spec in served if spec.kind == "tool"]
            tools = kept_from_outside_views(search.listed(tools) if search else tools, served)
            return page("tools", tools, cursor, _NAME, tool_entry)
        case "prompts/list":
            return page("prompts", _specs(gateway, "prompt", caller), cursor, _NAME, prompt_entry)
        case "resources/list":
            return _resources(gateway, caller, cursor)
        case "resources/templates/list":
            templates = [spec for spec in _specs(gateway, "resource", caller) if spec.is_template]
            return page("resourceTemplates", templates, cursor, _NAME, resource_entry)
    instructions = (search or gateway).instructions(caller)
    return {"instructions": instructions} if instructions else {}


def _specs(gateway: Gateway, kind: Kind, caller: Caller) -> list[Spec]:
    return [spec for spec in _served(gateway, caller) if spec.kind == kind]


def _served(gateway: Gateway, caller: Caller) -> list[Spec]:
    """The plugins' specs, and the tools that give skills to a client without the Skills extension."""
    from manydoor.skills import TOOLS  # Only a list needs it, so a call does not import it.

    skill_tools = [spec for spec in TOOLS if gateway.allows(spec.name, caller)]
    return gateway.served(caller) + skill_tools


def _resources(gateway: Gateway, caller: Caller, cursor: str | None) -> Json:
    """The resources with fixed URIs, and after them each skill's SKILL.md, whose cursors are marked."""
    if cursor and cursor.startswith(SCHEME):
        skills_cursor = cursor.removeprefix(SCHEME)
        result: Json = UNCACHED | {"resources": []}
    else:
        skills_cursor = None
        fixed = [spec for spec in _specs(gateway, "resource", caller) if not spec.is_template]
        result = page("resources", fixed, cursor, _NAME, resource_entry)
    if "nextCursor" not in result:
        skills, next_cursor = gateway.skills.page(caller, skills_cursor)
        result["resources"] += map(_skill_entry, skills)
        if next_cursor:
            result["nextCursor"] = SCHEME + next_cursor
    return result


def _skill_entry(skill: "Skill") -> Json:
    entry = {"uri": skill.uri, "name": skill.name, "description": skill.description}
    return entry | {"mimeType": "text/markdown"} | trust_mark(skill.untrusted)
