"""Keeps Python 3.11's trace function off during the work of libraries that would use it up."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from manydoor_profiler._recording.imports import when_imported

#: A module, a class in it or "", and a function that compiles, or that describes a failed test.
_COSTLY = (
    ("sqlalchemy.orm.mapper", "", "_configure_registries"),
    ("sqlalchemy.sql.elements", "ClauseElement", "_compile_w_cache"),
    ("jinja2.environment", "Environment", "compile"),
    ("werkzeug.routing.map", "Map", "add"),
    ("_pytest.nodes", "Node", "_repr_failure_py"),
)


def install(pause: Callable[[], bool], resume: Callable[[], None]) -> None:
    """Call `pause` before each import and costly function, and `resume` after it if `pause` returned true."""
    _around_imports(pause, resume)
    for module, cls, function in _COSTLY:
        when_imported(module, functools.partial(_around, module, cls, function, pause, resume))


def _around(module: str, cls: str, name: str, pause: Callable[[], bool], resume: Callable[[], None]) -> None:
    owner = getattr(sys.modules[module], cls, None) if cls else sys.modules[module]
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def untraced(*args: Any, **kwargs: Any) -> Any:
        was_tracing = pause()
        try:
            return original(*args, **kwargs)
        finally:
            if was_tracing:
                resume()

    setattr(owner, name, untraced)


def _around_imports(pause: Callable[[], bool], resume: Callable[[], None]) -> None:
    # Each import holds this lock. A wrapper of the import itself would show in tracebacks and warnings.
    bootstrap: Any = sys.modules["_frozen_importlib"]

    class UntracedLock(bootstrap._ModuleLockManager):  # type: ignore[misc]
        def __enter__(self) -> None:
            super().__enter__()
            self._was_tracing = pause()

        def __exit__(self, *raised: object) -> None:
            super().__exit__(*raised)
            if self._was_tracing:
                resume()

    bootstrap._ModuleLockManager = UntracedLock
