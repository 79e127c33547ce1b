"""Lines of the project's files. They are read when a reply is written, since profiles do not hold them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from manydoor import Redactor
from manydoor_profiler._analysis.masking import masked
from manydoor_profiler._analysis.profiles import file_and_line

_MAX_FILE_BYTES = 2_000_000
_MAX_CHARACTERS = 150
_MAX_CONTINUATION_LINES = 5
_LINES_ABOVE, _LINES_BELOW = 3, 2
_LOOP = r"\s*(?:async for|for|while)\b"
_DEFINITION = r"\s*(?:async def|def|class)\b"
_TEMPLATE_LOOP_TAG = r"\{%[-+]?\s*(for|endfor)\b"
_CHANGED = "(the file has changed since)"


class _File(NamedTuple):
    lines: list[str]
    modified: float


class Excerpt(NamedTuple):
    """A few lines of a file."""

    first: int
    """The number of the first."""
    text: str


class Sources:
    """Reads files inside a project's root. A place that cannot be read has no source, and is no error."""

    def __init__(self, root: Path, redactor: Redactor) -> None:
        self.root = root.resolve()
        self._redactor = redactor
        self._files: dict[str, _File] = {}
        self._matches: dict[str, list[str]] = {}
        self._masked_files: dict[str, list[str]] = {}
        self._redacted_files: dict[str, list[str]] = {}

    def code(self, place: str, recorded: float) -> str:
        """Return the redacted code at a place, or a remark if its file changed after the time `recorded`."""
        name, number = file_and_line(place)
        if self._file(name).modified > recorded:
            return _CHANGED
        if not self.lines(place, recorded):
            return ""
        lines = self._masked(name)
        code = lines[number - 1].strip()
        for line in lines[number : number + _MAX_CONTINUATION_LINES]:
            if not name.endswith(".py") or not _has_open_bracket(code):
                break
            is_tight = code.endswith(("(", "[", "{")) or line.lstrip().startswith((")", "]", "}", "."))
            code += line.strip() if is_tight else f" {line.strip()}"
        return _cut(self._redactor.text(code)[0])

    def excerpt(self, place: str, recorded: float) -> Excerpt | None:
        """Return the redacted lines round a place, unless its file changed after the time `recorded`."""
        name, number = file_and_line(place)
        redacted = self.redacted(name, recorded)
        if not 0 < number <= len(redacted):
            return None
        earlier = range(max(1, number - _LINES_ABOVE), number)
        first = next((line for line in earlier if redacted[line - 1].strip()), number)
        text = dedent("\n".join(redacted[first - 1 : number + _LINES_BELOW])).rstrip()
        return Excerpt(first, "\n".join(map(_cut, text.split("\n"))))

    def redacted(self, name: str, recorded: float) -> list[str]:
        """Return a file's lines without its secrets, or none unless they are the ones that ran."""
        if not self.lines(f"{name}:1", recorded):
            return []
        if name not in self._redacted_files:
            lines = self._masked(name)
            # A secret may begin above a line that is quoted, so the file is redacted whole.
            redacted = self._redactor.text("\n".join(lines))[0].split("\n")
            # If a secret of several lines is gone, the numbers are off.
            self._redacted_files[name] = redacted if len(redacted) == len(lines) else []
        return self._redacted_files[name]

    def is_masked(self, place: str, recorded: float) -> bool:
        """Whether the line at a place holds a string that is hidden for its name."""
        name, number = file_and_line(place)
        lines = self.lines(place, recorded)
        return bool(lines) and self._masked(name)[number - 1] != lines[number - 1]

    def loop_around(self, place: str, recorded: float) -> str | None:
        """Return the place of the nearest loop that holds a line, in the same function or template."""
        name, number = file_and_line(place)
        lines = self.lines(place, recorded)[:number]
        if not lines:
            return None
        found = _python_loop(lines) if name.endswith(".py") else _template_loop(lines)
        return f"{name}:{found}" if found else None

    def lines(self, place: str, recorded: float) -> list[str]:
        """Return the lines of a place's file, or none unless they are the ones that ran."""
        name, number = file_and_line(place)
        file = self._file(name)
        return file.lines if file.modified <= recorded and 0 < number <= len(file.lines) else []

    def matching(self, pattern: str) -> list[str]:
        """Return the project's files that match a glob pattern, outside hidden folders."""
        if pattern not in self._matches:
            paths = (path.relative_to(self.root) for path in self.root.glob(pattern))
            visible = (path for path in paths if not any(part[0] == "." for part in path.parts))
            self._matches[pattern] = sorted(path.as_posix() for path in visible)
        return self._matches[pattern]

    def _masked(self, name: str) -> list[str]:
        if name not in self._masked_files:
            self._masked_files[name] = masked(name, "\n".join(self._file(name).lines))
        return self._masked_files[name]

    def _file(self, name: str) -> _File:
        if name not in self._files:
            self._files[name] = self._read(name)
        return self._files[name]

    def _read(self, name: str) -> _File:
        with suppress(OSError, ValueError, RuntimeError, SyntaxError):
            path = (self.root / name).resolve()
            is_source = path.is_relative_to(self.root) and not path.name.startswith(".")
            if is_source and path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
                is_python = name.endswith(".py")
                text = (
                    decode_source(path.read_bytes()) if is_python else path.read_text("utf-8-sig", "replace")
                )
                # Not `splitlines`, which also splits at a form feed, where Python counts no line.
                return _File(text.split("\n"), path.stat().st_mtime)
        return _File([], 0)


def _cut(code: str) -> str:
    return code if len(code) <= _MAX_CHARACTERS else f"{code[:_MAX_CHARACTERS]}…"


def _has_open_bracket(code: str) -> bool:
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _starts_statement(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", ")", "]", "}"))


def _upward(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line above the last, nearest first."""
    return reversed(list(enumerate(lines[:-1], 1)))


def _python_loop(lines: list[str]) -> int | None:
    depth = _indentation(lines[-1])
    for number, line in _upward(lines):
        if _starts_statement(line) and _indentation(line) < depth:
            if re.match(_LOOP, line):
                return number
            if re.match(_DEFINITION, line):
                break
            depth = _indentation(line)
    return None


def _template_loop(lines: list[str]) -> int | None:
    closed = 0
    for number, line in _upward(lines):
        for tag in reversed(re.findall(_TEMPLATE_LOOP_TAG, line)):
            closed += 1 if tag == "endfor" else -1
            if closed < 0:
                return number
    return None
