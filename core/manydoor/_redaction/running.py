"""Carries a call's own redactor to whatever its function prints or logs."""

from contextvars import ContextVar

from manydoor._redaction.redactor import Redactor

call_redactor: ContextVar[Redactor | None] = ContextVar("call_redactor", default=None)
"""Set during a call that was given typed secrets. The function's thread or task inherits it."""
