"""Keeps a person's edits to an installed skill from being lost.

A folder is ours to replace only while each file in it has a digest that we recorded. Digests go to the
journal before a folder is put in place and to the lock after.
"""

import os
import shutil
import tempfile
from pathlib import Path

from manydoor.skills import INSTALLED, LOCK, Lock
from manydoor_cli.agents._copies import MAIN
from manydoor_cli.agents._folders import digests
from manydoor_cli.agents._journal import Journal
from manydoor_cli.agents._workspace import Workspace

UNKNOWN_FILES = {MAIN: "unknown"}
"""Recorded for a folder whose true digests were lost with the lock. It matches no file."""

_MOST_PATHS_NAMED = 5


class EditGuard:
    """Compares installed folders with what was recorded. Its methods raise `OSError` if the disk fails."""

    def __init__(self, space: Workspace, lock: Lock, journal: Journal) -> None:
        self._space = space
        self._lock = lock
        self._journal = journal
        self._folder = space.real(INSTALLED)

    def present(self, name: str) -> dict[str, str] | None:
        """The digests of what is in the skill's place, or None if nothing is."""
        return digests(self._folder / name) if os.path.lexists(self._folder / name) else None

    def protect(self, name: str, wanted: dict[str, str], discard_edits: bool) -> bool:
        """Return whether a folder may be replaced by files with the digests `wanted`.

        If it has edits, they are set aside with `discard_edits`, and otherwise reported as a conflict.
        """
        present = self.present(name) or {}
        recorded = self._lock.skills[name].files if name in self._lock.skills else {}
        journalled = [record.files for record in self._journal.records.get(name, ())]
        if any(present.items() <= version.items() for version in (wanted, recorded, *journalled)):
            return True
        if discard_edits:
            self._set_aside(name)
            return True
        if recorded == UNKNOWN_FILES:
            cause = f"may have been edited, since {LOCK} lost its record"
        else:
            edited = sorted(path for path, _ in present.items() - recorded.items())
            cause = f"was edited ({', '.join(edited[:_MOST_PATHS_NAMED])})"
        self._space.report.conflicts.append(
            f"{INSTALLED}/{name} {cause}, so it is left alone. "
            f"Keep it with `manydoor skills override {name}`, "
            f"or set the edits aside with `manydoor skills reset {name}`."
        )
        return False

    def _set_aside(self, name: str) -> None:
        replaced = self._space.root / ".manydoor" / "replaced"
        replaced.mkdir(exist_ok=True)
        kept = Path(tempfile.mkdtemp(dir=replaced, prefix=""), name)
        shutil.copytree(self._folder / name, kept, symlinks=True)
        self._space.report.notes.append(f"The edited copy is kept in {kept.relative_to(self._space.root)}.")
