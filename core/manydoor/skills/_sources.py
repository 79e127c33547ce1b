"""Where skills come from, and which skills each source has. No skill is opened here."""

import glob
import os
import posixpath
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from manydoor._model.config import Config
from manydoor._model.remote_skills import RemoteListing, RemoteSkill, RemoteSkills
from manydoor._model.spec import PluginInfo
from manydoor.skills._files import MAIN, SCHEME, is_portable, may_hold_skills, stamp
from manydoor.skills._generated import generated_name
from manydoor.skills._lock import PROJECT, can_record, names_drive


class Source(NamedTuple):
    """A folder of skills, a server, or with neither the skill that is generated for a plugin."""

    name: str
    untrusted: bool = False
    folder: str | None = None
    setting: str = ""
    """How the project's `skills` setting spells the folder."""
    server: RemoteSkills | None = None
    listing: RemoteListing | None = None


class Entry(NamedTuple):
    """One skill of a source."""

    source: Source
    own_name: str
    """The name of its folder, which skills elsewhere may share."""
    folder: str | None = None
    remote: RemoteSkill | None = None
    overridden: bool = False
    """Whether `folder` is the project's own copy, which is served in place of the source's."""
    needs_qualified_name: bool = False
    """True for a mounted skill, and for one whose own name the lock could not record."""

    @property
    def path(self) -> str:
        """Its place within its source, such as `billing/refunds`."""
        if self.remote:
            return path_in_uri(self.remote.uri)
        if self.overridden or not self.folder or not self.source.folder:
            return self.own_name
        if self.folder == self.source.folder:  # The source is this one skill.
            return self.own_name
        return os.path.relpath(self.folder, self.source.folder).replace(os.sep, "/")

    @property
    def origin(self) -> str:
        """What tells it from every other skill of its plugin, mount or project, on any machine."""
        return self.remote.uri if self.remote else posixpath.join(self.source.setting, self.path)

    @property
    def is_generated(self) -> bool:
        """Whether it is written from its plugin's specs."""
        return self.folder is None and self.remote is None


def path_in_uri(uri: str) -> str:
    """The skill's path in the URI of a SKILL.md. A scheme other than `skill` becomes its first segment."""
    folder = uri.removeprefix(SCHEME).removesuffix(f"/{MAIN}")
    segments = folder.replace(":/", "/", 1).split("/")
    return "/".join(unquote(segment) for segment in segments if segment)


def own_name_in_uri(uri: str) -> str:
    """The name of the skill's folder in the URI of a SKILL.md."""
    return posixpath.basename(path_in_uri(uri))


def sources_of(config: Config, plugins: Sequence[PluginInfo], refresh: bool) -> list[Source]:
    """Every source in order of precedence, so that text from outside never displaces the project's own.

    With `refresh`, mounts are asked for their lists again.
    """
    sources = []
    for setting in config.skills:
        folder = os.path.abspath(config.root / setting)
        portable_setting = "" if os.path.isabs(setting) else posixpath.normpath(setting)
        sources.append(Source(PROJECT, folder=folder, setting=portable_setting))
    for untrusted in (False, True):
        group = [info for info in plugins if info.enabled and info.untrusted == untrusted]
        for info in group:
            if isinstance(info.skills, str):
                sources.append(Source(info.name, untrusted, folder=info.skills))
            elif info.skills:
                listing = info.skills.listing(refresh=refresh)
                sources.append(Source(info.name, untrusted=True, server=info.skills, listing=listing))
        sources += [Source(info.name, untrusted) for info in group if info.specs or info.instructions]
    return sources


class Scan:
    """One look through all the sources. What cannot be listed is noted, and never raised."""

    def __init__(self, sources: list[Source]) -> None:
        self.entries: list[Entry] = []
        """Every skill, in the order of the sources."""
        self.problems: list[str] = []
        """A sentence for each source or skill that is at fault."""
        self.omissions: list[str] = []
        """A sentence for each skill that is passed over by design."""
        self.unlisted: set[str] = set()
        """The sources that could not be listed in full."""
        self.stamps: dict[str, str] = {}
        """For each folder that holds skills, a text that changes when they come or go."""
        sources_with_skills = set()
        for source in sources:
            count_before = len(self.entries)
            if source.folder:
                self._scan_folder(source, source.folder)
            elif source.listing:
                self._scan_listing(source, source.listing)
            elif source.name not in sources_with_skills:
                self.entries.append(Entry(source, generated_name(source.name)))
            if len(self.entries) > count_before:
                sources_with_skills.add(source.name)

    def _scan_listing(self, source: Source, listing: RemoteListing) -> None:
        self.problems += listing.refused
        if listing.failure:
            self.unlisted.add(source.name)
            self.problems.append(listing.failure)
        for skill in listing.skills:
            segments = path_in_uri(skill.uri).split("/")
            file_segments = [segment for path in skill.files for segment in path.split("/")]
            if all(map(is_portable, [*segments, *file_segments])):
                self.entries.append(Entry(source, segments[-1], remote=skill, needs_qualified_name=True))
            else:
                self.problems.append(
                    f"{source.name}: the skill {skill.uri!r} is left out: "
                    "one of its paths has a backslash or a control character."
                )

    def _scan_folder(self, source: Source, path: str) -> None:
        """Add the skills in `path`, which is a skill or holds them at any depth."""
        self.stamps[path] = stamp(path)
        if os.access(os.path.join(path, MAIN), os.F_OK):
            name = os.path.basename(path)
            self.entries.append(Entry(source, name, path, needs_qualified_name=not can_record(name)))
            return
        try:
            with os.scandir(path) as listing:
                children = sorted(
                    (item.name, item.path, item.is_symlink(), item.is_dir()) for item in listing
                )
        except OSError as error:
            self.unlisted.add(source.name)
            self.problems.append(f"{path}: cannot list the skills of {source.name}: {error.strerror}.")
            return
        for name, folder, is_link, is_folder in children:
            if name.upper() == "SKILL.MD":
                self.problems.append(f"{folder}: to make this a skill, save it as a file called {MAIN}.")
            elif not is_folder:
                if is_link and not os.path.exists(folder):
                    self.omissions.append(f"{folder} is left out: it is a link that leads nowhere.")
            elif not may_hold_skills(name):
                self._pass_over(folder, "its name is hidden, or one that a URI cannot carry")
            elif os.access(f"{folder}{os.sep}{MAIN}", os.F_OK):
                self.entries.append(Entry(source, name, folder, needs_qualified_name=names_drive(name)))
            elif is_link:
                self.stamps[folder] = stamp(folder)  # It may yet become a skill.
                self._pass_over(folder, "links can loop, so one is followed only to a single skill")
            else:
                self._scan_folder(source, folder)

    def _pass_over(self, folder: str, reason: str) -> None:
        """Note that a folder is not searched, if it seems to hold skills."""
        holds_skills = any(glob.glob(pattern, root_dir=folder) for pattern in (MAIN, f"*/{MAIN}"))
        if holds_skills:
            self.omissions.append(f"The skills in {folder!r} are left out: {reason}.")
