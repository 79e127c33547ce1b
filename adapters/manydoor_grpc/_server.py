"""Binds the port, serves, and shuts down without losing a call."""

import asyncio
import math
from contextlib import suppress

import grpc

from manydoor import Gateway
from manydoor.access import Endpoint, endpoint
from manydoor.doors import LARGE_BYTES, Launch, Limits
from manydoor_grpc._calls import Admission
from manydoor_grpc._health import Health
from manydoor_grpc._intake import Intake
from manydoor_grpc._outflow import Outflow
from manydoor_grpc._router import Router
from manydoor_grpc._silence import TICK_SECONDS

_DEFAULT_ADDRESS = "127.0.0.1:50051"
# Room for a request's framing, so that one just past the limit gets the core's own refusal.
_FRAMING_BYTES = 64 * 1024
_UNLIMITED = 2**31 - 1  # The largest number that gRPC's options take.
_LAME_DUCK_SECONDS = 1


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve until `launch.stopping` is set. Raises `Failure` if the address is unsafe or cannot be bound."""
    where = endpoint(launch, default=_DEFAULT_ADDRESS)
    limits = gateway.app.config.limits
    intake = Intake(gateway.app.budget)
    outflow = Outflow(gateway.app)
    admission = Admission(where, intake, outflow)
    router = Router(gateway, admission)
    health = Health(gateway)
    server = grpc.aio.server(handlers=[router, await health.handler()], options=_options(where, limits))
    port = _bind(server, where)
    await server.start()

    def forget_tools() -> None:
        router.forget()
        health.refresh()

    async def keep_watch() -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            intake.tick()
            health.intake.tick()
            await outflow.tick(port)
            where.descriptors.check()  # gRPC refuses the connections past its bound in silence.

    unsubscribe = gateway.app.on_change(forget_tools)
    watching = asyncio.create_task(keep_watch())
    try:
        launch.ready(where.address(port))
        await launch.stopping.wait()
        await health.begin_draining()
        await _finish_calls(server, admission, launch, limits)
    finally:
        unsubscribe()
        watching.cancel()
        await server.stop(None)


def _options(where: Endpoint, limits: Limits) -> list[tuple[str, int]]:
    silence_ms = math.ceil(min(limits.silence_seconds * 1000, _UNLIMITED // 2))
    return [
        ("grpc.so_reuseport", int(where.shared)),
        ("grpc.enable_channelz", 0),  # It would keep figures on each call that nobody can ask for.
        ("grpc.max_receive_message_length", min(limits.message_bytes + _FRAMING_BYTES, _UNLIMITED)),
        # gRPC cancels calls that wait for 30 s, or past 1,000. The core's queue refuses them with a reason.
        ("grpc.server_max_unrequested_time_in_server", _UNLIMITED),
        ("grpc.server.max_pending_requests", _UNLIMITED),
        ("grpc.server.max_pending_requests_hard_limit", _UNLIMITED),
        # A request that is not being read gets a small window. Left to itself, gRPC widens that to megabytes.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", LARGE_BYTES),
        ("grpc.max_allowed_incoming_connections", where.descriptors.most_connections),
        # A client must finish its handshakes and then answer pings, which it cannot do in mid-frame.
        ("grpc.server_handshake_timeout_ms", silence_ms),
        ("grpc.http2.settings_timeout", silence_ms),
        ("grpc.keepalive_time_ms", silence_ms),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.ping_timeout_ms", 2 * silence_ms),
        # Its own pings may come at any rate. By default, the third within five minutes ends its calls.
        ("grpc.http2.max_ping_strikes", 0),
    ]


def _bind(server: grpc.aio.Server, where: Endpoint) -> int:
    tls = where.tls
    with where.binding():
        if not tls:
            return server.add_insecure_port(where.address())
        key_and_certificate = tls.read(tls.key), tls.read(tls.cert)
        authority = tls.read(tls.client_ca) if tls.client_ca else None
        credentials = grpc.ssl_server_credentials(
            [key_and_certificate], authority, require_client_auth=bool(authority)
        )
        return server.add_secure_port(where.address(), credentials)


async def _finish_calls(
    server: grpc.aio.Server, admission: Admission, launch: Launch, limits: Limits
) -> None:
    """Stop taking calls, and wait for those that have arrived."""
    # A closing server answers no health check, so a busy one goes on serving for a moment first.
    with suppress(TimeoutError):
        await asyncio.wait_for(launch.drain(), _LAME_DUCK_SECONDS)
    # gRPC cancels a call that is in transit as the server closes. A client that awaits a reply sends no
    # further call, so the server closes while replies are held back.
    async with admission.paused():
        closing = asyncio.create_task(server.stop(grace=_UNLIMITED))
    # Once for the held calls to start, and once for the last replies to leave. Each wait has a limit, since
    # a health watch may never end.
    for _ in range(2):
        await launch.drain()
        await asyncio.wait([closing], timeout=limits.grace_seconds / 2)
