"""Adds settings to the text of the project's config, so that all else stays as it was typed."""

import tomllib
from typing import Any

from manydoor_cli.agents._text import appended, newline


def with_settings(text: str, path: tuple[str, ...], settings: dict[str, Any]) -> str | None:
    """The text with `settings` in the table at `path`, or None if that would change something else."""
    import tomlkit

    expected = tomllib.loads(text)
    _table_at(expected, path).update(settings)
    # A new table goes at the end. That is no valid TOML if the table, or an inline one above it, exists.
    with_table = appended(text, table_text(path, settings))
    if _parses_as(with_table, expected):
        return with_table
    document = tomlkit.parse(text)
    _table_at(document, path).update({key: _on_one_line(value) for key, value in settings.items()})
    edited = tomlkit.dumps(document).replace("\r\n", "\n").replace("\n", newline(text))
    return edited if _parses_as(edited, expected) else None


def table_text(path: tuple[str, ...], settings: dict[str, Any]) -> str:
    """A table with its heading, and a line for each setting."""
    import tomlkit

    lines = tomlkit.dumps({key: _on_one_line(value) for key, value in settings.items()})
    return f"[{'.'.join(path)}]\n{lines.rstrip()}"


def _on_one_line(value: Any) -> Any:
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _table_at(table: Any, path: tuple[str, ...]) -> Any:
    import tomlkit

    for key in path:
        if key not in table:
            table[key] = tomlkit.inline_table() if isinstance(table, tomlkit.items.InlineTable) else {}
        table = table[key]
    return table


def _parses_as(text: str, expected: Any) -> bool:
    try:
        return bool(tomllib.loads(text) == expected)
    except tomllib.TOMLDecodeError:
        return False
