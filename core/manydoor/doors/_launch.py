"""The `Door` protocol, and the `Launch` that a door is given."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from manydoor._gateway import Gateway
from manydoor._model.config import DoorConfig
from manydoor._model.errors import Failure
from manydoor.doors._stdio import Stdio

Settings = TypeVar("Settings")


class Options(NamedTuple):
    """How the operator asked for the doors to be served."""

    no_auth: bool = False
    """Ask for no token, which is allowed on loopback only."""
    behind_proxy: bool = False
    """A proxy provides TLS, and callers may come from anywhere."""
    reload: bool = False
    """Reload the plugins when their files are edited."""
    worker: int | None = None
    """Set under `--workers`. Worker 0 claims the ports, and later ones join it there."""
    token: str | None = None
    """The token that the workers' supervisor made."""
    counts: int | None = None
    """The descriptor of the memory in which the workers count calls for the rate limit."""


class Launch:
    """What a door is told when it starts: its address, its settings, and when to stop. `serve` makes it."""

    def __init__(
        self,
        gateway: Gateway,
        address: str | None,
        options: Options,
        stdio: Stdio | None,
        stopping: asyncio.Event,
        shared: dict[str, Any],
        drain: Callable[[], Awaitable[None]],
        is_stalled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.gateway = gateway
        """The gateway that the door was given."""
        self.address = address
        """What followed `DOOR=` on the command line."""
        self.options = options
        """The other options of the command line."""
        self.stdio = stdio
        """The real standard input and output, if the process has claimed them."""
        self.stopping = stopping
        """Set when the door should stop accepting, answer what it has accepted, and return."""
        self.shared = shared
        """What the doors of one `serve` have in common."""
        self.started: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        """Done once the door has called `ready`."""
        self.is_stalled = is_stalled
        """Says, without blocking, whether a plugin's import has held up the lists for several seconds."""
        self._drain = drain
        self._has_read_settings = False

    def settings(self, model: type[Settings]) -> Settings:
        """Fill a pydantic model or a dataclass from `[doors.NAME.settings]`, with each `${VAR}` expanded.

        Call it before `ready`.

        Raises:
            Failure: The table does not fit. The message names the file, and the key or the variable.
        """
        from manydoor._catalog.settings import read_settings

        self._has_read_settings = True
        table_name = f"doors.{self.gateway.door}.settings"
        app = self.gateway.app
        settings: Settings = read_settings(
            model, self._settings_table(), app.config, table_name, redactor=app.redactor
        )
        return settings

    def ready(self, address: str | None = None) -> None:
        """Say that the door is open, with its real address if it has one.

        Raises:
            Failure: The config has settings for this door, and the door has not read them.
        """
        if self._settings_table() and not self._has_read_settings:
            # `serve` puts the door's name in front of this.
            message = f"it takes no settings. Remove [doors.{self.gateway.door}.settings]."
            raise Failure(message, "invalid_argument")
        self.started.set_result(address)

    async def drain(self) -> None:
        """Wait for the calls in flight. After a grace period in which none ends, the rest get `cancelled`."""
        await self._drain()

    def _settings_table(self) -> Mapping[str, Any]:
        return self.gateway.app.config.doors.get(self.gateway.door, DoorConfig()).settings


class Door(Protocol):
    """An async function, named by a `manydoor.doors` entry point."""

    async def __call__(self, gateway: Gateway, launch: Launch, /) -> None:
        """Open a transport, call `launch.ready`, and translate requests until `launch.stopping` is set.

        Raise `Failure` if the door cannot start. When one door returns, all stop.
        """
