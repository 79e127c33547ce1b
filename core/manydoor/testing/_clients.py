"""One way to speak to every door. A door joins in with a `manydoor.clients` entry point."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Protocol

from manydoor._model.spec import Kind
from manydoor.testing._stage import Stage


class Answer(NamedTuple):
    """A result as a client received it."""

    value: Any
    """What `Reply.value` was on the far side."""
    untrusted: bool = False
    """Whether the result was marked as outside data."""
    redacted: int = 0
    """How many secrets were taken out of it."""
    content: tuple[dict[str, str], ...] = ()
    """The content blocks that came beside `value`."""


class Connection(Protocol):
    """What a `manydoor.clients` entry point, a context manager that takes a `Stage`, yields."""

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """List what the door offers, in the form that `DoorClient.list` describes."""

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, get a prompt, or read the resource whose URI is `name`. Raises `Failure`."""


class DoorClient:
    """What the `door` fixture gives. Calls return the result as JSON data, or raise `Failure`."""

    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        """The name of the door's client, such as `grpc`."""
        self._connection = connection

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """List the tools, resources or prompts on offer. Raises `Failure` if the door refuses.

        Each has its `name` and `description`. A tool also has its `input_schema`, and a resource its `uri`.
        """
        return self._connection.list(kind)

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Like `call`, `read` or `prompt`, but return the whole `Answer`. Raises `Failure`."""
        return self._connection.request(kind, name, arguments)

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a tool, and return its result as JSON data. Raises `Failure`."""
        return self.request("tool", name, arguments or {}).value

    def read(self, uri: str) -> Any:
        """Read a resource, and return it as JSON data. Raises `Failure`."""
        return self.request("resource", uri, {}).value

    def prompt(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Get a prompt, and return its messages as `{"role", "content"}`. Raises `Failure`."""
        return self.request("prompt", name, arguments or {}).value


@contextmanager
def connect(door: str, stage: Stage) -> Iterator[DoorClient]:
    """Open one door of the stage's project, in a real process, with that door's own client.

    Raises:
        KeyError: No `manydoor.clients` entry point is called `door`.
        RuntimeError: The server did not start.
    """
    open_connection = entry_points(group="manydoor.clients")[door].load()
    with open_connection(stage) as connection:
        yield DoorClient(door, connection)
