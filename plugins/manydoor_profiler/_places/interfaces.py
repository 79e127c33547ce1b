"""What this package needs of the recording, which lies above it."""

from types import FrameType
from typing import Any, NamedTuple, Protocol


class Part(NamedTuple):
    """Something that the project declared and a library acts on."""

    place: str
    #: Such as "BookSerializer.author".
    name: str
    #: A whole view or model explains work only where nothing nearer does.
    is_last_resort: bool = False
    is_template: bool = False


class Sites(Protocol):
    """Tells a project's code from its libraries."""

    #: Has the frame of each template's render that is in progress.
    renders: dict[FrameType, Any]

    def app_file(self, filename: str) -> str:
        """Return the path from the project root, or "" for a file that is not the app's."""

    def part(self, frame: FrameType, called: FrameType | None) -> Part | None:
        """Return the part that a library's frame works for, if any."""

    def through(self, innermost: FrameType | None) -> str | None:
        """Return the name of the nearest part in a stack, if it is near."""


class Recording(Protocol):
    """What is gathered for one profile."""

    state: dict[Any, Any]
    parts: dict[str, dict[str, Any]]
    changed: bool

    @property
    def sites(self) -> Sites:
        """The project's files."""

    def database_error(self, error: BaseException) -> str:
        """Describe a driver's error, and hide its values."""
