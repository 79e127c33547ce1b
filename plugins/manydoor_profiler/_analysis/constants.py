"""Follows a statement to the constants and settings that it reads, which were made before the work began."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from manydoor_profiler._analysis.modules import Modules
from manydoor_profiler._analysis.shared_state import is_container

_MAX_IMPORTS_FOLLOWED = 3
_SETTINGS = r"(?:\w+\.)*(?:settings|config|conf)"
#: The redactor knows fewer names than these, and the value of such a constant explains nothing.
_MAY_BE_SECRET = r"(?i)key|salt|pepper|pass|pw$|auth|signature|secret|token|credential"


class Constant(NamedTuple):
    """An assignment in the body of a module or of a class."""

    file: str
    name: str
    statement: ast.stmt
    value: ast.expr

    @property
    def place(self) -> str:
        """Its file and line."""
        return f"{self.file}:{self.statement.lineno}"

    @property
    def is_computed(self) -> bool:
        """Whether it is more than a literal, and so likelier to differ from what its author meant."""
        return any(isinstance(node, ast.Name) for node in ast.walk(self.value))

    @property
    def tells_something(self) -> bool:
        """Whether it is data, unlike a logger, an app or a secret."""
        if re.search(_MAY_BE_SECRET, self.name) and not is_container(self.value):
            return False
        return self.name.isupper() or is_container(self.value)


class Constants:
    """Finds the assignments behind names, by the imports in the project's source."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules

    def read_by(
        self,
        file: str,
        code: Iterable[ast.AST],
        owner: ast.ClassDef | None = None,
        hidden: Iterable[str] = (),
    ) -> list[Constant]:
        """Return the constants that some code reads, those that are computed first.

        Args:
            file: Where the code is.
            code: Statements or expressions.
            owner: The class of `self` and `cls`.
            hidden: Local names, which hide the module's.
        """
        local = set(hidden)
        nodes = (node for tree in code for node in ast.walk(tree))
        found = (
            self._resolve(file, node, owner)
            for node in nodes
            if not (isinstance(node, ast.Name) and node.id in local)
        )
        telling = dict.fromkeys(constant for constant in found if constant and constant.tells_something)
        return sorted(telling, key=lambda constant: not constant.is_computed)

    def chain(self, constant: Constant, length: int) -> list[Constant]:
        """Return a constant, the one that it is made from, and so on."""
        chain = [constant]
        while len(chain) < length:
            sources = self.read_by(chain[-1].file, [chain[-1].value])
            source = next((source for source in sources if source not in chain), None)
            if source is None:
                break
            chain.append(source)
        return chain

    def _resolve(self, file: str, node: ast.AST, owner: ast.ClassDef | None) -> Constant | None:
        match node:
            case ast.Name(id=name):
                return self._in_module(file, name)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name) if owner:
                return _assignment(file, owner.body, name)
            case ast.Attribute(value=holder, attr=name) | ast.Subscript(holder, ast.Constant(str(name))):
                if name.isupper() and re.fullmatch(_SETTINGS, ast.unparse(holder)):
                    return self._setting(name)
                if isinstance(holder, ast.Name):
                    return self._in_imported_module(file, holder.id, name)
        return None

    def _in_module(self, file: str, name: str, imports_left: int = _MAX_IMPORTS_FOLLOWED) -> Constant | None:
        if constant := _assignment(file, self._modules.tree(file).body, name):
            return constant
        for module, original in self._imports(file, name) if imports_left else ():
            if source := self._modules.find(module, file):
                return self._in_module(source, original, imports_left - 1)
        return None

    def _in_imported_module(self, file: str, alias: str, name: str) -> Constant | None:
        for package, module in self._imports(file, alias):
            if source := self._modules.find(package / module, file):
                return self._in_module(source, name)
        return None

    def _setting(self, name: str) -> Constant | None:
        """Return where a setting is assigned. If several files do that, nobody can tell which counts."""
        found = []
        for file in self._modules.settings_files:
            body = self._modules.tree(file).body
            class_bodies = [node.body for node in body if isinstance(node, ast.ClassDef)]
            found += [_assignment(file, statements, name) for statements in (body, *class_bodies)]
        assignments = [constant for constant in found if constant]
        return assignments[0] if len(assignments) == 1 else None

    def _imports(self, file: str, name: str) -> Iterator[tuple[PurePosixPath, str]]:
        """Yield the module that a name is imported from, as a path, with the name that it has there."""
        for statement in self._modules.tree(file).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                module = getattr(statement, "module", None) or ""
                parents = [".."] * (getattr(statement, "level", 0) - 1)
                for alias in statement.names:
                    if (alias.asname or alias.name) == name:
                        yield PurePosixPath(*parents, *module.split(".")), alias.name


def _assignment(file: str, body: list[ast.stmt], wanted: str) -> Constant | None:
    """Return the last statement of a body that assigns a name."""
    for statement in reversed(body):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if name == wanted:
                    return Constant(file, name, statement, value)
    return None
