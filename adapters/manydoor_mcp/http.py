"""The `mcp-http` door, and the same as an ASGI app to mount in your own.

site = Starlette(routes=[Mount("/agents", asgi(App()))])  # MCP at /agents/mcp
"""

from starlette.types import ASGIApp

from manydoor import App, Gateway
from manydoor.access import endpoint
from manydoor.doors import Launch
from manydoor.http import mounted_door, serve_http
from manydoor_mcp._web import Routes


def asgi(app: App, *, no_auth: bool = False, sessions: bool = False) -> ASGIApp:
    """Serve `app` under `[doors.mcp-http]` and `[access]`. Close `app` when your program ends.

    Raises `Failure` if `[access]` is wrong.

    Args:
        app: The app to serve.
        no_auth: Ask for no token, because your own middleware decides who gets this far.
        sessions: Give handshake-era clients a session. Right only if one process serves them all.
    """
    gateway, guard, own_host = mounted_door(app, "mcp-http", no_auth=no_auth)
    return Routes(gateway, guard, sessions=sessions).behind_edge(own_host)


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve MCP's Streamable HTTP at `/mcp`. Raises `Failure` if the address is not allowed or not free."""
    listener = endpoint(launch, default="127.0.0.1:8000")
    behind_proxy = launch.options.behind_proxy
    # A session lives in one process, and the next request may reach another worker or replica.
    sessions = not (behind_proxy or listener.shared)
    routes = Routes(gateway, listener.guard, sessions=sessions, behind_proxy=behind_proxy)
    await serve_http(routes.behind_edge(listener.checked_host), listener, launch)
