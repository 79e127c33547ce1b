"""`manydoor export`."""

import json
from pathlib import Path

import click

from manydoor import Failure
from manydoor.doors import PluginInfo, Unknown
from manydoor.toolkit import replace_file, suggest
from manydoor_cli.compatibility import breaking_changes, catalog_json
from manydoor_cli.session import Command, Session


@click.command("export", cls=Command)
@click.argument("name", metavar="json|proto")
@click.option(
    "--output", "-o", type=click.Path(file_okay=False, path_type=Path), help="The folder to write to."
)
@click.option(
    "--plugin",
    "chosen",
    multiple=True,
    metavar="NAME",
    help="With json, export only this plugin. Repeatable.",
)
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="OLD",
    help="With json, name the changes that break callers of an earlier export, and exit 1 if there are any.",
)
@click.pass_obj
def command(
    session: Session, name: str, output: Path | None, chosen: tuple[str, ...], against: Path | None
) -> int:
    """Write the catalog: as JSON to stdout, or as .proto files to the folder `proto`."""
    plugins = _plugins_to_export(session, chosen)
    _check_options(name, chosen, against)
    if name != "json":
        exporter = session.app.extensions.load("exports", name)
        _write_files(session, output or Path(name), exporter(session.app))
        return 0
    catalog = catalog_json(plugins)
    if against:
        changes = breaking_changes(_read_catalog(against), catalog)
        session.emit({"breaking": changes}, changes or "No breaking changes.")
        return 1 if changes else 0
    text = json.dumps(catalog, indent=1, ensure_ascii=False) + "\n"
    if output:
        _write_files(session, output, {"catalog.json": text})
    else:
        session.write(text)
    return 0


def _check_options(name: str, chosen: tuple[str, ...], against: Path | None) -> None:
    if name != "json" and (chosen or against):
        raise Failure("--plugin and --against go with `export json`.", "invalid_argument")


def _plugins_to_export(session: Session, chosen: tuple[str, ...]) -> list[PluginInfo]:
    by_name = {info.name: info for info in session.app.catalog.plugins()}
    unknown = [name for name in chosen if name not in by_name]
    if unknown:
        raise Unknown(f"There is no plugin called {unknown[0]}.{suggest(unknown[0], by_name)}")
    plugins = [by_name[name] for name in chosen or by_name]
    problems = [problem for info in plugins for problem in info.problems]
    if problems:
        raise Failure(f"The export would be incomplete. {' '.join(problems)}", "unavailable")
    return plugins


def _read_catalog(file: Path) -> object:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise Failure(f"{file} is not valid JSON: {error}.", "invalid_argument") from None


def _write_files(session: Session, folder: Path, texts: dict[str, str]) -> None:
    written = []
    for name, text in texts.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, text.encode())
        written.append(str(file))
    session.emit({"files": written}, written)
