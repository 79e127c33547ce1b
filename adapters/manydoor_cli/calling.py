"""The commands that list capabilities or reach one, shared by tools, resources and prompts."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

import manydoor
from manydoor import Failure, Spec, hosting
from manydoor.doors import Kind
from manydoor_cli.flags import flags_of, merge_flags, split_flags
from manydoor_cli.session import Command, Session, trace_context
from manydoor_cli.text import details, summary

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SESSION_OPTIONS = ("--load", "--project", "--format")

output_option = click.option(
    "--output", "-o", type=click.Path(dir_okay=False, allow_dash=True), help="Write the result to a file."
)
timeout_option = click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Give up after this long."
)


def list_specs(session: Session, kind: Kind, choose: Callable[[list[Spec]], list[Spec]] = list) -> None:
    """Print the capabilities of one kind that `choose` picks."""
    plugins = session.gateway.plugins()
    session.warn_of_problems(plugins)
    chosen = choose([spec for info in plugins for spec in info.specs if spec.kind == kind])
    data = {f"{kind}s": [spec.to_json() for spec in chosen]} if session.json else None
    session.emit(data, map(summary, chosen) if chosen else f"No {kind}s.")


def request(
    session: Session, kind: Kind, name: str, arguments: Any, output: str | None, timeout: float | None
) -> None:
    """Make one call, close the app, and show the reply.

    Raises:
        Failure: The call failed, its result was not written, or plugin state did not close.
    """
    from manydoor_cli.replies import choose_output, show
    from manydoor_cli.terminal import Terminal

    gateway, terminal = session.gateway, Terminal(session)
    destination = choose_output(session, output)
    reply = None

    async def call(stopping: object) -> None:
        nonlocal reply
        try:
            reply = await gateway.request(kind, name, arguments, terminal.channel(timeout))
        finally:
            terminal.end_progress()

    try:
        hosting.run(session.app, call)
    except Failure:
        session.exit_wait = 1
        raise
    finally:
        if reply:  # The call ran, even if state then failed to close.
            show(session, reply, destination)


def complete_names(kind: Kind) -> Any:
    """A click callback that completes names, or URIs for resources."""

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        names = (spec.uri or spec.name for spec in _specs_to_complete(ctx.obj, kind))
        return [name for name in names if name.startswith(start)]

    return complete


def _specs_to_complete(session: Session, kind: Kind) -> list[Spec]:
    try:
        return session.gateway.specs(kind)
    except Failure:
        return []
    finally:
        sys.stdout = io.TextIOWrapper(session.stdio.output)  # Click prints the completions there.


class Invocation(Command):
    """`NAME [--param VALUE]...`, whose flags come from the schema of the tool or prompt."""

    allow_interspersed_args = False

    def __init__(self, name: str, kind: Kind, help: str) -> None:
        super().__init__(name, help=help, options_metavar="")
        self.kind: Kind = kind
        self.params += [
            click.Option(
                ["--json", "source"], metavar="OBJECT|-", help="The arguments as JSON; - reads stdin."
            ),
            click.Argument(["name"], shell_complete=complete_names(kind)),
            click.Argument(
                ["words"], nargs=-1, metavar="[--param VALUE]...", shell_complete=self._complete_word
            ),
        ]
        timeout_option(output_option(self))

    def invoke(self, ctx: click.Context) -> None:
        """Show the help of NAME, or call it."""
        session: Session = ctx.obj
        name, words = ctx.params["name"], ctx.params["words"]
        own_flags = {
            flag: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for flag in option.opts
        }
        as_json = session.json
        with self._recording_mistakes(ctx):
            spec = self._find(ctx, name, words)
        session.json = as_json  # A --format after NAME may turn out to be the tool's.
        with self._recording_mistakes(ctx):
            given, own_words = split_flags(words, spec.input_schema, own_flags)
        if "--help" in own_words:
            usage = f"Usage: {ctx.command_path} {name} [--param VALUE]... [--json OBJECT|-] [--output FILE]"
            session.write("\n".join([usage, *details(spec)]))
            return
        later_options = {
            key: value for key, value in self._parse(ctx, own_words).items() if value is not None
        }
        options = ctx.params | later_options
        with self._recording_mistakes(ctx):
            arguments = merge_flags(given, _read_json(session, options["source"]))
        request(session, self.kind, name, arguments, options["output"], options["timeout"])

    @contextlib.contextmanager
    def _recording_mistakes(self, ctx: click.Context) -> Iterator[None]:
        """Audit and trace a call that fails before it is made, as the call path would. Help is no call."""
        session: Session = ctx.obj
        try:
            yield
        except Failure as failure:
            if "--help" not in ctx.params["words"]:
                channel = manydoor.Channel(trace=trace_context())
                session.gateway.record_refusal(self.kind, ctx.params["name"], failure, channel)
            raise

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        flags = [CompletionItem(flag) for flag in self._flags(ctx) if flag.startswith(incomplete)]
        return flags + super().shell_complete(ctx, incomplete)

    def _find(self, ctx: click.Context, name: str, words: tuple[str, ...]) -> Spec:
        """Find the spec, minding a --load or --project after NAME unless the tool has such a parameter."""
        session: Session = ctx.obj
        if words == ("--help",) and (remembered := session.gateway.listed_spec(self.kind, name)):
            return remembered
        spec = refusal = None
        try:
            spec = session.gateway.spec(self.kind, name)
        except Failure as failure:
            refusal = failure
        before = session.project, session.load
        parameters = spec.input_schema.get("properties", ()) if spec else ()
        for position, word in enumerate(words):
            flag, equals, _ = word.partition("=")
            if flag in _SESSION_OPTIONS and flag.removeprefix("--") not in parameters:
                option_words = [word] if equals else list(words[position : position + 2])
                with contextlib.suppress(click.UsageError):  # It may be the tool's, or is refused later.
                    self._parse(ctx, option_words)
        if before != (session.project, session.load):
            session.close_project()
            return session.gateway.spec(self.kind, name)
        if refusal:
            raise refusal
        assert spec
        return spec

    def _parse(self, ctx: click.Context, own_words: list[str]) -> dict[str, Any]:
        return (
            self.make_context(ctx.info_name, [*own_words, ctx.params["name"]], ctx.parent).params
            if own_words
            else {}
        )

    def _flags(self, ctx: click.Context) -> dict[str, Any]:
        specs = [spec for spec in _specs_to_complete(ctx.obj, self.kind) if spec.name == ctx.params["name"]]
        return {flag: member for spec in specs for flag, member, _ in flags_of(spec.input_schema)}

    def _complete_word(self, ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        flags, words = self._flags(ctx), ctx.params["words"] or [""]
        choices = flags.get(words[-1].replace("_", "-"), {}).get("enum", () if words[-1] in flags else flags)
        return [str(choice) for choice in choices if str(choice).startswith(start)]


def _read_json(session: Session, source: str | None) -> dict[str, Any]:
    if source is None:
        return {}
    limits = session.app.config.limits
    text = session.stdio.input.read(limits.message_bytes + 1) if source == "-" else source
    if not isinstance(arguments := manydoor.parse_json(text, limits), dict):
        raise Failure("--json takes an object, as in '{\"limit\": 5}'.", "invalid_argument")
    return arguments
