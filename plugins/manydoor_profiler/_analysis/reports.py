"""The shapes of the tools' replies."""

from typing import Any, NotRequired

from typing_extensions import TypedDict


class Summary(TypedDict):
    """One profile. A request has no `kind`, and a `state` only while it runs. `url` may be a name."""

    id: str
    time: str
    app: str
    kind: NotRequired[str]
    state: NotRequired[str]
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
    """A page of profiles, newest first."""

    profiles: list[Summary]
    cursor: NotRequired[str]
    note: NotRequired[str]


class Report(TypedDict):
    """One profile's verdict and findings, or one collector's detail."""

    verdict: NotRequired[str]
    watches: NotRequired[dict[str, Any]]
    findings: NotRequired[Findings]
    detail: NotRequired[dict[str, Any]]
    profile: Summary
    note: NotRequired[str]


class Comparison(TypedDict):
    """How two profiles differ."""

    changes: list[str]
    before: Summary
    after: Summary


class SavedPage(TypedDict):
    """Where an HTML page was written, on the machine that runs Manydoor."""

    path: str
    url: str
    shows: str
    note: str


class Work(TypedDict):
    """The profiles of one route, test, job or command. `id` is the slowest of them."""

    name: str
    count: int
    mean_ms: float
    max_ms: float
    mean_queries: float
    failed: NotRequired[int]
    id: str


class Cause(TypedDict):
    """A failure or cause that some `profiles` have in common. `id` and `worst` name the worst one.

    If only a sample was read, estimates take the place of `profiles` and `total_ms`.
    """

    what: str
    at: NotRequired[str]
    profiles: NotRequired[int]
    total_ms: NotRequired[float]
    estimated_profiles: NotRequired[int]
    estimated_total_ms: NotRequired[float]
    worst: str
    id: str


class Ranking(TypedDict, total=False):
    """The worst of many profiles."""

    errors: list[Cause]
    repeated: list[Cause]
    hot_lines: list[Cause]
    endpoints: list[Work]
    tests: list[Work]
    jobs: list[Work]
    commands: list[Work]
    blocks: list[Work]
    note: str
