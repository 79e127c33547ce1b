"""`manydoor tools`."""

from typing import BinaryIO

import click

from manydoor_cli.listing import list_specs, show_specs, specs_of
from manydoor_cli.parameters import CallCommand, name_completer, timeout_option
from manydoor_cli.session import Group, Session

_MATCHES_SHOWN = 10


@click.group("tools", cls=Group)
def command() -> None:
    """List, search, inspect and call tools."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each tool's signature and description. A `?` marks an optional parameter."""
    list_specs(session, "tool")


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1), help="Show at most this many. By default 10, or all as JSON."
)
@click.pass_obj
def search(session: Session, words: tuple[str, ...], limit: int | None) -> None:
    """Find tools by what they do, best first."""
    from manydoor.skills import search_tools

    matches = search_tools(specs_of(session, "tool"), " ".join(words))
    shown = matches[: limit or (None if session.json else _MATCHES_SHOWN)]
    show_specs(session, "tool", shown)
    if len(shown) < len(matches):
        session.note(f"({len(matches) - len(shown)} more matched. --limit shows more.)")


@command.command()
@click.argument("name", shell_complete=name_completer("tool"))
@click.pass_obj
def inspect(session: Session, name: str) -> None:
    """Show one tool in full; with --format json, its schemas."""
    from manydoor_cli.details import details

    spec = session.gateway.spec("tool", name)
    session.emit(spec.to_json(), details(spec))


command.add_command(CallCommand("call", "tool", "Call a tool. `call NAME --help` shows its flags."))


@command.command()
@click.argument("file", type=click.File("rb", lazy=True), default="-")
@timeout_option
@click.pass_obj
def batch(session: Session, file: BinaryIO, timeout: float | None) -> int:
    """Make many calls in one process, in order.

    Each line of FILE, or of stdin, is {"name": TOOL, "arguments": {...}}, with an optional "id". Each gets
    one line of JSON back. A failure does not stop the rest, and the first one sets the exit status.
    """
    from manydoor_cli.batch import run_batch

    return run_batch(session, session.stdio.input if file.name == "-" else file, timeout)
