"""Compares the keys of `.env` files with their example. No value, and no text of a line, leaves here."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from manydoor import Failure
from manydoor_env.files import read
from manydoor_env.reports import Dotenv, Shadowed

_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.dist", "example.env", "env.example")
_PROCESS = "the process environment"
_MOST_GROWTH = 128 * 1024  # The longest variable that Linux passes to a program.
_VARIABLE_NAME = re.compile(r"[A-Za-z_][\w.-]*")


class _Definition(NamedTuple):
    key: str
    value: str
    where: str


def check(root: Path, mode: str | None) -> Dotenv:
    """Report which keys are missing, empty, shadowed or set.

    Raises:
        Failure: The mode has no file, a file cannot be read, or a value expands without bound.
    """
    files = _existing(root, ".env", ".env.local")
    if mode:
        mode_files = _existing(root, f".env.{mode}", f".env.{mode}.local")
        if not mode_files:
            raise Failure(f"The project has no .env.{mode}. Name another mode, or none.", code="not_found")
        files += mode_files
    example = next(iter(_existing(root, *_EXAMPLES)), None)
    unreadable: list[str] = []
    expected = {found.key for found in _definitions(root, example, unreadable)} if example else set()
    # Later definitions win, and the process's come last.
    definitions = list(_as_loaded(found for name in files for found in _definitions(root, name, unreadable)))
    known_keys = expected | {found.key for found in definitions}
    definitions += [_Definition(key, os.environ[key], _PROCESS) for key in known_keys & os.environ.keys()]
    winners = {found.key: found for found in definitions}
    empty = {key for key, winner in winners.items() if not winner.value.strip()}
    return Dotenv(
        missing=sorted(expected - winners.keys()),
        empty=sorted(empty),
        shadowed=[
            Shadowed(name=key, defined_in=where, shadowed_by=winners[key].where)
            for key, value, where in sorted(definitions, key=lambda found: found.key)
            if value != winners[key].value
        ],
        unreadable_lines=unreadable,
        set=sorted(winners.keys() - empty),
        not_in_example=sorted(winners.keys() - expected) if example else [],
        files=files,
        example=example,
    )


def _existing(root: Path, *names: str) -> list[str]:
    return [name for name in names if (root / name).is_file()]


def _definitions(root: Path, name: str, unreadable: list[str]) -> Iterator[_Definition]:
    """Yield a file's definitions, and add the `file:line` of every other statement to `unreadable`."""
    is_inside_pem = False
    for binding in parse_stream(io.StringIO(read(root / name))):
        if not binding.key and not binding.error:  # A comment or a blank line.
            continue
        text, first_line = binding.original
        # The parser counts from the blank lines before a statement.
        leading_space = text[: len(text) - len(text.lstrip())]
        line = first_line + leading_space.count("\n")
        where = f"{name}:{line}"
        key, value = binding.key or "", binding.value
        is_name = _VARIABLE_NAME.fullmatch(key) and not is_inside_pem and not _is_stray_base64(key, value)
        # An example may list a key with no equals sign.
        if is_name and (value is not None or name in _EXAMPLES):
            yield _Definition(key, value or "", where)
        else:
            unreadable.append(where)
        is_inside_pem = (is_inside_pem or "-----BEGIN" in text) and "-----END" not in text


def _as_loaded(definitions: Iterable[_Definition]) -> Iterator[_Definition]:
    """Expand `${NAME}` and `${NAME:-default}` as `load_dotenv` does. The process's variables come first.

    Raises:
        Failure: A value grows too long, as when each line repeats the one before it.
    """
    earlier: dict[str, str] = {}
    variables = ChainMap(dict(os.environ), earlier)
    for key, value, where in definitions:
        parts = [atom.resolve(variables) for atom in parse_variables(value)]
        if sum(map(len, parts)) > len(value) + _MOST_GROWTH:
            raise Failure(f"The value at {where} expands past 128 KiB. Check the variables that it names.")
        earlier[key] = "".join(parts)
        yield _Definition(key, earlier[key], where)


def _is_stray_base64(key: str, value: str | None) -> bool:
    """A piece of a secret on a line of its own parses as a key, with its padding as the equals sign."""
    has_only_padding = not (value or "").strip("=")
    return has_only_padding and len(key) > 15 and "_" not in key and not key.isupper()
