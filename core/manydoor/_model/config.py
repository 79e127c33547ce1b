"""The tables of `manydoor.toml`, or of `[tool.manydoor]` in `pyproject.toml`.

Every command reads them, even those that never import pydantic, so they are named tuples.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._redaction import Rules

VERSION = 1


class DoorConfig(NamedTuple):
    """`[doors.NAME]`: what one door may offer and run."""

    allow: Sequence[str] = ("*",)
    """Patterns of what the door may use: of names, or `tag:NAME`."""
    deny: Sequence[str] = ()
    """Patterns of what it may not use, whatever `allow` says."""
    read_only: bool = False
    """Offer only the tools that are marked `read_only`."""
    approve: Sequence[str] = ()
    """Patterns of destructive tools that run without asking."""
    ignore_unknown_arguments: bool = False
    """Drop arguments that a tool does not have, for clients that add their own."""
    settings: Mapping[str, Any] = {}
    """The door's own settings. The built-in doors have none."""
    reply_bytes: int | None = None
    """The reply budget, at least 1,000. Past it, a caller gets the start, the size and a way to read on."""
    search: bool = False
    """List `tools_search` and the tools that call what it finds, in place of every tool. MCP only."""
    always_list: Sequence[str] = ()
    """Patterns of tools that stay in the list with `search`."""


class Limits(NamedTuple):
    """`[limits]`: the bounds on size, time and concurrency, which hold on every door."""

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
    """At shutdown, the remaining calls are cancelled once none has ended for this long."""
    timeout: float | None = None
    """Seconds for a call whose function sets no `timeout`."""
    close_seconds: float = 30
    """How long each piece of plugin state may take to close."""
    import_seconds: float = 20
    """How long a plugin may take to import."""
    bytes_in_flight: int = 64 * 1024 * 1024
    """The size of all the large requests and replies that a process holds at once."""
    silence_seconds: float = 10
    """How long a client may stall while it sends a request or reads a reply."""
    containers: int = 1_000_000
    """The lists and objects in a request. An object that becomes a model counts as two or more."""


class TasksConfig(NamedTuple):
    """`[tasks]`: where tasks are kept, and how many there may be."""

    url: str | None = None
    """A `redis://`, `postgresql://` or `sqlite:///` store that machines share. By default, `.manydoor/`."""
    name: str = "manydoor"
    """Tells this project's tasks from those of others in the same store."""
    concurrency: int = 32
    """The tasks that one worker runs at once."""
    queue_size: int = 10_000
    """The tasks that may be unfinished at once."""
    store_bytes: int = 1024 * 1024 * 1024
    """The size of all stored arguments and results. A task counts as 16 KiB or more."""
    keep_hours: float = 24
    """How long a finished task is kept, and how long a task waits for an answer."""
    lease_seconds: float = 30
    """How long a worker of a shared store may be silent before it counts as dead."""


class Token(NamedTuple):
    """`[access.tokens.NAME]`: a bearer token, whose holder is the caller `NAME`."""

    env: str | None = None
    """The variable that holds the token."""
    sha256: str | None = None
    """The token's SHA-256 digest in hex, in place of `env`."""
    allow: Sequence[str] | None = None
    """Patterns that narrow each door's rules."""
    scopes: Sequence[str] | None = None
    """Its holder's scopes. With them, `[[access.rules]]` applies to it as to a JWT."""


class Jwt(NamedTuple):
    """`[access.jwt]`: the identity provider whose tokens are accepted."""

    issuer: str
    """The `iss` that tokens must have."""
    audience: str
    """The `aud` that tokens must have."""
    jwks: str
    """The URL or file of the provider's keys."""
    allow: Sequence[str] | None = None
    """Patterns that narrow each door's rules."""
    scopes_supported: Sequence[str] | None = None
    """The scopes that a client is told to ask for as it signs in. By default, all that the rules name."""
    scope_prefix: str = ""
    """What a client must put before a scope when it asks for one, such as Entra's `api://APP/`."""


