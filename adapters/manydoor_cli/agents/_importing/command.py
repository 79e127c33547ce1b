"""Chooses which servers become mounts, and under which names, and writes them to the project's config."""

import codecs
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from manydoor import Config, Redactor
from manydoor.doors import Unknown
from manydoor.toolkit import replace_file, suggest, variables_in
from manydoor_cli.agents._config_text import table_text, with_settings
from manydoor_cli.agents._importing.client_file import ClientFile, read_client_file
from manydoor_cli.agents._importing.entries import Entry, Table
from manydoor_cli.agents._importing.references import References, Unmountable
from manydoor_cli.agents._importing.secret_values import SecretRemover

_LONGEST_NAME = 32  # The rest of a tool's 64 characters is its own.
_CONNECTION_KEYS = ("command", "cwd", "env", "url", "headers", "oauth")
_RESERVED_NAMES = ("project", "skills", "tools")


class Imported(NamedTuple):
    """A server that became a mount."""

    server: str
    mount: str
    table: str
    """As the config has it."""
    notes: list[str]
    """What is left to do, and what was changed or dropped."""


class ImportReport(NamedTuple):
    """What `import_mounts` did, or would do. It quotes no secret."""

    file: Path
    imported: list[Imported]
    left_out: dict[str, str]
    """The reason, by the server's name."""
    notes: list[str]


def import_mounts(
    file: Path,
    servers: Sequence[str],
    config: Config,
    redactor: Redactor,
    plugins: Collection[str],
    *,
    dry_run: bool = False,
) -> ImportReport:
    """Add the servers of a client's config as mounts. Nothing that the project's config holds is changed.

    Args:
        file: The client's config.
        servers: The names of those to import. With none, all are.
        config: The project's config.
        redactor: Knows the project's secrets.
        plugins: The names of the project's other plugins, which a mount must not take.
        dry_run: Write nothing.

    Raises:
        Failure: The file does not parse.
        Unknown: It lacks one of `servers`.
        OSError: A file cannot be read or written.
    """
    source = read_client_file(file, config.root)
    for server in servers:
        if server not in source.entries:
            raise Unknown(f"{file} has no server called {server}.{suggest(server, source.entries)}")
    target = config.file or config.root / "manydoor.toml"
    before = target.read_bytes() if config.file else b"version = 1\n"
    text = before.decode("utf-8-sig")
    parent = ("tool", "manydoor", "mounts") if target.name == "pyproject.toml" else ("mounts",)
    report = ImportReport(target, [], {}, source.notes)
    mounts = dict(config.mounts)
    for server, name in _mount_names(source.entries, {*plugins, *_RESERVED_NAMES} - mounts.keys()).items():
        if servers and server not in servers:
            continue
        try:
            table, notes = _translate(server, name, source, config.root, redactor)
            _refuse_repeat(name, table, mounts)
            text = _with_mount(text, (*parent, name), table)
        except Unmountable as reason:
            report.left_out[server] = f"{reason}."
        else:
            mounts[name] = table
            report.imported.append(Imported(server, name, table_text((*parent, name), table), notes))
    if report.imported and not dry_run:
        mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
        replace_file(target, mark + text.encode())
    return report


def _mount_names(servers: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """A plugin's name for each server, which is the same whenever the same file is imported."""
    names: dict[str, str] = {}
    for server in servers:
        # A registry's names are like `io.github.owner/server`.
        words = re.findall(r"[a-z0-9]+", server.lower().rstrip("/").rpartition("/")[2])
        first = "-".join(words if words and words[0][0].isalpha() else ["mcp", *words])
        first = first[:_LONGEST_NAME].rstrip("-")
        name = first = f"{first}-mcp" if first in taken else first
        number = 1
        while name in names.values() or name in taken:
            number += 1
            name = f"{first}-{number}"
        names[server] = name
    return names


def _translate(
    server: str, name: str, source: ClientFile, root: Path, redactor: Redactor
) -> tuple[Table, list[str]]:
    """A server's table with no secret in it, and the notes for it.

    Raises:
        Unmountable: It is to be left out.
    """
    if server.lower() == "manydoor":
        raise Unmountable("it is Manydoor itself")
    if server in source.disabled:
        raise Unmountable("it is disabled")
    references = References(name, source, root, redactor)
    entry = Entry(source.entries[server], references, has_variables=source.dialect != "codex")
    table = entry.table()
    if _serves_project(table, root):
        raise Unmountable("it is Manydoor itself")
    remover = SecretRemover(name, redactor)
    table = remover.clean(table)
    notes = [*remover.notes, *dict.fromkeys(references.notes)]
    mentioned = re.findall(r"\w+", " ".join(notes))
    if unset := sorted(variables_in(table) - {*os.environ, *mentioned}):
        notes.append(f"It starts only once these variables are set: {', '.join(unset)}.")
    if unread := entry.unread_keys():
        notes.append(f"These keys are left out: {', '.join(unread)}.")
    return table, notes


def _serves_project(table: Table, root: Path) -> bool:
    """Whether the command is `manydoor serve`, for this project, under any name or launcher."""
    words = " ".join(table.get("command", ())).replace("--project=", "--project ").split()
    programs = [PureWindowsPath(word).stem.lower() for word in words]
    if "manydoor" not in programs or "serve" not in words:
        return False
    options = words[programs.index("manydoor") :]
    project = options[options.index("--project") + 1] if "--project" in options[:-1] else "."
    return Path(os.path.normpath(Path(root, table.get("cwd", "."), project))).is_relative_to(root)


def _refuse_repeat(name: str, table: Table, mounts: dict[str, Any]) -> None:
    if name in mounts:
        raise Unmountable(f"there is already a mount called {name}")
    for other, known in mounts.items():
        if all(table.get(key) == known.get(key) for key in _CONNECTION_KEYS):
            raise Unmountable(f"it is already mounted as {other}")


def _with_mount(text: str, path: tuple[str, ...], table: Table) -> str:
    try:
        table_text(path, table).encode()
    except UnicodeEncodeError:
        raise Unmountable("it holds text that is not Unicode") from None
    edited = with_settings(text, path, table)
    if edited is None:
        raise Unmountable("it cannot be written without a change to other settings")
    return edited
