"""Turns recording on in a process that `manydoor run` started."""

from manydoor_profiler._web import automatic as web


def attach() -> None:
    """Record whatever this process turns out to do."""
    web.attach()
