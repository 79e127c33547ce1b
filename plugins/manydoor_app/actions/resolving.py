"""Follows a dotted name through the app's live objects, and through the source of what it has not imported.

No property is read and no function of the app is called.
"""

import ast
import inspect
import pkgutil
from types import FunctionType, ModuleType
from typing import Any

from ..describing.objects import is_a, unwrap
from .definitions import FUNCTIONS, NOT_RUN, Definition, Module, bindings, find_module, in_class, in_module

_IMMUTABLE_TYPE = 1 << 8  # The flag of a class that is written in C.
_MAX_BASES_DEPTH = 30


def follow(start: Definition, names: list[str]) -> tuple[Definition, list[str]]:
    """Return the definition that the names lead to, or the last one found and the names that remain."""
    found = start
    for position, name in enumerate(names):
        # A package may give a function the name of the module that defines it.
        is_last = position == len(names) - 1
        submodule = None if found.path or is_last else find_module(f"{found.name}.{name}")
        inner = Definition(submodule) if submodule else _member(found, name)
        if not inner:
            return found, names[position:]
        found = inner
    return found, []


def of_value(value: Any) -> Definition | None:
    """Return the definition of a module, a class or a function under any decorators; else None."""
    if issubclass(type(value), ModuleType):
        return Definition(_module_named(value.__name__))
    if issubclass(type(value), type):
        return _of_class(value)
    function = value.__func__ if type(value) in (classmethod, staticmethod) else value
    function = unwrap(function)
    if type(function) is not FunctionType:
        return None
    code, module = function.__code__, _module_named(function.__globals__.get("__name__", ""))
    for node in ast.walk(module.tree):
        has_name = isinstance(node, FUNCTIONS) and node.name == code.co_name
        if has_name and first_line(node) == code.co_firstlineno:
            return Definition(module, code.co_qualname, node, value)
    return None


def first_line(node: Any) -> int:
    """Return the line where a statement begins, counting its decorators."""
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def member_names(owner: Definition) -> list[str]:
    """Return every name that could follow a definition's."""
    if owner.path:
        classes = classes_of(owner)
        bodies = [found.node for found in classes if isinstance(found.node, ast.ClassDef)]
        names = [name for body in bodies for name, _ in bindings(body)]
        holders = [owner.value, *(found.value for found in classes)]
    else:
        names = [name for name, _ in bindings(owner.module.tree)]
        names += [submodule.name for submodule in pkgutil.iter_modules(owner.module.folders)]
        holders = [owner.module.value]
    names += [name for holder in holders for name in _own_attributes(holder)]
    return [name for name in dict.fromkeys(names) if name != "*"]


def classes_of(owner: Definition, depth: int = 0) -> list[Definition]:
    """Return the classes in which an attribute of a class or instance is looked for, in order."""
    if owner.value is not NOT_RUN:
        kind = owner.value if issubclass(type(owner.value), type) else type(owner.value)
        return [_of_class(base) for base in kind.__mro__]
    if not isinstance(owner.node, ast.ClassDef) or depth > _MAX_BASES_DEPTH:
        return []
    classes = [owner]
    for base in owner.node.bases:
        base_name = ast.unparse(base).partition("[")[0]
        found, rest = follow(Definition(owner.module), base_name.split("."))
        if not rest and found.name != owner.name:
            classes += classes_of(found, depth + 1)
    # Python puts a shared base after all the classes that derive from it.
    return list({found.name: found for found in reversed(classes)}.values())[::-1]


def _member(owner: Definition, name: str) -> Definition | None:
    if not owner.path:
        return _module_member(owner.module, name)
    if is_a(owner.value, "django.conf.LazySettings") and name.isupper():
        modules = (vars(owner.value._wrapped).get("SETTINGS_MODULE", ""), "django.conf.global_settings")
        return next(filter(None, (_module_member(_module_named(module), name) for module in modules)), None)
    value = NOT_RUN if owner.value is NOT_RUN else inspect.getattr_static(owner.value, name, NOT_RUN)
    if is_a(value, "django.db.models.manager.ManagerDescriptor"):
        value = value.manager
    if found := of_value(value):
        return found
    classes = classes_of(owner)
    # Fields are copied from an abstract base, so the class that wrote one is sought before that which has it.
    for kind in classes:
        if found := in_class(kind, name):
            return found._replace(value=value)
        if kind.node is None and name in _own_attributes(kind.value):  # The class is written in C.
            own = vars(kind.value)[name]
            return of_value(own) or Definition(kind.module, f"{kind.path}.{name}", None, own)
    # Django adds `author_id` and `book_set` by itself, for a field that someone wrote.
    field = getattr(value, "field", None) if type(value).__module__.startswith("django.db.") else None
    if field and (field.model, field.name) != (owner.value, name):
        return _member(_of_class(field.model), field.name)
    return None if value is NOT_RUN else Definition(owner.module, f"{owner.path}.{name}", None, value)


def _module_member(module: Module, name: str) -> Definition | None:
    value = _own_attributes(module.value).get(name, NOT_RUN)
    if found := of_value(value):
        return found
    found = None if inspect.isbuiltin(value) else in_module(module, name)
    if found is None:
        return None if value is NOT_RUN else Definition(module, name, None, value)
    if value is NOT_RUN and found.path in _own_attributes(found.module.value):
        return _module_member(found.module, found.path)  # It comes from a module that has been imported.
    return found._replace(value=value)


def _of_class(kind: type) -> Definition:
    module, (outermost, *inner) = _module_named(kind.__module__), kind.__qualname__.split(".")
    found = None if kind.__flags__ & _IMMUTABLE_TYPE else in_module(module, outermost)
    for name in inner:
        found = found and in_class(found, name)
    return (found if found and found.path else Definition(module, kind.__qualname__))._replace(value=kind)


def _module_named(name: str) -> Module:
    return find_module(name) or Module(name, None, [])


def _own_attributes(holder: Any) -> Any:
    try:
        return vars(holder) if issubclass(type(holder), type) else object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}
