"""The public way to record any code."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from manydoor_profiler._work.unit import Work, is_clean_exit

Function = TypeVar("Function", bound=Callable[..., Any])


class record:
    """Record a block of code, or each call of a sync or async function, as a profile.

    Use it as `with record("import orders") as block:`, with `async with`, or as `@record("import orders")`.
    The code's errors fail the profile and pass on. Inside another recording, that one lists the block.

    Args:
        name: The profile's name.

    Raises:
        TypeError: The name is no text, or the decorated function is a generator.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError('record needs a name, as in @record("import orders").')
        self._name = name
        self._open: list[Work] = []
        #: The id of the profile that began last. None before that, and if the profiler is turned off.
        self.id: str | None = None

    def __enter__(self) -> Self:
        work = Work("block", self._name)
        self._open.append(work)
        self.id = work.recording.id if work.recording else None
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._open.pop().end(None if is_clean_exit(error) else error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        """Return the function with each of its calls recorded.

        Raises:
            TypeError: It is a generator.
        """
        import inspect

        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("record cannot decorate a generator. Put `with record(...)` round its loop.")

        # Each call has a block of its own, since calls may overlap.
        def call(*args: Any, **kwargs: Any) -> Any:
            with record(self._name) as block:
                self.id = block.id
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with record(self._name) as block:
                self.id = block.id
                return await function(*args, **kwargs)

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))
