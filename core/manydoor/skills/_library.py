"""The skills that one door's callers may see, and the ways to read them."""

import hashlib
import os
import posixpath
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from manydoor._calls.record import CallRecord
from manydoor._model.channel import Caller, Channel
from manydoor._model.errors import Failure, Unknown, suggest
from manydoor._model.limits import too_large
from manydoor._model.remote_skills import SkillFile
from manydoor.skills import _files
from manydoor.skills._files import MAIN, SCHEME, Child, Document, uri_of
from manydoor.skills._registry import RegistryCache
from manydoor.skills._search import Index, Texts
from manydoor.skills._skill import Skill
from manydoor.skills._sources import Entry
from manydoor.skills._view import SkillView

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView

_LOCAL = Caller()
_LEAST_PAGE = 200
_MOST_PAGES = 80  # The MCP SDK's client follows 100.
_CURSOR = "after/"
_INDEXED_BYTES = 100_000


class Page(NamedTuple):
    """Some skills, and the cursor that gives the next ones."""

    skills: list[Skill]
    next_cursor: str | None


class Library:
    """The skills of a gateway's plugins and project, under its door's policy."""

    def __init__(self, gateway: "DoorView") -> None:
        self._gateway = gateway
        self._registries = RegistryCache(gateway.services.config)
        self._index = Index(gateway.services.config.root)

    def listing(self, caller: Caller = _LOCAL) -> tuple[list[Skill], list[str]]:
        """Every skill that loads, by name; and warnings about flawed skills, skipped ones and clashes."""
        view = self._view(caller, refresh=True)
        skills = list(view.usable())
        return skills, _warnings(view, skills)

    def page(self, caller: Caller = _LOCAL, cursor: str | None = None, *, valid_only: bool = False) -> Page:
        """The next skills by name, opening no others. A page may be short or empty and still have a cursor.

        Each warning about them is logged once. Pass `valid_only` for MCP's `skills/list`.
        """
        after = _after(cursor) if cursor else ""
        view = self._view(caller, refresh=not cursor)
        entries = view.registry.entries
        size = max(_LEAST_PAGE, len(entries) // _MOST_PAGES + 1)
        names = list(islice(view.offered(name for name in entries if name > after), size + 1))
        skills = list(view.usable(names[:size]))
        self._gateway.report(*_warnings(view, skills))
        next_cursor = None
        if len(names) > size:
            next_cursor = urlsafe_b64encode(f"{_CURSOR}{names[size - 1]}".encode()).decode()
        return Page([skill for skill in skills if skill.valid or not valid_only], next_cursor)

    def get(self, skill: str, caller: Caller = _LOCAL) -> Skill:
        """One skill, valid or not, by its name or the URI of its SKILL.md."""
        found, path = self._resolve(skill, caller)
        if skill.startswith(SCHEME) and path != MAIN:
            raise Unknown(f"{skill[:200]} is not a skill's {MAIN}. Did you mean {found.uri}?")
        return found

    def manifest(self, skill: Skill) -> list[SkillFile]:
        """Every file of a skill, SKILL.md first, with its digest and size. Omissions are logged once."""
        self._gateway.report(*skill.omissions())
        return skill.files.manifest(skill.address)

    def paths(self, skill: Skill) -> list[str]:
        """The paths in a skill's manifest, without reading the files."""
        return skill.files.paths()

    def read(self, skill: str, caller: Caller = _LOCAL, path: str | None = None) -> Document:
        """One file, by its URI, or by a skill's name or URI and a `path`, which is SKILL.md by default."""
        record = CallRecord(self._gateway, "skill", skill, Channel(caller))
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

    def _read(self, reference: str, caller: Caller, path: str | None) -> Document:
        skill, path_in_uri = self._resolve(reference, caller)
        if path:
            path = posixpath.normpath(path)
        elif reference.startswith(SCHEME):
            path = path_in_uri
        else:
            path = MAIN
        size = skill.files.size(path)
        if size is None:
            raise _no_such_file(skill, path)
        limits = self._gateway.services.config.limits
        if size > limits.message_bytes:
            raise too_large("file", limits)
        data = skill.files.read(path)
        mime_type = _files.mime_type(path)
        if mime_type is None:
            mime_type = "application/octet-stream" if _files.as_text(data) is None else "text/plain"
        uri = uri_of(skill.address, path)
        return Document(uri, data, mime_type, skill.untrusted, skill.name, skill.source)

    def directory(self, uri: str, caller: Caller = _LOCAL) -> list[Child]:
        """The direct children of a skill's folder or of a folder in it. The URI has no trailing slash."""
        skill, folder = self._resolve(uri, caller)
        prefix = f"{folder}/" if folder else ""
        children = {}
        for path in self.paths(skill):
            if path.startswith(prefix):
                name, deeper, _ = path.removeprefix(prefix).partition("/")
                kind = "inode/directory" if deeper else _files.mime_type(name)
                children[name] = Child(name, uri_of(skill.address, prefix + name), kind)
        if not children or not uri.startswith(SCHEME):
            raise Unknown(f"{uri[:200]} is not a folder. Start from {uri_of(skill.address)}.")
        return list(children.values())

    def search(self, words: str, caller: Caller = _LOCAL, limit: int = 10) -> list[Skill]:
        """The best matches for any of `words` in names, descriptions and local bodies, best first."""
        if limit < 1:
            raise Failure("The limit must be at least 1.", "invalid_argument")
        view = self._view(caller)
        self._gateway.report(*view.registry.problems)

        def key_of(name: str, entry: Entry) -> str:
            if entry.folder:
                return f"{name}/{_files.stamp(f'{entry.folder}{os.sep}{MAIN}')}"
            indexed = ascii(entry.remote.frontmatter).encode() if entry.remote else view.local_content(name)
            return f"{name}/{hashlib.sha256(indexed).hexdigest()}"

        def texts(key: str) -> Texts:
            name = key.partition("/")[0]
            skill = view.load(name)
            if isinstance(skill, str):
                return "", "", ""
            content = b"" if view.registry.entries[name].remote else skill.content
            body = content[:_INDEXED_BYTES].partition(b"\n---")[2].decode(errors="ignore")
            names = name if skill.valid else f"{name} {skill.frontmatter.get('name', '')}"
            return names, skill.description, body

        keys = [key_of(name, entry) for name, entry in view.registry.entries.items()]
        ranked = (key.partition("/")[0] for key in self._index.search(words, keys, texts))
        return list(islice(view.usable(ranked), min(limit, len(keys))))

    def _view(self, caller: Caller, refresh: bool = False) -> SkillView:
        return SkillView(self._gateway, caller, self._registries, refresh)

    def _resolve(self, reference: str, caller: Caller) -> tuple[Skill, str]:
        """Return the skill that a name or URI leads to, and the path that the URI has in that skill."""
        view = self._view(caller)
        if not reference.startswith(SCHEME):
            return _load(view, view.resolve(reference)), ""
        holders = view.holders(reference)
        # A nested skill's files are its enclosing skill's too, so either may serve them.
        offered = [(name, path) for name, path in holders if any(view.offered([name]))]
        name, path = (offered or holders)[0]
        return _load(view, view.resolve(name)), path


def _load(view: SkillView, name: str) -> Skill:
    if name in view.registry.disabled:
        raise Unknown(f"The skill {name} is disabled. Turn it on with `manydoor skills enable {name}`.")
    skill = view.load(name)
    if isinstance(skill, str):
        raise Unknown(f"The skill {name} does not load. {MAIN}:{skill}.")
    return skill


def _no_such_file(skill: Skill, path: str) -> Unknown:
    for omitted, reason in skill.files.omissions().items():
        if f"{path}/".startswith(f"{omitted}/"):
            return Unknown(f"The skill {skill.name} leaves out {omitted!r}: {reason}.")
    paths = skill.files.paths()
    hint = suggest(path, paths) or f" Its files: {', '.join(paths[:20])}."
    return Unknown(f"The skill {skill.name} has no file {path[:200]!r}.{hint}")


def _warnings(view: SkillView, skills: list[Skill]) -> list[str]:
    flaws = [f"{flaw} MCP's skills/list leaves the skill out." for skill in skills for flaw in skill.warnings]
    return [*view.registry.problems, *view.registry.omissions, *view.skipped.values(), *flaws]


def _after(cursor: str) -> str:
    with suppress(ValueError):
        if (text := urlsafe_b64decode(cursor).decode()).startswith(_CURSOR):
            return text.removeprefix(_CURSOR)
    raise Failure("That cursor is not one of this list's. Start again without one.", "invalid_argument")
