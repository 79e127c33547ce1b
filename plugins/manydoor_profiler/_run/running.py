"""Runs a command with recording on, and reports what was recorded."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from manydoor import Config, Redactor
from manydoor_profiler._run.lending import recording_environment


def run_recorded(config: Config, command: Sequence[str], watches: Sequence[str]) -> int:
    """Run the command to its end, write the findings to stderr, and return its exit status."""
    since = time.time()
    try:
        child = subprocess.Popen(command, env=recording_environment(config.root), close_fds=False)
    except OSError as error:
        print(f"manydoor run: {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    status = child.wait()

    from manydoor.doors import printable
    from manydoor_profiler._analysis.run_report import report

    text, _ = Redactor.for_project(config).text(report(config.root, since))
    print(printable(text or "manydoor run: nothing was recorded."), file=sys.stderr)
    return status if status >= 0 else 128 - status
