"""What a door needs when it is mounted in another program's ASGI app, and so has no `Launch`."""

from manydoor._app import App
from manydoor._gateway import Gateway
from manydoor.access import Guard


def mounted_door(app: App, door: str, *, no_auth: bool = False) -> tuple[Gateway, Guard, str | None]:
    """Return the door's gateway, its guard, and the `own_host` for its `Edge`.

    Raises `Failure` if `[access]` is wrong.

    Args:
        app: The app to serve.
        door: The door's name, whose policy is `[doors.NAME]`.
        no_auth: Ask for no token. The Host header is then checked, since a web page needs none either.
    """
    guard = Guard(app, no_auth=no_auth)
    if not no_auth:
        guard.publish_token()
    gateway = app.gateway(door)
    gateway.expose("public")  # Where the program listens is not known here.
    return gateway, guard, "localhost" if no_auth else None
