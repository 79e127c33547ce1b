"""An OpenTelemetry span and a duration for each call. Imported only once an SDK has been."""

from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import context, metrics, propagate, trace

_KEYS = ("traceparent", "tracestate", "baggage")
_tracer = trace.get_tracer("manydoor")
_duration = metrics.get_meter("manydoor").create_histogram(
    "manydoor.call.duration",
    unit="s",
    description="The time from a call's arrival to its reply.",
    explicit_bucket_boundaries_advisory=[0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60],
)


def start_span(door: str, kind: str, headers: Mapping[str, Any] | None) -> Callable[[str, str, float], None]:
    """Make a span current. Call the result with the capability's name, the outcome and the seconds taken."""
    carrier = {key: str(headers[key]) for key in _KEYS if headers and key in headers}
    parent = propagate.extract(carrier) if "traceparent" in carrier else None
    span = _tracer.start_span(kind, parent, trace.SpanKind.SERVER)
    token = context.attach(trace.set_span_in_context(span, parent))

    def finish(name: str, outcome: str, seconds: float) -> None:
        # Neither arguments nor messages: they may hold secrets.
        fields = {"door": door, "kind": kind, "name": name, "outcome": outcome}
        attributes = {f"manydoor.{key}": value for key, value in fields.items()}
        span.update_name(f"{kind} {name}".strip())
        span.set_attributes(attributes)
        if outcome not in ("ok", "deferred"):
            span.set_status(trace.StatusCode.ERROR, outcome)
        _duration.record(seconds, attributes)
        context.detach(token)
        span.end()

    return finish
