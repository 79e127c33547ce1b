"""The mirror of each installed skill in `.claude/skills`: a relative link, or a copy where links fail."""

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from manydoor.skills import INSTALLED, MIRRORED, text_digest
from manydoor_cli.agents._folders import RECEIPT, digests
from manydoor_cli.agents._workspace import Unsafe, Workspace


class Mirrors:
    """Makes and removes mirrors, and touches nothing else in their folder."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._originals = space.real(INSTALLED)
        self._folder: Path | None = None
        try:
            folder = space.real(MIRRORED)
        except Unsafe as reason:
            space.report.notes.append(f"{MIRRORED} is left alone: {reason}.")
        else:
            if folder != self._originals:  # One may be a link to the other.
                self._folder = folder

    @property
    def in_use(self) -> bool:
        """Whether the project has a folder of mirrors."""
        return self._folder is not None and self._folder.is_dir()

    def has(self, name: str) -> bool:
        """Whether the skill has a mirror such as Manydoor makes."""
        mirror = self._mirror(name)
        return mirror is not None and mirror.is_ours()

    def update(self, name: str, source_folder: str | None = None, changed: bool = False) -> None:
        """Mirror a skill. `changed` says that its installed copy is new, even if only in a dry run.

        A link of someone else's that leads to the installed copy, or to `source_folder`, serves as well.
        """
        mirror = self._mirror(name)
        if mirror is None:
            return
        if not os.path.lexists(mirror.place):
            self._space.put("mirror", mirror.place, mirror.make)
        elif not mirror.is_ours():
            origins = (mirror.original, source_folder or mirror.original)
            if os.path.realpath(mirror.place) not in map(os.path.realpath, origins):
                self._space.report.notes.append(
                    f"{MIRRORED}/{name} was made or edited by someone else, so it is left alone. "
                    f"Move it away to have {INSTALLED}/{name} mirrored there."
                )
        elif not mirror.place.is_symlink() and (changed or mirror.differs()):
            self._space.put("mirror", mirror.place, mirror.make)

    def remove(self, name: str) -> None:
        """Remove a skill's mirror, unless someone else made or edited it."""
        mirror = self._mirror(name)
        if mirror and mirror.is_ours():
            self._space.remove(mirror.place)

    def _mirror(self, name: str) -> "_Mirror | None":
        return _Mirror(self._folder / name, self._originals / name) if self._folder else None


class _Mirror(NamedTuple):
    """The place of one mirror, and the installed folder that it stands for."""

    place: Path
    original: Path

    def is_ours(self) -> bool:
        """Whether the place holds just what Manydoor put there."""
        if self.place.is_symlink():
            return os.readlink(self.place) == self._link()
        if self.place.is_file():  # How git checks out a link where there are none.
            return self.place.read_bytes() == self._link().replace(os.sep, "/").encode()
        receipt = self.place / RECEIPT
        return receipt.is_file() and receipt.read_bytes() == _receipt(self.place)

    def differs(self) -> bool:
        """Whether a mirror that is no link holds something other than the original."""
        return digests(self.place) != digests(self.original.resolve())

    def make(self, draft: Path) -> None:
        """Build the mirror at `draft`. Raises `OSError` if not even a copy can be made."""
        try:
            os.symlink(self._link(), draft, target_is_directory=True)
        except OSError:
            shutil.copytree(self.original, draft, symlinks=True)
            (draft / RECEIPT).write_bytes(_receipt(draft))

    def _link(self) -> str:
        return os.path.relpath(self.original, self.place.parent)


def _receipt(folder: Path) -> bytes:
    return text_digest(json.dumps(digests(folder)).encode()).encode()
