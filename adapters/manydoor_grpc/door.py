"""The door `grpc`."""

import os
from importlib.util import find_spec

from manydoor import Failure, Gateway
from manydoor.doors import Launch

_FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve until `launch.stopping` is set.

    Raises:
        Failure: The address is unsafe or cannot be bound, or grpcio is not installed.
    """
    if not find_spec("grpc"):
        advice = "Install grpcio, grpcio-health-checking and grpcio-reflection."
        raise Failure(f"The gRPC door needs grpcio, which has no wheel for Windows on Arm. {advice}")
    # gRPC's fork handlers log, and at times abort the child, when a tool forks. It reads this as it starts.
    if _FORK_SUPPORT not in os.environ:
        os.environ[_FORK_SUPPORT] = "0"
        launch.started.add_done_callback(lambda _: os.environ.pop(_FORK_SUPPORT, None))
    from manydoor_grpc import _server

    await _server.serve(gateway, launch)
