"""Python imports this at start-up, in each process of a command that `manydoor run` runs."""

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_FOLDER_OF: dict[str, str] = json.loads(os.environ["MANYDOOR_RUN"])["packages"]


class _Lender:
    """Finds Manydoor's own packages, and nothing else of the environment that they are installed in."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_FOLDER_OF[name]]) if name in _FOLDER_OF else None


def _start() -> None:
    sys.meta_path.append(_Lender)
    from manydoor_profiler._work.automatic import attach

    attach()


_start()
