"""An OpenTelemetry span and a duration for each call. Imported only once an SDK has been."""

from collections.abc import Callable

from opentelemetry import context, metrics, propagate, trace

from manydoor._model.channel import Channel
from manydoor._model.spec import Spec

_KEYS = ("traceparent", "tracestate", "baggage")
_tracer = trace.get_tracer("manydoor")
_duration = metrics.get_meter("manydoor").create_histogram(
    "manydoor.call.duration",
    unit="s",
    description="The time from a call's arrival to its reply.",
    explicit_bucket_boundaries_advisory=[0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60],
)


def start_span(door: str, kind: str, channel: Channel) -> Callable[[Spec | None, str, float], None]:
    """Make a span current. Call the result with the capability's spec, the outcome and the seconds taken."""
    headers = channel.trace
    protocol_attributes = channel.span_attributes or _no_attributes
    carrier = {key: str(headers[key]) for key in _KEYS if headers and key in headers}
    parent = propagate.extract(carrier) if "traceparent" in carrier else None
    # A sampler sees only the attributes that a span starts with.
    span = _tracer.start_span(kind, parent, trace.SpanKind.SERVER, protocol_attributes(None, None))
    token = context.attach(trace.set_span_in_context(span, parent))

    def finish(spec: Spec | None, outcome: str, seconds: float) -> None:
        name = spec.name if spec else ""
        # Neither arguments nor messages: they may hold secrets.
        fields = {"door": door, "kind": kind, "name": name, "outcome": outcome}
        attributes = {f"manydoor.{key}": value for key, value in fields.items()}
        span.update_name(f"{kind} {name}".strip())
        span.set_attributes(attributes)
        if outcome not in ("ok", "deferred", "accepted"):
            span.set_status(trace.StatusCode.ERROR, outcome)
            span.set_attribute("error.type", outcome)  # Unless the protocol has a name of its own for it.
        span.set_attributes(protocol_attributes(spec, outcome))
        _duration.record(seconds, attributes)
        context.detach(token)
        span.end()

    return finish


def _no_attributes(spec: Spec | None, outcome: str | None) -> dict[str, str]:
    return {}
