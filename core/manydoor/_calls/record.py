"""What is kept of one call: its entries in the audit log, and its span."""

import os
import sys
import time
from functools import cached_property
from typing import Any, Literal

from manydoor._calls.view import DoorView
from manydoor._model.channel import Channel
from manydoor._model.spec import Kind, Spec
from manydoor._redaction import Redactor

ApprovedBy = Literal["person", "policy"]


class CallRecord:
    """Make it as the call arrives, fill it in as the call goes on, and `finish` it on the same task."""

    spec: Spec | None = None
    """Set once the name is resolved."""
    arguments: Any = None
    """What the caller sent. None if that could not be read."""
    approved_by: ApprovedBy | None = None
    """Who let a destructive tool run."""
    redactor: Redactor | None = None
    """Stands in for the project's, once the call has credentials."""

    def __init__(self, view: DoorView, kind: Kind | Literal["skill"], name: str, channel: Channel) -> None:
        self._audit = view.services.audit
        self._door = view.door
        self._kind = kind
        self.name = name
        """What the entries give as the capability."""
        self._caller = channel.caller
        self._arrived = time.perf_counter()
        self._finish_span = None
        if kind != "skill" and "opentelemetry.sdk" in sys.modules:
            from manydoor._calls.telemetry import start_span

            self._finish_span = start_span(view.door, kind, channel)

    @cached_property
    def id(self) -> str:
        """The call's id, which ties its audit entries together. That of a task is longer, and names it."""
        return os.urandom(12 if self.spec and self.spec.task else 8).hex()

    def start(self, ran_with: Any) -> None:
        """Record that a tool is about to run. Raises `Failure` if that cannot be recorded."""
        if self._audit:
            self._audit.require(self.redactor, **self._fields("started"), ran_with=ran_with)

    def finish(self, outcome: str) -> None:
        """Record how the call ended. It never fails."""
        if self._finish_span or self._audit:
            self.end_span(outcome)
            self.log(outcome)

    def end_span(self, outcome: str) -> None:
        """The part of `finish` that belongs on the call's own task."""
        if self._finish_span:
            self._finish_span(self.spec, outcome, self._seconds())

    def log(self, outcome: str) -> None:
        """The part of `finish` that writes to the audit log. Any thread may do it."""
        if self._audit:
            self._audit.record(self.redactor, **self._fields(outcome))

    def _seconds(self) -> float:
        return time.perf_counter() - self._arrived

    def _fields(self, outcome: str) -> dict[str, Any]:
        from manydoor._schema.typed_secrets import has_typed_secrets, without_typed_secrets

        spec, arguments = self.spec, self.arguments
        if arguments is not None and self._kind != "skill":
            arguments = without_typed_secrets(arguments, spec.input_schema if spec else None)
        fields = {
            "id": self.id,
            "caller": self._caller.name,
            "door": self._door,
            "kind": self._kind,
            "capability": self.name,
            "outcome": outcome,
            "duration_ms": round(self._seconds() * 1000, 3),
            "arguments": arguments,
        }
        if spec and spec.uri and has_typed_secrets(spec.input_schema):
            fields["capability"] = spec.uri  # The URI that was read spells the secret out.
        if self.approved_by:
            fields["approved_by"] = self.approved_by
        return fields
