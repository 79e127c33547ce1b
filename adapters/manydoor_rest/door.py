"""The `rest` door, and the same as an ASGI app to mount in your own.

Example:
    site = Starlette(routes=[Mount("/agents", asgi(App()))])  # Tools at /agents/v1/tools
"""

from starlette.types import ASGIApp

from manydoor import App, Gateway
from manydoor.access import endpoint
from manydoor.doors import Launch
from manydoor.http import Edge, mounted_door, serve_http
from manydoor_rest._routes import Routes


def asgi(app: App, *, no_auth: bool = False) -> ASGIApp:
    """Serve `app` under `[doors.rest]` and `[access]`. Close `app` when your program ends.

    Raises `Failure` if `[access]` is wrong.

    Args:
        app: The app to serve.
        no_auth: Ask for no token, because your own middleware decides who gets this far.
    """
    gateway, guard, own_host = mounted_door(app, "rest", no_auth=no_auth)
    return Edge(Routes(gateway, guard), app.config.access, own_host=own_host)


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve `/v1` and `/openapi.json`. Raises `Failure` if the address is not allowed or not free."""
    where = endpoint(launch, default="127.0.0.1:8080")
    routes = Routes(gateway, where.guard, behind_proxy=launch.options.behind_proxy)
    await serve_http(Edge(routes, gateway.app.config.access, own_host=where.checked_host), where, launch)
