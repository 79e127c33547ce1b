"""Lets a public module list each of its names once, and import it only when it is used.

Start-up time is most of what a command costs. So a public module writes its imports under
`if TYPE_CHECKING:`, where readers and type checkers find them, and `export_lazily` reads the same lines.
"""

import sys
from importlib import import_module


def export_lazily(module_name: str) -> None:
    """Give a module the `__all__`, `__dir__` and `__getattr__` that serve the names it lists.

    A name is listed by a line of the form `from HOME import NAME as NAME`.
    """
    module = sys.modules[module_name]
    homes: dict[str, str] = {}
    with open(str(module.__file__), "rb") as source:
        for line in source.read().decode().splitlines():
            match line.split():
                case ["from", home, "import", name, "as", _]:
                    homes[name] = home

    def import_name(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        value = getattr(import_module(homes[name]), name)
        setattr(module, name, value)
        return value

    names = sorted(homes)
    vars(module).update(__all__=names, __dir__=names.copy, __getattr__=import_name)
