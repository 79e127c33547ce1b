"""`manydoor serve`."""

import sys
from typing import TYPE_CHECKING

import click

from manydoor import Failure, hosting
from manydoor_cli.session import Command, Session
from manydoor_cli.unset import drop_unset_variables

if TYPE_CHECKING:
    from asyncio import Event

_EXIT_WAIT = 0.3
_EXIT_WAIT_WITH_TELEMETRY = 10  # The SDK sends its last spans and metrics as the process exits.


@click.command("serve", cls=Command)
@click.argument("doors", nargs=-1, required=True, metavar="DOOR[=ADDRESS]...")
@click.option("--no-auth", is_flag=True, help="Require no token. Accepted on loopback only.")
@click.option(
    "--behind-proxy",
    is_flag=True,
    help="A proxy provides TLS, so allow any address without it. `allow` must name any built-in plugin.",
)
@click.option("--reload", is_flag=True, help="Pick up edits to plugins, for development.")
@click.option("--workers", type=click.IntRange(1), default=1, metavar="N", help="Serve from N processes.")
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="How to log to stderr."
)
@click.pass_obj
def command(
    session: Session,
    doors: tuple[str, ...],
    no_auth: bool,
    behind_proxy: bool,
    reload: bool,
    workers: int,
    log_format: str,
) -> None:
    """Open any mix of doors over one catalog: mcp, mcp-http=HOST:PORT, rest=HOST:PORT, grpc=unix:PATH."""
    from manydoor.doors import Options  # It brings asyncio, which `--help` does without.

    addresses = _addresses(doors)
    _refuse_approval(session)
    session.json_logs = log_format == "json"
    drop_unset_variables()
    app = session.app
    options = Options(no_auth=no_auth, behind_proxy=behind_proxy, reload=reload)

    async def main(stopping: "Event") -> None:
        if workers > 1:
            await hosting.serve_workers(app, addresses, stopping, options, workers)
        else:
            await hosting.serve(app, addresses, stopping, options, session.stdio)

    try:
        hosting.run(app, main, server=True)
    finally:
        exports_telemetry = "opentelemetry.sdk" in sys.modules
        session.exit_wait = _EXIT_WAIT_WITH_TELEMETRY if exports_telemetry else _EXIT_WAIT


def _addresses(doors: tuple[str, ...]) -> dict[str, str | None]:
    """Read the words `DOOR[=ADDRESS]`. None stands for the door's default address.

    Raises:
        Failure: A door is named twice.
    """
    addresses: dict[str, str | None] = {}
    for door in doors:
        name, _, address = door.partition("=")
        if name in addresses:
            raise Failure("Name each door once.", "invalid_argument")
        addresses[name] = address or None
    return addresses


def _refuse_approval(session: Session) -> None:
    if session.yes:
        raise Failure("--yes does not reach served doors. Use `approve` in [doors.NAME].", "invalid_argument")
