"""Limits the work of one redaction. It is counted in steps, not seconds, so a refusal is repeatable.

A step is about a microsecond. Nothing that a cache can spare may spend steps, or the count would vary.
"""

from contextvars import ContextVar

_FREE_STEPS = 2_000_000
_STEPS_FOR_A_CHARACTER = 3


class TooCostly(Exception):
    """A text or a value cannot be checked for secrets within the limit, so none of it may be shown."""


class Work:
    """The steps that one redaction may still take. `spend` draws on it while it is entered."""

    __slots__ = ("_token", "read_until", "steps_left")

    def __init__(self) -> None:
        self.steps_left = _FREE_STEPS
        self.read_until = 0

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, *error: object) -> None:
        _current.reset(self._token)


_current: ContextVar[Work] = ContextVar("redaction_work")


def spend(steps: int, position: int = 0) -> None:
    """Count steps that are taken at `position`.

    Steps are earned as the text is read, so that one which is costly all through is refused early.

    Raises:
        TooCostly: No steps are left.
    """
    work = _current.get()
    if position > work.read_until:
        work.steps_left += (position - work.read_until) * _STEPS_FOR_A_CHARACTER
        work.read_until = position
    work.steps_left -= steps
    if work.steps_left < 0:
        raise TooCostly("it has more secret-like words than the work limit of redaction allows")


def spend_earnings_of(characters: int) -> None:
    """Take back the steps that were earned by characters which are no part of the caller's text."""
    spend(characters * _STEPS_FOR_A_CHARACTER)


def begin_text() -> None:
    """Let one more text earn steps, from its start."""
    _current.get().read_until = 0
