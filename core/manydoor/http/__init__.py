"""What every HTTP door shares: Host and Origin checks, CORS, health, admission and draining.

A door brings an ASGI app for its own paths, and puts it behind an `Edge`:

    async def serve(gateway, launch):
        where = endpoint(launch, default="127.0.0.1:8080")
        edge = Edge(my_routes, gateway.app.config.access, own_host=where.checked_host)
        await serve_http(edge, where, launch)

Inside its app, `admit` says who made a request, `read_body` reads it within the size limit, and
`status_of` and `refusal_headers` turn a failure into a response. `OAuthDiscovery` tells a client where to get
a token, and `credentials_of` gives `Channel.credentials`.
With `admit` and `read_body`, large requests and results count against `limits.bytes_in_flight`.
`WhileConnected` cancels a call whose client has left, and `mounted_door` is for a door in another ASGI app.
"""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    from manydoor.http._departure import WhileConnected as WhileConnected
    from manydoor.http._discovery import OAuthDiscovery as OAuthDiscovery
    from manydoor.http._edge import Edge as Edge
    from manydoor.http._mounting import mounted_door as mounted_door
    from manydoor.http._remote import RemoteGateway as RemoteGateway
    from manydoor.http._requests import BodyTooLarge as BodyTooLarge
    from manydoor.http._requests import admit as admit
    from manydoor.http._requests import credentials_of as credentials_of
    from manydoor.http._requests import headers_of as headers_of
    from manydoor.http._requests import read_body as read_body
    from manydoor.http._requests import refusal_headers as refusal_headers
    from manydoor.http._requests import route_of as route_of
    from manydoor.http._server import serve_http as serve_http

export_lazily(__name__)
