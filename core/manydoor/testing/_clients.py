"""One way to speak to every door. A door joins in with a `manydoor.clients` entry point."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Protocol, runtime_checkable
from unittest import SkipTest

from manydoor._model.form import ANSWER, Form
from manydoor._model.spec import Kind
from manydoor.testing._stage import Stage

_POLL_SECONDS = 0.02
_SECONDS_TO_ASK = 60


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


@runtime_checkable
class LongWork(Protocol):
    """What a `Connection` adds if its door carries streams and tasks. Each method raises `Failure`."""

    def stream(self, name: str, arguments: Mapping[str, Any], on_item: Callable[[Any], None]) -> None:
        """Call a tool, and pass on each of its items as it comes."""

    def submit(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Begin a task, and return its id."""

    def task(self, id: str) -> tuple[bool, Sequence[Form]]:
        """Whether a task has finished, and what it asks."""

    def result(self, id: str) -> Answer:
        """Wait for a task's result."""

    def answer(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """Fill in one of a task's forms, or decline it."""

    def cancel(self, id: str) -> None:
        """Cancel a task."""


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

    def stream(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        on_item: Callable[[Any], object] = lambda item: None,
    ) -> Sequence[Any]:
        """Call a generator as a stream, and return its items. Raises `Failure`.

        `on_item` gets each as it comes, also those before a failure.
        """
        items = []

        def take(item: Any) -> None:
            items.append(item)
            on_item(item)

        self._long_work.stream(name, arguments or {}, take)
        return items

    def submit(self, name: str, arguments: Mapping[str, Any] | None = None) -> str:
        """Begin a task, and return its id. Raises `Failure`. Under pytest, a door with no tasks skips."""
        return self._long_work.submit(name, arguments or {})

    def result(self, task_id: str) -> Any:
        """Wait for a task, and return or raise as `call` would have."""
        return self._long_work.result(task_id).value

    def question(self, task_id: str) -> Form:
        """Wait until a task asks something, and return its oldest open form.

        Raises:
            AssertionError: It finished first, or asked nothing for a minute.
        """
        give_up_at = time.monotonic() + _SECONDS_TO_ASK
        while True:
            is_finished, forms = self._long_work.task(task_id)
            if forms:
                return forms[0]
            if is_finished or time.monotonic() > give_up_at:
                raise AssertionError(f"The task {task_id} asks nothing.")
            time.sleep(_POLL_SECONDS)

    def answer(self, task_id: str, value: Any) -> None:
        """Answer a task's next `question`: with its one value, a dict of its fields, or None to decline."""
        form = self.question(task_id)
        self._long_work.answer(task_id, form.key, fields_of(form, value))

    def cancel(self, task_id: str) -> None:
        """Cancel a task. Raises `Failure`."""
        self._long_work.cancel(task_id)

    @property
    def _long_work(self) -> LongWork:
        if not isinstance(self._connection, LongWork):
            raise SkipTest(f"The client {self.name} has no streams or tasks.")
        return self._connection


def fields_of(form: Form, value: Any) -> Mapping[str, Any] | None:
    """The fields that answer `form` with `value`."""
    has_one_value = list(form.schema.get("properties", ())) == [ANSWER]
    return {ANSWER: value} if has_one_value and value is not None else value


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
