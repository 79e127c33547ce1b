"""What one `--watch` stands for, once it has been found in the source."""

from typing import NamedTuple


class Target(NamedTuple):
    """A line or a function to watch."""

    #: The watch as it was typed.
    watch: str
    #: From the project's root if the file is the project's, and else absolute.
    file: str
    #: For a library's file, its path from the folder that it is installed in.
    library_file: str
    line: int
    source: str
    #: The `co_qualname` of the function to watch, or "" to watch the line.
    function: str
    #: The first and last line of the statement that the line is part of.
    statement: tuple[int, int]
    #: Whether that is a `with`, to which Python comes back at the end of the block.
    is_with: bool
    #: The variables that the statement reads, the line's own first.
    uses: list[str]
    #: The attributes and keys that the code around it mentions, nearest first.
    mentions: list[str]

    @property
    def place(self) -> str:
        """The `file:line` to show."""
        return f"{self.library_file or self.file}:{self.line}"
