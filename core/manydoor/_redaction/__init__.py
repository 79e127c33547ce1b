"""Finds secrets by key, by shape and by value, and replaces them."""

from manydoor._redaction.redactor import Redactor, Rules, refusing
from manydoor._redaction.spans import REDACTED
from manydoor._redaction.work import TooCostly

__all__ = ["REDACTED", "Redactor", "Rules", "TooCostly", "refusing"]
