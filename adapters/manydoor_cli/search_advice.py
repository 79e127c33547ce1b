"""What `doctor` says of tool search: where it would help, and where its keys do nothing."""

from collections.abc import Iterator, Sequence

from manydoor import App, Config, Spec
from manydoor_cli.linting import context_cost

_MCP_DOORS = ("mcp", "mcp-http")
_DOORS_WITHOUT_SEARCH = ("cli", "grpc", "rest")
_LARGE_LIST_TOKENS = 10_000
_LARGE_LIST_TOOLS = 100


def search_notes(app: App, specs: Sequence[Spec]) -> Iterator[str]:
    """For each MCP door, what its search saves, or that its list is large enough to want one."""
    configured = app.config.doors
    has_search = any(configured[door].search for door in _MCP_DOORS if door in configured)
    for door in _MCP_DOORS:
        gateway = app.gateway(door)
        tools = [spec for spec in specs if spec.kind == "tool" and gateway.allows(spec.name, tags=spec.tags)]
        if door in configured and configured[door].read_only:
            tools = [spec for spec in tools if spec.read_only]
        cost = context_cost(tools)
        is_large = cost > _LARGE_LIST_TOKENS or len(tools) > _LARGE_LIST_TOOLS
        if search := gateway.tool_search:
            listed_cost = context_cost(search.listed(tools))
            yield f"With `search`, the {door} door lists its tools in about {listed_cost} tokens, not {cost}."
        elif is_large and (door in configured or not has_search):
            yield (
                f"The {door} door lists {len(tools)} tools, in about {cost} tokens. "
                f"Set `search = true` in [doors.{door}] to list a search in their place."
            )


def idle_search_keys(config: Config) -> Iterator[str]:
    """A warning for each key that has no effect where it stands."""
    for door, rules in config.doors.items():
        if rules.search and door in _DOORS_WITHOUT_SEARCH:
            yield f"[doors.{door}] search has no effect: only the MCP doors list a search."
        elif rules.always_list and not rules.search:
            yield f"[doors.{door}] always_list has no effect without `search = true`."
