"""`manydoor down`."""

import click

from manydoor import Failure
from manydoor.hosting import WarmProcess
from manydoor_cli.commands.status import processes_of, project_root
from manydoor_cli.session import Command, Session

_SECONDS_TO_END = 60


@click.command("down", cls=Command)
@click.pass_obj
def command(session: Session) -> None:
    """End the project's warm process and its mounts, closing plugin state."""
    was_running = _stop_all(processes_of(project_root(session)))
    text = "The warm process has ended." if was_running else "No warm process is running."
    session.emit({"stopped": was_running}, text)


def _stop_all(processes: list[WarmProcess]) -> bool:
    """End the processes, and say whether any was running.

    Raises:
        Failure: State did not close. All have ended by then.
    """
    was_running = any(process.pid() for process in processes)
    problems = [problem for process in processes if (problem := process.stop(_SECONDS_TO_END))]
    if problems:
        raise Failure("\n".join(problems), "internal")
    return was_running
