"""The reply budget that `init` writes to the config, for a client that cuts long results blindly."""

from manydoor_cli.agents._config_text import with_settings
from manydoor_cli.agents._workspace import Unsafe

REPLY_BYTES = 32_000
"""Codex cuts at 10,000 tokens, which it takes to be 40,000 bytes, and Gemini at 40,000 characters."""


def with_budget(text: str, is_pyproject: bool) -> str:
    """The text of the config with `reply_bytes` under `[doors.mcp]`.

    Raises:
        Unsafe: The setting cannot be added without a change to something else.
    """
    path = ("tool", "manydoor", "doors", "mcp") if is_pyproject else ("doors", "mcp")
    edited = with_settings(text, path, {"reply_bytes": REPLY_BYTES})
    if edited is None:
        raise Unsafe(f"add `reply_bytes = {REPLY_BYTES}` to [{'.'.join(path)}] yourself")
    return edited
