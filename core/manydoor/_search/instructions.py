"""The instructions of a door that searches, which stay short however many plugins there are."""

from collections.abc import Sequence

from manydoor._model.spec import PluginInfo
from manydoor._search.specs import SEARCH

_OPENING = f"Find tools with {SEARCH}, also those that are named here, and call each with its call_with."
_ROOM_BYTES = 1800  # Claude Code cuts instructions at 2,048 characters.


def split_instructions(plugins: Sequence[PluginInfo]) -> tuple[str, dict[str, str]]:
    """The door's instructions, and by plugin those that did not fit. Untrusted plugins are in neither."""
    lines = [_OPENING]
    left_out = {}
    room = _ROOM_BYTES - len(_OPENING)
    for info in sorted(plugins, key=lambda info: info.development):  # The project's own come first.
        if info.untrusted or not info.instructions:
            continue
        line = f"{info.name}: {info.instructions}"
        size = len(line.encode()) + len("\n")
        if size <= room:
            lines.append(line)
            room -= size
        else:
            left_out[info.name] = info.instructions
    if left_out:
        lines.append("The other plugins' instructions come with the search results.")
    return "\n".join(lines), left_out
