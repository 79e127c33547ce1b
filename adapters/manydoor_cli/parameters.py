"""The parameters of the commands that reach one capability.

A listing imports this module too, so the code that calls and completes is imported only when it runs.
"""

from typing import TYPE_CHECKING, Any

import click

from manydoor.doors import Kind
from manydoor_cli.session import Command

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

output_option = click.option(
    "--output", "-o", type=click.Path(dir_okay=False, allow_dash=True), help="Write the result to a file."
)
timeout_option = click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Give up after this long."
)


def name_completer(kind: Kind) -> Any:
    """A click callback that completes names, or URIs for resources."""

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        from manydoor_cli.completion import complete_name

        return complete_name(ctx.obj, kind, start)

    return complete


class CallCommand(Command):
    """`NAME [--param VALUE]...`, whose flags come from the schema of the tool or prompt."""

    allow_interspersed_args = False  # Click leaves all the words after NAME to us.

    def __init__(self, name: str, kind: Kind, help: str) -> None:
        super().__init__(name, help=help, options_metavar="")
        self.kind: Kind = kind
        self.params += [
            click.Option(
                ["--json", "source"], metavar="OBJECT|-", help="The arguments as JSON; - reads stdin."
            ),
            click.Argument(["name"], shell_complete=name_completer(kind)),
            click.Argument(
                ["words"],
                nargs=-1,
                metavar="[--param VALUE]... [--param@ FILE]...",
                shell_complete=self._complete_word,
            ),
        ]
        if kind == "tool":
            self.params += [
                click.Option(["--stream"], is_flag=True, default=None, help="Print each item as it comes."),
                click.Option(
                    ["--detach"], is_flag=True, default=None, help="Begin a task, and print its id."
                ),
            ]
        output_option(self)
        timeout_option(self)

    def invoke(self, ctx: click.Context) -> None:
        """Show the help of NAME, or call it. Fails as `Invocation.run` does."""
        from manydoor_cli.invocation import Invocation

        Invocation(ctx, self.kind).run()

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Offer the flags of NAME before the command's own options."""
        from click.shell_completion import CompletionItem

        from manydoor_cli.completion import complete_flag

        flags = complete_flag(ctx.obj, self.kind, ctx.params["name"], incomplete)
        return [*map(CompletionItem, flags), *super().shell_complete(ctx, incomplete)]

    def _complete_word(self, ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        from manydoor_cli.completion import complete_word

        words = ctx.params["words"]
        previous = words[-1] if words else ""
        return complete_word(ctx.obj, self.kind, ctx.params["name"], previous, start)
