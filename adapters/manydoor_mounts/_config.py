"""The `[mounts.NAME]` tables. Every command imports this module, so it imports little."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from manydoor import Config, Failure
from manydoor.toolkit import expand_variables, read_table
from manydoor_mounts._credentials import faults_in_credentials
from manydoor_mounts._names import room_after

_TOOL_NAME = r"[A-Za-z0-9_-]+"
_WILDCARD = r"[*?[]"
_ONLY_FOR_APIS = ("security", "servers", "multi_segment", "redirect_hosts")
_NOT_FOR_APIS = ("command", "env", "cwd", "oauth")


class ToolChanges(NamedTuple):
    """`[mounts.NAME.tools.TOOL]`: changes to the tools whose names on the server match `TOOL`."""

    name: str | None = None
    """Another name, which follows the mount's prefix."""
    title: str | None = None
    """A name for people to read."""
    description: str | None = None
    """Stands in for the server's description."""
    read_only: bool | None = None
    """Whether it changes nothing."""
    destructive: bool | None = None
    """Whether it runs only after approval."""
    idempotent: bool | None = None
    """Whether repeating it is harmless."""
    open_world: bool | None = None
    """Whether it reaches outside systems."""
    privileged: bool | None = None
    """Whether a network door serves it only if its `allow` names the mount."""
    timeout: float | None = None
    """How many seconds it may run."""
    tags: Sequence[str] = ()
    """Labels to add, which a rule matches as `tag:NAME`."""


class OAuth(NamedTuple):
    """`[mounts.NAME.oauth]`: what `manydoor mounts login` cannot learn from the server."""

    client_id: str | None = None
    """A client that you have registered with `issuer`. By default Manydoor registers one."""
    client_secret: str | None = None
    """That client's secret, if it has one."""
    issuer: str | None = None
    """The identity provider. By default the one that the server names."""
    redirect_uri: str | None = None
    """A loopback address with a port. It needs `issuer`."""
    scopes: Sequence[str] | None = None
    """The scopes to ask for. By default those that the server suggests."""
    parameters: Mapping[str, str] = {}
    """Further parameters of the sign-in page's address, such as `audience`."""
    assume_pkce: bool = False
    """Sign in though the provider does not say that it supports PKCE."""


class Mount(NamedTuple):
    """`[mounts.NAME]`: an MCP server, or an API with an OpenAPI document, that is offered as a plugin."""

    command: Sequence[str] = ()
    """The program and arguments that start a stdio server."""
    url: str | None = None
    """The address of an HTTP server."""
    openapi: str | None = None
    """The path or URL of an OpenAPI document. `url` is then the address of that API."""
    env: Mapping[str, str] = {}
    """Variables for the command, beside a minimal environment."""
    cwd: str | None = None
    """The folder in which the command runs. By default the project's."""
    headers: Mapping[str, str] = {}
    """Headers for the URL."""
    credentials: Mapping[str, str] = {}
    """Headers, or a command's variables, that hold the caller's own credential, as `Bearer {X-Api-Key}`."""
    oauth: OAuth = OAuth()
    """How to sign in to the URL."""
    timeout: float | None = None
    """How many seconds a call may take. By default `limits.timeout`."""
    include: Sequence[str] | None = None
    """Patterns of the tools to offer, by their names on the server. By default all."""
    exclude: Sequence[str] = ()
    """Patterns of the tools to leave out, even if `include` matches them."""
    tags: Sequence[str] = ()
    """Labels for all that the mount offers, which a rule matches as `tag:NAME`."""
    tools: Mapping[str, ToolChanges] = {}
    """Changes to its tools, by name or pattern."""
    start_seconds: float = 30
    """How long the server may take to start."""
    shared: bool = False
    """One session for all callers. By default each caller has its own."""
    max_sessions: int = 32
    """How many callers may have a session at once."""
    idle_seconds: float = 1800
    """How long a caller's session lasts with no call."""
    security: Mapping[str, str] = {}
    """For `openapi`: the secret of each security scheme, by its name in the document."""
    servers: Mapping[str, str] = {}
    """For `openapi`: the address to use for each further server that the document's operations name."""
    multi_segment: Sequence[str] = ()
    """For `openapi`: the path parameters whose values may hold a slash."""
    redirect_hosts: Sequence[str] = ()
    """For `openapi`: patterns of other hosts to which a redirect is followed, without credentials."""


def read_mount(config: Config, name: str) -> Mount:
    """Read and check the table `[mounts.NAME]`.

    Raises:
        Failure: With `invalid_argument` and the file's name, if the table is wrong.
    """
    mount = read_table(Mount, config.mounts[name], config, "mounts", name)
    if fault := next(_faults(name, mount), None):
        raise Failure(f"{config.file}: mounts.{name}.{fault}", "invalid_argument")
    return mount


def folder_of(mount: Mount, root: Path) -> Path:
    """Where the mount's command runs. Raises `Failure` if `cwd` needs a variable that is not set."""
    cwd: str = expand_variables(mount.cwd or "")
    return root / os.path.expanduser(cwd)


def is_pattern(key: str) -> bool:
    """Whether a key of `tools` may match more than one name."""
    return re.search(_WILDCARD, key) is not None


def _faults(name: str, mount: Mount) -> Iterator[str]:
    """Yield what the types cannot rule out. Each sentence starts with its key."""
    for key in ("max_sessions", "idle_seconds", "start_seconds", "timeout"):
        if not _is_positive(getattr(mount, key)):
            yield f"{key} must be above 0."
    if mount.credentials and mount.shared:
        yield "shared cannot go with `credentials`, since a session carries one caller's credential."
    for key in _NOT_FOR_APIS if mount.openapi is not None else _ONLY_FOR_APIS:
        if getattr(mount, key) != getattr(Mount(), key):
            yield f"{key} cannot go with `openapi`." if key in _NOT_FOR_APIS else f"{key} needs `openapi`."
    yield from faults_in_credentials(mount.credentials)
    if mount.oauth.client_secret and not mount.oauth.client_id:
        yield "oauth.client_secret needs `client_id`."
    if mount.oauth.redirect_uri and not (mount.oauth.issuer or mount.oauth.client_id):
        yield "oauth.redirect_uri needs `issuer`."
    new_names = [changes.name for changes in mount.tools.values()]
    for tool, changes in mount.tools.items():
        if not _is_positive(changes.timeout):
            yield f"tools.{tool}.timeout must be above 0."
        if changes.read_only and changes.destructive:
            yield f"tools.{tool} cannot be both read_only and destructive."
        if changes.name is None:
            continue
        if is_pattern(tool):
            yield f"tools.{tool} is a pattern, so it cannot have a `name`."
        if not re.fullmatch(_TOOL_NAME, changes.name) or len(changes.name) > room_after(name):
            yield f"tools.{tool}.name must be 1 to {room_after(name)} letters, digits, '_' or '-'."
        if new_names.count(changes.name) > 1:
            yield f"tools.{tool}.name is also the name of another tool."


def _is_positive(number: float | None) -> bool:
    return number is None or number > 0  # TOML's `nan` is not.
