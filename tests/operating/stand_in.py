"""The `manydoor` command, with a stand-in between each served door and its gateway.

The stand-in has only the members of `Gateway`, and its `app` only those of `Host`. Each result is pickled
and unpickled, as it would be on its way from another process. The file `reached` lists every member that a
door asked for, so that a door cannot hide a miss by catching the error.
"""

import inspect
import pickle
import sys
from pathlib import Path

from manydoor import App, Gateway
from manydoor.doors import Host
from manydoor_cli import main

SERVED_DOORS = ("mcp", "mcp-http", "grpc")


def members_of(protocol):
    return {name for name in vars(protocol) if not name.startswith("_")}


def limited_to(protocol, member):
    """An object whose attributes are `member(name)` for the protocol's names, and nothing else."""

    class StandIn:
        __slots__ = ()

        def __getattr__(self, name):
            with Path("reached").open("a") as reached:
                print(f"{protocol.__name__}.{name}", file=reached)
            if name not in members_of(protocol):
                raise AttributeError(f"{protocol.__name__} has no member {name}")
            return member(name)

    return StandIn()


def copied(value):
    return pickle.loads(pickle.dumps(value))


def stand_in_for(gateway):
    host = limited_to(Host, lambda name: getattr(gateway.app, name))

    async def request(*arguments, **options):
        return copied(await gateway.request(*arguments, **options))

    def member(name):
        if name == "app":
            return host
        if name == "request":
            return request
        real = getattr(gateway, name)
        if inspect.ismethod(real):
            return lambda *arguments, **options: copied(real(*arguments, **options))
        return real

    return limited_to(Gateway, member)


if __name__ == "__main__":
    real_gateway = App.gateway

    def gateway(app, door="python", **options):
        real = real_gateway(app, door, **options)
        return stand_in_for(real) if door in SERVED_DOORS else real

    App.gateway = gateway
    sys.exit(main())
