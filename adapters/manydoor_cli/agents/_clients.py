"""The server entry in each MCP client's project file, merged in so that all else stays as it was typed."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manydoor_cli.agents._workspace import Unsafe, appended, newline

_NAME = "manydoor"
_STRING = r'"(?:[^"\\]|\\.)*"'
_GAP = re.compile(r"[\s,:]*")


class Client(NamedTuple):
    file: str
    table: str
    typed: bool = False
    """Whether an entry names its transport."""
    root: str = ""
    """How the client spells the project's folder, if it wants a program's path in full."""


CLIENTS = {
    "claude": Client(".mcp.json", "mcpServers", typed=True),
    "codex": Client(".codex/config.toml", "mcp_servers"),
    "cursor": Client(".cursor/mcp.json", "mcpServers", typed=True, root="${workspaceFolder}/"),
    "gemini": Client(".gemini/settings.json", "mcpServers"),
    "vscode": Client(".vscode/mcp.json", "servers", typed=True, root="${workspaceFolder}/"),
}


def with_entry(text: str, client: Client, command: str, last: str | None = None) -> str:
    """Add the entry, or point it to `command`. Given the `last` command, keep an entry that was changed."""
    load, put = (tomllib.loads, _set_toml) if client.file.endswith(".toml") else (_load_json, _set_json)
    changes: dict[tuple[str, ...], Any]
    try:
        expected = load(text)
        servers, launch = expected.setdefault(client.table, {}), _launch(client, command)
        if (old := servers.get(_NAME)) is None:
            servers[_NAME] = ({"type": "stdio"} if client.typed else {}) | launch
            changes = {(client.table, _NAME): servers[_NAME]}
        elif launch.items() <= old.items() or (last and not _launch(client, last).items() <= old.items()):
            return text
        elif "command" not in old:
            raise Unsafe(f"its {_NAME} entry starts no command")
        else:
            old.update(launch)
            changes = {(client.table, _NAME, key): value for key, value in launch.items()}
        for path, value in changes.items():
            text = put(text, path, value)
        if load(text) != expected:
            raise Unsafe("the entry would change the meaning of other settings")
    except (ValueError, RecursionError) as error:
        raise Unsafe(f"it does not parse ({error})") from None
    except (AttributeError, TypeError):
        raise Unsafe(f"it does not hold a table of servers under {client.table}") from None
    return text


def has_entry(text: str, client: Client) -> bool:
    """Whether a client's file parses and names the server."""
    load = tomllib.loads if client.file.endswith(".toml") else _load_json
    try:
        return _NAME in load(text)[client.table]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _launch(client: Client, command: str) -> dict[str, Any]:
    program, *words = shlex.split(command.replace("\\", "\\\\")) or [_NAME]
    relative = "/" in program and not re.match(r"[/~$]|\w:", program)
    return {"command": client.root + program if relative else program, "args": [*words, "serve", "mcp"]}


def _set_toml(text: str, path: tuple[str, ...], value: Any) -> str:
    import tomlkit

    table: Any
    table = document = tomlkit.parse(text)
    if isinstance(value, dict) and not isinstance(document.get(path[0]), tomlkit.items.InlineTable):
        # Beside dotted keys, tomlkit would put the table where it takes in the keys that follow.
        return appended(text, f"[{'.'.join(path)}]\n{tomlkit.dumps(value).rstrip()}")
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value
    return tomlkit.dumps(document)


def _load_json(text: str) -> Any:
    return json.loads(_plain(text).rstrip() or "{}")


def _blanked(text: str, pattern: str) -> str:
    """Put spaces for what matches outside strings, so that every position and line stays."""
    return re.sub(f"({_STRING})|{pattern}", lambda found: found[1] or re.sub(r".", " ", found[0]), text)


def _uncommented(text: str) -> str:
    return _blanked(text, r"//[^\r\n]*|/\*[\s\S]*?\*/")


def _plain(text: str) -> str:
    return _blanked(_uncommented(text), r",(?=\s*[]}])")


def _members(plain: str, start: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each key of the object at `start`, and the span of its value."""
    decode, at = json.JSONDecoder().raw_decode, start + 1
    while plain[at := _past_gap(plain, at)] != "}":
        key, at = decode(plain, at)
        _, at = decode(plain, begin := _past_gap(plain, at))
        yield key, (begin, at)


def _past_gap(plain: str, at: int) -> int:
    return found.end() if (found := _GAP.match(plain, at)) else at


def _set_json(text: str, path: tuple[str, ...], value: Any) -> str:
    eol = newline(text)
    if not _plain(text).strip():
        text += f"{eol if text.strip() and not text.endswith(eol) else ''}{{}}{eol}"
    plain = _plain(text)
    step = found[1] if (found := re.search(r'^([ \t]+)"', plain, re.MULTILINE)) else "  "
    start, end = plain.index("{"), plain.rindex("}") + 1
    for depth, key in enumerate(path, 1):
        members: Mapping[str, tuple[int, int]] = dict(_members(plain, start))
        if key in members:
            start, end = members[key]
            continue
        for inner in reversed(path[depth:]):
            value = {inner: value}
        member = f'\n"{key}": {json.dumps(value, indent=step)}'.replace("\n", eol + step * depth)
        last = max((span[1] for span in members.values()), default=start + 1)
        comma = "," if members and "," not in _uncommented(text)[last:end] else ""
        at = len(text[: end - 1].rstrip())
        closing = "" if "\n" in text[at:end] else eol + step * (depth - 1)
        return text[:last] + comma + text[last:at] + member + closing + text[at:]
    return text[:start] + json.dumps(value) + text[end:]
