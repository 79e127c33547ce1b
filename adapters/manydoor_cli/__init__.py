"""The `manydoor` command, which is also the CLI door."""

import gc
import signal
import sys
from typing import NoReturn

from manydoor_cli.commands import COMMANDS


def main() -> NoReturn:
    """Run the command line in `sys.argv`, and exit with its status."""
    # Nearly all that start-up allocates lives to the end, so collecting it, then or at exit, is wasted.
    gc.set_threshold(100_000)
    words = sys.argv[1:]
    may_be_added = bool(words) and words[0] not in COMMANDS and not words[0].startswith("-")
    if may_be_added and words[1:2] != ["--help"]:
        _exit_by_added_command(words[0], words[1:])
    # Outside a call, SIGTERM unwinds as Ctrl-C does, so that whatever was started is closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from manydoor_cli.root import run

    status = run(words)
    gc.freeze()
    sys.exit(status)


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
