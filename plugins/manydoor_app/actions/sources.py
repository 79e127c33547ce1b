"""The action of `app_source`."""

import ast
import builtins
import copy
import inspect
import platform
import re
import sys
import textwrap
import types
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from ..describing import django
from ..describing.code import Code
from ..describing.entries import without_empty
from . import Booted
from .columns import spellings
from .definitions import (
    FUNCTIONS,
    NOT_RUN,
    Definition,
    Module,
    assigned_names,
    bindings,
    find_module,
    is_standard,
)
from .models import Models
from .resolving import first_line, follow, member_names, of_value
from .showing import cut

_MAX_LINES = 60
_MAX_CODE = 5000
_MAX_DOCSTRING = 3000
_MAX_SIGNATURE = 2000
_MAX_MEMBERS = 100
# Beside a secret, such text is a variable's name, a model's label or a help text.
_LABEL = re.compile(r"[A-Z]+(?:_[A-Z]+)*$|\w+\.[A-Z][a-z]+$|.* ")
_SELF = re.compile(r"^\w*self\w*(?:, /)?(?:, )?")
_FUNCTION_TYPES = (
    types.BuiltinFunctionType,
    types.ClassMethodDescriptorType,
    types.FunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)


def look_up(booted: Booted, name: str) -> dict[str, Any]:
    """Describe what a dotted name means. If it means nothing, return the `missing` part and its `rivals`."""
    with suppress(Exception):  # A broken view must not hide the rest of the code.
        django.loaded_settings()
    code = Code(booted.root)
    models = Models(code)
    names = name.split(".")
    attempts = []
    for start, rest in _starts(names, models, code):
        found, rest = follow(start, rest)
        if not rest:
            found = _assignment_that_ran(found, code)
            is_renamed = not names[-1].endswith(found.name.rpartition(".")[2])
            note = f"{name} wraps this, or is another name for it." if is_renamed else models.clash(names[0])
            return without_empty(**_describe(found, code), note=note, suspects=list(_suspects(found.node)))
        attempts.append((found, rest))
    if not attempts:
        rivals = [*models.by_name, *(module for module in sys.modules if "." not in module)]
        return {"missing": names[0], "rivals": rivals, "note": models.clash(names[0])}
    found, rest = min(attempts, key=lambda attempt: len(attempt[1]))
    return {
        "missing": rest[0],
        "owner": found.name,
        "rivals": member_names(found),
        "note": _blind_spot(found),
    }


def _blind_spot(owner: Definition) -> str | None:
    """Say why something may have a member that was not found."""
    if owner.value is NOT_RUN and owner.module.value is NOT_RUN:
        return "The app has not imported that module, so only its source was read."
    if hasattr(type(owner.value), "__getattr__") or _kind(owner) in ("property", "function", "method"):
        return "Its attributes are known only by running it, which app_eval can do."
    return None


def _starts(names: list[str], models: Models, code: Code) -> Iterator[tuple[Definition, list[str]]]:
    """Yield each thing that the first names could mean, likeliest first, with the names that remain."""
    first, rest = names[0], names[1:]
    model = models.by_name.get(first) or models.by_long_name.get(first)
    if found := of_value(model):
        yield found, rest
    if module := find_module(first):
        yield Definition(module), rest
    if rest and (found := of_value(models.by_long_name.get(f"{first}_{rest[0]}"))):
        yield found, rest[1:]  # A Django label, such as auth.User.
    # A name that the project defines or imports is enough by itself, if it means one thing there.
    holders = {
        id(vars(module)[first]): name for name, module in code.modules.items() if first in vars(module)
    }
    if len(holders) == 1 and not models.clash(first) and (module := find_module(*holders.values())):
        yield Definition(module), names
    if hasattr(builtins, first) and (module := find_module("builtins")):
        yield Definition(module), names


def _assignment_that_ran(found: Definition, code: Code) -> Definition:
    """Of the branches that assign one of the project's variables, choose that which ran."""
    source = isinstance(found.node, ast.Assign) and code.source_of_name(found.module.name, found.path)
    if not source:
        return found
    line = int(source.rpartition(":")[2])
    assignments = (node for node in ast.walk(found.module.tree) if isinstance(node, ast.Assign))
    return found._replace(node=next((node for node in assignments if node.lineno == line), found.node))


def _describe(found: Definition, code: Code) -> dict[str, Any]:
    module, node, kind = found.module, found.node, _kind(found)
    has_members = kind in ("module", "class")
    return {
        "name": found.name,
        "kind": kind,
        "type": type(found.value).__name__ if kind == "attribute" and found.value is not NOT_RUN else None,
        "defined_in": _class_of(found),
        "file": module.file and (code.project_file(module.file) or module.file),
        "line": node.lineno if node else None,
        "distribution": None if module.file and code.project_file(module.file) else _distribution(module),
        "signature": cut(_signature(found), _MAX_SIGNATURE),
        "docstring": cut(_docstring(found), _MAX_DOCSTRING),
        "members": _public_members(found) if has_members else None,
        "code": _excerpt(module, node) if node else None,
    }


