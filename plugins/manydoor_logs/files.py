"""Which files are logs, which are rotations of one another, and how to open them safely."""

import gzip
import os
import re
import stat
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO, NamedTuple

from manydoor import REDACTED

DEFAULT_PATHS = ("*.log", "log/**/*.log", "logs/**/*.log", "var/log/**/*.log")
MAX_INFLATED = 4 << 30
_DATE = re.compile(r"[-._](20\d\d-?[01]\d-?[0-3]\d(?:[-_.T:]?\d)*)(?=\.|$)")
_PACKED = re.compile(r"\.(gz|bz2|xz|zip|zst)$")
_NUMBER = re.compile(r"\.(\d{1,9})$")


class LogFile(NamedTuple):
    name: str
    path: Path
    stat: os.stat_result

    @property
    def packed(self) -> bool:
        return bool(_PACKED.search(self.name))

    def answers_to(self, pattern: str) -> bool:
        names = (self.name, self.path.name, str(self.path))
        glob = pattern.removeprefix("./").replace(REDACTED, "*")
        return any(name == pattern or fnmatch(name, glob) for name in names)

    @contextmanager
    def open(self, limit: int = MAX_INFLATED) -> Iterator[tuple[BinaryIO, int, str | None]]:
        """The text, its size, and what is wrong with it. At most `limit` bytes of a gzip are unpacked."""
        with self._same_file() as handle:
            if not self.packed:
                yield handle, self.stat.st_size, None
                return
            # gzip reads only forwards, and the newest entries are at the end.
            with tempfile.TemporaryFile() as text, gzip.open(handle) as source:
                problem = None
                try:
                    while chunk := source.read1(min(1 << 20, limit - text.tell())):
                        text.write(chunk)
                except (EOFError, gzip.BadGzipFile, zlib.error):
                    problem = "is damaged or is not a gzip, and was not read to its end"
                if text.tell() >= MAX_INFLATED:
                    problem = "unpacks to over 4 GB, and only that much was read; unpack it to read the rest"
                yield text, text.tell(), problem

    def _same_file(self) -> BinaryIO:
        """Open the file that was listed, even if renamed since, and never one put in its place."""
        for path in self._names():
            if os.path.lexists(path) and os.path.samestat(path.lstat(), self.stat):
                handle = path.open("rb")
                if os.path.samestat(os.fstat(handle.fileno()), self.stat):
                    return handle
                handle.close()
        raise FileNotFoundError(2, "It was removed during the call")

    def _names(self) -> Iterator[Path]:
        yield self.path
        yield from self.path.parent.iterdir()


def rotation(name: str) -> tuple[str, tuple[bool, list[int], int]]:
    """The name that a log had before it was rotated, and a key that sorts its rotations oldest first."""
    name = _PACKED.sub("", name)
    number = _NUMBER.search(name) if not re.search(r"\.20\d{6}$", name) else None
    name = name[: number.start()] if number else name
    dated = _DATE.search(name)
    digits = [int(digit) for digit in dated[1] if digit.isdigit()] if dated else []
    return _DATE.sub("", name, 1), (not dated, digits, -1 - int(number[1]) if number else 0)


def find(root: Path, paths: Sequence[str], notes: list[str]) -> dict[str, list[LogFile]]:
    """Each log's name with its rotations, newest first."""
    root = root.resolve()
    found: dict[Path, LogFile] = {}
    links = set()
    for pattern in paths or DEFAULT_PATHS:
        whole = root / Path(pattern).expanduser()
        if whole.is_dir() or whole.name == "**":
            whole /= "**/*.log"
        parts = whole.relative_to(root).parts if whole.is_relative_to(root) else whole.parts
        fixed = next((i for i, part in enumerate(parts[:-1]) if re.search(r"[*?[]", part)), len(parts) - 1)
        base = root.joinpath(*parts[:fixed])
        # A folder that the operator named may be a link. Nothing below it may, nor a folder that we guessed.
        base = base.resolve() if paths else base
        for path in base.glob("/".join([*parts[fixed:-1], "*"])):
            if not any(fnmatch(name, whole.name) for name in (path.name, rotation(path.name)[0])):
                continue
            try:
                if (real := path.resolve()) != path:
                    links.add((path, real))
                elif stat.S_ISREG((status := path.lstat()).st_mode):
                    found[path] = LogFile(_shown(path, root), path, status)
            except (OSError, RuntimeError):  # Rotated away just now, or a loop of links.
                continue
    notes += [
        f"{_shown(path, root)} was not read: a link leads it out of the log paths. Add its target to `paths`."
        for path, real in sorted(links)
        if real not in found
    ]
    families: dict[str, list[LogFile]] = {}
    for file in sorted(
        found.values(), key=lambda file: (rotation(file.path.name)[1], file.name), reverse=True
    ):
        families.setdefault(file.name.removesuffix(file.path.name) + rotation(file.path.name)[0], []).append(
            file
        )
    return dict(sorted(families.items()))


def _shown(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
