"""The reply budget that `init` writes to the config, for a client that cuts long results blindly."""

import tomllib
from typing import Any

from manydoor_cli.agents._text import appended, newline
from manydoor_cli.agents._workspace import Unsafe

REPLY_BYTES = 32_000
"""Codex cuts at 10,000 tokens, which it takes to be 40,000 bytes, and Gemini at 40,000 characters."""


def with_budget(text: str, is_pyproject: bool) -> str:
    """The text of the config with `reply_bytes` under `[doors.mcp]`.

    Raises:
        Unsafe: The setting cannot be added without a change to something else.
    """
    import tomlkit

    path = ("tool", "manydoor", "doors", "mcp") if is_pyproject else ("doors", "mcp")
    expected = tomllib.loads(text)
    _table_at(expected, path)["reply_bytes"] = REPLY_BYTES
    # A new table goes at the end. That is no valid TOML if the table, or an inline one above it, exists.
    with_table = appended(text, f"[{'.'.join(path)}]\nreply_bytes = {REPLY_BYTES}")
    if _parses_as(with_table, expected):
        return with_table
    document = tomlkit.parse(text)
    _table_at(document, path)["reply_bytes"] = REPLY_BYTES
    edited = tomlkit.dumps(document).replace("\r\n", "\n").replace("\n", newline(text))
    if not _parses_as(edited, expected):
        raise Unsafe(f"add `reply_bytes = {REPLY_BYTES}` to [{'.'.join(path)}] yourself")
    return edited


def _table_at(table: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if key not in table:
            table[key] = {}
        table = table[key]
    return table


def _parses_as(text: str, expected: Any) -> bool:
    try:
        return bool(tomllib.loads(text) == expected)
    except tomllib.TOMLDecodeError:
        return False
