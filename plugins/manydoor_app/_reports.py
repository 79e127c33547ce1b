"""The shapes of the tools' replies."""

from typing import Any, NotRequired

from typing_extensions import TypedDict


class About(TypedDict):
    """The snapshot that an answer comes from."""

    app: str
    framework: str
    taken: str
    age: str
    stale: NotRequired[str]
    note: NotRequired[str]
    other_apps: NotRequired[list[str]]


class Match(TypedDict):
    """One entry, in brief."""

    id: str
    summary: str
    source: NotRequired[str]


class Matches(TypedDict):
    """A page of entries, best first."""

    entries: list[Match]
    counts: dict[str, int]
    snapshot: About
    note: NotRequired[str]


class Detail(TypedDict):
    """One entry, or a part of its JSON."""

    entry: NotRequired[dict[str, Any]]
    part: NotRequired[str]
    snapshot: About
    note: NotRequired[str]


class Refresh(TypedDict):
    """The outcome of a boot."""

    booted: bool
    error: NotRequired[dict[str, Any]]
    counts: NotRequired[dict[str, int]]
    snapshot: NotRequired[About]
    note: NotRequired[str]


class Evaluation(TypedDict, total=False):
    """What came of running code. It has a `value` if it ended in an expression and has no `error`."""

    value: Any
    type: str
    error: dict[str, Any]
    output: str
    queries: dict[str, Any]
    note: str


class Source(TypedDict):
    """Where and how a name is defined."""

    name: str
    kind: str
    type: NotRequired[str]
    defined_in: NotRequired[str]
    file: NotRequired[str]
    line: NotRequired[int]
    distribution: NotRequired[str]
    signature: NotRequired[str]
    docstring: NotRequired[str]
    members: NotRequired[list[str]]
    code: NotRequired[str]
    note: NotRequired[str]
