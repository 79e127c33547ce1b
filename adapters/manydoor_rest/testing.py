"""The `rest` client of `manydoor.testing`, which is `manydoor.connect`."""

from collections.abc import Iterator
from contextlib import contextmanager

import manydoor
from manydoor.testing import GatewayConnection, Stage


@contextmanager
def connect(stage: Stage) -> Iterator[GatewayConnection]:
    """Serve the stage's project on a free port for the block, and yield a client. Fails as `stage.serve`."""
    with (
        stage.serve("rest=127.0.0.1:0") as server,
        manydoor.connect(
            server.addresses["rest"], token=server.token, credentials=stage.credentials
        ) as client,
    ):
        yield GatewayConnection(client, client.gateway())
