"""The `mcp-http` door, and the same as an ASGI app to mount in your own:

site = Starlette(routes=[Mount("/agents", asgi(App()))])  # MCP at /agents/mcp
"""

import asyncio
import contextlib
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from manydoor import App, Gateway, Launch
from manydoor.access import Guard, certificate_name, endpoint
from manydoor_mcp._web import CERTIFICATE, Web

# Longer than the 60 s of common proxies, so that it is they who close an idle connection.
_KEEP_ALIVE = 75
_HEAD_BYTES = 64 * 1024


def asgi(app: App, *, no_auth: bool = False, sessions: bool = False) -> ASGIApp:
    """Serve `app` under `[doors.mcp-http]` and `[access]`. Close `app` when your program ends.

    Args:
        no_auth: Ask for no token, because your own middleware decides who gets this far.
        sessions: Give handshake-era clients a session. Right only if one process serves them all.
    """
    guard = Guard(app, no_auth=no_auth)
    if not no_auth:
        guard.publish_token()
    gateway = app.gateway("mcp-http")
    gateway.policy.exposure = "public"  # Where your server listens is not known here.
    return Web(gateway, guard, sessions=sessions, host="localhost" if no_auth else None)


async def serve(gateway: Gateway, launch: Launch) -> None:
    where, proxied = endpoint(launch, default="127.0.0.1:8000"), launch.options.behind_proxy
    # A page can be tricked into calling loopback under a name of its own, but holds no token for elsewhere.
    check_host = where.local and not where.path and (launch.options.no_auth or not proxied)
    web = Web(
        gateway,
        where.guard,
        sessions=not (proxied or where.shared),
        host=where.address().rpartition(":")[0] if check_host else None,
        behind_proxy=proxied,
    )
    tls = where.ssl_context()
    config = uvicorn.Config(
        web,
        http=_Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=4096,
        timeout_keep_alive=_KEEP_ALIVE,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Server(config)
    with where.socket() as bound:
        serving = asyncio.create_task(server.serve([bound]))
        serving.add_done_callback(lambda _: launch.stopping.set())
        launch.ready(where.address_of(bound))
        try:
            await launch.stopping.wait()
            web.begin_draining()
            # A second in which each reply closes its connection, so that none is shut under a new request.
            config.timeout_lame_duck = int(bool(server.server_state.connections) or proxied)
            server.should_exit = True
            await serving
        finally:
            serving.cancel()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They belong to the process, which may serve other doors too."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.sleep(self.config.timeout_lame_duck)  # For a readiness probe to see the 503.
        # Uvicorn accepts until its lame duck ends, and then resets the newest connections. A proxy can
        # safely retry a refused connection, but not a reset one.
        for server in self.servers:
            server.close()
        for listener in sockets or ():
            listener.close()
        await super().shutdown(sockets)


class _Protocol(HttpToolsProtocol):
    """Does what uvicorn leaves out: passes the client's certificate on, and bounds a request's head."""

    _unparsed = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {CERTIFICATE: certificate_name(transport.get_extra_info("peercert"))}

    def data_received(self, data: bytes) -> None:
        # The parser keeps a head, or a trailer, until it ends, and that is before any token is checked.
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > _HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {_HEAD_BYTES} bytes.")

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed = 0
        super().on_message_complete()
