"""Learns how the program ended, of which Python tells an exit handler nothing."""

import gc
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from manydoor_profiler._recording.guard import guard

_SLOT = vars(SystemExit)["code"]


class _Code:
    """Stands in for the attribute `SystemExit.code`, and holds the same values.

    Python reads it when a `SystemExit` has left the program, and that is the only sign of it.
    """

    def __init__(self, on_exit: Callable[[SystemExit], None]) -> None:
        self._on_exit = on_exit

    def __get__(self, error: SystemExit | None, owner: type | None = None) -> Any:
        is_read_by_interpreter = sys._getframe().f_back is None
        if is_read_by_interpreter and error is not None:
            with guard("note the exit status"):
                self._on_exit(error)
        return _SLOT.__get__(error, owner)

    def __set__(self, error: SystemExit, status: object) -> None:
        _SLOT.__set__(error, status)

    def __delete__(self, error: SystemExit) -> None:
        _SLOT.__delete__(error)


class _Exit:
    """Stands in for the `sys.exit` of Python 3.11, which makes no exception object unless it is caught.

    It is no function, because a function would become a method where a class has `exit = sys.exit`.
    """

    def __init__(self) -> None:
        self._exit: Callable[[Any], NoReturn] = sys.exit
        self.__module__, self.__name__, self.__doc__ = "sys", "exit", sys.exit.__doc__

    def __call__(self, status: object = None, /) -> NoReturn:
        __tracebackhide__ = True  # pytest leaves this frame out.
        try:
            self._exit(status)
        except SystemExit:  # Catching it makes the object.
            raise

    def __reduce__(self) -> str:
        return "exit"


def watch(on_exit: Callable[[SystemExit], None]) -> None:
    """Call `on_exit` with the `SystemExit` that ends the program, however that was raised."""
    # A built-in class refuses `setattr`, so this goes to the dictionary behind its read-only view.
    (attributes,) = gc.get_referents(vars(SystemExit))
    attributes["code"] = _Code(on_exit)
    if sys.version_info < (3, 12):
        sys.exit = _Exit()


def uncaught_exception() -> BaseException | None:
    """Return the exception that ended the program, unless it was a `SystemExit`."""
    # Python leaves it here, whatever hook prints it. So do pytest and consoles, with those that they caught.
    error: BaseException | None = getattr(sys, "last_value", None)
    stack = getattr(sys, "last_traceback", None)
    was_caught = stack is not None and stack.tb_frame.f_back is not None
    return None if was_caught or hasattr(sys, "ps1") else error
