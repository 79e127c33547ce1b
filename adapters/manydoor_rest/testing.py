"""The `rest` client of `manydoor.testing`, which is `manydoor.connect`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import manydoor
from manydoor.doors import Kind
from manydoor.testing import Answer, Stage


class Connection:
    """Speaks to a REST door through a `manydoor.Client`."""

    def __init__(self, client: manydoor.Client) -> None:
        self._client = client

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """The specs of one kind, as JSON. Raises `Failure` if the server refuses."""
        return [{"description": ""} | spec.to_json() for spec in self._client.gateway().specs(kind)]

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, read a resource or get a prompt. Raises `Failure` if that fails."""
        reply = self._client.wait(self._client.gateway().request(kind, name, arguments))
        return Answer(reply.value, reply.untrusted, reply.redacted, reply.content)


@contextmanager
def connect(stage: Stage) -> Iterator[Connection]:
    """Serve the stage's project on a free port for the block, and yield a client. Fails as `stage.serve`."""
    with (
        stage.serve("rest=127.0.0.1:0") as server,
        manydoor.connect(server.addresses["rest"], token=server.token) as client,
    ):
        yield Connection(client)
