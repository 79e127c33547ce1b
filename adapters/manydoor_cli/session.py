"""The options that every command takes, and the `Session` that they set up."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

import manydoor
from manydoor import Failure, hosting
from manydoor_cli.console import Console
from manydoor_cli.warm import client

if TYPE_CHECKING:
    from asyncio import Event
    from pathlib import Path

    from manydoor import App, Client, Gateway
    from manydoor.doors import CredentialSource, Host
    from manydoor.hosting import LocalGateway
    from manydoor.http import RemoteGateway
    from manydoor_cli.remote import Server

T = TypeVar("T")

EXIT_WAIT_AFTER_FAILURE = 1
"""Seconds for which the thread of a failed call, or state that did not close, may hold up the exit."""

# Any other command starts a mount only for itself.
_KEEPING_MOUNTS = ("tools", "resources", "prompts", "skills")
# These check or write down what the mounts offer, so a remembered list will not do.
_NEEDING_LIVE_LISTS = ("doctor", "export", "init", "sync")


class Session(Console):
    """One run of the program. Commands get it with `@click.pass_obj`.

    The commands that list and call use only `gateway`, `host` and `run`, so they do not depend on where the
    capabilities run. `app` and `local_gateway` are for the commands that manage this project. Each of these
    opens the project on first use, and raises `Failure` if its config or a hook is wrong. Under `--connect`
    the first three lead to the server, and the last two raise `Failure`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.command: str | None = None
        self.root_of_kept_mounts: Path | None = None
        """The project's folder, if the command has used a mount that outlives it."""
        self.project: str | None = None
        self.load: tuple[str, ...] = ()
        self.url: str | None = None
        self.allow_http = False
        self.yes = False
        self.json_logs = False
        self.exit_wait: float | None = None
        """How long stray threads may hold up the exit; None leaves it to Python."""
        self._app: App | None = None
        self._server: Server | None = None

    @property
    def gateway(self) -> "Gateway | RemoteGateway":
        """The capabilities: the server's, or the project's under the policy `[doors.cli]`."""
        return self.server.gateway(approve_all=self.yes) if self.url else self.local_gateway

    @property
    def host(self) -> "Host | Client":
        """The config, redactor and threads of this process."""
        return self.server.client if self.url else self.app

    def run(self, main: Callable[["Event"], Awaitable[T]]) -> T:
        """Run `main`, which makes calls, and then close the host. Ctrl-C sets the event that it is given.

        Raises:
            Failure: `main` raised it, or plugin state did not close.
        """
        if self.url:
            return self.server.run(main)
        try:
            return self._run_app(main)
        except Failure:
            self.exit_wait = EXIT_WAIT_AFTER_FAILURE
            raise

    @property
    def server(self) -> "Server":
        """The server that `--connect` names.

        Raises:
            Failure: The URL or the token cannot be used, or the options choose a project too.
        """
        if self._server is None:
            from manydoor_cli.remote import Server

            if self.project or self.load:
                message = "--project and --load choose local plugins. Drop them, or drop --connect."
                raise Failure(message, "invalid_argument")
            self._server = Server(str(self.url), allow_http=self.allow_http)
        return self._server

    @property
    def credentials(self) -> "CredentialSource | None":
        """Where the user's own secrets are, for `Channel.credentials`."""
        from manydoor.doors import EnvironmentCredentials

        return self.server.credentials if self.url else EnvironmentCredentials()

    def connect_to(self, url: str) -> None:
        """Use a server in place of the project.

        Raises:
            click.UsageError: The URL is empty, or is among a tool's flags, where a value could pass for it.
        """
        if not url:
            raise click.UsageError("--connect needs a URL.")
        if self._app or self._server:
            raise click.UsageError("Put --connect before the name of the tool or prompt.")
        self.url = url

    def require_project(self) -> None:
        """Say that the command works on this machine's files.

        Raises:
            Failure: `--connect` was given.
        """
        if self.url:
            message = "This command works on a project's own files, so it cannot be used with --connect."
            raise Failure(f"{message} Run it where the server runs.", "invalid_argument")

    @property
    def app(self) -> "App":
        """The project's app."""
        if self._app is None:
            self.require_project()
            _ = self.stdio  # Claimed before a hook or plugin can print.
            self._app = self._open_app()
        return self._app

    def _open_app(self) -> "App":
        config = manydoor.load_config(self.project)
        if self.command == "serve":
            app = manydoor.App(config, load=self.load, cache=True, owns_process=True)
        else:
            keeps_mounts = self.command in _KEEPING_MOUNTS and client.is_allowed()
            folder = client.folder_of(str(config.root)) if keeps_mounts else None
            app = hosting.ShellApp(config, self.load, folder, self.command not in _NEEDING_LIVE_LISTS)
        self._set_up_stderr(app)
        return app

    def _set_up_stderr(self, app: "App") -> None:
        hosting.redact_stderr(app.redactor)
        hosting.configure_logging(as_json=self.json_logs)

    def _run_app(self, main: Callable[["Event"], Awaitable[T]]) -> T:
        return hosting.run(self.app, main)

    @property
    def local_gateway(self) -> "LocalGateway":
        """The plugins of `app`, under the policy `[doors.cli]`."""
        return self.app.gateway("cli", approve_all=self.yes)

    @contextmanager
    def importing_within(self, seconds: float | None) -> Iterator[None]:
        """Give each import in the block at most `seconds`, if that is less than the config's limit.

        Raises:
            Failure: The block raised it. Its code is `timeout` if the time ran out.
        """
        if self.url:
            with self.server.gateway(approve_all=self.yes).waiting_at_most(seconds):
                yield
            return
        loader = self.app.catalog.loader
        limit = loader.seconds
        if seconds is None or limit is None or seconds >= limit:
            yield
            return
        loader.seconds = seconds
        due = time.monotonic() + seconds
        try:
            yield
        except Failure as failure:
            if failure.code == "unavailable" and time.monotonic() >= due:
                raise Failure(failure.message, "timeout") from None
            raise
        finally:
            loader.seconds = limit

    def close_project(self) -> None:
        """Close the project, if it is open, so that its next use reads the options again.

        Raises:
            Failure: Plugin state did not close.
        """
        server, self._server = self._server, None
        if server:
            server.client.close()
        app, self._app = self._app, None
        if app:
            if isinstance(app, hosting.ShellApp) and app.uses_warm_process:
                self.root_of_kept_mounts = app.config.root
            app.close()

    def finish(self, status: int) -> int:
        """Close the project and stdout. Returns `status`, or a failure's if something did not close."""
        try:
            self.close_project()
        except Failure as failure:
            failed = self.fail(failure)
            status = status or failed
        self.close_stdout()
        if self.exit_wait is not None:
            hosting.exit_within(self.exit_wait, status)
        return status


