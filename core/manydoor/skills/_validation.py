"""Finds what would mislead an agent: flaws of format, dead links, and tools or flags that do not exist."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from manydoor._model.channel import LOCAL
from manydoor._model.errors import suggest
from manydoor.skills._contents import files_of, omission_notes
from manydoor.skills._files import MAIN
from manydoor.skills._markdown import without_code
from manydoor.skills._mentions import ToolMentions
from manydoor.skills._registry import RegistryCache
from manydoor.skills._skill import Skill
from manydoor.skills._view import SkillView

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView

_SAYS_WHEN = re.compile(
    r"\b(when(ever)?|if|before|after|while|during|trigger\w*"
    r"|(use|used|useful|invoke|load|apply)( (it|this|skill|only|first))* (for|to|on|at|in|with))\b",
    re.IGNORECASE,
)
_LINK = re.compile(
    r"""(?: \]\( [ \t]*                             # [text](
          | ^[ ]{0,3} \[(?!\^)[^]\n]+\]: [ \t]* )   # [label]: but not a footnote
        (?: <(?P<bracketed>[^<>\n]+)>
          | (?P<bare>(?: [^\s()] | \([^\s()]*\) )+) )""",
    re.MULTILINE | re.VERBOSE,
)
_QUERY_OR_FRAGMENT = re.compile(r"[#?].*")
_EXTERNAL_TARGET = re.compile(r"[a-zA-Z][\w+.-]*:|//")


def findings(door: "DoorView", names: Iterable[str] = ()) -> list[str]:
    """Check the named skills, or all on offer. Each finding gives file, line and how to fix it.

    Args:
        door: A `LocalGateway`, whose policy says which skills are on offer.
        names: The skills to check. The files of a mounted skill are fetched and checked only if it is named.

    Raises:
        Failure: A name is unknown or refused, a mounted file cannot be fetched, or the lock is damaged.
    """
    view = _view(door)
    named = [view.resolve(name) for name in names]
    found = list(view.registry.problems)
    if named:  # A problem with a single skill starts with its name.
        found = [problem for problem in found if problem.partition(" ")[0] in named]
    mentions = ToolMentions(door.services.catalog.plugins())
    for skill in view.usable(named or None):
        found += skill.warnings
        if skill.folder or (named and skill.remote):
            folder = view.where(skill.name).removesuffix(MAIN)
            found += [f"{folder}{finding}" for finding in _check(view, skill, mentions)]
    return [*found, *view.skipped.values()]


def omissions(door: "DoorView", names: Iterable[str] = ()) -> list[str]:
    """Name all that is left out of the named skills, or of all on offer, such as a `.env` file.

    These are no flaws, since a skill may well not need them. The arguments are those of `findings`.

    Raises:
        Failure: A name is unknown or refused, or the lock is damaged.
    """
    view = _view(door)
    named = [view.resolve(name) for name in names]
    found = [] if named else list(view.registry.omissions)
    skill_folders = {entry.folder for entry in view.registry.entries.values()}
    for skill in view.usable(named or None):
        found += omission_notes(skill)
        nested = [posixpath.dirname(path) for path in files_of(skill).paths() if path.endswith(f"/{MAIN}")]
        for folder in nested:
            if skill.folder and str(Path(skill.folder, folder)) not in skill_folders:
                found.append(
                    f"The skill {skill.name} serves {folder!r} as plain files. "
                    "To offer that folder as a skill too, add it to the `skills` setting."
                )
    return found


def _view(door: "DoorView") -> SkillView:
    return SkillView(door, LOCAL, RegistryCache(door.services.config))


def _check(view: SkillView, skill: Skill, mentions: ToolMentions) -> Iterator[str]:
    """Yield each finding in the skill's Markdown files, starting with the file's path in the skill."""
    if not _SAYS_WHEN.search(skill.description):
        before_description, _, _ = view.read(skill, MAIN).partition(b"\ndescription")
        line = before_description.count(b"\n") + 2
        yield f'{MAIN}:{line}: the description never says when to use the skill; add "Use when ...".'

    paths = files_of(skill).paths()
    folders = {parent.as_posix() for path in paths for parent in Path(path).parents}
    targets = {*paths, *folders}
    for path in paths:
        if not path.lower().endswith(".md"):
            continue
        text = view.read(skill, path).decode(errors="replace")
        flaws = [*_dead_links(text, path, targets), *mentions.mistakes(text, skill.source)]
        for position, flaw in sorted(flaws):
            line = text.count("\n", 0, position) + 1
            yield f"{path}:{line}: {flaw}"


def _dead_links(text: str, path: str, targets: set[str]) -> Iterator[tuple[int, str]]:
    """Yield the position of each link in the file `path` that leads to none of `targets`, and the finding."""
    for link in _LINK.finditer(without_code(text, inline=True)):
        target = unquote(_QUERY_OR_FRAGMENT.sub("", link["bracketed"] or link["bare"]))
        if _EXTERNAL_TARGET.match(target):
            continue
        # Agents resolve a link from the skill's root, and editors from the file.
        from_root = posixpath.normpath(target)
        from_file = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        if from_root not in targets and from_file not in targets:
            yield link.start(), f"dead link: the skill has no file {target}.{suggest(target, targets)}"