class Rule(NamedTuple):
    """`[[access.rules]]`: what a scope or a claim grants. A JWT that meets no rule may use nothing."""

    allow: Sequence[str]
    """Patterns of what the rule grants, within each door's own rules."""
    scope: str | None = None
    """A scope that the caller must have, or several with spaces between."""
    claim: Mapping[str, Any] | None = None
    """Claims that the caller must have, as in `{ groups = "support" }`. A list means any of its values."""


class Access(NamedTuple):
    """`[access]`: who may connect to a network door."""

    tls_cert: str | None = None
    """The server's certificate, in PEM."""
    tls_key: str | None = None
    """The certificate's private key, in PEM."""
    client_ca: str | None = None
    """Requires client certificates that this authority signed."""
    tokens: Mapping[str, Token] = {}
    """The bearer tokens, by their callers' names."""
    jwt: Jwt | None = None
    """The identity provider, if there is one."""
    calls_per_minute: int | None = None
    """The rate limit of each caller."""
    hosts: Sequence[str] = ()
    """`Host` names that the HTTP doors accept beside loopback."""
    origins: Sequence[str] = ()
    """Web origins that the HTTP doors accept beside loopback."""
    rules: Sequence[Rule] = ()
    """What each scope and claim grants. They apply to JWTs, and to named tokens that have `scopes`."""
    identify_by: str | Sequence[str] = ()
    """The headers of credentials whose values tell apart the callers who share a token or have none."""
    allow_without_token: Sequence[str] = ()
    """What anybody who sends a header of `identify_by` may use with no token, if it takes that header."""


class Config(NamedTuple):
    """A project's config, as `load_config` reads it. `Config(root)` has every default."""

    root: Path
    """The project's folder, where relative paths start."""
    file: Path | None = None
    """The file that was read, if there is one."""
    version: int = VERSION
    """The version of this format."""
    load: Sequence[str] = ()
    """Python files that hold the project's own plugins."""
    skills: Sequence[str] = ()
    """The project's own skills, or folders of them."""
    command: str | None = None
    """How agents are told to run manydoor."""
    audit: str | None = None
    """The audit log's file. Each call gets a JSON line as it ends, and one that writes also as it starts."""
    plugins: Mapping[str, Mapping[str, Any]] = {}
    """Each `[plugins.NAME]` as it is written."""
    doors: Mapping[str, DoorConfig] = {}
    """The policy of each door that has a table."""
    mounts: Mapping[str, Mapping[str, Any]] = {}
    """Each `[mounts.NAME]` as it is written. The package that mounts servers checks it."""
    limits: Limits = Limits()
    """The bounds on size, time and concurrency."""
    redaction: Rules = Rules()
    """What counts as a secret, beside the built-in rules."""
    access: Access = Access()
    """Who may connect to a network door."""
    tasks: TasksConfig = TasksConfig()
    """Where tasks are kept, and how many there may be."""

    def enables(self, name: str) -> bool:
        """Whether the plugin or hook `name` is turned on."""
        return bool(self.plugins.get(name, {}).get("enabled", True))

    def pattern_lists(self) -> dict[str, Sequence[str]]:
        """Each list of patterns that name capabilities, by its place in the file."""
        access = self.access
        lists = {
            f"[doors.{door}] {key}": getattr(rules, key)
            for door, rules in self.doors.items()
            for key in ("allow", "deny", "approve", "always_list")
        }
        lists["[access] allow_without_token"] = access.allow_without_token
        lists["[access.jwt] allow"] = access.jwt.allow if access.jwt else None
        lists["[[access.rules]] allow"] = [pattern for rule in access.rules for pattern in rule.allow]
        for name, token in access.tokens.items():
            lists[f"[access.tokens.{name}] allow"] = token.allow
        for key in ("known_only", "reveal", "accept"):
            lists[f"[redaction] {key}"] = getattr(self.redaction, key)
        return {place: patterns for place, patterns in lists.items() if patterns}


class Switches(NamedTuple):
    """The keys of `[plugins.NAME]` that are not that plugin's settings."""

    enabled: bool = True
    """Whether the plugin, or the hook of that name, is used."""
    isolate: bool = False
    """Run its functions in worker processes."""
