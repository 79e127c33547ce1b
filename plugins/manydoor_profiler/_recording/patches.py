"""Calls a function of the recorder's before or after a library's, once the app has imported that library."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.imports import when_imported

Function = Callable[..., Any]


def replace(target: str, wrap: Callable[[Function], Function]) -> None:
    """Put `wrap(original)` in place of `module:Class.method` or `module:function`.

    A version of the library that lacks the target is left as it is.
    """
    module, _, path = target.partition(":")
    class_name, _, name = path.rpartition(".")

    def patch() -> None:
        owner = getattr(sys.modules[module], class_name, None) if class_name else sys.modules[module]
        if owner is not None and (original := getattr(owner, name, None)):
            setattr(owner, name, functools.wraps(original)(wrap(original)))

    when_imported(module, patch)


def before(target: str, action: Function) -> None:
    """Call `action` with the positional arguments of each call of a target. Its errors are only logged."""

    def wrap(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with guard(f"attach to {target}"):
                action(*args)
            return original(*args, **kwargs)

        return call

    replace(target, wrap)


def after(target: str, action: Function) -> None:
    """Do as `before` does, when the call has returned."""

    def wrap(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            with guard(f"attach to {target}"):
                action(*args)
            return result

        return call

    replace(target, wrap)
