"""Exceptions that the project's code catches and keeps silent about."""

import contextlib
from types import CodeType
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks.hooks import after, monitor
from manydoor_profiler._places.handled import HANDLED, Handled, keep, passed_through, raised_at, safe_message
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import active, current

# Keys in `Recording.state`.
_CAUGHT = "exceptions caught"
_NOTES_LEFT = "swallowed exceptions left to note"

_MAX_NOTES = 50
_NEVER_OF_INTEREST = (StopIteration, StopAsyncIteration, ImportError)
# Code that names one of these in its `except` expects it.
_ROUTINE = {
    *("LookupError", "AttributeError", "ValueError", "TypeError", "FileNotFoundError", "FileExistsError"),
    *("ObjectDoesNotExist", "NoResultFound", "ValidationError", "InvalidPage", "Empty", "BlockingIOError"),
}
# From deeper in the project, where no `raise` asked for them, these are mistakes.
_MISTAKES = (ValueError, TypeError, AttributeError, KeyError, IndexError)
_CATCH_ALL = {"Exception", "BaseException"}


class Swallowed(Collector):
    """Adds to `handled` what the project's code catches, unless it is routine or raised again."""

    def install(self) -> None:
        """Ask Python to report each exception that reaches a handler. Python 3.11 cannot."""
        if monitored := monitor():
            monitoring, tool = monitored
            monitoring.register_callback(tool, monitoring.events.EXCEPTION_HANDLED, _on_handled)
            monitoring.set_events(tool, monitoring.get_events(tool) | monitoring.events.EXCEPTION_HANDLED)
        else:
            after(contextlib.suppress, "__exit__", _note_suppressed)


def note_silenced(code: CodeType, offset: int | None, error: BaseException) -> None:
    """Note an exception that the project's handler at an offset has ended with, unless it is routine."""
    if (recording := current()) and _is_of_interest(recording, code, offset, error):
        _note(recording, error)


def _note_suppressed(recording: Recording, is_silenced: bool, _: object, *raised: Any) -> None:
    if is_silenced:
        _, error, stack = raised
        if stack and recording.sites.app_file(stack.tb_frame.f_code.co_filename):
            note_silenced(stack.tb_frame.f_code, None, error)


def _on_handled(code: CodeType, offset: int, error: BaseException) -> None:
    # This runs for every exception of every library, and Django's templates raise one for each lookup.
    # So the common case calls no Python function.
    recording = active.get()
    if recording is None or recording.closed:
        return
    if code.co_filename in recording.sites.library_files and _CAUGHT not in recording.state:
        return
    try:
        if id(error) in recording.state.get(_CAUGHT, ()):
            _withdraw(recording, error)
        if recording.sites.app_file(code.co_filename) and _is_of_interest(recording, code, offset, error):
            with guard("note a swallowed exception"):
                _note(recording, error)
    except RecursionError:  # The app's own must reach its handler, and not one of ours.
        return


def _is_of_interest(recording: Recording, code: CodeType, offset: int | None, error: BaseException) -> bool:
    if not isinstance(error, Exception) or isinstance(error, _NEVER_OF_INTEREST):
        return False
    if _CATCH_ALL.intersection(code.co_names):
        return True
    from opcode import opmap

    # A handler begins with PUSH_EXC_INFO. A bare `except` then drops the exception untested.
    is_bare = offset is not None and code.co_code[offset + 2 : offset + 3] == bytes([opmap["POP_TOP"]])
    is_routine = any(cls.__name__ in _ROUTINE for cls in type(error).__mro__)
    return is_bare or not is_routine or _is_mistake(recording, error)


def _is_mistake(recording: Recording, error: BaseException) -> bool:
    """Whether an operation failed in another of the project's functions than the one that caught it."""
    if type(error) not in _MISTAKES:
        return False
    from opcode import opmap

    stack = error.__traceback__
    if stack is None or stack.tb_next is None:
        return False
    while stack.tb_next:
        stack = stack.tb_next
    code = stack.tb_frame.f_code
    was_asked_for = code.co_code[stack.tb_lasti] == opmap["RAISE_VARARGS"]
    return not was_asked_for and bool(recording.sites.app_file(code.co_filename))


def _note(recording: Recording, error: BaseException) -> None:
    stack: Any = error.__traceback__
    notes_left = recording.state.get(_NOTES_LEFT, _MAX_NOTES)
    is_reported = recording.handled is not None and recording.handled[0] is error
    if stack is None or not notes_left or is_reported:
        return
    recording.state[_NOTES_LEFT] = notes_left - 1
    sites, code = recording.sites, stack.tb_frame.f_code
    caught_at = f"{sites.app_file(code.co_filename)}:{stack.tb_lineno}"
    message = safe_message(recording, error)
    at, callers = raised_at(sites, error), passed_through(sites, error)
    noted = Handled(id(error), type(error).__qualname__, message, at, caught_at, callers)
    keep(recording, noted)
    recording.state.setdefault(_CAUGHT, {})[id(error)] = noted, code, stack.tb_lasti


def _withdraw(recording: Recording, error: BaseException) -> None:
    """Drop the note of an exception that has left the function, as after `finally` or `raise`."""
    noted, code, instruction = recording.state[_CAUGHT][id(error)]
    # Ids are used again, so only the traceback shows that this is the same exception.
    inner = error.__traceback__.tb_next if error.__traceback__ else None
    while inner and not (inner.tb_frame.f_code is code and inner.tb_lasti == instruction):
        inner = inner.tb_next
    if inner:
        recording.state[_CAUGHT].pop(id(error), None)
        recording.state[HANDLED] = [other for other in recording.state.get(HANDLED, ()) if other is not noted]
