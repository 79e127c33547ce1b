"""`manydoor doctor`."""

import click

from manydoor import Failure
from manydoor.skills import findings, omissions
from manydoor_cli.agents import drift
from manydoor_cli.linting import context_cost, lint
from manydoor_cli.session import Command, Session


@click.command("doctor", cls=Command)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.pass_obj
def command(session: Session, strict: bool) -> int:
    """Check the config, the doors, the plugins and their skills. Exits 1 if anything is broken."""
    app, gateway = session.app, session.local_gateway
    plugins = app.catalog.plugins()
    errors = [problem for info in plugins for problem in info.problems]
    for door in app.extensions.names("doors"):
        try:
            app.extensions.load("doors", door)
        except Failure as failure:
            errors.append(f"Door {door}: {failure.message}")
    warnings = [*lint(plugins, app.config), *findings(gateway), *drift(gateway)]
    warnings = [warning for warning in dict.fromkeys(warnings) if warning not in errors]
    notes = omissions(gateway)
    costs = {info.name: context_cost(info.specs) for info in plugins if info.specs}
    ok = not errors and not (strict and warnings)
    config = app.config.file and str(app.config.file)
    session.emit(
        {
            "ok": ok,
            "config": config,
            "errors": errors,
            "warnings": warnings,
            "notes": notes,
            "context_tokens": costs,
        },
        [
            f"project: {app.config.root} ({config or 'no config'})",
            f"doors: {', '.join(['cli', *app.extensions.names('doors')])}",
            f"context: the tool list costs an MCP client about {sum(costs.values())} tokens",
            *(f"  {name}: {cost}" for name, cost in costs.items()),
            *(f"error: {error}" for error in errors),
            *(f"warning: {warning}" for warning in warnings),
            *(f"note: {note}" for note in notes),
            f"errors: {len(errors)}, warnings: {len(warnings)}",
        ],
    )
    return 0 if ok else 1
