"""Turns recording on in a process that `manydoor run` started."""

from importlib import import_module

from manydoor_profiler._recording.imports import when_imported
from manydoor_profiler._web import automatic as web
from manydoor_profiler._work import hosts, process

#: Each function that attaches to a library, and the module that the app must import before it is loaded.
_LIBRARY_OF = {
    "children:attach": "multiprocessing.process",
    "jobs:attach_to_celery": "celery.signals",
    "jobs:attach_to_rq": "rq.job",
    "pytests:attach": "_pytest.config",
    "unittests:attach": "unittest.case",
}


def attach() -> None:
    """Record whatever this process turns out to do."""
    web.attach()
    hosts.attach()
    for target, library in _LIBRARY_OF.items():
        _attach_later(target, library)
    process.attach()


def _attach_later(target: str, library: str) -> None:
    module, _, function = target.partition(":")
    when_imported(library, lambda: getattr(import_module(f"{__package__}.{module}"), function)())
