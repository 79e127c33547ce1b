"""What some work was doing at one moment, in terms of the project's lines."""

from typing import Any, Literal, NamedTuple

Activity = Literal["computing", "waiting", "awaiting"]

#: The `event` of a stack that is in a watch's own code.
WATCHING = "watching"


class Stack(NamedTuple):
    """What some work was doing at one moment."""

    activity: Activity
    #: The project's lines, innermost first.
    places: tuple[str, ...] = ()
    function: str = ""
    beneath: str = ""
    event: str = ""
    thread: str = ""
    blocks_loop: bool = False
    #: Whether a module was being imported, or a framework was starting.
    startup: bool = False
    #: Whether an ORM was at work beneath the project's line.
    in_orm: bool = False
    #: The `Stack` of other work that held the event loop meanwhile. That name in quotes would be compiled.
    blocked_by: Any = None

    def shortened(self, places: int) -> "Stack":
        """Return a less exact stack, which more samples have in common."""
        function = self.function if places else ""
        return self._replace(places=self.places[:places], function=function, beneath="", blocked_by=None)

    def described(self) -> dict[str, Any]:
        """Return the stack as JSON data, without its empty fields."""
        described = {name: value for name, value in self._asdict().items() if value}
        described["places"] = list(self.places)
        if self.blocked_by:
            described["blocked_by"] = self.blocked_by.described()
        return described
