"""The server entry in each MCP client's project file, merged in so that all else stays as it was typed."""

import re
import shlex
import tomllib
from typing import Any, NamedTuple

from manydoor_cli.agents import _jsonc
from manydoor_cli.agents._text import appended
from manydoor_cli.agents._workspace import Unsafe

_NAME = "manydoor"
_FULL_PATH = re.compile(r"[/~$]|\w:")  # From the root, the home folder, a variable or a drive.


class Client(NamedTuple):
    """Where and how an MCP client keeps a project's servers."""

    file: str
    table: str
    """The key under which the file lists them."""
    typed: bool = False
    """Whether an entry names its transport."""
    root: str = ""
    """How the client spells the project's folder, if it wants a program's path in full."""

    def load(self, text: str) -> Any:
        """Parse the client's file. Raises `ValueError` if it is malformed."""
        return tomllib.loads(text) if self.file.endswith(".toml") else _jsonc.load(text)

    def with_value(self, text: str, path: tuple[str, ...], value: Any) -> str:
        """Set one value in the text of the client's file. Fails as `load` does."""
        if self.file.endswith(".toml"):
            return _toml_with_value(text, path, value)
        return _jsonc.with_value(text, path, value)


CLIENTS = {
    "claude": Client(".mcp.json", "mcpServers", typed=True),
    "codex": Client(".codex/config.toml", "mcp_servers"),
    "cursor": Client(".cursor/mcp.json", "mcpServers", typed=True, root="${workspaceFolder}/"),
    "gemini": Client(".gemini/settings.json", "mcpServers"),
    "vscode": Client(".vscode/mcp.json", "servers", typed=True, root="${workspaceFolder}/"),
}


def with_entry(text: str, client: Client, command: str, last: str | None = None) -> str:
    """Add the entry, or point it to `command`. Given the `last` command, keep an entry that was changed.

    Raises:
        Unsafe: The file is malformed, or cannot take the entry without a change to something else.
    """
    try:
        return _merged(text, client, command, last)
    except (ValueError, RecursionError) as error:
        raise Unsafe(f"it does not parse ({error})") from None
    except (AttributeError, TypeError):
        raise Unsafe(f"it does not hold a table of servers under {client.table}") from None


def has_entry(text: str, client: Client) -> bool:
    """Whether a client's file parses and names the server."""
    try:
        return _NAME in client.load(text)[client.table]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _merged(text: str, client: Client, command: str, last: str | None) -> str:
    """Make each change both to the text and to its parsed value, and check that the two still agree.

    Raises:
        Unsafe: They do not, or the entry is not one that starts a command.
    """
    expected = client.load(text)
    servers = expected.setdefault(client.table, {})
    entry = servers.get(_NAME)
    launch = _launch(client, command)
    if entry is None:
        servers[_NAME] = {"type": "stdio", **launch} if client.typed else launch
        text = client.with_value(text, (client.table, _NAME), servers[_NAME])
    else:
        is_current = launch.items() <= entry.items()
        was_customised = last and not _launch(client, last).items() <= entry.items()
        if is_current or was_customised:
            return text
        if "command" not in entry:
            raise Unsafe(f"its {_NAME} entry starts no command")
        for key, value in launch.items():
            entry[key] = value
            text = client.with_value(text, (client.table, _NAME, key), value)
    if client.load(text) != expected:
        raise Unsafe("the entry would change the meaning of other settings")
    return text


def _launch(client: Client, command: str) -> dict[str, Any]:
    """The keys of an entry that start the server."""
    # Backslashes are doubled so that those of a Windows path survive.
    program, *words = shlex.split(command.replace("\\", "\\\\")) or [_NAME]
    if "/" in program and not _FULL_PATH.match(program):
        program = client.root + program
    return {"command": program, "args": [*words, "serve", "mcp"]}


def _toml_with_value(text: str, path: tuple[str, ...], value: Any) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    servers_are_inline = isinstance(document.get(path[0]), tomlkit.items.InlineTable)
    if isinstance(value, dict) and not servers_are_inline:
        # Beside dotted keys, tomlkit would put the table where it takes in the keys that follow.
        return appended(text, f"[{'.'.join(path)}]\n{tomlkit.dumps(value).rstrip()}")
    *parents, last_key = path
    table: Any = document
    for key in parents:
        table = table[key]
    table[last_key] = value
    return tomlkit.dumps(document)
