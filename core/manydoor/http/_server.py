"""Runs an HTTP door on uvicorn, and shuts it down without losing a request."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from manydoor.access import Endpoint, certificate_name
from manydoor.access._sockets import BACKLOG
from manydoor.doors._launch import Launch
from manydoor.http._edge import Edge
from manydoor.http._requests import CERTIFICATE

# Longer than the 60 s of common proxies, so that it is they who close an idle connection.
_KEEP_ALIVE_SECONDS = 75
_LAME_DUCK_SECONDS = 1
_MOST_HEADER_BYTES = 64 * 1024


async def serve_http(edge: Edge, where: Endpoint, launch: Launch) -> None:
    """Listen at `where`, report the door ready, and serve until `launch.stopping` is set.

    Then `/readyz` fails, and the requests in flight are answered before this returns.

    Raises:
        Failure: The address cannot be bound, or the door has settings that it has not read.
    """
    tls = where.ssl_context()
    config = uvicorn.Config(
        edge,
        http=_Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Server(config)
    with where.socket() as bound:
        launch.ready(where.address_of(bound))  # It can fail, so it comes before the server starts.
        serving = asyncio.create_task(server.serve([bound]))
        serving.add_done_callback(lambda _: launch.stopping.set())
        try:
            await launch.stopping.wait()
            edge.begin_draining()
            # In uvicorn's lame-duck period the server still answers, but each reply closes its connection.
            # So a client is not left with a connection that is shut just as it sends a request.
            may_get_requests = server.server_state.connections or launch.options.behind_proxy
            config.timeout_lame_duck = _LAME_DUCK_SECONDS if may_get_requests else 0
            server.should_exit = True
            await serving
        finally:
            serving.cancel()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Capture none: signals belong to the process, which may serve other doors too."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Give a readiness probe time to see the 503, then stop listening before uvicorn drains."""
        await asyncio.sleep(self.config.timeout_lame_duck)
        # Uvicorn accepts until its lame duck ends, and then resets the newest connections. A proxy can
        # safely retry a refused connection, but not a reset one.
        for server in self.servers:
            server.close()
        for listener in sockets or ():
            listener.close()
        await super().shutdown(sockets)


class _Protocol(HttpToolsProtocol):
    """Does what uvicorn leaves out: passes the client's certificate on, and bounds a request's headers."""

    _unparsed_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {CERTIFICATE: certificate_name(transport.get_extra_info("peercert"))}

    def data_received(self, data: bytes) -> None:
        # The parser keeps headers, or a trailer, until they end, and that is before any token is checked.
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > _MOST_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {_MOST_HEADER_BYTES} bytes.")

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed_bytes = 0
        super().on_message_complete()
