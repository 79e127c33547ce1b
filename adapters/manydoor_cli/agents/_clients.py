"""The server entry in each MCP client's project file, merged in so that all else stays as it was typed."""

import re
import shlex
import tomllib
from collections.abc import Set
from typing import Any, Literal, NamedTuple

from manydoor.skills import LOCK
from manydoor_cli.agents import _jsonc
from manydoor_cli.agents._text import appended
from manydoor_cli.agents._variables import TOOLING
from manydoor_cli.agents._workspace import Unsafe
from manydoor_cli.unset import UNSET

_NAME = "manydoor"
_FULL_PATH = re.compile(r"[/~$]|\w:")  # From the root, the home folder, a variable or a drive.
# Runs its arguments from the project's root. It names no variable, since clients expand those themselves.
_FROM_ROOT = f'until [ -e {LOCK} ] || [ . -ef .. ]; do cd -P .. || exit; done; exec "$@"'

Entry = dict[str, Any]


class Client(NamedTuple):
    """Where and how an MCP client keeps a project's servers."""

    file: str
    table: str
    """The key under which the file lists them."""
    typed: bool = False
    """Whether an entry names its transport."""
    root: str = ""
    """How the client spells the project's folder, if it wants a program's path in full."""
    starts_in_subfolders: bool = False
    """Whether it finds the file from a subfolder, and then starts the server there."""
    passes_variables_in: Literal["env_vars", "env"] | None = None
    """If it strips the server's environment, the key of the list or table that lets a variable through."""
    cuts_replies: bool = False
    """Whether it drops the middle of a long result."""

    def load(self, text: str) -> Any:
        """Parse the client's file. Raises `ValueError` if it is malformed."""
        return tomllib.loads(text) if self.file.endswith(".toml") else _jsonc.load(text)

    def with_value(self, text: str, path: tuple[str, ...], value: Any) -> str:
        """Set one value in the text of the client's file. Fails as `load` does."""
        if self.file.endswith(".toml"):
            return _toml_with_value(text, path, value)
        return _jsonc.with_value(text, path, value)


_PORTABLE = Client(".mcp.json", "mcpServers", typed=True, starts_in_subfolders=True)
CLIENTS = {
    "claude": _PORTABLE,
    "codex": Client(
        ".codex/config.toml",
        "mcp_servers",
        starts_in_subfolders=True,
        passes_variables_in="env_vars",
        cuts_replies=True,
    ),
    "cursor": Client(".cursor/mcp.json", "mcpServers", typed=True, root="${workspaceFolder}/"),
    "gemini": Client(".gemini/settings.json", "mcpServers", passes_variables_in="env", cuts_replies=True),
    "vscode": _PORTABLE,
}
VSCODE_OWN = Client(".vscode/mcp.json", "servers", typed=True, root="${workspaceFolder}/")
"""VS Code's own file. An entry that is there stays there, since a second would start a second server."""


def with_entry(
    text: str, client: Client, command: str, last: str | None = None, variables: Set[str] = frozenset()
) -> str:
    """Add the entry, or point it to `command`, and let `variables` through to the server.

    Given the `last` command, a command that was changed by hand is kept. No variable is ever taken out.

    Raises:
        Unsafe: The file is malformed, or cannot take the entry without a change to something else.
    """
    try:
        return _merged(text, client, command, last, variables)
    except (ValueError, RecursionError) as error:
        raise Unsafe(f"it does not parse ({error})") from None
    except (AttributeError, TypeError):
        raise Unsafe(f"it does not hold a table of servers under {client.table}") from None


def entry_in(text: str, client: Client) -> Entry | None:
    """The server's entry, if a client's file parses and has one."""
    try:
        return dict(client.load(text)[client.table][_NAME])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def missing_variables(entry: Entry, client: Client, variables: Set[str]) -> list[str]:
    """Those of `variables` that the client would keep from the server."""
    if not client.passes_variables_in or "command" not in entry:
        return []
    given = [*entry.get("env", ()), *entry.get("env_vars", ())]
    return sorted(name for name in variables if name not in given)


def _merged(text: str, client: Client, command: str, last: str | None, variables: Set[str]) -> str:
    """Make each change both to the text and to its parsed value, and check that the two still agree.

    Raises:
        Unsafe: They do not, or the entry is not one that starts a command.
    """
    expected = client.load(text)
    servers = expected.setdefault(client.table, {})
    place = (client.table, _NAME)
    launch = _launch(client, command)
    entry = servers.get(_NAME)
    if entry is None:
        entry = {"type": "stdio", **launch} if client.typed else launch
        servers[_NAME] = entry | _passing(entry, client, variables)
        text = client.with_value(text, place, servers[_NAME])
    else:
        changes = _passing(entry, client, variables)
        if not last or _launches(entry, client, last):
            if "command" not in entry:
                raise Unsafe(f"its {_NAME} entry starts no command")
            changes = launch | changes
        for key, value in changes.items():
            text = _with_changed(text, client, (*place, key), entry.get(key), value)
        entry.update(changes)
    if client.load(text) != expected:
        raise Unsafe("the entry would change the meaning of other settings")
    return text


def _with_changed(text: str, client: Client, path: tuple[str, ...], old: Any, new: Any) -> str:
    """Set a value. A table is changed key by key, so that its comments stay."""
    if old == new:
        return text
    if not isinstance(new, dict):
        return client.with_value(text, path, new)
    for key, value in new.items():
        text = _with_changed(text, client, (*path, key), (old or {}).get(key), value)
    return text


def _passing(entry: Entry, client: Client, variables: Set[str]) -> Entry:
    """The key of an entry that lets the variables through, if it lacks any."""
    if client.passes_variables_in == "env_vars":
        # Codex drops nearly every variable, and Gemini only those that look secret.
        names = missing_variables(entry, client, variables | TOOLING)
        return {"env_vars": [*entry.get("env_vars", ()), *names]} if names else {}
    references = {name: f"${{{name}:-{UNSET}}}" for name in missing_variables(entry, client, variables)}
    return {"env": entry.get("env", {}) | references} if references else {}


def _launches(entry: Entry, client: Client, command: str) -> bool:
    """Whether an entry starts `command`, with or without going to the project's root first."""
    variants = (client, client._replace(starts_in_subfolders=False))
    return any(_launch(variant, command).items() <= entry.items() for variant in variants)


def _launch(client: Client, command: str) -> Entry:
    """The keys of an entry that start the server."""
    # Backslashes are doubled so that those of a Windows path survive.
    program, *words = shlex.split(command.replace("\\", "\\\\")) or [_NAME]
    arguments = [*words, "serve", "mcp"]
    is_relative = "/" in program and not _FULL_PATH.match(program)
    if not is_relative:
        return {"command": program, "args": arguments}
    is_for_windows = "/Scripts/" in program  # There is no `sh` there.
    if client.starts_in_subfolders and not is_for_windows:
        return {"command": "sh", "args": ["-c", _FROM_ROOT, "sh", program, *arguments]}
    return {"command": client.root + program, "args": arguments}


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
