"""The `manydoor` command, which is also the CLI door. A warm command imports only this and its client."""

import os
import sys

from manydoor_cli.warm.client import Lost, run_warm


def main() -> None:
    """Run the command line in `sys.argv`, and exit with its status."""
    words = sys.argv[1:]
    try:
        status = run_warm(words)
    except Lost:
        from manydoor_cli.cold import report_loss

        status = report_loss(words)
    if status is not None:
        os._exit(status)  # Nothing is open or buffered here, and an orderly exit takes milliseconds.
    from manydoor_cli.cold import run_cold

    run_cold(words)
