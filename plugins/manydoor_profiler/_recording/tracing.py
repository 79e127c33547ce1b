"""Recording the calls of a library that has no hook of its own."""

import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from manydoor_profiler._recording.folding import add_folded
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.outside import note_outside_call
from manydoor_profiler._recording.recording import Recording, current

_COROUTINE_FLAG = 0x80  # `inspect.CO_COROUTINE`; that module is too slow to import for a small script.

#: The collector of the traced call that is running.
enclosing_collector: ContextVar[str] = ContextVar("enclosing_collector", default="")


class Call:
    """One call of a wrapped method, made for a recording. It is noted when its `with` block ends."""

    #: What the `before` of `around` found.
    noted_before: Any = None

    def __init__(
        self,
        recording: Recording,
        collector: str,
        note: Callable[["Call"], object],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.recording = recording
        self.args = args
        self.kwargs = kwargs
        self.result: Any = None
        self.error: BaseException | None = None
        self.since = recording.mark()
        self._collector = collector
        self._note = note

    def argument(self, position: int, *names: str) -> Any:
        """Return an argument by its position, in which `self` counts, or by a name. None if it is absent."""
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    @property
    def failure(self) -> str | None:
        """The name of the exception that the call raised."""
        return None if self.error is None else type(self.error).__name__

    def __enter__(self) -> "Call":
        self._outer = enclosing_collector.get()
        enclosing_collector.set(self._collector)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        # Not `reset`, which fails when an abandoned coroutine is closed in another context.
        if enclosing_collector.get() == self._collector:
            enclosing_collector.set(self._outer)
        self.error = error
        try:
            self._note(self)
        except Exception as fault:
            _guard_of(self._collector).log(fault)
        # The traceback holds this object, and a cycle would keep the app's objects alive.
        self.error = None


def around(
    owner: object,
    method: str,
    collector: str,
    note: Callable[[Call], object],
    *,
    nested: bool = False,
    before: Callable[[Call], object] | None = None,
    counts_outside: bool = False,
) -> None:
    """Give `note` each finished call of a sync or async method. The other arguments are as for `trace`.

    `before` gets the call before it runs, for facts that the call destroys. With `counts_outside`, open
    recordings are told of a call that is made for none of them.
    """
    original = getattr(owner, method)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        recording = current()
        if recording is None and counts_outside and not enclosing_collector.get():
            with _guard_of(collector):
                note_outside_call(collector)
        if recording is None or (enclosing_collector.get() == collector and not nested):
            return None
        call = Call(recording, collector, note, args, kwargs)
        if before:
            with _guard_of(collector):
                before(call)
        return call

    def run(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return original(*args, **kwargs)
        with call:
            call.result = original(*args, **kwargs)
        return call.result

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await original(*args, **kwargs)
        with call:
            call.result = await original(*args, **kwargs)
        return call.result

    setattr(owner, method, functools.wraps(original)(run_async if is_async(original) else run))


def trace(
    owner: object,
    method: str,
    collector: str,
    describe: Callable[..., dict[str, Any]],
    *,
    nested: bool = False,
    fold: bool = False,
) -> None:
    """Time every call of a sync or async method.

    Args:
        owner: The class that has the method.
        method: Its name.
        collector: The part of the profile that the calls belong to.
        describe: Gets the result (None if the call raised) and the call's arguments, and returns
            the keyword arguments of `Recording.add`.
        nested: Also note calls made inside another call of the same collector.
        fold: Once a line has given ten different texts, count its other calls in one entry.

    Raises:
        AttributeError: The owner has no such method.
    """
    add = add_folded if fold else Recording.add

    def note(call: Call) -> None:
        facts = describe(call.result, *call.args, **call.kwargs)
        failure = call.failure
        add(call.recording, collector, since=call.since, important=bool(failure), error=failure, **facts)

    around(owner, method, collector, note, nested=nested, counts_outside=collector == "http")


@functools.cache
def _guard_of(collector: str) -> guard:
    return guard(f"record {collector}")


def is_async(function: Any) -> bool:
    """Whether a function returns a coroutine."""
    if inspect := sys.modules.get("inspect"):
        return bool(inspect.iscoroutinefunction(function))
    return hasattr(function, "__code__") and bool(function.__code__.co_flags & _COROUTINE_FLAG)
