"""`manydoor doctor`."""

from typing import NamedTuple

import click

from manydoor import App, Failure
from manydoor.skills import findings, omissions
from manydoor_cli.agents import drift
from manydoor_cli.linting import context_cost, lint
from manydoor_cli.search_advice import idle_search_keys, search_notes
from manydoor_cli.session import Command, Session


class _Report(NamedTuple):
    """The fields are the keys of the JSON document."""

    ok: bool
    config: str | None
    errors: list[str]
    warnings: list[str]
    notes: list[str]
    context_tokens: dict[str, int]


@click.command("doctor", cls=Command)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.pass_obj
def command(session: Session, strict: bool) -> int:
    """Check the config, the doors, the plugins and their skills. Exits 1 if anything is broken."""
    app, gateway = session.app, session.local_gateway
    plugins = app.catalog.checked_plugins()
    errors = [problem for info in plugins for problem in info.problems]
    errors += _broken_doors(app)
    found = dict.fromkeys(
        [*lint(plugins, app.config), *idle_search_keys(app.config), *findings(gateway), *drift(gateway)]
    )
    warnings = [warning for warning in found if warning not in errors]
    report = _Report(
        ok=not errors and not (strict and warnings),
        config=str(app.config.file) if app.config.file else None,
        errors=errors,
        warnings=warnings,
        notes=[*omissions(gateway), *search_notes(app, [spec for info in plugins for spec in info.specs])],
        context_tokens={info.name: context_cost(info.specs) for info in plugins if info.specs},
    )
    session.emit(report._asdict(), _report_lines(app, report))
    return 0 if report.ok else 1


def _broken_doors(app: App) -> list[str]:
    errors = []
    for door in app.extensions.names("doors"):
        try:
            app.extensions.load("doors", door)
        except Failure as failure:
            errors.append(f"Door {door}: {failure.message}")
    return errors


def _report_lines(app: App, report: _Report) -> list[str]:
    doors = ["cli", *app.extensions.names("doors")]
    return [
        f"project: {app.config.root} ({report.config or 'no config'})",
        f"doors: {', '.join(doors)}",
        f"context: the tool list costs an MCP client about {sum(report.context_tokens.values())} tokens",
        *(f"  {name}: {cost}" for name, cost in report.context_tokens.items()),
        *(f"error: {error}" for error in report.errors),
        *(f"warning: {warning}" for warning in report.warnings),
        *(f"note: {note}" for note in report.notes),
        f"errors: {len(report.errors)}, warnings: {len(report.warnings)}",
    ]
