"""`manydoor mounts`."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click

from manydoor import Failure
from manydoor.toolkit import entry_point_targets
from manydoor_cli.session import Group, Session

if TYPE_CHECKING:
    from manydoor_cli.agents import ImportReport


class _Login(Protocol):
    """A mount's sign-in, from the entry-point group `manydoor.logins`, since it needs the MCP SDK."""

    def log_in(self, scopes: Sequence[str], ask: Callable[[str], str] | None) -> None: ...

    def log_out(self) -> bool | None: ...

    def status(self) -> dict[str, Any]: ...


@click.group("mounts", cls=Group)
def command() -> None:
    """Import other servers as mounts, and sign in to them."""


@command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("servers", nargs=-1, metavar="[SERVER]...")
@click.option("--dry-run", is_flag=True, help="Print the tables, and write nothing.")
@click.pass_obj
def import_(session: Session, file: Path, servers: tuple[str, ...], dry_run: bool) -> None:
    """Add the servers of an MCP client's config as mounts, with a variable in place of each secret."""
    from manydoor_cli.agents import import_mounts

    app = session.app
    plugins = [info.name for info in app.catalog.plugins(may_start=lambda name: False)]
    report = import_mounts(file, servers, app.config, app.redactor, plugins, dry_run=dry_run)
    data = {
        "file": str(report.file),
        "imported": [imported._asdict() for imported in report.imported],
        "left_out": [{"server": server, "reason": reason} for server, reason in report.left_out.items()],
        "notes": report.notes,
    }
    session.emit(data, _report_lines(report, dry_run))


@command.command()
@click.argument("name")
@click.option("--scope", "scopes", multiple=True, metavar="SCOPE", help="Ask for this scope too. Repeatable.")
@click.option("--no-browser", is_flag=True, help="Sign in on another machine, and paste the address here.")
@click.pass_obj
def login(session: Session, name: str, scopes: tuple[str, ...], no_browser: bool) -> None:
    """Sign in to a mounted server that wants OAuth. All the project's callers then use that account."""
    sign_in = _login_of(session, name)
    sign_in.log_in(scopes, partial(_ask_for_address, session) if no_browser else None)
    session.emit({"name": name, **sign_in.status()}, f"Signed in to {name}.")


@command.command()
@click.argument("name")
@click.pass_obj
def logout(session: Session, name: str) -> None:
    """Delete a mount's tokens, and ask their provider to revoke them."""
    is_revoked = _login_of(session, name).log_out()
    if is_revoked is None:
        text = f"Nobody is signed in to {name}."
    elif is_revoked:
        text = f"Signed out of {name}. The tokens are deleted and revoked."
    else:
        text = f"Signed out of {name}. The tokens are deleted, but their provider has not revoked them."
    session.emit({"name": name, "deleted": is_revoked is not None, "revoked": bool(is_revoked)}, text)


@command.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.pass_obj
def status(session: Session, names: tuple[str, ...]) -> None:
    """Show whether each mount is signed in to, without asking any server."""
    states = [
        {"name": name, **_login_of(session, name).status()} for name in names or session.app.config.mounts
    ]
    session.emit({"mounts": states}, list(map(_as_text, states)) or "The project has no mounts.")


def _report_lines(report: "ImportReport", dry_run: bool) -> Iterator[str]:
    for imported in report.imported:
        renamed = "" if imported.mount == imported.server else f" as {imported.mount}"
        yield f"{'Would add' if dry_run else 'Added'} {imported.server}{renamed}."
        if dry_run:
            yield textwrap.indent(imported.table, "    ")
        yield from (f"  {note}" for note in imported.notes)
    yield from (f"Left out {server}: {reason}" for server, reason in report.left_out.items())
    yield from report.notes
    if report.imported and not dry_run:
        yield f"Read {report.file} before you commit it. `manydoor doctor` starts each mount."


def _as_text(state: dict[str, Any]) -> str:
    text = f"{state['name']}: {state['state']}"
    if state.get("scopes"):
        text += f" (scopes: {' '.join(state['scopes'])})"
    return f"{text}\n  problem: {state['problem']}" if "problem" in state else text


def _ask_for_address(session: Session, url: str) -> str:
    """Show the sign-in page's address, and read the one that the browser ended at.

    Raises:
        Failure: The input ended first.
    """
    session.note(f"Open this address in a browser, on any machine:\n\n{url}\n")
    session.note("Once you have signed in, a page fails to load. Paste that page's whole address here:")
    address = session.stdio.input.readline().decode(errors="replace").strip()
    if not address:
        raise Failure("No address was given, so nobody is signed in.", "cancelled")
    return address


def _login_of(session: Session, name: str) -> _Login:
    """The sign-in of a mount.

    Raises:
        Failure: There is no such mount.
    """
    app = session.app
    target = dict(entry_point_targets("manydoor.logins")).get("mounts")
    if target is None:
        raise Failure("The sign-in of mounts is not installed. Install manydoor again.", "unavailable")
    module, _, attribute = target.partition(":")
    sign_in: _Login = getattr(import_module(module), attribute)(name, app)
    return sign_in
