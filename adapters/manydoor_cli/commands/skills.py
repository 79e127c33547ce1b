"""`manydoor skills`."""

import sys
from base64 import b64encode
from typing import Any

import click

from manydoor import Failure
from manydoor.doors import STATUS, fence, printable
from manydoor.skills import Library, Skill, findings, omissions
from manydoor_cli.console import error_json
from manydoor_cli.session import Group, Session

_REVISION_DIGITS = 24


@click.group("skills", cls=Group)
def command() -> None:
    """Find, read, check and install Agent Skills."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each skill's name and description."""
    session.warn_of_problems(session.local_gateway.plugins())
    _show_list(session, *Library(session.local_gateway).listing())


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="The most to show.")
@click.pass_obj
def search(session: Session, words: tuple[str, ...], limit: int) -> None:
    """Find skills by what they are for, best first."""
    _show_list(session, Library(session.local_gateway).search(" ".join(words), limit=limit), [])


@command.command()
@click.argument("name")
@click.argument("file", required=False)
@click.pass_obj
def show(session: Session, name: str, file: str | None) -> None:
    """Print a skill's SKILL.md, or another FILE of it. NAME may be a skill:// URI."""
    library = Library(session.local_gateway)
    document = library.read(name, path=file)
    skill, text = library.get(document.skill), document.text
    for warning in [*skill.warnings, *skill.omissions()]:
        session.warn(warning)
    if session.json:
        body = {"data": b64encode(document.data).decode()} if text is None else {"text": text}
        files = [row._asdict() for row in skill.files.manifest(skill.address)]
        details = {"uri": document.uri, "mime_type": document.mime_type, **body, "files": files}
        if skill.untrusted:
            details["revision"] = skill.files.revision()
        session.emit(skill.to_json() | details, "")
        return
    if text is not None and skill.untrusted:
        session.write(f"The skill {skill.name} comes from {skill.source}. {fence(text)}")
    elif not session.stdio.output.isatty():
        session.write_bytes(document.data)
    elif text is not None:
        session.write(text)
    else:
        raise Failure(f"{document.uri} is not text. Redirect the output to a file.", "invalid_argument")
    if document.uri == skill.uri and (others := library.paths(skill)[1:]):
        hint = f"Read its other files with `manydoor skills show {skill.name} FILE`: {', '.join(others[:50])}"
        print(printable(hint), file=sys.stderr)
    if document.uri == skill.uri and skill.untrusted:
        revision = skill.files.revision().removeprefix("sha256:")[:_REVISION_DIGITS]
        hint = f"To install exactly this, run `manydoor skills enable {skill.name} --revision {revision}`."
        print(printable(hint), file=sys.stderr)


@command.command()
@click.argument("names", nargs=-1)
@click.pass_obj
def validate(session: Session, names: tuple[str, ...]) -> int:
    """Check all or the named skills. Covers format, links, mentions of tools and flags, and descriptions."""
    session.warn_of_problems(session.local_gateway.plugins())
    found = findings(session.local_gateway, names)
    for omission in omissions(session.local_gateway, names):
        session.warn(omission)
    if not found:
        session.emit({"findings": []}, "No problems found.")
        return 0
    failure = Failure(f"Problems found in skills: {len(found)}.")
    session.emit(error_json(failure) | {"findings": found}, found)
    return STATUS[failure.code].exit


@command.command()
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.pass_obj
def install(session: Session, dry_run: bool) -> None:
    """Copy skills to .agents/skills. Mirror them in .claude/skills, and prune those that left."""
    _change(session, "install", dry_run=dry_run)


@command.command()
@click.argument("name")
@click.option(
    "--grant",
    "grants",
    metavar="REQUEST",
    multiple=True,
    help="Honour this request of an untrusted skill, such as allowed-tools. Repeatable.",
)
@click.option("--revision", help="Refuse unless the skill is still at this revision, as `show` printed it.")
@click.pass_obj
def enable(session: Session, name: str, grants: tuple[str, ...], revision: str | None) -> None:
    """Offer and install a disabled or untrusted skill."""
    _change(session, "enable", name=name, grants=grants, revision=revision)


def _add_change(verb: str, help: str) -> None:
    @command.command(verb, help=help)
    @click.argument("name")
    @click.pass_obj
    def change(session: Session, name: str) -> None:
        _change(session, verb, name=name)


_add_change("disable", "Withdraw a skill from every door. Its installed copy is removed.")
_add_change("override", "Make .agents/skills/NAME the project's own, to edit. Every door then serves it.")
_add_change("reset", "Take an overridden or edited skill from its source again. The edits are set aside.")


def _change(session: Session, verb: str, **options: Any) -> None:
    from manydoor_cli import agents
    from manydoor_cli.commands.sync import show_report

    show_report(
        session, getattr(agents, verb)(session.local_gateway, **options), options.get("dry_run", False)
    )


def _show_list(session: Session, skills: list[Skill], warnings: list[str]) -> None:
    for warning in warnings:
        session.warn(warning)

    trusted, untrusted = [], []
    for skill in skills:
        description = " ".join(skill.description.split())
        if skill.untrusted:
            untrusted.append(f"{skill.name} (from {skill.source}): {description}")
        else:
            trusted.append(f"{skill.name}: {description}")
    fenced = [fence("\n".join(untrusted))] if untrusted else []
    text = "\n".join([*trusted, *fenced])
    session.emit({"skills": [skill.to_json() for skill in skills]}, text or "No skills.")
