"""Runs a command in its own process."""

import gc
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from manydoor_cli.commands import COMMANDS
from manydoor_cli.warm.client import SERVER_FLAG


def run_cold(words: list[str]) -> NoReturn:
    """Run a command line, and exit with its status."""
    # Nearly all that start-up allocates lives to the end, so collecting it, then or at exit, is wasted.
    gc.set_threshold(100_000)
    if words[:1] == [SERVER_FLAG]:
        from manydoor_cli.warm_server import server

        server.main(*words[1:])
    may_be_added = bool(words) and words[0] not in COMMANDS and not words[0].startswith("-")
    if may_be_added and words[1:2] != ["--help"]:
        _exit_by_added_command(words[0], words[1:])
    # Outside a call, SIGTERM unwinds as Ctrl-C does, so that whatever was started is closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from manydoor_cli.root import run
    from manydoor_cli.session import Session

    session = Session()
    status = run(words, session)
    if session.root_of_kept_mounts:
        from manydoor_cli.warm.starting import start

        with suppress(OSError):  # It only makes the next call of a mount quicker.
            start(session.root_of_kept_mounts, is_asked=False)
    gc.freeze()
    sys.exit(status)


def report_loss(words: list[str]) -> int:
    """Say that the warm process ended during a command, and return the exit status."""
    from manydoor import Failure
    from manydoor_cli.root import asks_for_json
    from manydoor_cli.session import Session

    session = Session()
    session.json = asks_for_json(words)
    message = "The warm process ended during the command, which may have run and was not repeated."
    return session.finish(session.fail(Failure(f"{message} Its plugin state is gone.", "unavailable")))


def _exit_by_added_command(name: str, words: list[str]) -> None:
    """Run another package's command without importing click. Returns only if there is no such command."""
    from manydoor import Failure
    from manydoor_cli.added import added_commands, run_added

    if name not in added_commands():
        return
    try:
        status = run_added(name, words)
    except Failure as failure:
        from manydoor_cli.session import Session

        session = Session()
        status = session.finish(session.fail(failure))
    gc.freeze()
    sys.exit(status)
