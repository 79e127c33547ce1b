"""Brings the agents' instructions and the MCP clients' entries up to date."""

import os
from collections.abc import Callable, Set
from functools import partial
from typing import TYPE_CHECKING

from manydoor import Config
from manydoor_cli.agents._budget import with_budget
from manydoor_cli.agents._clients import CLIENTS, VSCODE_OWN, Client, entry_in, missing_variables, with_entry
from manydoor_cli.agents._instructions import CLAUDE_RULE, with_block, with_import
from manydoor_cli.agents._launcher import caveats, detect_command
from manydoor_cli.agents._run import Run
from manydoor_cli.agents._variables import holding_references, needed_variables
from manydoor_cli.agents._workspace import Unsafe, Workspace

if TYPE_CHECKING:
    from manydoor.hosting import LocalGateway


def refresh(gateway: "LocalGateway", run: Run, named_clients: list[str], detect_anew: bool = False) -> None:
    """Update all that the lock manages. A customised entry is replaced only for `named_clients`.

    With `detect_anew`, the command follows this machine's installation, whatever agents were told before.
    """
    space, lock, installer = run
    installer.settle_all()
    if "instructions" not in lock.managed:
        return
    last_command, configured = lock.command, gateway.app.config.command
    lock.command = configured or detect_command(space.root, "" if detect_anew else last_command)
    if detect_anew and not configured:
        space.report.notes.extend(caveats(lock.command))

    plugins = gateway.plugins()
    add_block = partial(with_block, command=lock.command, plugins=plugins)
    edit(space, "AGENTS.md", add_block)
    _import_instructions(space, "CLAUDE.md")
    if "claude" in lock.managed:
        edit(space, CLAUDE_RULE, add_block)
    if "gemini" in lock.managed:
        _import_instructions(space, "GEMINI.md")

    clients = dict.fromkeys(_client(space, name) for name in CLIENTS if name in lock.managed)
    named = [_client(space, name) for name in named_clients]
    needs_variables = any(client.passes_variables_in for client in clients)
    variables = needed_variables(gateway.app, plugins) if needs_variables else frozenset()
    for client in clients:
        _update_entry(space, client, lock.command, None if client in named else last_command, variables)


def set_budget(config: Config, space: Workspace) -> None:
    """Give the door `mcp` a reply budget, unless it has one."""
    if "mcp" in config.doors and config.doors["mcp"].reply_bytes:
        return
    name = config.file.name if config.file else "manydoor.toml"
    edit(space, name, partial(with_budget, is_pyproject=name == "pyproject.toml"))


def edit(space: Workspace, path: str, change: Callable[[str], str], show_entry: bool = False) -> bool:
    """Edit a file, or report a conflict and return False. With `show_entry`, it shows what to add by hand."""
    try:
        space.edit(path, change)
    except Unsafe as reason:
        conflict = f"{path} is left alone: {reason}."
        if show_entry:
            conflict += f" Add this to it yourself:\n{change('').rstrip()}"
        space.report.conflicts.append(conflict)
        return False
    return True


def _import_instructions(space: Workspace, path: str) -> None:
    if os.path.realpath(space.root / path) != os.path.realpath(space.root / "AGENTS.md"):
        edit(space, path, with_import)


def _client(space: Workspace, name: str) -> Client:
    if name == "vscode" and entry_in(space.peek(VSCODE_OWN.file), VSCODE_OWN):
        return VSCODE_OWN
    return CLIENTS[name]


def _update_entry(
    space: Workspace, client: Client, command: str, last: str | None, variables: Set[str]
) -> None:
    """Write a client's entry, and say which variables that lets through."""
    old_entry = entry_in(space.peek(client.file), client) or {"command": command}
    merge = partial(with_entry, client=client, command=command, last=last, variables=variables)
    if not edit(space, client.file, merge, show_entry=True):
        return
    if added := ", ".join(missing_variables(old_entry, client, variables)):
        if space.dry_run:
            space.report.conflicts.append(
                f"{client.file} does not pass on {added}. Without them the server may fail, and does not "
                "know their values as secrets."
            )
        else:
            space.report.notes.append(f"{client.file} passes on {added} to the server, by name only.")
    if client.passes_variables_in == "env":
        space.report.conflicts.extend(
            f"Gemini changes the value of {name} at its `$`, so the server cannot use it or know it as a "
            "secret. Unset it in the shell and keep it in .env, or use a value without `$`."
            for name in holding_references(variables)
        )
