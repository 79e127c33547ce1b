"""Finds a project's background tasks by reading its source.

A web process seldom imports its tasks, and RQ runs any function, so the booted app cannot list them.
"""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from manydoor_app._searching import Entry
from manydoor_app._snapshots import Snapshot

_SUBFOLDERS = ("tasks", "jobs", "workers")
_SIGN_OF_TASKS = re.compile(rb"@[\w.]*(?:task|job)\b|Task\)|\.enqueue\w*\(")
_OTHER_TASKS = re.compile(rb"(?m)^(?:from|import) (?:invoke|fabric|locust)\b")
_TEST_FILE = re.compile(r"tests?\.py|test_.*|conftest\.py")
_TASK_DECORATOR = re.compile(r"(?:.*[._])?task|(?:.*\.)?job")
_POSITION_OF_FUNCTION = {"enqueue": 0, "enqueue_call": 0, "enqueue_at": 1, "enqueue_in": 1}

Function = ast.FunctionDef | ast.AsyncFunctionDef


def find_tasks(root: Path, snapshot: Snapshot) -> list[Entry]:
    """Return an entry for each task. A file that cannot be read or parsed is skipped."""
    project = _Project(root, snapshot)
    modules = list(project.modules_with_tasks())
    declared = [task for module in modules for task in _declared(module)]
    queued = [task for module in modules if module.may_queue for task in _queued(module, project)]
    # A function is listed once, and its decorator says more than a call does.
    by_source = {task["source"]: task for task in reversed([*declared, *queued])}
    return sorted(by_source.values(), key=lambda task: str(task["id"]))


class _Module:
    """One parsed file of the project."""

    def __init__(self, file: str, name: str, source: bytes) -> None:
        self.file = file
        self.name = name
        self.tree = ast.parse(source)
        self.may_queue = b".enqueue" in source
        self.functions = {node.name: node for node in self.tree.body if isinstance(node, Function)}

    def full_name(self, dotted: str) -> str:
        """Return what a name that is used in this module is called from outside."""
        first, dot, rest = dotted.partition(".")
        for node in _statements(self.tree):
            for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
                if (alias.asname or alias.name.partition(".")[0]) != first:
                    continue
                if isinstance(node, ast.ImportFrom):
                    return f"{self._origin(node)}.{alias.name}{dot}{rest}"
                return f"{alias.name}{dot}{rest}" if alias.asname else dotted
        return f"{self.name}.{dotted}"

    def _origin(self, node: ast.ImportFrom) -> str:
        parts = self.name.split(".")
        if self.file.endswith("__init__.py"):
            parts.append("__init__")
        package = parts[: -node.level] if node.level else []
        return ".".join(filter(None, [*package, node.module]))


class _Project:
    """The folders that an app imports from."""

    def __init__(self, root: Path, snapshot: Snapshot) -> None:
        self._root = root
        #: Returns the project's module of a name, or None.
        self.module_named = cache(self._module_named)
        self._folders = {os.path.dirname(file) for file in snapshot["files"]}
        paths = [Path(folder) for folder in snapshot["boot"].get("path", ())]
        inside = [path.relative_to(root) for path in paths if path.is_relative_to(root)]
        # The deepest comes first, since `src/shop` is imported as `shop`.
        self._import_path = sorted({*inside, Path("src"), Path()}, key=lambda path: -len(path.parts))

    def modules_with_tasks(self) -> Iterator[_Module]:
        """Yield the modules whose text suggests that they declare or queue a task."""
        nested = {os.path.join(folder, name) for folder in self._folders for name in _SUBFOLDERS}
        for folder in sorted(self._folders | nested):
            for file in (self._root / folder).glob("*.py"):
                if _TEST_FILE.fullmatch(file.name):
                    continue
                with suppress(OSError, SyntaxError, ValueError):
                    source = file.read_bytes()
                    if _SIGN_OF_TASKS.search(source) and not _OTHER_TASKS.search(source):
                        yield self._module(file, source)

    def _module_named(self, name: str) -> _Module | None:
        for folder in self._import_path:
            path = self._root.joinpath(folder, *name.split("."))
            for file in (path / "__init__.py", Path(f"{path}.py")):
                with suppress(OSError, SyntaxError, ValueError):
                    return self._module(file, file.read_bytes())
        return None

    def _module(self, file: Path, source: bytes) -> _Module:
        path = file.relative_to(self._root)
        folder = next(folder for folder in self._import_path if path.is_relative_to(folder))
        name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        return _Module(path.as_posix(), name, source)


def _statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements at every depth. It is several times faster than visiting the expressions too."""
    for block in ("body", "orelse"):
        for node in getattr(parent, block, ()):
            yield node
            if hasattr(node, "body"):
                yield from _statements(node)


def _declared(module: _Module) -> Iterator[Entry]:
    for node in _statements(module.tree):
        if isinstance(node, Function):
            for decorator in node.decorator_list:
                name = ast.unparse(getattr(decorator, "func", decorator))
                if _TASK_DECORATOR.fullmatch(name):
                    options = {option.arg: option.value for option in getattr(decorator, "keywords", ())}
                    yield _task(module, node, f"@{name}", _text(options.get("name")))
        elif isinstance(node, ast.ClassDef) and _is_task_class(node):
            assignments = [part for part in node.body if isinstance(part, ast.Assign)]
            options = {ast.unparse(assignment.targets[0]): assignment.value for assignment in assignments}
            yield _task(module, node, "a task class", _text(options.get("name")))


def _is_task_class(node: ast.ClassDef) -> bool:
    has_run = any(isinstance(part, Function) and part.name == "run" for part in node.body)
    return has_run and any(ast.unparse(base).endswith("Task") for base in node.bases)


def _queued(module: _Module, project: _Project) -> Iterator[Entry]:
    for call in ast.walk(module.tree):
        if not isinstance(call, ast.Call) or not (argument := _queued_function(call)):
            continue
        if isinstance(argument, ast.JoinedStr):
            # With f"shop.tasks.{name}", any public function of that module may be meant.
            dotted = _text(next(iter(argument.values), None)) or ""
        else:
            dotted = _text(argument) or module.full_name(ast.unparse(argument))
        home_name, _, name = dotted.rpartition(".")
        home = project.module_named(home_name) if re.fullmatch(r"[\w.]+", home_name) else None
        place = f"{module.file}:{call.lineno}"
        if home and name in home.functions:
            yield _task(home, home.functions[name], f"queued at {place}")
        elif home and not name:
            public = [function for function in home.functions.values() if not function.name.startswith("_")]
            yield from (_task(home, function, f"may be queued at {place}") for function in public)


def _queued_function(call: ast.Call) -> ast.expr | None:
    position = _POSITION_OF_FUNCTION.get(getattr(call.func, "attr", ""))
    if position is None:
        return None
    if position < len(call.args):
        return call.args[position]
    return next((option.value for option in call.keywords if option.arg in ("f", "func")), None)


def _task(module: _Module, node: Any, how: str, name: str | None = None) -> Entry:
    first_line = (ast.get_docstring(node) or "").partition("\n")[0][:200]
    return {
        "id": f"task:{name or f'{module.name}.{node.name}'}",
        "summary": f"{how}: {first_line}" if first_line else how,
        "source": f"{module.file}:{node.lineno}",
        "function": f"{module.name}.{node.name}",
    }


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
