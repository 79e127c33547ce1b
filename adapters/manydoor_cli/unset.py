"""Lets an MCP client's entry pass on a variable that may not be set.

Gemini would give the server an empty one, which hides the value in the app's `.env` file and makes a mount
start with an empty key. So the entry gives it `UNSET` as a default, and the server takes that out again.
"""

import os

UNSET = "manydoor:unset"


def drop_unset_variables() -> None:
    """Remove from the environment each variable that the client did not have."""
    for name, value in list(os.environ.items()):
        if value == UNSET:
            del os.environ[name]
