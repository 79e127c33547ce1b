"""The commands that other packages add, through the entry-point group `manydoor.commands`.

Such an entry point names a function that takes the words after the command's name and returns the exit
status. Its docstring is the command's help, and a `Failure` that it raises is reported as any other.
"""

from collections.abc import Callable
from importlib import import_module
from operator import attrgetter

from manydoor import Failure
from manydoor_cli.commands import COMMANDS


def added_commands() -> dict[str, str]:
    """Each added command's `module:function`, by its name. None replaces a built-in command."""
    from manydoor.toolkit import entry_point_targets

    targets = entry_point_targets("manydoor.commands")
    return {name: target for name, target in targets if name not in COMMANDS}


def run_added(name: str, words: list[str]) -> int:
    """Run an added command, and return the exit status.

    Raises:
        Failure: It did not load, or it failed.
    """
    return _load(name)(words)


def help_of(name: str) -> str:
    """An added command's help, which is the reason if it does not load."""
    from inspect import getdoc

    try:
        return getdoc(_load(name)) or ""
    except Failure as failure:
        return failure.message


def summary_of(name: str) -> str:
    """The first line of an added command's help."""
    return help_of(name).partition("\n")[0]


def _load(name: str) -> Callable[[list[str]], int]:
    target = added_commands()[name]
    module, _, attribute = target.partition(":")
    try:
        function: Callable[[list[str]], int] = attrgetter(attribute)(import_module(module))
    except Exception as error:
        raise Failure(f"{target} did not load: {error!r}.", "unavailable") from error
    return function
