"""The top of the command tree, and the one place where an error becomes output and an exit status."""

from importlib import import_module
from itertools import pairwise

import click

from manydoor import Failure
from manydoor_cli.added import added_commands, help_of, run_added, summary_of
from manydoor_cli.commands import COMMANDS
from manydoor_cli.session import Group, Session


class AddedCommand(click.Command):
    """Another package's command, which reads its own words."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._name = name

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the words as they are, unless the first asks for help."""
        if args[:1] == ["--help"]:
            click.echo(self.get_help(ctx))
            ctx.exit()
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        """Run the command, and pass on a `--project` that stood before its name."""
        session: Session = ctx.obj
        session.require_project()
        project = ["--project", session.project] if session.project else []
        ctx.exit(run_added(self._name, [*project, *ctx.args]))

    def get_help(self, ctx: click.Context) -> str:
        """The docstring of the command's function."""
        return help_of(self._name)


class Root(Group):
    """Knows the commands by name, and imports only the one that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The names of the commands, in the order of the help."""
        return [*COMMANDS, *added_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        """Import a command.

        Raises:
            click.UsageError: There is none of that name.
        """
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"manydoor_cli.commands.{cmd_name}").command
            return command
        if cmd_name in added_commands():
            return AddedCommand(cmd_name)
        from manydoor.toolkit import suggest

        hint = suggest(cmd_name, self.list_commands(ctx))
        raise click.UsageError(f"No such command {cmd_name!r}.{hint}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the commands into the help, without importing any built-in one."""
        added = [(name, summary_of(name)) for name in added_commands()]
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items(), *added])


@click.group("manydoor", cls=Root)
@click.version_option(package_name="manydoor")
@click.pass_context
def root(ctx: click.Context) -> None:
    """Reach a project's tools, resources, prompts and skills. Start with `manydoor tools list`."""
    ctx.obj.command = ctx.invoked_subcommand


def run(words: list[str], session: Session | None = None) -> int:
    """Run one command line, report any error, and return the exit status."""
    session = session or Session()
    try:
        status = root.main(words, "manydoor", standalone_mode=False, obj=session)
        return session.finish(status or 0)
    except Failure as error:
        failure = error
    except click.ClickException as error:
        # A mistake may come before --format is read, and is still owed JSON.
        session.json |= asks_for_json(words)
        failure = _usage_failure(error)
    except click.Abort:
        failure = Failure("Interrupted.", "cancelled")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        failure = Failure(f"{place}{error.strerror or error}.")
    except SystemExit as leaving:  # Click's, after completion or when the reader has left.
        return session.finish(leaving.code if isinstance(leaving.code, int) else 1)
    except Exception as error:  # Such as a hook's. The caller is still owed one document and a status.
        import traceback

        session.note(traceback.format_exc().removesuffix("\n"))
        failure = Failure(f"{type(error).__name__} was raised. See stderr.", "internal")
    return session.finish(session.fail(failure))


def asks_for_json(words: list[str]) -> bool:
    """Whether words that may never be parsed ask for `--format json`."""
    return "--format=json" in words or ("--format", "json") in pairwise(words)


def _usage_failure(error: click.ClickException) -> Failure:
    message = error.format_message()
    context = getattr(error, "ctx", None)
    shows_help = "Usage:" in error.message
    if context is not None and not shows_help:
        message += f" See `{context.command_path} --help`."
    return Failure(message, "invalid_argument")
