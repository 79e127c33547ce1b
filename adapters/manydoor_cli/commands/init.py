"""`manydoor init`."""

import click

from manydoor_cli import agents
from manydoor_cli.commands.sync import show_report
from manydoor_cli.session import Command, Session


@click.command("init", cls=Command)
@click.option(
    "--mcp",
    "clients",
    type=click.Choice(list(agents.CLIENTS), case_sensitive=False),
    multiple=True,
    help="Add the server to this MCP client's project file. Repeatable.",
)
@click.pass_obj
def command(session: Session, clients: tuple[str, ...]) -> None:
    """Make this project ready for coding agents: a config, skills, and a block in AGENTS.md."""
    show_report(session, agents.init(session.local_gateway, clients))
