"""Turns a watch into a `Target`, or says why it can never be hit.

This runs in the app's Python, which knows the app's libraries and its syntax. It runs none of the app's code.
"""

import ast
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from manydoor_profiler._watching.source import Function, Source
from manydoor_profiler._watching.source_files import SourceFiles
from manydoor_profiler._watching.target import Target

_MAX_SUGGESTIONS = 3


class Unreachable(Exception):
    """A watch that can never be hit. The message says why, and names the nearest that can."""


class Locator:
    """Finds watches in one project."""

    def __init__(self, root: Path) -> None:
        self._files = SourceFiles(root)
        self._sources: dict[Path, Source] = {}

    def locate(self, watch: str) -> Target:
        """Return what a watch stands for.

        Raises:
            Unreachable: It can never be hit.
        """
        file, colon, within = watch.strip().rpartition(":")
        if colon and within.isdecimal():
            return self._line(watch, self._read(self._file(file, within)), int(within))
        if file.endswith(".py"):
            return self._function_in(watch, [(self._file(file, within), within.split("."))])
        parts = [part for part in watch.strip().replace(":", ".").split(".") if part != "<locals>"]
        if parts[-1:] == ["py"] or not parts or not all(map(str.isidentifier, parts)):
            raise Unreachable("A watch is FILE:LINE or module.function, such as shop/views.py:42.")
        return self._function_in(watch, list(self._splits(parts)), parts[-1])

    def _file(self, name: str, within: str) -> Path:
        files = self._files.named(name)
        if len(files) == 1:
            return files[0]
        if files:
            choices = [f"{self._files.name_of(file)}:{within}" for file in files]
            raise Unreachable(f"Several files are called {name}: {', '.join(choices[:10])}.")
        names = _closest(name, map(self._files.name_of, self._files.in_project))
        raise Unreachable(f"There is no file {name}.{_nearest(f'{name}:{within}' for name in names)}")

    def _read(self, file: Path) -> Source:
        if file not in self._sources:
            try:
                self._sources[file] = Source(file)
            except (OSError, SyntaxError, ValueError) as error:
                raise Unreachable(f"{self._files.name_of(file)} cannot be read as Python: {error}.") from None
        return self._sources[file]

    def _line(self, watch: str, source: Source, line: int) -> Target:
        text = source.lines[line - 1].strip() if 0 < line <= len(source.lines) else None
        reachable = source.lines_with_code()
        if text and not text.startswith("#"):
            # Python reaches a `def` once, at import, and whoever names it means the calls.
            if headed := source.function_headed_at(line):
                return self._target(watch, source, headed[1].lineno, headed[0])
            _, first, last = source.statement_at(line)
            # A closing bracket or a constant has no code of its own, and stands for its statement.
            for candidate in (line, *range(first, last + 1)):
                if candidate in reachable:
                    return self._target(watch, source, candidate)
        name = self._files.name_of(source.file)
        if text is None:
            problem = f"{name} has lines 1 to {len(source.lines)}."
        elif not text:
            problem = "That line is blank."
        elif text.startswith("#"):
            problem = "That line is a comment."
        else:
            problem = "Python runs nothing on that line."
        after = min((other for other in reachable if other > line), default=None)
        before = max((other for other in reachable if other < line), default=None)
        choices = [f"{name}:{other} ({_text_of(source, other)})" for other in (after, before) if other]
        raise Unreachable(problem + _nearest(choices))

    def _function_in(self, watch: str, splits: list[tuple[Path, list[str]]], name: str = "") -> Target:
        found = {}
        for file, path in splits:
            if match := next(self._functions(self._read(file), path, set()), None):
                found[f"{self._files.module_of(match[0].file)}.{_dotted(match[1])}"] = match
        if len(found) > 1:
            raise Unreachable(f"Several functions are called so: {', '.join(found)}.")
        if found:
            [(source, qualified_name, node)] = found.values()
            return self._target(watch, source, node.lineno, qualified_name)
        if not splits:
            modules = _closest(watch, map(self._files.module_of, self._files.in_project))
            choices = self._functions_called(name) or [f"a function of {module}" for module in modules]
            raise Unreachable(f"No module with Python source has that name.{_nearest(choices)}")
        file, path = splits[0]
        wanted = ".".join(path)
        own = list(self._function_names(self._read(file)))
        members = [other for other in own if other.startswith(f"{wanted}.") or other.endswith(f".{wanted}")]
        module = self._files.module_of(file)
        choices = [f"{module}.{other}" for other in members or _closest(wanted, own)]
        choices = list(dict.fromkeys(choices[:2] + self._functions_called(path[-1]) + choices))
        raise Unreachable(f"{self._files.name_of(file)} defines no function {wanted}.{_nearest(choices)}")

    def _splits(self, parts: list[str]) -> Iterator[tuple[Path, list[str]]]:
        """Yield the files of the longest module that a dotted name starts with, each with the name's rest."""
        for length in range(len(parts) - 1, 0, -1):
            if files := self._files.of_module(parts[:length]):
                yield from ((file, parts[length:]) for file in files)
                return

    def _functions(
        self, source: Source, path: list[str], seen: set[tuple[Path, str]]
    ) -> Iterator[tuple[Source, str, Function]]:
        """Yield what a name means in a file: a function of its own, an inherited or an imported one."""
        wanted = ".".join(path)
        if (source.file, wanted) in seen:
            return
        seen.add((source.file, wanted))
        for name, node in source.definitions.items():
            if _dotted(name) == wanted and not isinstance(node, ast.ClassDef):
                yield source, name, node
        owner = source.definitions.get(".".join(path[:-1]))
        if isinstance(owner, ast.ClassDef):
            for base in owner.bases:
                base_path = ast.unparse(base).partition("[")[0].split(".")
                yield from self._functions(source, [*base_path, path[-1]], seen)
        package = self._files.name_of(source.file).split("/")[:-1]
        for imported in source.imports_of(path[0], package):
            for file, rest in self._splits([*imported, *path[1:]]):
                with suppress(Unreachable):
                    yield from self._functions(self._read(file), rest, seen)

    def _functions_called(self, name: str) -> list[str]:
        """Return the full names of a few of the project's functions that have this name."""
        found: list[str] = []
        for file in self._files.in_project:
            with suppress(OSError, Unreachable):
                if len(found) < _MAX_SUGGESTIONS and f"def {name}(".encode() in file.read_bytes():
                    names = self._function_names(self._read(file))
                    module = self._files.module_of(file)
                    found += (f"{module}.{other}" for other in names if other.rpartition(".")[2] == name)
        return found

    @staticmethod
    def _function_names(source: Source) -> Iterator[str]:
        return (_dotted(name) for name, node in source.definitions.items() if isinstance(node, Function))

    def _target(self, watch: str, source: Source, line: int, function: str = "") -> Target:
        file, root = source.file, self._files.root
        statement, first, last = source.statement_at(line)
        return Target(
            watch=watch,
            file=(file.relative_to(root) if file.is_relative_to(root) else file).as_posix(),
            library_file=self._files.library_name(file),
            line=line,
            source=_text_of(source, line),
            function=function,
            statement=(first, last),
            is_with=isinstance(statement, ast.With | ast.AsyncWith),
            uses=[] if function else source.variables_read(line, first, last),
            mentions=source.mentions_near(line),
        )


def _dotted(qualified_name: str) -> str:
    return qualified_name.replace(".<locals>", "")


def _text_of(source: Source, line: int) -> str:
    # Whole, since half a secret is not recognised. It is cut once it has been redacted.
    return source.lines[line - 1].strip()


def _closest(name: str, names: Iterable[str]) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name, list(names), _MAX_SUGGESTIONS, cutoff=0.4)


def _nearest(choices: Iterable[str]) -> str:
    listed = " or ".join(list(choices)[:_MAX_SUGGESTIONS])
    return f" Try {listed}." if listed else ""


def main(root: str, *watches: str) -> None:
    """Print a line of JSON with the `targets`, and the `problems` of the watches that have none."""
    locator = Locator(Path(root))
    targets, problems = [], []
    for watch in watches:
        try:
            targets.append(locator.locate(watch))
        except (Unreachable, SyntaxError) as error:
            problems.append(f"Cannot watch {watch}: {error}")
    sys.stdout.write(f"\n{json.dumps({'targets': targets, 'problems': problems})}\n")
