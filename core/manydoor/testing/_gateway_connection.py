"""A test client's connection to a gateway, whether that is in this process or forwards to a server."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from manydoor._model.channel import Channel
from manydoor._model.form import Form
from manydoor._model.iterating import items
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind
from manydoor.testing._clients import Answer


class GatewayConnection:
    """A `Connection` with `LongWork`. Each method raises `Failure` as the gateway does.

    Args:
        host: An `App` or a `Client`.
        gateway: One of its gateways.
        make_channel: Gives the channel of each call.
    """

    def __init__(self, host: Any, gateway: Any, make_channel: Callable[[], Channel] = Channel) -> None:
        self._wait = host.wait
        self._gateway = gateway
        self._make_channel = make_channel

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, read a resource or get a prompt."""
        return _answer_in(self._wait(self._gateway.request(kind, name, arguments, self._make_channel())))

    def stream(self, name: str, arguments: Mapping[str, Any], on_item: Callable[[Any], None]) -> None:
        """Call a tool, and pass on each of its items as it comes."""

        def request(channel: Channel) -> Any:
            return self._gateway.request(
                "tool", name, arguments, self._make_channel()._replace(items=channel.items)
            )

        with closing(items(request, self._wait)) as arriving:
            for item in arriving:
                on_item(item)

    def submit(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Begin a task, and return its id."""
        channel = self._make_channel()._replace(detach=True)
        return str(self._wait(self._gateway.request("tool", name, arguments, channel)).task.id)

    def task(self, id: str) -> tuple[bool, Sequence[Form]]:
        """Whether a task has finished, and what it asks."""
        task = self._gateway.tasks.get(id, self._make_channel().caller)
        return task.is_finished, task.questions

    def result(self, id: str) -> Answer:
        """Wait for a task's result."""
        return _answer_in(self._wait(self._gateway.tasks.wait(id, self._make_channel())))

    def answer(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """Fill in one of a task's forms, or decline it."""
        self._gateway.tasks.answer(id, fields, self._make_channel().caller, key)

    def cancel(self, id: str) -> None:
        """Cancel a task."""
        self._gateway.tasks.cancel(id, self._make_channel().caller)

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """The specs of one kind, as JSON. A broken plugin has none."""
        return [{"description": ""} | spec.to_json() for spec in self._gateway.specs(kind)]


def _answer_in(reply: Reply) -> Answer:
    return Answer(reply.value, reply.untrusted, reply.redacted, reply.content)
