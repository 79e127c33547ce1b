"""`manydoor.toml`, or `[tool.manydoor]` in `pyproject.toml`.

Every command reads it, even those that never import pydantic, so the tables are named tuples.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from manydoor._model.errors import Failure, dotted, suggest
from manydoor._model.variables import secrets_in
from manydoor._redaction import Rules

VERSION = 1


class DoorConfig(NamedTuple):
    allow: Sequence[str] = ("*",)
    """Name patterns that the door may use."""
    deny: Sequence[str] = ()
    """Name patterns that it may not use, whatever `allow` says."""
    read_only: bool = False
    """Offer only the tools that are marked `read_only`."""
    approve: Sequence[str] = ()
    """Name patterns of destructive tools that run without asking."""
    ignore_unknown_arguments: bool = False
    """Drop arguments that a tool does not have, for clients that add their own."""
    settings: Mapping[str, Any] = {}
    """The door's own settings. The doors in the box have none."""


class Limits(NamedTuple):
    message_bytes: int = 16 * 1024 * 1024
    """The size of a request or a result."""
    depth: int = 100
    """How deep arguments or a result may nest. The JSON parser itself stops near 200."""
    calls: int = 4096
    """Calls in flight, running or waiting."""
    threads: int = 128
    """Sync functions that run at once."""
    processes: int = 4
    """Worker processes of each isolated plugin."""
    queue_seconds: float = 30
    """How long a call waits for a thread or a worker."""
    grace_seconds: float = 3
    """How long shutdown waits with no call ending."""
    timeout: float | None = None
    """Seconds for a call whose function sets no `timeout`."""
    close_seconds: float = 30
    """How long each piece of plugin state may take to close."""


class Mount(NamedTuple):
    """`[mounts.NAME]`: an MCP server that is offered as a plugin."""

    command: Sequence[str] = ()
    """Starts a stdio server."""
    url: str | None = None
    """The address of an HTTP server."""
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


class Token(NamedTuple):
    env: str | None = None
    """The variable that holds the token."""
    sha256: str | None = None
    """Or the token's digest, in hex."""
    allow: Sequence[str] | None = None
    """Name patterns that narrow each door's rules."""


class Jwt(NamedTuple):
    issuer: str
    """The `iss` that tokens must have."""
    audience: str
    """The `aud` that tokens must have."""
    jwks: str
    """The URL or file of the provider's keys."""
    allow: Sequence[str] | None = None
    """Name patterns that narrow each door's rules."""


class Access(NamedTuple):
    tls_cert: str | None = None
    """The server's certificate, in PEM."""
    tls_key: str | None = None
    """Its key."""
    client_ca: str | None = None
    """Requires client certificates that this authority signed."""
    tokens: Mapping[str, Token] = {}
    jwt: Jwt | None = None
    calls_per_minute: int | None = None
    """The rate limit of each caller."""
    hosts: Sequence[str] = ()
    """`Host` names that `mcp-http` accepts beside loopback."""
    origins: Sequence[str] = ()
    """Web origins that `mcp-http` accepts beside loopback."""


class Config(NamedTuple):
    root: Path
    file: Path | None = None
    version: int = VERSION
    """The version of this format."""
    load: Sequence[str] = ()
    """Python files that hold the project's own plugins."""
    skills: Sequence[str] = ()
    """The project's own skills, or folders of them."""
    command: str | None = None
    """How agents are told to run manydoor."""
    audit: str | None = None
    """The file that gets a JSON line for each call."""
    plugins: Mapping[str, Mapping[str, Any]] = {}
    doors: Mapping[str, DoorConfig] = {}
    mounts: Mapping[str, Mount] = {}
    limits: Limits = Limits()
    redaction: Rules = Rules()
    access: Access = Access()

    def enables(self, name: str) -> bool:
        """Whether the plugin or hook `name` is turned on."""
        return bool(self.plugins.get(name, {}).get("enabled", True))


