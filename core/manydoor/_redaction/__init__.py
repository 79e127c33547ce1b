"""Finds secrets by key, by shape and by value, and replaces them."""

from manydoor._redaction.redactor import Redactor, Rules
from manydoor._redaction.spans import REDACTED

__all__ = ["REDACTED", "Redactor", "Rules"]
