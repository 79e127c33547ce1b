"""`manydoor up`."""

from pathlib import Path

import click

from manydoor import Failure
from manydoor.hosting import WarmProcess
from manydoor_cli.commands.status import project_root, show_status
from manydoor_cli.session import Command, Session
from manydoor_cli.warm import client, starting

_SECONDS_TO_ANSWER = 30


@click.command("up", cls=Command)
@click.pass_obj
def command(session: Session) -> None:
    """Start the project's warm process, in which imports and plugin state last from one call to the next.

    It ends itself after 15 idle minutes.
    """
    root = project_root(session)
    _start(root)
    show_status(session, root)


def _start(root: Path) -> None:
    """Start the process, and wait until it answers.

    Raises:
        Failure: It may not or did not start.
    """
    if not client.is_allowed():
        raise Failure("A warm process needs unix sockets, and MANYDOOR_WARM must not be 0.", "unavailable")
    try:
        process = starting.start(root, is_asked=True)
        has_answered = _answers(process)
    except OSError as error:
        raise Failure(f"The warm process did not start: {error}.", "unavailable") from None
    if not has_answered:
        raise Failure(f"The warm process did not start. Its log is in {process.folder}.", "unavailable")
    process.folder.touch()  # Its idle time starts again.


def _answers(process: WarmProcess) -> bool:
    connection = process.reach()
    if connection is None:
        return False
    with connection:
        connection.settimeout(_SECONDS_TO_ANSWER)
        return bool(connection.recv(1))
