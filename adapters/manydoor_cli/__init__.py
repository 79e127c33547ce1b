"""The `manydoor` command, which is also the CLI door."""

import gc
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Run the command line in `sys.argv`, and exit with its status."""
    # Nearly all that start-up allocates lives to the end, so collecting it, then or at exit, is wasted.
    gc.set_threshold(100_000)
    # Outside a call, SIGTERM unwinds as Ctrl-C does, so that whatever was started is closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from manydoor_cli.root import run

    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