def trace_context() -> dict[str, str]:
    """The trace of the program that ran us, which OpenTelemetry passes in the environment."""
    names = ("TRACEPARENT", "TRACESTATE", "BAGGAGE")
    return {name.lower(): os.environ[name] for name in names if name in os.environ}


class Command(click.Command):
    """A command that takes the common options too, so that they work wherever they are written."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params += _common_options(hidden=self.name != "manydoor")


class Group(Command, click.Group):
    """A group that takes the common options, as do the commands that are declared on it."""

    command_class = Command


def _common_options(hidden: bool) -> list[click.Parameter]:
    def option(*flags: str, **settings: Any) -> click.Option:
        return click.Option(flags, callback=_store_in_session, expose_value=False, hidden=hidden, **settings)

    return [
        option("--project", type=click.Path(file_okay=False), metavar="DIR", help="The project's folder."),
        option(
            "--load",
            type=click.Path(exists=True, dir_okay=False),
            multiple=True,
            metavar="FILE.py",
            help="Add the plugins of a file. Repeatable.",
        ),
        option(
            "--format",
            type=click.Choice(["text", "json"], case_sensitive=False),
            help="With json, stdout is exactly one JSON document.",
        ),
        option("--connect", metavar="URL", help="Use the REST door at this URL, with MANYDOOR_TOKEN."),
        option(
            "--allow-http", is_flag=True, help="Let --connect send the token over a network in the clear."
        ),
        option("--yes", "-y", is_flag=True, help="Approve destructive tools."),
    ]


def _store_in_session(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    session: Session = ctx.obj
    if param.name == "connect" and value is not None:  # An empty $URL must not make the command a local one.
        session.connect_to(value)
    if not value:
        return  # Absent here, though it may have been given earlier on the line.
    match param.name:
        case "project":
            session.project = value
        case "load":
            session.load += value
        case "format":
            session.json = value == "json"
        case "allow_http":
            session.allow_http = True
        case "yes":
            session.yes = True
