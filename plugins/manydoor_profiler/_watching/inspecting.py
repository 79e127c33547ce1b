"""Reads an object without running any of its code.

`isinstance`, `getattr` and `vars` all may: a lazy object loads itself when it is asked for its `__class__`.
"""

from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, cast

_CODE_TYPES = (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType)
_MAX_FIELDS = 500


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """Whether a value's real type is one of some classes, none of which may be abstract."""
    return issubclass(type(value), kinds)


def is_code(value: object) -> bool:
    """Whether a value is a class, a module or a function."""
    return is_a(value, _CODE_TYPES)


def class_name(kind: type) -> str:
    """Return the name of a class."""
    return str(_of_class(kind, "__name__"))


def module_name(kind: type) -> str:
    """Return the name of the module that defined a class."""
    name = _of_class(kind, "__module__")
    return name if type(name) is str else ""


def lineage(kind: type) -> frozenset[str]:
    """Return a class and its bases, each as its top package and its name: "django.QuerySet"."""
    return _lineage(cast(Hashable, kind))


@lru_cache(512)
def _lineage(kind: Any) -> frozenset[str]:
    bases = _of_class(kind, "__mro__")
    return frozenset(f"{module_name(base).partition('.')[0]}.{class_name(base)}" for base in bases)


def class_attribute(kind: type, name: str) -> Any:
    """Return what a class or one of its bases holds under a name, or None."""
    for base in _of_class(kind, "__mro__"):
        if name in (namespace := _of_class(base, "__dict__")):
            return namespace[name]
    return None


def fields_of(value: object) -> dict[str, Any]:
    """Return what an object holds in its slots and its dictionary."""
    fields = {}
    for name, descriptor in _storage(cast(Hashable, type(value))):
        with suppress(AttributeError):  # The slot is empty.
            held = descriptor.__get__(value)
            if name != "__dict__":
                fields[name] = held
            elif is_a(held, dict):
                items = list(dict.items(held))[:_MAX_FIELDS]
                fields.update(item for item in items if type(item[0]) is str)
    return fields


def built_in_attribute(value: object, name: str) -> Any:
    """Return an attribute that a class written in C provides, or None."""
    descriptor = class_attribute(type(value), name)
    return (
        descriptor.__get__(value) if is_a(descriptor, (GetSetDescriptorType, MemberDescriptorType)) else None
    )


@lru_cache(512)
def _storage(kind: Any) -> list[tuple[str, Any]]:
    return [
        (name, descriptor)
        for base in reversed(_of_class(kind, "__mro__"))
        for name, descriptor in list(_of_class(base, "__dict__").items())
        if type(descriptor) is MemberDescriptorType
        or (name == "__dict__" and type(descriptor) is GetSetDescriptorType)
    ]


def _of_class(kind: type, name: str) -> Any:
    # Past the metaclass, which is code of the app's too.
    return vars(type)[name].__get__(kind)
