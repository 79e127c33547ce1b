"""`manydoor sync`."""

from typing import TYPE_CHECKING

import click

from manydoor import Failure
from manydoor.doors import STATUS, error_json
from manydoor_cli.session import Command, Session

if TYPE_CHECKING:
    from manydoor_cli.agents import Report


@click.command("sync", cls=Command)
@click.option("--check", is_flag=True, help="Write nothing, and fail if anything is out of date.")
@click.pass_obj
def command(session: Session, check: bool) -> int:
    """Refresh installed skills, AGENTS.md and MCP client entries, after packages or settings change.

    \f
    Raises:
        Failure: With `--check`, something is out of date.
    """
    from manydoor_cli import agents  # The `skills` commands that only read import this module too.

    report = agents.sync(session.local_gateway, dry_run=check)
    is_out_of_date = check and (report.changes or report.conflicts)
    if not is_out_of_date:
        show_report(session, report)
        return 0
    advice = " Run `manydoor sync`." if report.changes else ""
    failure = Failure(f"The project is out of date.{advice}")
    if session.json:
        session.emit(error_json(failure) | report._asdict(), "")
        return STATUS[failure.code].exit
    show_report(session, report, dry_run=True)
    raise failure


def show_report(session: Session, report: "Report", dry_run: bool = False) -> None:
    """Print what a command changed or, in a dry run, would change; then its conflicts and notes."""
    changes = [f"would {change}" for change in report.changes] if dry_run else report.changes
    lines = [*changes, *report.conflicts, *report.notes]
    session.emit(report._asdict(), lines or "Everything is up to date.")
