"""Reads an MCP client's config: which servers it has, which are off, and how it spells variables."""

import tomllib
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manydoor import Failure
from manydoor_cli.agents import _jsonc
from manydoor_cli.agents._clients import CLIENTS, VSCODE_OWN

_LARGEST_FILE = 64 * 1024 * 1024  # Claude Code keeps its history in the file of a user's servers.
_KNOWN = (*CLIENTS.values(), VSCODE_OWN)
_TABLES = tuple(dict.fromkeys(client.table for client in _KNOWN))
_CLIENT_FOLDERS = {Path(client.file).parent.name for client in _KNOWN} - {""}


class ClientFile(NamedTuple):
    """What a client's config says of its servers."""

    entries: dict[str, Any]
    """Each server's entry, by its name."""
    disabled: frozenset[str]
    """Those that are turned off outside their entries."""
    dialect: Literal["codex", "gemini", "common"]
    """Codex has no variables, and only Gemini takes `$VAR` for one."""
    workspace: Path
    """The folder from which the client would start them."""
    notes: list[str]


def read_client_file(file: Path, root: Path) -> ClientFile:
    """Read the config of any client that `init` knows, for the project at `root`.

    Raises:
        Failure: It is too large, does not parse, or has no servers.
        OSError: It cannot be read.
    """
    document = _load(file)
    # VS Code's settings.json has them under `mcp`, where Gemini has its lists of names.
    under_mcp = _table(document.get("mcp"))
    projects = _table(document.get("projects"))
    this_project = _table(projects.get(str(root)))  # Claude Code's, which come before the user's.
    entries: dict[str, Any] = {}
    for place in (document, under_mcp, this_project):
        for key in _TABLES:
            entries |= _table(place.get(key))
    others = [
        path for path, project in projects.items() if path != str(root) and _table(project).get("mcpServers")
    ]
    notes = (
        [f"The servers of other projects in {file} are left out: {len(others)} have some."] if others else []
    )
    if not entries:
        message = f"{file} lists no servers under {', '.join(_TABLES)}."
        raise Failure(" ".join([message, *notes]), "invalid_argument")

    disabled = {*_names(under_mcp.get("excluded")), *_names(this_project.get("disabledMcpServers"))}
    if allowed := _names(under_mcp.get("allowed")):
        disabled |= entries.keys() - set(allowed)
    return ClientFile(entries, frozenset(disabled), _dialect(file, document), _workspace(file, root), notes)


def _load(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        data = stream.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise Failure(f"{file} is over {_LARGEST_FILE // 2**20} MiB.", "too_large")
    try:
        text = data.decode("utf-8-sig")
        return _table(tomllib.loads(text) if _is_toml(file) else _jsonc.load(text))
    except (ValueError, RecursionError) as error:
        kind = "TOML" if _is_toml(file) else "JSON"
        raise Failure(f"{file} is not {kind} in UTF-8: {error}", "invalid_argument") from None


def _is_toml(file: Path) -> bool:
    return ".toml" in map(str.lower, file.suffixes)


def _dialect(file: Path, document: dict[str, Any]) -> Literal["codex", "gemini", "common"]:
    if _is_toml(file):
        return "codex"
    is_settings = file.name.lower() == "settings.json" and "mcpServers" in document
    return "gemini" if is_settings or ".gemini" in file.absolute().parts else "common"


def _workspace(file: Path, root: Path) -> Path:
    """The project that the file belongs to. A user's own file applies to whichever is open."""
    folder = file.absolute().parent.resolve()
    if folder.name in _CLIENT_FOLDERS:
        folder = folder.parent
    elif file.name != CLIENTS["claude"].file:
        return root
    return root if folder == Path.home().resolve() else folder


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: object) -> list[str]:
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
