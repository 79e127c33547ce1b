"""The `Library` of the skills that this process can reach."""

import hashlib
import os
import posixpath
from bisect import bisect_right
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING

from manydoor._calls.record import CallRecord
from manydoor._model.channel import LOCAL, Caller, Channel
from manydoor._model.cursors import make_cursor, read_cursor
from manydoor._model.errors import Failure, Unknown, suggest
from manydoor._model.limits import too_large
from manydoor._model.remote_skills import SkillFile
from manydoor.skills._contents import files_of, omission_notes
from manydoor.skills._files import (
    LONGEST_QUOTED,
    MAIN,
    SCHEME,
    Child,
    Document,
    as_text,
    mime_type,
    stamp,
    uri_of,
)
from manydoor.skills._library import Page
from manydoor.skills._registry import RegistryCache
from manydoor.skills._search import Index, Texts
from manydoor.skills._skill import Skill, Unusable
from manydoor.skills._view import SkillView

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView
    from manydoor._catalog.capability import Capability
    from manydoor._model.host import Host

_LIST_NAME = "skills"
_SMALLEST_PAGE = 200
_MOST_PAGES = 80  # The MCP SDK's client follows 100.
_INDEXED_BYTES = 100_000
_MOST_PATHS_IN_HINT = 20


class LocalLibrary:
    """The skills of the project, its plugins and its mounts. `Library` says how each method fails."""

    def __init__(self, door: "DoorView", app: "Host") -> None:
        self._door = door
        self._app = app
        self._registries = RegistryCache(app.config)
        self._index = Index(app.config.root)

    @cached_property
    def tools(self) -> dict[str, "Capability"]:
        """`skills_search` and `skills_read` by name, ready for the call path."""
        from manydoor.skills._tools import SkillsPlugin

        return SkillsPlugin(self, self._app).capabilities()

    def listing(self, caller: Caller = LOCAL) -> tuple[list[Skill], list[str]]:
        """Every skill that loads, and all warnings. Mounts are asked for their lists again."""
        view = self._view(caller, refresh=True)
        skills = list(view.usable())
        return skills, _warnings(view, skills)

    def page(self, caller: Caller = LOCAL, cursor: str | None = None, *, valid_only: bool = False) -> Page:
        """The next skills by name. Mounts are asked for their lists again on the first page only."""
        last_sent = read_cursor(_LIST_NAME, cursor) if cursor else ""
        view = self._view(caller, refresh=not cursor)
        entries = list(view.registry.entries)
        size = max(_SMALLEST_PAGE, len(entries) // _MOST_PAGES + 1)
        remaining = view.offered(entries[bisect_right(entries, last_sent) :])
        names = list(islice(remaining, size))
        has_more = any(remaining)

        skills = [skill for skill in map(view.load_or_skip, names) if skill]
        self._door.report(*_warnings(view, skills))
        if valid_only:
            skills = [skill for skill in skills if skill.valid]
        return Page(skills, make_cursor(_LIST_NAME, names[-1]) if has_more else None)

    def search(self, words: str, caller: Caller = LOCAL, limit: int = 10) -> list[Skill]:
        """The best matches. Only skills that have changed since the last search are indexed again.

        Raises:
            Failure: There are no words or too many, or the limit is below 1.
        """
        if limit < 1:
            raise Failure("The limit must be at least 1.", "invalid_argument")
        view = self._view(caller)
        self._door.report(*view.registry.problems)
        keys = _index_keys(view)
        ranked_keys = self._index.search(words, keys, partial(_indexed_texts, view))
        matches = view.usable(map(_name_in_key, ranked_keys))
        return list(islice(matches, min(limit, len(keys))))  # islice refuses a huge limit.

    def get(self, skill: str, caller: Caller = LOCAL) -> Skill:
        """One skill, by its name or the URI of its SKILL.md.

        Raises:
            Unknown: No skill that is enabled and loads has that name or URI.
        """
        found, path = _resolve(self._view(caller), skill)
        if skill.startswith(SCHEME) and path != MAIN:
            raise Unknown(f"{skill[:LONGEST_QUOTED]} is not a skill's {MAIN}. Did you mean {found.uri}?")
        return found

    def read(self, skill: str, caller: Caller = LOCAL, path: str | None = None) -> Document:
        """One file. The outcome goes to the audit log, whatever it is.

        Raises:
            Failure: The file is unknown, refused, too large or out of reach.
        """
        record = CallRecord(self._door, "skill", skill, Channel(caller))
        record.arguments = {"path": path} if path else {}
        outcome = "internal"
        try:
            document = self._read(skill, caller, path)
            outcome = "ok"
            return document
        except Failure as failure:
            outcome = failure.code
            raise
        finally:
            record.finish(outcome)

    def directory(self, uri: str, caller: Caller = LOCAL) -> list[Child]:
        """The direct children of a folder.

        Raises:
            Unknown: The URI is not that of a folder in a skill.
        """
        skill, folder = _resolve(self._view(caller), uri)
        prefix = f"{folder}/" if folder else ""
        children = {}
        for path in self.paths(skill):
            if path.startswith(prefix):
                name, slash, _ = path.removeprefix(prefix).partition("/")
                kind = "inode/directory" if slash else mime_type(name)
                children[name] = Child(name, uri_of(skill.address, prefix + name), kind)
        if not children or not uri.startswith(SCHEME):
            raise Unknown(f"{uri[:LONGEST_QUOTED]} is not a folder. Start from {uri_of(skill.address)}.")
        return list(children.values())

    def manifest(self, skill: Skill, *, log_omissions: bool = True) -> list[SkillFile]:
        """Every file with its digest and size. Local files are read to get them."""
        files = files_of(skill)
        if log_omissions and (notes := omission_notes(skill, files)):
            self._door.report(*notes)
        return files.manifest(skill.address)

    def paths(self, skill: Skill) -> list[str]:
        """The path of each file, SKILL.md first."""
        return files_of(skill).paths()

    def omissions(self, skill: Skill) -> list[str]:
        """A sentence for each thing that the skill leaves out."""
        return omission_notes(skill)

    def revision(self, skill: Skill) -> str:
        """One digest of all the skill's files."""
        return files_of(skill).revision()

    def _view(self, caller: Caller, refresh: bool = False) -> SkillView:
        return SkillView(self._door, caller, self._registries, refresh)

    def _read(self, reference: str, caller: Caller, path: str | None) -> Document:
        view = self._view(caller)
        skill, path_in_uri = _resolve(view, reference)
        if path:
            path = posixpath.normpath(path)
        elif reference.startswith(SCHEME):
            path = path_in_uri
        else:
            path = MAIN

        size = files_of(skill).size(path)
        if size is None:
            raise _no_such_file(skill, path)
        limits = self._app.config.limits
        if size > limits.message_bytes:
            raise too_large("file", limits)

        data = view.read(skill, path)
        kind = mime_type(path)
        if kind is None:
            kind = "application/octet-stream" if as_text(data) is None else "text/plain"
        return Document(uri_of(skill.address, path), data, kind, skill.untrusted, skill.name, skill.source)


def _resolve(view: SkillView, reference: str) -> tuple[Skill, str]:
    """Return the skill that a name or URI leads to, and the path that the URI has in that skill."""
    if not reference.startswith(SCHEME):
        return _load(view, view.resolve(reference)), ""
    holders = view.holders(reference)
    # A nested skill's files are its enclosing skill's too, so either may serve them.
    offered = [holder for holder in holders if view.is_offered(holder.name)]
    innermost = (offered or holders)[0]
    return _load(view, view.resolve(innermost.name)), innermost.path


def _load(view: SkillView, name: str) -> Skill:
    if name in view.registry.disabled:
        raise Unknown(f"The skill {name} is disabled. Turn it on with `manydoor skills enable {name}`.")
    try:
        return view.load(name)
    except Unusable as error:
        raise Unknown(f"The skill {name} does not load. {error.flaw.located(MAIN)}") from None


def _no_such_file(skill: Skill, path: str) -> Unknown:
    files = files_of(skill)
    for omitted, reason in files.omissions().items():
        if path == omitted or path.startswith(f"{omitted}/"):
            return Unknown(f"The skill {skill.name} leaves out {omitted!r}: {reason}.")
    paths = files.paths()
    hint = suggest(path, paths) or f" Its files: {', '.join(paths[:_MOST_PATHS_IN_HINT])}."
    return Unknown(f"The skill {skill.name} has no file {path[:LONGEST_QUOTED]!r}.{hint}")


def _warnings(view: SkillView, skills: list[Skill]) -> list[str]:
    flaws = [f"{flaw} MCP's skills/list leaves the skill out." for skill in skills for flaw in skill.warnings]
    return [*view.registry.problems, *view.registry.omissions, *view.skipped.values(), *flaws]


def _index_keys(view: SkillView) -> list[str]:
    """`NAME/VERSION` for each skill, where the version changes with the text that is indexed."""
    keys = []
    for name, entry in view.registry.entries.items():
        if entry.folder:
            version = stamp(f"{entry.folder}{os.sep}{MAIN}")
        elif entry.remote:
            version = hashlib.sha256(ascii(entry.remote.frontmatter).encode()).hexdigest()
        else:
            version = hashlib.sha256(view.local_content(name)).hexdigest()
        keys.append(f"{name}/{version}")
    return keys


def _name_in_key(key: str) -> str:
    return key.partition("/")[0]


def _indexed_texts(view: SkillView, key: str) -> Texts:
    try:
        skill = view.load(_name_in_key(key))
    except Unusable:
        return Texts("", "", "")
    names = skill.name
    if not skill.valid:  # Its header may give it another name than its folder does.
        names += f" {skill.frontmatter.get('name', '')}"
    content = skill.content or b""
    _, _, body = content[:_INDEXED_BYTES].partition(b"\n---")
    return Texts(names, skill.description, body.decode(errors="ignore"))
