"""The top of the command tree, and the one place where an error becomes output and an exit status."""

from importlib import import_module
from itertools import pairwise

import click

from manydoor import Failure
from manydoor_cli.session import Group, Session

COMMANDS = {
    "tools": "List, search, inspect and call tools.",
    "resources": "List and read resources.",
    "prompts": "List and get prompts.",
    "skills": "Find, read, check and install Agent Skills.",
    "plugins": "List, enable, disable and create plugins.",
    "serve": "Open doors: MCP over stdio or HTTP, and gRPC.",
    "init": "Make this project ready for coding agents.",
    "sync": "Refresh what `init` wrote, after packages change.",
    "doctor": "Check the config, the plugins and their skills.",
    "export": "Write the catalog as JSON or as .proto files.",
}


class Root(Group):
    """Knows the commands by name, and imports only the one that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The names of the commands, in the order of the help."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        """Import a command.

        Raises:
            click.UsageError: There is none of that name.
        """
        if cmd_name not in COMMANDS:
            from manydoor.toolkit import suggest

            raise click.UsageError(f"No such command {cmd_name!r}.{suggest(cmd_name, COMMANDS)}", ctx)
        command: click.Command = import_module(f"manydoor_cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the commands into the help, without importing any."""
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group("manydoor", cls=Root)
@click.version_option(package_name="manydoor")
def root() -> None:
    """Reach a project's tools, resources, prompts and skills. Start with `manydoor tools list`."""


def run(words: list[str]) -> int:
    """Run one command line, report any error, and return the exit status."""
    session = Session()
    try:
        status = root.main(words, "manydoor", standalone_mode=False, obj=session)
        return session.finish(status or 0)
    except Failure as error:
        failure = error
    except click.ClickException as error:
        # A mistake may come before --format is read, and is still owed JSON.
        session.json |= _asks_for_json(words)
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


def _asks_for_json(words: list[str]) -> bool:
    return "--format=json" in words or ("--format", "json") in pairwise(words)


def _usage_failure(error: click.ClickException) -> Failure:
    message = error.format_message()
    context = getattr(error, "ctx", None)
    shows_help = "Usage:" in error.message
    if context is not None and not shows_help:
        message += f" See `{context.command_path} --help`."
    return Failure(message, "invalid_argument")
