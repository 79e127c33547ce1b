"""`manydoor plugins`."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Any

import click

from manydoor import load_config
from manydoor.doors import PluginInfo, Unknown
from manydoor.toolkit import replace_file, suggest
from manydoor_cli.session import Group, Session


@click.group("plugins", cls=Group)
def command() -> None:
    """List, enable, disable and start plugins."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each plugin, where it comes from, and what is wrong with it."""
    rows = [_row(info) for info in session.gateway.plugins()]
    session.emit({"plugins": rows}, map(_text, rows))


@command.command()
@click.argument("name")
@click.pass_obj
def enable(session: Session, name: str) -> None:
    """Turn a plugin on, in the project's config."""
    _switch(session, name, True)


@command.command()
@click.argument("name")
@click.pass_obj
def disable(session: Session, name: str) -> None:
    """Turn a plugin off, in the project's config."""
    _switch(session, name, False)


@command.command()
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.pass_obj
def new(session: Session, name: str, folder: Path | None) -> None:
    """Write a plugin package, with a tool, a resource, a skill and a test, in FOLDER or manydoor-NAME."""
    from manydoor_cli.scaffold import write_package

    folder = folder or Path(f"manydoor-{name}")
    files, steps = write_package(name, folder)
    session.emit({"folder": str(folder), "files": files, "next": steps}, [f"Wrote {folder}. Next:", *steps])


def _row(info: PluginInfo) -> dict[str, Any]:
    counts = Counter(spec.kind for spec in info.specs)
    status = "enabled" if info.enabled else "disabled"
    if info.problems and not info.specs:
        status = "broken"
    return {
        "name": info.name,
        "status": status,
        "enabled": info.enabled,
        "origin": info.origin,
        "instructions": info.instructions,
        **{f"{kind}s": counts[kind] for kind in ("tool", "resource", "prompt")},
        "problems": info.problems,
    }


def _text(row: dict[str, Any]) -> str:
    facts = [
        f"{row[kind]} {kind[: -1 if row[kind] == 1 else None]}"
        for kind in ("tools", "resources", "prompts")
        if row[kind]
    ]
    notes = filter(None, [row["instructions"], *(f"problem: {problem}" for problem in row["problems"])])
    return "\n  ".join([f"{row['name']} ({row['origin']}): {', '.join([row['status'], *facts])}", *notes])


def _switch(session: Session, name: str, enabled: bool) -> None:
    import tomlkit

    config = load_config(session.project)
    known = [name]
    with contextlib.suppress(Exception):  # A broken hook stops the app, and this is how to turn it off.
        known = [info.name for info in session.app.catalog.plugins()] + session.app.extensions.names("hooks")
    if name not in known:
        raise Unknown(f"There is no plugin called {name}.{suggest(name, known)}")
    file = (config.file or config.root / "manydoor.toml").resolve()
    text = file.read_bytes().decode("utf-8-sig") if config.file else "version = 1\n"
    document = tomlkit.parse(text)
    table: Any = document["tool"]["manydoor"] if file.name == "pyproject.toml" else document
    if "plugins" not in table:
        table["plugins"] = {name: {"enabled": enabled}}
    elif name not in table["plugins"]:
        table["plugins"][name] = {"enabled": enabled}
    else:
        table["plugins"][name]["enabled"] = enabled
    line_end = "\r\n" if "\r\n" in text else "\n"
    edited = document.as_string().replace("\r\n", "\n").replace("\n", line_end)
    replace_file(file, edited.encode())
    state = "enabled" if enabled else "disabled"
    session.emit({"name": name, "enabled": enabled, "file": str(file)}, f"{name} is {state} in {file}.")
