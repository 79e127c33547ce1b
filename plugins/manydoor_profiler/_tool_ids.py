"""Shares out the tool ids of `sys.monitoring`, of which recording needs one and watching another."""

import sys
from typing import Any

#: `sys.monitoring`, or None before Python 3.12.
monitoring: Any = getattr(sys, "monitoring", None)

# Debuggers, coverage and cProfile insist on 0, 1 and 2. The last resort is the id for optimisers.
_TOOL_IDS = (4, 3, 5)


def claim_tool_id(name: str) -> int | None:
    """Take a free id, or return None if there is none. The caller may free it again."""
    for tool in _TOOL_IDS if monitoring else ():
        try:
            monitoring.use_tool_id(tool, name)
        except ValueError:  # Another tool has it.
            continue
        return tool
    return None
