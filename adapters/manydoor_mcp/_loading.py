"""Imports the part of the SDK that the stdio door uses, and leaves the rest until somebody asks for it."""

import gc
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.abc import Loader

# Their `__init__` files only gather names, but so import the client and `MCPServer`: a sixth of the time.
_GATHERING_PACKAGES = ("mcp", "mcp.server")
# A listing gives up the interpreter's lock at each of its many system calls, and waits this long for it.
_SWITCH_SECONDS = 0.0001


def load_sdk() -> None:
    """Import `_connection`, in such a way that another thread can go on answering."""
    switch_seconds = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.disable()  # What it imports lives to the end, so no collection need visit it, now or later.
    try:
        for name in _GATHERING_PACKAGES:
            _import_lazily(name)
        import_module("manydoor_mcp._connection")
        gc.freeze()
    finally:
        gc.enable()
        sys.setswitchinterval(switch_seconds)


def _import_lazily(name: str) -> None:
    """Put a package in place whose `__init__` runs when one of its names is first wanted, as by a plugin.

    `importlib.util.LazyLoader` would run it as soon as a module of the package is imported.
    """
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        package = module_from_spec(spec)
        vars(package)["__getattr__"] = partial(_missing_name, package, spec.loader)
        sys.modules.setdefault(name, package)


def _missing_name(package: ModuleType, loader: "Loader", name: str) -> Any:
    module_name = f"{package.__name__}.{name}"
    if module_name in sys.modules or find_spec(module_name):
        return import_module(module_name)
    loader.exec_module(package)
    vars(package).pop("__getattr__", None)
    return getattr(package, name)
