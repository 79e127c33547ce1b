"""`manydoor plugins`."""

from pathlib import Path
from typing import Any

import click

from manydoor import Config, load_config
from manydoor.doors import PluginInfo, Unknown
from manydoor.toolkit import replace_file, suggest
from manydoor_cli.session import Group, Session


@click.group("plugins", cls=Group)
def command() -> None:
    """List, enable, disable and create plugins."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each plugin, where it comes from, and what is wrong with it."""
    plugins = session.gateway.plugins()
    session.emit({"plugins": [_as_json(info) for info in plugins]}, map(_as_text, plugins))


@command.command()
@click.argument("name")
@click.pass_obj
def enable(session: Session, name: str) -> None:
    """Turn a plugin on, in the project's config."""
    _switch(session, name, enabled=True)


@command.command()
@click.argument("name")
@click.pass_obj
def disable(session: Session, name: str) -> None:
    """Turn a plugin off, in the project's config."""
    _switch(session, name, enabled=False)


@command.command()
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.pass_obj
def new(session: Session, name: str, folder: Path | None) -> None:
    """Write a plugin package, with a tool, a resource, a skill and a test, in FOLDER or manydoor-NAME."""
    from manydoor_cli.scaffold import write_package

    session.require_project()
    folder = folder or Path(f"manydoor-{name}")
    files, steps = write_package(name, folder)
    session.emit({"folder": str(folder), "files": files, "next": steps}, [f"Wrote {folder}. Next:", *steps])


def _status(info: PluginInfo) -> str:
    if info.problems and not info.specs:
        return "broken"
    return "enabled" if info.enabled else "disabled"


def _counts(info: PluginInfo) -> dict[str, int]:
    """How many capabilities the plugin has of each kind."""
    return {kind: sum(spec.kind == kind for spec in info.specs) for kind in ("tool", "resource", "prompt")}


def _as_json(info: PluginInfo) -> dict[str, Any]:
    return {
        "name": info.name,
        "status": _status(info),
        "enabled": info.enabled,
        "origin": info.origin,
        "instructions": info.instructions,
        **{f"{kind}s": count for kind, count in _counts(info).items()},
        "problems": info.problems,
    }


def _as_text(info: PluginInfo) -> str:
    facts = [_status(info)]
    for kind, count in _counts(info).items():
        if count:
            facts.append(f"1 {kind}" if count == 1 else f"{count} {kind}s")
    lines = [f"{info.name} ({info.origin}): {', '.join(facts)}"]
    if info.instructions:
        lines.append(f"  {info.instructions}")
    lines += [f"  problem: {problem}" for problem in info.problems]
    return "\n".join(lines)


def _switch(session: Session, name: str, *, enabled: bool) -> None:
    session.require_project()
    config = load_config(session.project)
    _check_is_known(session, name)
    file = _write_enabled(config, name, enabled)
    state = "enabled" if enabled else "disabled"
    session.emit({"name": name, "enabled": enabled, "file": str(file)}, f"{name} is {state} in {file}.")


def _check_is_known(session: Session, name: str) -> None:
    try:
        app = session.app
        groups = ("plugins", "default_plugins", "hooks")
        known = [name for group in groups for name in app.extensions.names(group)]
        if name not in known:  # An installed plugin is not imported, since it may be one that hangs.
            known += [info.name for info in app.catalog.plugins()]
    except Exception:
        return  # A broken hook stops the app, and this command is how to turn that hook off.
    if name not in known:
        raise Unknown(f"There is no plugin called {name}.{suggest(name, known)}")


def _write_enabled(config: Config, name: str, enabled: bool) -> Path:
    """Set `plugins.NAME.enabled` in the config file, keeping its comments and line ends. Returns the file."""
    import tomlkit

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
    return file
