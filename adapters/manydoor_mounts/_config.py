"""The `[mounts.NAME]` tables. Every command imports this module, so it imports little."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manydoor import Config, Failure
from manydoor.toolkit import read_table


class Mount(NamedTuple):
    """`[mounts.NAME]`: an MCP server that is offered as a plugin."""

    command: Sequence[str] = ()
    """The program and arguments that start a stdio server."""
    url: str | None = None
    """The address of an HTTP server."""
    openapi: str | None = None
    """The path or URL of an OpenAPI document. `url` is then the address of that API."""
    env: Mapping[str, str] = {}
    """Variables for the command, beside a minimal environment."""
    headers: Mapping[str, str] = {}
    """Headers for the URL."""
    start_seconds: float = 30
    """How long the server may take to start."""
    shared: bool = False
    """One session for all callers. By default each caller has its own."""
    max_sessions: int = 32
    """How many callers may have a session at once."""
    idle_seconds: float = 1800
    """How long a caller's session lasts with no call."""


def read_mount(config: Config, name: str) -> Mount:
    """Read and check the table `[mounts.NAME]`.

    Raises:
        Failure: With `invalid_argument` and the file's name, if the table is wrong.
    """
    mount = read_table(Mount, config.mounts[name], config, "mounts", name)
    for key in ("max_sessions", "idle_seconds", "start_seconds"):
        # `not value > 0` refuses TOML's `nan` too.
        if not getattr(mount, key) > 0:
            raise Failure(f"{config.file}: mounts.{name}.{key} must be above 0.", "invalid_argument")
    return mount
