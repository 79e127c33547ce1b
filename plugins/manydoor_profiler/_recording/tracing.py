"""Recording the calls of a library that has no hook of its own."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import current

#: The collector of the traced call that is running.
_enclosing_collector: ContextVar[str] = ContextVar("enclosing_collector", default="")


def trace(
    owner: object,
    method: str,
    collector: str,
    describe: Callable[..., dict[str, Any]],
    *,
    nested: bool = False,
) -> None:
    """Time every call of a sync or async method.

    Args:
        owner: The class that has the method.
        method: Its name.
        collector: The part of the profile that the calls belong to.
        describe: Gets the result (None if the call raised) and the call's arguments, and returns
            the keyword arguments of `Recording.add`.
        nested: Also note calls made inside another call of the same collector.

    Raises:
        AttributeError: The owner has no such method.
    """
    original = getattr(owner, method)

    @contextmanager
    def span(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[dict[str, Any]]:
        outcome: dict[str, Any] = {}
        recording = current()
        if recording is None or (_enclosing_collector.get() == collector and not nested):
            yield outcome
            return
        failure = None
        since = recording.mark()
        previous = _enclosing_collector.set(collector)
        try:
            yield outcome
        except BaseException as error:
            failure = type(error).__name__
            raise
        finally:
            _enclosing_collector.reset(previous)
            with guard(f"record {collector}"):
                facts = describe(outcome.get("result"), *args, **kwargs)
                recording.add(collector, since=since, important=bool(failure), error=failure, **facts)

    def call(*args: Any, **kwargs: Any) -> Any:
        with span(args, kwargs) as outcome:
            outcome["result"] = original(*args, **kwargs)
        return outcome["result"]

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with span(args, kwargs) as outcome:
            outcome["result"] = await original(*args, **kwargs)
        return outcome["result"]

    from inspect import iscoroutinefunction  # A small script traces nothing, and must start quickly.

    wrapper = call_async if iscoroutinefunction(original) else call
    setattr(owner, method, functools.wraps(original)(wrapper))
