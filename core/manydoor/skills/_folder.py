"""A skill's files on disk. This module alone decides which of them may be served or installed."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from manydoor._model.remote_skills import SkillFile
from manydoor.skills._files import MAIN, is_portable, text_digest, uri_of
from manydoor.skills._skill import Skill

LITTER = frozenset({"__pycache__", ".DS_Store", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
"""The names of what tools leave behind, and no skill needs."""
_LITTER_AND_MAIN = LITTER | {MAIN}

# Any hidden file may hold a secret, so only those that projects publish as a matter of course are served.
_PUBLIC_DOTFILE = re.compile(
    r"""\.(
        editorconfig | gitattributes | gitkeep | keep | github | nojekyll | [a-z]+ignore
        | env\.(example|sample|template) | [a-z]+-versions? | nvmrc
        | flake8 | pylintrc | coveragerc | shellcheckrc | browserslistrc | yamllint | clang-(format|tidy)
        | (babelrc|eslintrc|prettierrc|stylelintrc|swcrc|markdownlint)(\.[a-z]+)?
        | (pre-commit-config|gitlab-ci|golangci|readthedocs|rubocop|ruff|rustfmt)\.(ya?ml|toml)
    )""",
    re.VERBOSE,
)
_SECRET_FILE = re.compile(r".+\.env|id_(rsa|dsa|ecdsa|ed25519)", re.IGNORECASE)


def is_served(name: str) -> bool:
    """Whether a file or folder may be served, going by its name alone."""
    return _objection_to_name(name) is None


def _objection_to_name(name: str) -> str | None:
    if not is_portable(name):
        return "its name has a backslash, a control character or bytes that are not UTF-8; rename it"
    if name in LITTER:
        return "it is a cache"
    if name.startswith(".") and not _PUBLIC_DOTFILE.fullmatch(name):
        return "a hidden file or folder may hold secrets; if the skill needs it, drop the dot from its name"
    if _SECRET_FILE.fullmatch(name):
        return "files of that name hold secrets; if this one has none, rename it"
    return None


def locate(folder: str, path: str) -> str | None:
    """Return where a skill's file really is, or None unless it is a file inside the folder that is served."""
    parts = path.split("/")
    drive, _ = os.path.splitdrive(path)
    if drive or not all(map(is_served, parts)):
        return None
    parent = folder
    for name in parts[:-1]:
        parent = os.path.join(parent, name)
        if os.path.islink(parent):
            return None

    file = os.path.join(folder, path)
    if len(parts) > 1 or os.path.islink(file):
        file = os.path.realpath(file)
        if not _is_served_from(os.path.realpath(folder), file):
            return None
    return file if os.path.isfile(file) and os.access(file, os.R_OK) else None


def _is_served_from(real_folder: str, real_file: str) -> bool:
    prefix = real_folder + os.sep
    return real_file.startswith(prefix) and all(map(is_served, real_file.removeprefix(prefix).split(os.sep)))


def read_main(folder: str, most_bytes: int) -> bytes:
    """The SKILL.md in a folder, or nothing if it is too large or not served.

    Raises:
        OSError: It is missing or cannot be read.
    """
    file = f"{folder}{os.sep}{MAIN}"
    status = os.lstat(file)
    if not stat.S_ISREG(status.st_mode):
        target = locate(folder, MAIN)
        if target is None:
            return b""
        file = target
        status = os.stat(file)
    if status.st_size > most_bytes:
        return b""
    with open(file, "rb", buffering=0) as stream:
        return stream.read()


class FolderFiles:
    """The files of a local skill, as they are when first listed. A generated skill has only its SKILL.md.

    The SKILL.md is as it was when the skill loaded, so that it always agrees with the frontmatter.
    """

    def __init__(self, skill: Skill) -> None:
        self._folder = skill.folder
        self._main = skill.content or b""
        self._found: list[tuple[str, str | None]] | None = None

    def paths(self) -> list[str]:
        """The path of each file, SKILL.md first."""
        return [MAIN, *(path for path, reason in self._walk() if reason is None)]

    def omissions(self) -> dict[str, str]:
        """The path of each thing in the folder that is neither served nor installed, and the reason."""
        return {path: reason for path, reason in self._walk() if reason}

    def manifest(self, address: str) -> list[SkillFile]:
        """A row for each file, with its URI under `address`. Raises `OSError` if one cannot be read."""
        digest = f"sha256:{hashlib.sha256(self._main).hexdigest()}"
        rows = [SkillFile(MAIN, uri_of(address, MAIN), digest, len(self._main))]
        for path, reason in self._walk():
            if reason:
                continue
            # A file may have been deleted since it was listed.
            with suppress(FileNotFoundError), open(self._locate(path), "rb", buffering=0) as stream:
                digest = f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
                rows.append(SkillFile(path, uri_of(address, path), digest, stream.tell()))
        return rows

    def revision(self) -> str:
        """A digest that changes when any file is changed, added or removed. Fails as `read` does."""
        digests = {path: text_digest(self.read(path)) for path in self.paths()}
        return text_digest(json.dumps(digests).encode())

    def size(self, path: str) -> int | None:
        """The length of a file in bytes, or None if the skill has no such file."""
        if path == MAIN:
            return len(self._main)
        try:
            return os.path.getsize(self._locate(path))
        except FileNotFoundError:
            return None

    def read(self, path: str) -> bytes:
        """The bytes of a file. Raises `OSError` if it is not served or cannot be read."""
        if path == MAIN:
            return self._main
        with open(self._locate(path), "rb") as stream:
            return stream.read()

    def is_executable(self, path: str) -> bool:
        """Whether a file is marked as a program. Raises `OSError` if it is not served."""
        return path != MAIN and bool(os.stat(self._locate(path)).st_mode & stat.S_IXUSR)

    def _locate(self, path: str) -> str:
        file = locate(self._folder, path) if self._folder else None
        if file is None:
            raise FileNotFoundError(f"The skill has no file {path}")
        return file

    def _walk(self) -> list[tuple[str, str | None]]:
        if self._found is None:
            self._found = list(_walk(self._folder, "")) if self._folder else []
        return self._found


def _walk(folder: str, subfolder: str) -> Iterator[tuple[str, str | None]]:
    """Yield each path under `subfolder` but the skill's SKILL.md, with the reason if it is left out."""
    unlisted = LITTER if subfolder else _LITTER_AND_MAIN
    try:
        with os.scandir(f"{folder}{os.sep}{subfolder}") as listing:
            entries = [entry for entry in listing if entry.name not in unlisted]
    except OSError as error:
        yield subfolder or ".", f"the folder cannot be listed ({error.strerror})"
        return
    if subfolder and not entries:
        yield subfolder, "neither git nor MCP carries an empty folder; put a .gitkeep file in it"
    entries.sort(key=lambda entry: (entry.is_dir(follow_symlinks=False), entry.name))
    for entry in entries:
        path = f"{subfolder}/{entry.name}" if subfolder else entry.name
        if objection := _objection_to_name(entry.name):
            yield path, objection
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(folder, path)
        elif _is_readable_file(entry) or locate(folder, path):
            yield path, None
        elif entry.is_symlink():
            yield path, "a link is followed only to another file of the skill; put a copy in its place"
        else:
            yield path, "it is not a regular file that can be read"


def _is_readable_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) and os.access(entry, os.R_OK)
