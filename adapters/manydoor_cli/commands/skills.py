"""`manydoor skills`."""

import click

from manydoor import Failure
from manydoor.doors import STATUS, error_json, fence, printable
from manydoor.skills import Document, Library, Skill, document_json
from manydoor_cli.commands.sync import show_report
from manydoor_cli.session import Group, Session

_REVISION_DIGITS = 24
_MOST_FILES_NAMED = 50


@click.group("skills", cls=Group)
def command() -> None:
    """Find, read, check and install Agent Skills."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show each skill's name and description."""
    if not session.url:
        session.warn_of_problems(session.gateway.plugins())
    skills, warnings = session.gateway.skills.listing()
    for warning in warnings:
        session.warn(warning)
    _show_list(session, skills)


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="The most to show.")
@click.pass_obj
def search(session: Session, words: tuple[str, ...], limit: int) -> None:
    """Find skills by what they are for, best first."""
    _show_list(session, session.gateway.skills.search(" ".join(words), limit=limit))


@command.command()
@click.argument("name")
@click.argument("file", required=False)
@click.pass_obj
def show(session: Session, name: str, file: str | None) -> None:
    """Print a skill's SKILL.md, or another FILE of it. NAME may be a skill:// URI."""
    library = session.gateway.skills
    document = library.read(name, path=file)
    skill = library.get(document.skill)
    for warning in [*skill.warnings, *library.omissions(skill)]:
        session.warn(warning)
    if session.json:
        session.emit(document_json(library, skill, document), "")
        return
    _print_document(session, skill, document)
    if document.uri == skill.uri:
        _print_next_steps(session, library, skill)


@command.command()
@click.argument("names", nargs=-1)
@click.pass_obj
def validate(session: Session, names: tuple[str, ...]) -> int:
    """Check all or the named skills: format, links, descriptions, and mentions of tools and flags."""
    from manydoor.skills import findings, omissions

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
    """Copy skills to .agents/skills and .claude/skills, and remove those that are gone."""
    from manydoor_cli import agents

    show_report(session, agents.install(session.local_gateway, dry_run=dry_run), dry_run)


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
    from manydoor_cli import agents

    show_report(session, agents.enable(session.local_gateway, name, grants=grants, revision=revision))


@command.command()
@click.argument("name")
@click.pass_obj
def disable(session: Session, name: str) -> None:
    """Withdraw a skill from every door. Its installed copy is removed."""
    from manydoor_cli import agents

    show_report(session, agents.disable(session.local_gateway, name))


@command.command()
@click.argument("name")
@click.pass_obj
def override(session: Session, name: str) -> None:
    """Make .agents/skills/NAME the project's own, to edit. Every door then serves it."""
    from manydoor_cli import agents

    show_report(session, agents.override(session.local_gateway, name))


@command.command()
@click.argument("name")
@click.pass_obj
def reset(session: Session, name: str) -> None:
    """Take an overridden or edited skill from its source again. The edits are set aside."""
    from manydoor_cli import agents

    show_report(session, agents.reset(session.local_gateway, name))


def _print_document(session: Session, skill: Skill, document: Document) -> None:
    """Untrusted text is always fenced. Anything else reaches a pipe or a file byte for byte.

    A server's text is exact only in a file, since a pipe may end at a terminal.

    Raises:
        Failure: The file is binary, and the output is a terminal.
    """
    text = document.text
    if text is not None and skill.untrusted:
        session.write(f"The skill {skill.name} comes from {skill.source}. {fence(text)}")
    elif text is not None and session.url and not session.stdout_is_a_file():
        session.write_bytes(printable(text).encode())
    elif not session.stdio.output.isatty():
        session.write_bytes(document.data)
    elif text is not None:
        session.write(text)
    else:
        raise Failure(f"{document.uri} is not text. Redirect the output to a file.", "invalid_argument")


def _print_next_steps(session: Session, library: Library, skill: Skill) -> None:
    _, *others = library.paths(skill)
    if others:
        listed = ", ".join(others[:_MOST_FILES_NAMED])
        session.note(f"Read its other files with `manydoor skills show {skill.name} FILE`: {listed}")
    if skill.untrusted and not session.url:
        revision = library.revision(skill).removeprefix("sha256:")[:_REVISION_DIGITS]
        enable_command = f"manydoor skills enable {skill.name} --revision {revision}"
        session.note(f"To install exactly this, run `{enable_command}`.")


def _show_list(session: Session, skills: list[Skill]) -> None:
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
