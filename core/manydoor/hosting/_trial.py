"""The child process of a trial, where it cannot be a fork. See `_catalog/trial_process.py`."""

import gc
import pickle
import sys

from manydoor._app import App
from manydoor._catalog.trial_process import Order
from manydoor.doors._stdio import claim_stdio, redact_stderr
from manydoor.hosting._logging import configure_logging


def main() -> None:
    """Carry out the order on standard input."""
    gc.set_threshold(100_000)  # Nearly all that imports allocate lives to the end.
    stdio = claim_stdio()
    order: Order = pickle.load(stdio.input)
    sys.path[:] = order.import_path
    sys.argv[:] = order.command_line
    app = App(order.config._replace(audit=None), load=order.files)
    redact_stderr(app.redactor)
    configure_logging()
    app.catalog.carry_out(order, stdio.output)
    gc.freeze()


if __name__ == "__main__":
    main()
