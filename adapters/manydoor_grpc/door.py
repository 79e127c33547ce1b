"""The door `grpc`."""

import os

from manydoor import Gateway
from manydoor.doors import Launch

_FORKS = "GRPC_ENABLE_FORK_SUPPORT"


async def serve(gateway: Gateway, launch: Launch) -> None:
    # gRPC's fork handlers log, and at times abort the child, when a tool forks. It reads this as it starts.
    if _FORKS not in os.environ:
        os.environ[_FORKS] = "0"
        launch.started.add_done_callback(lambda _: os.environ.pop(_FORKS, None))
    from manydoor_grpc import _server

    await _server.serve(gateway, launch)
