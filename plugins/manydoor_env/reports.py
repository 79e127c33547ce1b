"""What the tools return. Problems come first, since they are what a reader wants."""

from typing import Literal

from typing_extensions import TypedDict


class Info(TypedDict):
    """The project's interpreter."""

    problems: list[str]
    python: str
    chosen_because: str
    version: str
    implementation: str
    requires_python: str | None
    virtual_environment: str | None
    platform: str
    project: str


class Unmet(TypedDict):
    """A requirement that is not met."""

    package: str
    problem: Literal["missing", "wrong version"]
    required: str
    installed: str | None
    declared_in: str


class Packages(TypedDict):
    """What is installed, against what is declared."""

    problems: list[Unmet]
    unchecked: list[str]
    optional_missing: list[str]
    editable: list[str]
    packages: list[str]
    installed_count: int
    python: str
    chosen_because: str


class Shadowed(TypedDict):
    """A definition that loses to another value."""

    name: str
    defined_in: str
    shadowed_by: str


class Dotenv(TypedDict):
    """The keys of the `.env` files."""

    missing: list[str]
    empty: list[str]
    shadowed: list[Shadowed]
    unreadable_lines: list[str]
    set: list[str]
    not_in_example: list[str]
    files: list[str]
    example: str | None
