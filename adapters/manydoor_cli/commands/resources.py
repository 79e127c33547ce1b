"""`manydoor resources`."""

import click

from manydoor_cli.listing import list_specs
from manydoor_cli.parameters import name_completer, output_option, timeout_option
from manydoor_cli.session import Group, Session


@click.group("resources", cls=Group)
def command() -> None:
    """List and read resources."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each resource's URI, or its template."""
    list_specs(session, "resource")


@command.command()
@click.argument("uri", shell_complete=name_completer("resource"))
@output_option
@timeout_option
@click.pass_obj
def read(session: Session, uri: str, output: str | None, timeout: float | None) -> None:
    """Read a resource."""
    from manydoor_cli.calling import request

    request(session, "resource", uri, {}, output, timeout)
