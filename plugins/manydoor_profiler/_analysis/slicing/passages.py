"""The project's code as a graph of lines, in which each line points to those that it depends on."""

from typing import Literal

Kind = Literal["function", "class", "statement", "template"]


class Line:
    """A line of a passage."""

    def __init__(self, passage: "Passage", number: int, text: str) -> None:
        self.passage = passage
        self.number = number
        self.place = f"{passage.file}:{number}"
        #: Its redacted source.
        self.text = text
        self.has_run = True
        #: Whether it lies far into a branch that was not taken.
        self.is_aside = False
        #: The docstring or the comment that describes it, which is searched though it may not be shown.
        self.description = ""
        #: What the recording shows about it.
        self.remark = ""
        #: The functions, classes, constants and fields that it names.
        self.uses: set[str] = set()
        #: Those that it defines, or gives a value.
        self.defines: set[str] = set()
        #: How many conditions, sums, filters and conversions it holds.
        self.operations = 0
        #: The lines without which it cannot be read: the rest of its statement, and the condition round it.
        self.context: list[Line] = []
        #: How much of its suspicion passes to each other line, between 0 and 1.
        self.links: dict[Line, float] = {}

    def link(self, other: "Line", strength: float) -> None:
        """Note that another line may have a part in what this one shows."""
        if other is not self and strength > self.links.get(other, 0):
            self.links[other] = strength


class Passage:
    """A function or a script, a template, or a class or another statement that ran before the work.

    Args:
        file: Its path in the project.
        kind: A script counts as a function.
        prior: How likely code of its sort is to be a cause, between 0 and 1.
        owner: The class whose method it is.
    """

    def __init__(self, file: str, kind: Kind, prior: float = 1, owner: str = "") -> None:
        self.file = file
        self.kind = kind
        self.prior = prior
        self.owner = owner
        self.lines: dict[int, Line] = {}
        #: The line that bears its name. A script or a template has none.
        self.head: Line | None = None
        #: The lines that use a parameter, and so depend on the function's callers.
        self.parameter_users: list[Line] = []

    def add(self, number: int, text: str) -> Line:
        """Add a line, unless it is there already, and return it."""
        return self.lines.setdefault(number, Line(self, number, text))
