"""Checks a call's arguments against the whole of a server's schema, of which doors show only a part."""

from functools import cached_property
from typing import Any

from manydoor import Failure


class ArgumentChecker:
    """Checks the arguments of one tool. If its schema is not a valid one, that is left to its server."""

    def __init__(self, schema: Any) -> None:
        self._schema = schema

    def check(self, arguments: Any) -> None:
        """Refuse arguments that break the schema.

        Raises:
            Failure: `invalid_argument`, with the place of the first fault.
        """
        error = next(self._validator.iter_errors(arguments), None)
        if error is not None:
            place = ".".join(map(str, error.instance_path)) or "The arguments"
            raise Failure(f"{place}: {error.message}.", "invalid_argument")

    @cached_property
    def _validator(self) -> Any:
        from jsonschema_rs import validator_for

        try:
            return validator_for(self._schema, offline=True, validate_formats=False, mask="the value")
        except Exception:
            return validator_for({})
