"""Who may connect: one implementation for every network door.

A door asks for its endpoint, binds it, and shows each request's credentials to the guard:

    async def serve(gateway: Gateway, launch: Launch) -> None:
        where = endpoint(launch, default="127.0.0.1:9000")  # Raises Failure if the address is not allowed.
        bound = where.socket()
        server = await asyncio.start_server(handle, sock=bound, ssl=where.ssl_context())
        launch.ready(where.address_of(bound))

    async def handle(...):
        try:
            caller = await where.guard.admit(authorization, certificate_name)
        except Failure as failure:  # `Unauthenticated`, `RateLimited`, or the provider's keys cannot be had.
            return refuse(status_of(failure))
        reply = await gateway.request("tool", name, arguments, Channel(caller))

A library that binds for itself, as grpcio does, must share the port if and only if `where.shared`, and
bind inside `binding`:

    with where.binding():
        port = server.add_insecure_port(where.address())  # With `where.tls`, a secure port.
    launch.ready(where.address(port))

Always call `admit`: on a Unix socket or under `--no-auth` it asks for nothing, but still limits the rate.
Leave health checks outside it. A door that is mounted in another program has no `Launch`, and makes its
own `Guard(app)`.
"""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    from manydoor.access._endpoint import endpoint as endpoint
    from manydoor.access._endpoint import Endpoint as Endpoint
    from manydoor.access._descriptors import Descriptors as Descriptors
    from manydoor.access._guard import Guard as Guard
    from manydoor.access._credentials import RequestCredentials as RequestCredentials
    from manydoor._model.errors import Unauthenticated as Unauthenticated
    from manydoor._model.errors import InsufficientScope as InsufficientScope
    from manydoor._model.errors import RateLimited as RateLimited
    from manydoor.access._address import is_loopback as is_loopback
    from manydoor.access._tls import Tls as Tls
    from manydoor.access._tls import certificate_name as certificate_name

export_lazily(__name__)
