"""What every command shares: the common options, the app, and the way out to stdout."""

import contextlib
import json
import os
import stat
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

import manydoor
from manydoor import Failure, hosting
from manydoor.doors import STATUS, PluginInfo, printable

if TYPE_CHECKING:
    from manydoor import App
    from manydoor.doors import Stdio
    from manydoor.hosting import LocalGateway

_STDERR = 2


class Session:
    """Commands get it with `@click.pass_obj`."""

    def __init__(self) -> None:
        self.project: str | None = None
        self.load: tuple[str, ...] = ()
        self.json = False
        self.yes = False
        self.json_logs = False
        self.exit_wait: float | None = None
        """How long stray threads may hold up the exit; None leaves it to Python."""
        self._stdio: Stdio | None = None
        self._app: App | None = None
        self._has_written = False

    @property
    def stdio(self) -> "Stdio":
        """The real standard input and output. From its first use, what plugins print goes to stderr."""
        if self._stdio is None:
            self._stdio = hosting.claim_stdio()
        return self._stdio

    @property
    def app(self) -> "App":
        """The project's app, made on first use. Raises `Failure` if the config or a hook is wrong."""
        if self._app is None:
            _ = self.stdio  # Claimed before a hook or plugin can print.
            self._app = manydoor.App(self.project, load=self.load, cache=True)
            hosting.redact_stderr(self._app.redactor)
            hosting.configure_logging(as_json=self.json_logs)
        return self._app

    def close_app(self) -> None:
        """Close the app, if there is one. The next use of `app` reads the options again."""
        app, self._app = self._app, None
        if app:
            app.close()

    @property
    def gateway(self) -> "LocalGateway":
        """The app under the policy `[doors.cli]`."""
        return self.app.gateway("cli", approve_all=self.yes)

    def emit(self, data: Any, text: str | Iterable[str]) -> None:
        """Print a command's one result: `data` under `--format json`, else `text`, or its lines."""
        if self.json:
            self.write(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
        else:
            self.write(text if isinstance(text, str) else "\n".join(text))

    def write(self, text: str) -> None:
        """Print text, with control characters spelled out, and end its last line."""
        if text:
            self.write_bytes(printable(text).removesuffix("\n").encode() + b"\n")

    def write_bytes(self, data: bytes) -> None:
        """Write to stdout exactly these bytes."""
        self.stdio.output.write(data)
        self.stdio.output.flush()
        self._has_written = True

    def stdout_is_redirected(self) -> bool:
        """Whether stdout is kept apart from what a reader sees: it is no terminal, and not also stderr."""
        output = self.stdio.output
        return not output.isatty() and not os.path.sameopenfile(output.fileno(), _STDERR)

    def stdout_is_a_file(self) -> bool:
        """Whether stdout is redirected to a regular file. A pipe may still lead to a terminal."""
        return self.stdout_is_redirected() and stat.S_ISREG(os.fstat(self.stdio.output.fileno()).st_mode)

    def note(self, message: str) -> None:
        """Print a line on stderr, with control characters spelled out."""
        print(printable(message), file=sys.stderr)

    def warn(self, message: str) -> None:
        """Print a warning on stderr."""
        self.note(f"warning: {message}")

    def warn_of_problems(self, plugins: Iterable[PluginInfo]) -> None:
        """Warn of each plugin or capability that did not load."""
        for problem in (problem for info in plugins for problem in info.problems):
            self.warn(problem)

    def fail(self, failure: Failure) -> int:
        """Report a failure, and return its exit status. It goes to stderr if stdout has its document."""
        if self.json and not self._has_written:
            with contextlib.suppress(OSError):  # Stdout itself may be what failed.
                self.emit(error_json(failure), "")
                return STATUS[failure.code].exit
        self.note(f"error ({failure.code}): {failure.message}")
        return STATUS[failure.code].exit

    def finish(self, status: int) -> int:
        """Close the app and stdout. Returns `status`, or a failure's if something did not close."""
        try:
            self.close_app()
        except Failure as failure:
            failed = self.fail(failure)
            status = status or failed
        if self._stdio:
            with contextlib.suppress(OSError):  # The reader, such as `head`, may have left.
                self.stdio.output.close()
        if self.exit_wait is not None:
            hosting.exit_within(self.exit_wait, status)
        return status


def trace_context() -> dict[str, str]:
    """The trace of the program that ran us, which OpenTelemetry passes in the environment."""
    names = ("TRACEPARENT", "TRACESTATE", "BAGGAGE")
    return {name.lower(): os.environ[name] for name in names if name in os.environ}


def error_json(failure: Failure) -> dict[str, Any]:
    """A failure as `--format json` shows it."""
    return {"error": {"code": failure.code, "message": failure.message}}


def _keep(attribute: str, convert: Callable[[Session, Any], Any] = lambda _, value: value) -> Any:
    def callback(ctx: click.Context, param: click.Parameter, value: Any) -> None:
        if value:
            setattr(ctx.obj, attribute, convert(ctx.obj, value))

    return {"callback": callback, "expose_value": False}


def _common_options(hidden: bool) -> list[click.Parameter]:
    folder, file = click.Path(file_okay=False), click.Path(exists=True, dir_okay=False)
    options = [
        click.Option(
            ["--project"], type=folder, metavar="DIR", help="The project's folder.", **_keep("project")
        ),
        click.Option(
            ["--load"],
            type=file,
            multiple=True,
            metavar="FILE.py",
            help="Add the plugins of a file. Repeatable.",
            **_keep("load", lambda session, files: session.load + files),
        ),
        click.Option(
            ["--format"],
            type=click.Choice(["text", "json"], case_sensitive=False),
            help="With json, stdout is exactly one JSON document.",
            **_keep("json", lambda _, name: name == "json"),
        ),
        click.Option(["--yes", "-y"], is_flag=True, help="Approve destructive tools.", **_keep("yes")),
    ]
    for option in options:
        option.hidden = hidden
    return list(options)


class Command(click.Command):
    """A command that takes the common options too, so that they work wherever they are written."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params += _common_options(hidden=self.name != "manydoor")


class Group(Command, click.Group):
    command_class = Command
