"""Finds the source of the core's public names, since attributes' docstrings exist only there."""

import ast
import importlib
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

# What a plugin's author needs comes first.
PUBLIC_MODULES = [
    "manydoor",
    "manydoor.testing",
    "manydoor.toolkit",
    "manydoor.doors",
    "manydoor.schemas",
    "manydoor.access",
    "manydoor.http",
    "manydoor.skills",
    "manydoor.hosting",
]


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.stmt
    docstring: str


@cache
def source_of(module):
    return Path(import_module(module).__file__).read_text(encoding="utf-8")


@cache
def tree_of(module):
    return ast.parse(source_of(module))


def definitions_in(module, statements):
    """Yield each class, function and assignment. An assignment's docstring is the string after it."""
    for node, following in pairwise([*statements, None]):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield Definition(module, node.name, node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            is_documented = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            docstring = " ".join(following.value.value.split()) if is_documented else ""
            yield Definition(module, ast.unparse(target), node, docstring)


def imports_in(module):
    """Yield each imported name with its statement, in the order of the source."""
    statements = [node for node in ast.walk(tree_of(module)) if isinstance(node, ast.ImportFrom)]
    for statement in sorted(statements, key=lambda node: node.lineno):
        if statement.module.partition(".")[0] == "manydoor":
            for alias in statement.names:
                yield alias.name, statement


@cache
def find(module, name):
    """Follow a name through imports to its definition. None if that is outside the core."""
    found = {item.name: item for item in definitions_in(module, tree_of(module).body)}
    if name in found:
        return found[name]
    statement = dict(imports_in(module)).get(name)
    return find(statement.module, name) if statement else None


def exports_of(module):
    """Yield each public name's definition, after the comment that starts its group, or after None."""
    lines = source_of(module).splitlines()
    for name, statement in imports_in(module):
        if name == "export_lazily" and name not in importlib.import_module(module).__all__:
            continue
        above = lines[statement.lineno - 2].strip()
        starts_group = above.startswith("# ") and not above.startswith("# isort")
        yield (above.removeprefix("# ") if starts_group else None), find(module, name)


@cache
def public_nodes():
    return {definition.node for module in PUBLIC_MODULES for _, definition in exports_of(module)}
