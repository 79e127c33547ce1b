"""Runs a function as soon as the app has imported a library, so that the recorder need import none itself."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from manydoor_profiler._recording.guard import guard

_waiting: dict[str, list[Callable[[], object]]] = {}
_just_imported: set[str] = set()


def when_imported(module: str, action: Callable[[], object]) -> None:
    """Call `action` once a module has been imported, or now if it has been. Its errors are only logged."""
    _waiting.setdefault(module, []).append(action)
    if module in sys.modules:
        _run_actions(module)
    elif _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def is_just_imported(module: str) -> bool:
    """Whether an action runs at the end of its module's import, before any other code has used that."""
    return module in _just_imported


def catch_up() -> None:
    """Run the actions of modules that another import hook loaded unseen, as pytest's does with plugins."""
    for module in _waiting.keys() & sys.modules.keys():
        is_half_imported = getattr(getattr(sys.modules[module], "__spec__", None), "_initializing", False)
        if not is_half_imported:
            _run_actions(module)


def _run_actions(module: str) -> None:
    for action in _waiting.pop(module, ()):
        with guard(f"attach to {module}"):
            action()


class _Finder:
    """Leaves the finding to the other finders, and gives an awaited module a loader that reports back."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _just_imported.add(self._spec.name)
        try:
            _run_actions(self._spec.name)
        finally:
            _just_imported.discard(self._spec.name)
