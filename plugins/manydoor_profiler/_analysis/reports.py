"""The shapes of the tools' replies."""

from typing import Any, NotRequired

from typing_extensions import TypedDict


class Summary(TypedDict):
    """One recorded request."""

    id: str
    time: str
    app: str
    method: NotRequired[str]
    url: str
    status: NotRequired[int]
    ip: NotRequired[str]
    ms: float
    queries: int
    exception: NotRequired[str]


class Event(TypedDict):
    """Equal events from one place."""

    text: str
    count: int
    ms: NotRequired[float]
    max_ms: NotRequired[float]
    site: NotRequired[str]
    via: NotRequired[str]
    level: NotRequired[str]
    error: NotRequired[str]


class Crash(TypedDict):
    """An exception, at the app's innermost line."""

    type: str
    message: str
    at: NotRequired[str]
    code: NotRequired[str]
    called_from: NotRequired[list[str]]
    caused_by: NotRequired[str]


class Findings(TypedDict, total=False):
    """What failed, was repeated or was slow."""

    exception: Crash
    failed_calls: list[Event]
    repeated_queries: list[Event]
    repeated_http: list[Event]
    slowest_queries: list[Event]
    time_ms: dict[str, float]
    warnings: list[Event]
    handler: str
    left_out: list[str]


class Listing(TypedDict):
    """A page of requests, newest first."""

    profiles: list[Summary]
    cursor: NotRequired[str]
    note: NotRequired[str]


class Report(TypedDict):
    """One request's findings, or one collector's detail."""

    findings: NotRequired[Findings]
    detail: NotRequired[dict[str, Any]]
    profile: Summary
    note: NotRequired[str]


class Comparison(TypedDict):
    """How two requests differ."""

    changes: list[str]
    before: Summary
    after: Summary