class Switches(NamedTuple):
    """The keys of `[plugins.NAME]` that are not that plugin's settings."""

    enabled: bool = True
    """Whether the plugin, or the hook of that name, is used."""
    isolate: bool = False
    """Run its functions in worker processes."""


def load_config(start: str | Path | None = None) -> Config:
    """Find the project's config from `start` upward. Raises `Failure` naming the file if it is wrong.

    With no config, the root is `start` if given, else the nearest folder with `pyproject.toml` or `.git`.
    """
    here = Path(start or ".").resolve()
    if not here.is_dir():
        raise Failure(f"The project folder {here} does not exist.", "invalid_argument")
    folders = (here, *here.parents)
    for file in (folder / name for folder in folders for name in ("manydoor.toml", "pyproject.toml")):
        try:
            if (table := _table(file)) is not None:
                return _config(table, file)
        except (ValueError, OSError) as error:
            raise Failure(f"{file}: {error}", "invalid_argument") from None
    marked = (one for one in folders if (one / "pyproject.toml").exists() or (one / ".git").exists())
    return Config(here if start else next(marked, here))


def _table(file: Path) -> Any:
    if not file.is_file():
        return None
    own, raw = file.name == "manydoor.toml", file.read_bytes()
    if not own and b"manydoor" not in raw:
        return None
    import tomllib

    table = tomllib.loads(raw.decode("utf-8-sig"))
    return table if own else table.get("tool", {}).get("manydoor")


def _config(table: Any, file: Path) -> Config:
    if isinstance(table, dict) and isinstance(table.get("version"), int) and table["version"] != VERSION:
        raise ValueError(f"this release reads version {VERSION}, not {table['version']}. Upgrade manydoor.")
    config: Config = _record(Config, table, (), root=file.parent, file=file)
    for name, settings in config.plugins.items():
        _record(
            Switches, {key: settings[key] for key in Switches._fields if key in settings}, ("plugins", name)
        )
    for name, limit in config.limits._asdict().items():
        if limit is not None and not limit > 0:
            raise ValueError(f"limits.{name} must be above 0.")
    for name, mount in config.mounts.items():
        for key in ("max_sessions", "idle_seconds"):
            if not getattr(mount, key) > 0:
                raise ValueError(f"mounts.{name}.{key} must be above 0.")
    # Among the rules, the secrets of plugins' settings reach every redactor that is made from this config.
    rules = config.redaction
    if secrets := secrets_in(list(config.plugins.values()), rules):
        return config._replace(redaction=rules._replace(values=(*rules.values, *secrets)))
    return config


def _record(record: Any, table: Any, path: tuple[object, ...], **given: Any) -> Any:
    hints = {key: hint for key, hint in get_type_hints(record).items() if key not in given}
    for key, value in _convert(Mapping[str, Any], table, path).items():
        if key not in hints:
            mend = suggest(key, hints) or f" Valid keys: {', '.join(hints)}."
            raise ValueError(f"unknown key {dotted((*path, key))}.{mend}")
        given[key] = _convert(hints[key], value, (*path, key))
    for key in hints.keys() - given.keys() - record._field_defaults.keys():
        raise ValueError(f"{dotted((*path, key))} is required.")
    return record(**given)


def _convert(hint: Any, value: Any, path: tuple[object, ...]) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _convert(arguments[0], value, path)
    if hasattr(hint, "_fields"):
        return _record(hint, value, path)
    if origin is Mapping and isinstance(value, dict):
        return {key: _convert(arguments[1], item, (*path, key)) for key, item in value.items()}
    if origin in (Sequence, tuple) and isinstance(value, list):
        return tuple(_convert(arguments[0], item, (*path, at)) for at, item in enumerate(value))
    if hint is Any or type(value) is hint or (hint is float and type(value) is int):
        return value
    words = {Mapping: "a table", str: "text", bool: "true or false", int: "a whole number", float: "a number"}
    raise ValueError(f"{dotted(path) or 'tool.manydoor'} must be {words.get(origin or hint, 'a list')}.")
