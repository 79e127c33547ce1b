"""Checks a call's arguments against the whole of a server's schema, of which doors show only a part."""

from functools import cached_property
from typing import Any

from manydoor import Failure
from manydoor.schemas import Checker


class ArgumentChecker:
    """Checks the arguments of one tool. If its schema is not a valid one, that is left to its server."""

    def __init__(self, schema: Any) -> None:
        self._schema = schema

    def check(self, arguments: Any) -> None:
        """Refuse arguments that break the schema.

        Raises:
            Failure: `invalid_argument`, with the place of the first fault.
        """
        violation = self._checker.first_violation(arguments)
        if violation is not None:
            place = ".".join(map(str, violation.path)) or "The arguments"
            raise Failure(f"{place}: {violation.message}.", "invalid_argument")

    @cached_property
    def _checker(self) -> Checker:
        try:
            return Checker(self._schema)
        except Exception:
            return Checker({})
