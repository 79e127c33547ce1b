"""`manydoor export`."""

import json
from pathlib import Path

import click

from manydoor import Failure
from manydoor.doors import Unknown
from manydoor.toolkit import replace_file, suggest
from manydoor_cli.compatibility import breaking_changes, catalog_json
from manydoor_cli.session import Command, Session


@click.command("export", cls=Command)
@click.argument("name", metavar="json|proto")
@click.option(
    "--output", "-o", type=click.Path(file_okay=False, path_type=Path), help="The folder to write to."
)
@click.option("--plugin", "chosen", multiple=True, metavar="NAME", help="json: only this plugin. Repeatable.")
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="OLD",
    help="json: name what breaks callers of an earlier export, and exit 1 if anything does.",
)
@click.pass_obj
def command(
    session: Session, name: str, output: Path | None, chosen: tuple[str, ...], against: Path | None
) -> int:
    """Write the catalog: as JSON to stdout, or as .proto files to the folder `proto`."""
    plugins = {info.name: info for info in session.app.catalog.plugins()}
    unknown = [plugin for plugin in chosen if plugin not in plugins]
    if unknown:
        raise Unknown(f"There is no plugin called {unknown[0]}.{suggest(unknown[0], plugins)}")
    exported = [plugins[plugin] for plugin in chosen or plugins]
    if problems := [problem for info in exported for problem in info.problems]:
        raise Failure(f"The export would be incomplete. {' '.join(problems)}", "unavailable")
    if name != "json" and (chosen or against):
        raise Failure("--plugin and --against go with `export json`.", "invalid_argument")
    if against:
        try:
            old = json.loads(against.read_bytes())
        except ValueError as error:
            raise Failure(f"{against} is not valid JSON: {error}.", "invalid_argument") from None
        changes = breaking_changes(old, catalog_json(exported))
        session.emit({"breaking": changes}, changes or "No breaking changes.")
        return 1 if changes else 0
    if name == "json":
        files = {"catalog.json": json.dumps(catalog_json(exported), indent=1, ensure_ascii=False) + "\n"}
        if output is None:
            session.write(files["catalog.json"])
            return 0
    else:
        files = session.app.extensions.load("exports", name)(session.app)
    paths = {(output or Path(name)) / relative: text for relative, text in files.items()}
    for path, text in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, text.encode())
    session.emit({"files": list(map(str, paths))}, map(str, paths))
    return 0
