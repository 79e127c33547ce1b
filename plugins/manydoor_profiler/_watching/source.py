"""Reads one Python file: which lines can be reached, what they use, and which functions it defines."""

import ast
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from types import CodeType

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_MAX_MENTIONS = 80


class Source:
    """A parsed file.

    Raises:
        OSError: It cannot be read.
        SyntaxError: It is not Python.
        ValueError: It is not text.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        text = decode_source(file.read_bytes())
        self.lines = text.removesuffix("\n").split("\n")
        self.tree = ast.parse(text, str(file))
        #: Each function and class by its `co_qualname`. Of a property's, the getter.
        self.definitions: dict[str, Definition] = {}
        self._functions: list[tuple[str, Function]] = []
        for name, node in _definitions(self.tree, ""):
            self.definitions.setdefault(name, node)
            if not isinstance(node, ast.ClassDef):
                self._functions.append((name, node))

    def lines_with_code(self) -> set[int]:
        """Return the lines that Python reports reaching."""
        return set(_lines_of(compile(self.tree, str(self.file), "exec", dont_inherit=True)))

    def function_headed_at(self, line: int) -> tuple[str, Function] | None:
        """Return the function whose decorators or signature hold a line, with its name."""
        for name, node in self._functions:
            if _first_line(node) <= line <= max(node.lineno, _last_line_of_head(node)):
                return name, node
        return None

    def function_around(self, line: int) -> Function | None:
        """Return the innermost function that holds a line."""
        around = [node for _, node in self._functions if node.lineno <= line <= (node.end_lineno or 0)]
        return around[-1] if around else None

    def statement_at(self, line: int) -> tuple[ast.AST | None, int, int]:
        """Return the statement that holds a line, and its first and last line, not counting its block."""
        found: tuple[ast.AST | None, int, int] = None, line, line
        for node in ast.walk(self.tree):
            if isinstance(node, ast.stmt | ast.ExceptHandler) and node.lineno <= line:
                last = _last_line_of_head(node)
                if line <= last:
                    found = node, node.lineno, last
        return found

    def variables_read(self, line: int, first: int, last: int) -> list[str]:
        """Return the variables that the lines from `first` to `last` read, nearest to `line` first."""
        updated = {id(node.target) for node in ast.walk(self.tree) if isinstance(node, ast.AugAssign)}
        names = [
            (abs(node.lineno - line), node.col_offset, node.id)
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Name)
            and first <= node.lineno <= last
            and (isinstance(node.ctx, ast.Load) or id(node) in updated)
        ]
        return list(dict.fromkeys(name for *_, name in sorted(names)))

    def mentions_near(self, line: int) -> list[str]:
        """Return the attributes and keys that the function around a line mentions, nearest first."""
        words = []
        for node in ast.walk(self.function_around(line) or self.tree):
            if isinstance(node, ast.Attribute):
                words.append((abs(node.lineno - line), node.col_offset, node.attr))
            elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
                words.append((abs(node.lineno - line), node.col_offset, str(node.slice.value)))
        return list(dict.fromkeys(word for *_, word in sorted(words)))[:_MAX_MENTIONS]

    def imports_of(self, name: str, package: list[str]) -> Iterator[list[str]]:
        """Yield each dotted name that an import may have bound to `name` in this file of `package`."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if alias.asname == name:
                        yield alias.name.split(".")
                    elif alias.name.partition(".")[0] == name:
                        yield [name]
            elif isinstance(node, ast.ImportFrom):
                module = package[: len(package) - node.level + 1] if node.level else []
                module += node.module.split(".") if node.module else []
                for alias in node.names:
                    if alias.name == "*":
                        yield [*module, name]
                    elif (alias.asname or alias.name) == name:
                        yield [*module, alias.name]


def _definitions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, Definition]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Definition):
            yield prefix + node.name, node
            joint = "." if isinstance(node, ast.ClassDef) else ".<locals>."
            yield from _definitions(node, prefix + node.name + joint)
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, prefix)


def _lines_of(code: CodeType) -> Iterator[int]:
    yield from (line for _, _, line in code.co_lines() if line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _lines_of(constant)


def _first_line(node: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def _last_line_of_head(node: ast.stmt | ast.ExceptHandler) -> int:
    if isinstance(node, ast.Match):
        return node.subject.end_lineno or node.lineno
    if block := getattr(node, "body", None):
        return max(node.lineno, _first_line(block[0]) - 1)
    return node.end_lineno or node.lineno
