"""Which silenced exceptions are worth a note: those that are no routine, in the project or a library."""

from types import CodeType
from typing import Any

from manydoor_profiler._places.handled import (
    HANDLED,
    Handled,
    frames_of,
    keep,
    passed_through,
    raised_at,
    safe_message,
)
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording, active, current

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
_MISTAKES = (ValueError, TypeError, AttributeError, KeyError, IndexError, ZeroDivisionError)
# These answer "there is none" by failing.
_LOOKUPS = ("__getattr__", "__getattribute__", "__getitem__", "__missing__")
_EXPECTING = {"suppress", "raises", "assertRaises", "assertRaisesRegex", "assertRaisesMessage"}
_CATCH_ALL = {"Exception", "BaseException"}

_noting = guard("note a swallowed exception")


def note_silenced(code: CodeType, offset: int | None, error: BaseException) -> None:
    """Note an exception that the project's handler at an offset has ended with, unless it is routine."""
    if (recording := current()) and _is_of_interest(recording, code, offset, error):
        _note(recording, error)


def note_escaped(recording: Recording, error: BaseException) -> None:
    """Note a mistake of the project's that has reached a library, which may well keep silent about it.

    A template or a serializer takes a property that fails for one that is missing.
    """
    if type(error) not in _MISTAKES:
        return
    frames = [frame for frame, _ in frames_of(error.__traceback__)]
    own = [frame.f_code for frame in frames if recording.sites.app_file(frame.f_code.co_filename)]
    if own and own[0].co_name not in _LOOKUPS and not _was_asked_for(error):
        _note(recording, error, by_library=True)


def note_suppressed(recording: Recording, is_silenced: bool, _: object, *raised: Any) -> None:
    """Note an exception that `contextlib.suppress` has ended."""
    if is_silenced:
        _, error, stack = raised
        if stack and recording.sites.app_file(stack.tb_frame.f_code.co_filename):
            note_silenced(stack.tb_frame.f_code, None, error)


def on_handled(code: CodeType, offset: int, error: BaseException) -> None:
    """The callback of `sys.monitoring` for an exception that has reached a handler."""
    # This runs for every exception of every library, and Django's templates raise one for each lookup.
    # So the common case calls no Python function.
    recording = active.get()
    if recording is None:
        return
    library_files = recording.sites.library_files
    if code.co_filename in library_files:
        stack = error.__traceback__
        if stack is None or stack.tb_next is None:  # It has never left this function.
            return
        while stack and stack.tb_frame.f_code.co_filename in library_files:
            stack = stack.tb_next
        if stack is None or not (type(error) in _MISTAKES or _CAUGHT in recording.state):
            return
    if recording.closed:
        return
    try:
        with _noting:
            withdraw(recording, error)
            if not recording.sites.app_file(code.co_filename):
                note_escaped(recording, error)
            elif _is_of_interest(recording, code, offset, error):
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
    first_step = code.co_code[offset + 2] if offset is not None else None
    is_bare = first_step == opmap["POP_TOP"]
    # A `with` names no exception either, unless it is one of those that are meant to end one.
    is_with = first_step == opmap["WITH_EXCEPT_START"] and _EXPECTING.isdisjoint(code.co_names)
    is_routine = any(cls.__name__ in _ROUTINE for cls in type(error).__mro__)
    return is_bare or is_with or not is_routine or _is_mistake(recording, error)


def _is_mistake(recording: Recording, error: BaseException) -> bool:
    """Whether an operation failed in another of the project's functions than the one that caught it."""
    if type(error) not in _MISTAKES:
        return False
    frames = [frame for frame, _ in frames_of(error.__traceback__)]
    is_deeper = len(frames) > 1 and bool(recording.sites.app_file(frames[-1].f_code.co_filename))
    return is_deeper and not _was_asked_for(error)


def _was_asked_for(error: BaseException) -> bool:
    """Whether a `raise` statement made an exception, and not an operation that failed."""
    from opcode import opmap

    stack: Any = error.__traceback__
    while stack.tb_next:
        stack = stack.tb_next
    return bool(stack.tb_frame.f_code.co_code[stack.tb_lasti] == opmap["RAISE_VARARGS"])


def _note(recording: Recording, error: BaseException, *, by_library: bool = False) -> None:
    sites = recording.sites
    # The outermost frame of the project, which caught it or which the library called.
    stack: Any = error.__traceback__
    while stack and not sites.app_file(stack.tb_frame.f_code.co_filename):
        stack = stack.tb_next
    notes_left = recording.state.get(_NOTES_LEFT, _MAX_NOTES)
    is_reported = recording.handled is not None and recording.handled[0] is error
    if stack is None or not notes_left or is_reported:
        return
    recording.state[_NOTES_LEFT] = notes_left - 1
    code = stack.tb_frame.f_code
    outermost = f"{sites.app_file(code.co_filename)}:{stack.tb_lineno}"
    message = safe_message(recording, error)
    at, callers = raised_at(sites, error), passed_through(sites, error)
    noted = Handled(id(error), type(error).__qualname__, message, at, outermost, callers, by_library)
    keep(recording, noted)
    recording.state.setdefault(_CAUGHT, {})[id(error)] = noted, code, stack.tb_lasti


def withdraw(recording: Recording, error: BaseException) -> None:
    """Drop the note of an exception that has gone on, as after `finally` or `raise`."""
    if id(error) not in recording.state.get(_CAUGHT, ()):
        return
    noted, code, instruction = recording.state[_CAUGHT][id(error)]
    # Ids are used again, so only the traceback shows that this is the same exception.
    inner = error.__traceback__.tb_next if error.__traceback__ else None
    while inner and not (inner.tb_frame.f_code is code and inner.tb_lasti == instruction):
        inner = inner.tb_next
    if inner:
        recording.state[_CAUGHT].pop(id(error), None)
        recording.state[HANDLED] = [other for other in recording.state.get(HANDLED, ()) if other is not noted]
