"""What the code for one library's values needs of the description that it adds to."""

from typing import Protocol


class Output(Protocol):
    """A description that is being written."""

    @property
    def is_full(self) -> bool:
        """Whether the room is used up."""

    def add(self, text: str) -> None:
        """Add text that holds none of the app's strings."""

    def add_text(self, value: str | bytes) -> None:
        """Add a string of the app's."""

    def add_value(self, name: str, value: object) -> None:
        """Add any value, unless the name that it goes by says that it is a secret."""
