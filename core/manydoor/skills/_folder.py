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

# Tools leave these behind, and no skill needs them.
LITTER = frozenset({"__pycache__", ".DS_Store", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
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
    return _fault_of_name(name) is None


def _fault_of_name(name: str) -> str | None:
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
    *parents, _ = parts = path.split("/")
    if not all(map(is_served, parts)) or os.path.splitdrive(path)[0]:
        return None
    if any(os.path.islink(os.path.join(folder, *parents[: at + 1])) for at in range(len(parents))):
        return None
    file = os.path.join(folder, path)
    if parents or os.path.islink(file):
        file, inside = os.path.realpath(file), os.path.realpath(folder) + os.sep
        if not file.startswith(inside) or not all(map(is_served, file.removeprefix(inside).split(os.sep))):
            return None
    return file if os.path.isfile(file) and os.access(file, os.R_OK) else None


class FolderFiles:
    """The files of a skill in `folder`, as they are at each call. A generated skill has no folder.

    Args:
        main: The SKILL.md as it was when the skill loaded, so that it always agrees with the frontmatter.
    """

    def __init__(self, folder: str | None, main: bytes) -> None:
        self._folder = folder
        self._main = main

    def paths(self) -> list[str]:
        return [MAIN, *(path for path, fault in self._walk() if fault is None)]

    def omissions(self) -> dict[str, str]:
        return {path: fault for path, fault in self._walk() if fault}

    def manifest(self, address: str) -> list[SkillFile]:
        digest = f"sha256:{hashlib.sha256(self._main).hexdigest()}"
        rows = [SkillFile(MAIN, uri_of(address, MAIN), digest, len(self._main))]
        for path in self.paths()[1:]:
            with suppress(FileNotFoundError), open(self._place(path), "rb") as stream:
                digest = f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
                rows.append(SkillFile(path, uri_of(address, path), digest, stream.tell()))
        return rows

    def revision(self) -> str:
        digests = {path: text_digest(self.read(path)) for path in self.paths()}
        return text_digest(json.dumps(digests).encode())

    def size(self, path: str) -> int | None:
        if path == MAIN:
            return len(self._main)
        try:
            return os.path.getsize(self._place(path))
        except FileNotFoundError:
            return None

    def read(self, path: str) -> bytes:
        if path == MAIN:
            return self._main
        with open(self._place(path), "rb") as stream:
            return stream.read()

    def is_executable(self, path: str) -> bool:
        return path != MAIN and bool(os.stat(self._place(path)).st_mode & stat.S_IXUSR)

    def _place(self, path: str) -> str:
        file = locate(self._folder, path) if self._folder else None
        if file is None:
            raise FileNotFoundError(f"The skill has no file {path}")
        return file

    def _walk(self) -> Iterator[tuple[str, str | None]]:
        return _walk(self._folder, "") if self._folder else iter(())


def _walk(folder: str, inner: str) -> Iterator[tuple[str, str | None]]:
    """Yield each path under `inner` but the skill's SKILL.md, with the reason if it is left out."""
    try:
        with os.scandir(os.path.join(folder, inner)) as listing:
            entries = [entry for entry in listing if entry.name not in LITTER]
    except OSError as error:
        yield inner or ".", f"the folder cannot be listed ({error.strerror})"
        return
    if inner and not entries:
        yield inner, "neither git nor MCP carries an empty folder; put a .gitkeep file in it"
    entries.sort(key=lambda entry: (entry.is_dir(follow_symlinks=False), entry.name))
    for entry in entries:
        path = f"{inner}/{entry.name}" if inner else entry.name
        if path == MAIN:
            continue
        if fault := _fault_of_name(entry.name):
            yield path, fault
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(folder, path)
        elif locate(folder, path):
            yield path, None
        elif entry.is_symlink():
            yield path, "a link is followed only to another file of the skill; put a copy in its place"
        else:
            yield path, "it is not a regular file that can be read"
