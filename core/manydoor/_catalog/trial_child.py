"""What the child process of a trial does. `trials.py` is the parent's side, and lists the reports."""

import faulthandler
import json
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

from manydoor._catalog.cache import Cache
from manydoor._catalog.discovery import Source
from manydoor._catalog.listing import Listing
from manydoor._catalog.loader import Loader
from manydoor._catalog.trial_process import Order

_SECONDS_TO_EXIT = 1


def carry_out(order: Order, loader: Loader, listing: Listing, output: BinaryIO) -> None:
    """Describe the order's sources, and report to `output`. The process must exit after that."""
    cache = Cache(order.config, key=order.cache_key) if order.cache_key else None

    def report(**message: object) -> None:
        with suppress(BrokenPipeError):  # The parent has gone.
            output.write(b"\n" + json.dumps(message).encode() + b"\n")
            output.flush()

    def begin_step(source: Source) -> None:
        if loader.is_loaded(source):
            # Describing needs pydantic, whose import must not count against the plugin's time.
            faulthandler.cancel_dump_traceback_later()
            import_module("manydoor._catalog.capability")
        report(step=source.origin)
        faulthandler.enable(output)
        faulthandler.dump_traceback_later(order.seconds[source.origin], file=output, exit=True)

    loader.drop_safeguards()  # A child that hung must end, since what it did would spoil the cache.
    sources = [source for source in loader.sources if source.origin in order.seconds]
    found = listing.describe(sources, cache, begin_step)
    faulthandler.cancel_dump_traceback_later()
    if cache:
        listing.write_cache(cache, found)
    report(found={source.origin: infos for source, infos in found.items()})

    # A thread or an `atexit` handler that a plugin left must not keep the parent waiting.
    faulthandler.dump_traceback_later(_SECONDS_TO_EXIT, file=output, exit=True)
