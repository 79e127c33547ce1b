"""Makes any exception safe to send to a caller."""

import logging
import os
import traceback

from manydoor._model.errors import Failure, InsufficientScope, MustDetach, Unknown
from manydoor._model.folders import CORE_FOLDER
from manydoor._model.plugin import DefinitionError
from manydoor._model.rendering import encodable, printable
from manydoor._redaction import Redactor, TooCostly
from manydoor._runtime.threads import Crash

_LONGEST_MESSAGE = 8000


def as_failure(error: BaseException, name: str, redactor: Redactor) -> Failure:
    """Redact a `Failure`. Any other exception goes to the log, and the caller gets only a reference to it.

    Args:
        error: What was raised.
        name: The capability that raised it.
        redactor: For the message or the traceback.
    """
    error = _innermost(error)
    if isinstance(error, DefinitionError):
        error = Failure(str(error), "unavailable")
    if isinstance(error, TooCostly):
        return Failure(
            f"The result of {name} cannot be checked for secrets: {error}. Ask for less.", "too_large"
        )
    if not isinstance(error, Failure):
        reference = _log_traceback(error, name, redactor)
        return Failure(
            f"{name} raised {type(error).__name__}. See reference {reference} on stderr.", "internal"
        )
    message = redactor.text(encodable(error.message))[0]
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_LONGEST_MESSAGE]}… ({len(message) - _LONGEST_MESSAGE} more characters)"
    if isinstance(error, (Unknown, MustDetach)):
        return type(error)(message)
    if isinstance(error, InsufficientScope):
        return InsufficientScope(message, error.name, error.scopes, error.held)
    return Failure(message, error.code)


def _innermost(error: BaseException) -> BaseException:
    """Look through the wrappers that say nothing: a thread's `Crash`, and groups of one."""
    if isinstance(error, Crash) and error.__cause__:
        return _innermost(error.__cause__)
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        return _innermost(error.exceptions[0])
    return error


def _log_traceback(error: BaseException, name: str, redactor: Redactor) -> str:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(CORE_FOLDER):
        frames = frames.tb_next  # The way from the door to the function tells its author nothing.
    lines = traceback.format_exception(type(error), error, frames)
    details = printable(redactor.text(encodable("".join(lines)))[0])
    reference = os.urandom(4).hex()
    logging.getLogger("manydoor").error("%s failed (reference %s)\n%s", name, reference, details.rstrip())
    return reference
