"""Runs an HTTP door on uvicorn, and shuts it down without losing a request."""

import asyncio
import contextlib
from collections.abc import Iterator
from functools import partial

import uvicorn

from manydoor.access import Endpoint
from manydoor.doors._launch import Launch
from manydoor.http._connection import MOST_HEADER_BYTES, Connection
from manydoor.http._edge import Edge
from manydoor.http._listener import Listener

# Longer than the 60 s of common proxies, so that it is they who close an idle connection.
_KEEP_ALIVE_SECONDS = 75
_LAME_DUCK_SECONDS = 1


async def serve_http(edge: Edge, where: Endpoint, launch: Launch) -> None:
    """Listen at `where`, report the door ready, and serve until `launch.stopping` is set.

    Then `/readyz` fails, and the requests in flight are answered before this returns.

    Raises:
        Failure: The address cannot be bound, or the door has settings that it has not read.
    """
    edge.is_stalled = launch.is_stalled
    config = uvicorn.Config(
        edge,
        http=Connection,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
    )
    server = _Server(config)
    make_connection = partial(Connection, config, server.server_state)
    listener = Listener(where, make_connection, launch.gateway.app.config.limits.silence_seconds)
    with where.socket() as bound:
        launch.ready(where.address_of(bound))  # It can fail, so it comes before the server starts.
        serving = asyncio.create_task(server.serve(sockets=[]))  # It keeps the date, and drains.
        accepting = asyncio.create_task(listener.accept(bound))
        tasks = [serving, accepting, asyncio.create_task(listener.close_silent())]
        for task in tasks:
            task.add_done_callback(lambda _: launch.stopping.set())
        try:
            await launch.stopping.wait()
            edge.begin_draining()
            if listener.has_clients or launch.options.behind_proxy:
                await asyncio.sleep(_LAME_DUCK_SECONDS)  # For a readiness probe to see the 503.

            # A proxy can safely retry a refused connection, but not one that is reset as the port closes.
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.accept_waiting(bound)
            bound.close()

            # Each reply closes its connection by now. This wait is for a client that is about to send a
            # request, and would otherwise find its connection shut.
            if listener.has_clients:
                await asyncio.sleep(_LAME_DUCK_SECONDS)
            server.should_exit = True
            await serving
        finally:
            for task in tasks:
                task.cancel()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Capture none: signals belong to the process, which may serve other doors too."""
        yield
