"""One way to speak to every door. A door joins in with a `manydoor.clients` entry point."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Protocol

from manydoor._model.spec import Kind
from manydoor.testing._stage import Stage


class Answer(NamedTuple):
    value: Any
    """What `Reply.value` was on the far side."""
    untrusted: bool = False
    redacted: int = 0
    content: tuple[dict[str, str], ...] = ()
    """The content blocks that came beside `value`."""


class Connection(Protocol):
    """What a `manydoor.clients` entry point, a context manager that takes a `Stage`, yields."""

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """Each with its `name` and `description`; a tool with `input_schema`, a resource with `uri`."""

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, get a prompt, or read the resource whose URI is `name`. Raises `Failure`."""


class DoorClient:
    """What the `door` fixture gives. Calls return the result as JSON data, or raise `Failure`."""

    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        self._connection = connection

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        return self._connection.list(kind)

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Like the three below, but with the answer's marks."""
        return self._connection.request(kind, name, arguments)

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        return self.request("tool", name, arguments or {}).value

    def read(self, uri: str) -> Any:
        return self.request("resource", uri, {}).value

    def prompt(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        return self.request("prompt", name, arguments or {}).value


@contextmanager
def connect(door: str, stage: Stage) -> Iterator[DoorClient]:
    """Open one door of the stage's project, in a real process, with that door's own client."""
    with entry_points(group="manydoor.clients")[door].load()(stage) as connection:
        yield DoorClient(door, connection)
