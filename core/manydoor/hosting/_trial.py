"""The child process that imports and describes plugins. `_catalog/trials.py` is the parent's side."""

import faulthandler
import gc
import json
import pickle
import sys
from contextlib import suppress
from importlib import import_module

from manydoor._app import App
from manydoor._catalog.cache import Cache
from manydoor._catalog.discovery import Source
from manydoor._catalog.trials import Order
from manydoor.doors._stdio import claim_stdio, redact_stderr
from manydoor.hosting._logging import configure_logging

_SECONDS_TO_EXIT = 1


def main() -> None:
    """Carry out the order on standard input."""
    gc.set_threshold(100_000)  # Nearly all that imports allocate lives to the end.
    stdio = claim_stdio()
    trace = stdio.output.fileno()
    order: Order = pickle.load(stdio.input)
    sys.path[:] = order.import_path
    sys.argv[:] = order.command_line
    app = App(order.config._replace(audit=None), load=order.files)
    redact_stderr(app.redactor)
    configure_logging()
    cache = Cache(order.config, key=order.cache_key) if order.cache_key else None
    # Describing needs pydantic, whose import must not count against the first plugin's time.
    import_module("manydoor._catalog.capability")

    def report(**message: object) -> None:
        with suppress(BrokenPipeError):  # The parent has gone.
            stdio.output.write(b"\n" + json.dumps(message).encode() + b"\n")
            stdio.output.flush()

    def begin_step(source: Source) -> None:
        report(step=source.origin)
        faulthandler.enable(trace)
        faulthandler.dump_traceback_later(order.seconds[source.origin], file=trace, exit=True)

    loader = app.catalog.loader
    loader.seconds = None  # A child that hung must end, since what it did would spoil the cache.
    sources = [source for source in loader.sources if source.origin in order.seconds]
    found = app.catalog.listing.describe(sources, cache, begin_step)
    faulthandler.cancel_dump_traceback_later()
    if cache:
        app.catalog.listing.write_cache(cache, found)
    report(found={source.origin: infos for source, infos in found.items()})

    # A thread or an `atexit` handler that a plugin left must not keep the parent waiting.
    faulthandler.dump_traceback_later(_SECONDS_TO_EXIT, file=trace, exit=True)
    gc.freeze()


if __name__ == "__main__":
    main()
