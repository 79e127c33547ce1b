"""Every write to a project. A file or folder is made aside, and put in place by one rename."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from manydoor import Failure
from manydoor.toolkit import data_dir, replace_file

_STAGE = ".manydoor-stage"
_FILE_DRAFTS = ".manydoor-*.tmp"  # As `replace_file` names them.


class Report(NamedTuple):
    """The outcome of one command."""

    changes: list[str]
    """What was done or, in a dry run, would be: `install .agents/skills/triage`."""
    conflicts: list[str]
    """What is out of date but was left alone, because only a person can settle it."""
    notes: list[str]
    """What else a person should know."""


class Unsafe(Exception):
    """Why a file cannot be edited without risk to what it holds."""


class Workspace:
    """A project's files, and the report of what one run does to them. A dry run only reports."""

    def __init__(self, root: Path, dry_run: bool) -> None:
        self.root = root.resolve()
        self.dry_run = dry_run
        self.report = Report([], [], [])

    def real(self, path: str) -> Path:
        """Where a path in the project leads, following links.

        Raises:
            Unsafe: It leads out of the project. A clone can hold any link.
        """
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise Unsafe("it links to a place outside the project")
        return real

    def read(self, path: str) -> str:
        """The text of a file, which is empty if there is none.

        Raises:
            Unsafe: It is not a text file inside the project.
        """
        file = self.real(path)
        if not file.exists():
            return ""
        if not file.is_file():
            raise Unsafe("it is not a file")
        text = file.read_bytes().decode(errors="surrogateescape")
        if "\0" in text:
            raise Unsafe("it is not UTF-8 text")
        return text

    def peek(self, path: str) -> str:
        """The text of a file without its byte order mark. It is empty wherever `read` would refuse."""
        try:
            return self.read(path).removeprefix("\ufeff")
        except Unsafe:
            return ""

    def edit(self, path: str, change: Callable[[str], str]) -> None:
        """Rewrite a text file as `change` says. All bytes that it keeps stay as they are.

        Raises:
            Unsafe: The file is read-only, `read` refuses it, or `change` does.
        """
        file, stored = self.real(path), self.read(path)
        old = stored.removeprefix("\ufeff")
        new = change(old)
        if new.replace("\r\n", "\n") == old.replace("\r\n", "\n"):
            return  # Line ends are git's to convert.
        if file.exists() and not os.access(file, os.W_OK):
            raise Unsafe("it is read-only")
        verb = "update" if file.exists() else "create"
        self.report.changes.append(f"{verb} {path}")
        if not self.dry_run:
            byte_order_mark = stored.removesuffix(old)
            file.parent.mkdir(parents=True, exist_ok=True)
            replace_file(file, (byte_order_mark + new).encode(errors="surrogateescape"))

    def put(self, verb: str, target: Path, make: Callable[[Path], None]) -> None:
        """Put what `make` builds in the place of a skill's folder or link, and report that with `verb`.

        Raises:
            OSError: It cannot be built or moved. What was there stays.
        """
        self._report_change(verb, target)
        if self.dry_run:
            return
        with _stage_for(target) as stage:
            draft, old = stage / "new", stage / "old"
            make(draft)
            target.parent.mkdir(exist_ok=True)
            if os.path.lexists(target):
                target.rename(old)
            try:
                draft.rename(target)
            except BaseException:
                if os.path.lexists(old):
                    old.rename(target)
                raise

    def remove(self, target: Path) -> None:
        """Remove a skill's folder or link in one step. Raises `OSError` if it cannot be moved."""
        self._report_change("remove", target)
        if not self.dry_run:
            with _stage_for(target) as stage:
                target.rename(stage / "old")

    def sweep(self, path: str, *, file_drafts: bool) -> None:
        """Remove the drafts of `path` that a killed run left.

        Other commands write `file_drafts` too, so ask for those only after a run was cut short.
        """
        real = Path(os.path.realpath(self.root / path))
        if self.dry_run or not real.is_relative_to(self.root):
            return
        shutil.rmtree(real.parent / _STAGE, ignore_errors=True)
        if file_drafts:
            for draft in real.parent.glob(_FILE_DRAFTS):
                draft.unlink(missing_ok=True)

    def _report_change(self, verb: str, target: Path) -> None:
        self.report.changes.append(f"{verb} {target.relative_to(self.root).as_posix()}")


@contextmanager
def workspace(root: Path, dry_run: bool) -> Iterator[Workspace]:
    """Wait for any other run to end. A dry run writes nothing, not even what it would wait on.

    Raises:
        Failure: In place of any `OSError` in the block.
    """
    try:
        with ExitStack() as held:
            if not dry_run:
                from filelock import FileLock

                held.enter_context(FileLock(data_dir(root) / "sync.lock"))
            yield Workspace(root, dry_run)
    except OSError as error:
        raise Failure(f"{error}. Fix that and run the command again; nothing is half-written.") from None


@contextmanager
def _stage_for(target: Path) -> Iterator[Path]:
    """A scratch folder above the folder of skills, so that no agent meets a draft."""
    stage = target.parent.parent / _STAGE
    stage.mkdir(parents=True)
    try:
        yield stage
    finally:
        shutil.rmtree(stage)