def _kind(found: Definition) -> str:
    node, value = found.node, found.value
    if not found.path:
        return "module"
    if isinstance(node, ast.ClassDef) or issubclass(type(value), type):
        return "class"
    if not isinstance(node, FUNCTIONS) and type(value) not in _FUNCTION_TYPES:
        return "attribute"
    if any(ast.unparse(decorator).endswith("property") for decorator in getattr(node, "decorator_list", ())):
        return "property"
    return "method" if _class_of(found) else "function"


def _class_of(found: Definition) -> str | None:
    """Return the whole name of the class that a definition is in."""
    outer = found.path.rpartition(".")[0]
    return f"{found.module.name}.{outer}" if outer and not outer.endswith("<locals>") else None


def _signature(found: Definition) -> str:
    """Prefer the source's words, which name a default where the live object would show its value."""
    node, name = found.node, found.path.rpartition(".")[2]
    if isinstance(node, FUNCTIONS):
        prefix = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        return f"{prefix}{name}({_parameters(node)}){returns}"
    if _kind(found) in ("module", "attribute"):
        return ""
    constructor = follow(found, ["__init__"])[0].node
    # Where `__init__` takes anything, the live class may know its fields, as a pydantic model does.
    if isinstance(constructor, FUNCTIONS) and (found.value is NOT_RUN or _names_parameters(constructor)):
        return f"{name}({_SELF.sub('', _parameters(constructor))})"
    with suppress(TypeError, ValueError, NameError):  # Some C functions give theirs only in the docstring.
        signature = inspect.signature(found.value)
        return f"{name}{signature.replace(parameters=list(map(_plain, signature.parameters.values())))}"
    return ""


def _plain(parameter: inspect.Parameter) -> inspect.Parameter:
    """Leave out the constraints that pydantic puts into `Annotated`."""
    is_annotated = get_origin(parameter.annotation) is Annotated
    return parameter.replace(annotation=get_args(parameter.annotation)[0]) if is_annotated else parameter


def _names_parameters(method: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return len([*method.args.posonlyargs, *method.args.args, *method.args.kwonlyargs]) > 1


def _parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    """Return the parameters, without the pages of `Annotated[..., Doc(...)]` that FastAPI has in them."""
    parameters = copy.deepcopy(function.args)
    for parameter in ast.walk(parameters):
        match parameter:
            case ast.arg(annotation=ast.Subscript(slice=ast.Tuple([kind, ast.Call(ast.Name("Doc")), *_]))):
                parameter.annotation = kind
    return ast.unparse(parameters)


def _docstring(found: Definition) -> str:
    node = found.node if found.path else found.module.tree
    if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)) and (written := ast.get_docstring(node)):
        return written
    value = found.value if found.path else found.module.value
    # A method may inherit a docstring, but what a class or a plain value inherits is not about it.
    if value is NOT_RUN or isinstance(node, ast.ClassDef) or _kind(found) == "attribute":
        return ""
    return inspect.getdoc(value) or ""


def _public_members(found: Definition) -> list[str]:
    names = [name for name in member_names(found) if not name.startswith("_")]
    if len(names) > _MAX_MEMBERS:
        return [*names[:_MAX_MEMBERS], f"… {len(names) - _MAX_MEMBERS} more"]
    return names


def _excerpt(module: Module, node: Any) -> str:
    """Return the first lines of a definition, without the docstring that is shown beside them."""
    numbers = list(range(first_line(node), node.end_lineno + 1))
    has_docstring = isinstance(node, (ast.ClassDef, *FUNCTIONS)) and ast.get_docstring(node)
    if has_docstring and node.body[0].lineno > node.lineno:
        docstring = range(node.body[0].lineno, node.body[0].end_lineno + 1)
        numbers = [number for number in numbers if number not in docstring]
    lines = module.text.split("\n")
    text = cut(textwrap.dedent("\n".join(lines[number - 1] for number in numbers[:_MAX_LINES])), _MAX_CODE)
    return f"{text}\n… to line {node.end_lineno}" if len(numbers) > _MAX_LINES else text


def _suspects(node: Any) -> Iterator[list[str]]:
    """Yield the texts in an assignment or a class's body, each with its name, as a column of no table.

    They may be credentials, though that code may never have run.
    """
    if isinstance(node, ast.ClassDef):
        for _, statement in bindings(node):
            yield from _suspects(statement)
    elif isinstance(node, (ast.Assign, ast.AnnAssign)):
        for name, literal in product(assigned_names(node), _literals(node)):
            yield from (
                ["", name, text] for text in spellings(literal) if text != name and not _LABEL.match(text)
            )


def _literals(node: ast.AST) -> Iterator[object]:
    """Yield the constants in a statement, except options such as `db_column="token_hash"`."""
    if isinstance(node, ast.Constant):
        yield node.value
    elif not isinstance(node, ast.keyword) or node.arg == "default":
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)


def _distribution(module: Module) -> str | None:
    """Return the name and version of what installed a module."""
    if is_standard(module):
        return f"Python {platform.python_version()}"
    file, package = Path(module.file or ""), module.name.partition(".")[0].lower()
    for folder in file.parents:
        # `importlib.metadata` would read every distribution's list of files, where the likeliest will do.
        records = list(folder.glob("*.dist-info/RECORD"))
        for record in sorted(records, key=lambda record: package not in record.parent.name.lower()):
            if f"\n{file.relative_to(folder).as_posix()}," in "\n" + record.read_text("utf-8"):
                return record.parent.stem.replace("-", " ", 1)
    return None
