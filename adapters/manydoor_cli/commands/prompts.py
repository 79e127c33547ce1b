"""`manydoor prompts`."""

import click

from manydoor_cli.listing import list_specs
from manydoor_cli.parameters import CallCommand
from manydoor_cli.session import Group, Session


@click.group("prompts", cls=Group)
def command() -> None:
    """List and get prompts."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each prompt's signature and description."""
    list_specs(session, "prompt")


command.add_command(
    CallCommand("get", "prompt", "Get a prompt's messages. `get NAME --help` shows its flags.")
)
