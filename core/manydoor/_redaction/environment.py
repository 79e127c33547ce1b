"""Learns a project's secret values from the environment and its `.env` files."""

import os
from collections.abc import Iterator, Mapping

from manydoor._redaction.dotenv import read_variables
from manydoor._redaction.names import Names
from manydoor._redaction.unnamed import url_passwords
from manydoor._redaction.values import (
    ALWAYS,
    IF_UNGUESSABLE,
    is_class_path,
    is_path,
    is_secret,
    looks_generated,
)

_TEMPLATES = {"example", "sample", "template", "dist", "tpl", "tmpl"}
# In data these names may hold a plain word. In the environment, what they hold is a credential.
_OFTEN_WORDS = ("TOKEN", "KEY", "CREDENTIAL", "CREDENTIALS", "CREDS", "COOKIE", "AUTHORIZATION", "JWT")


class Environment:
    """The variables of this process and of the `.env` files in a folder. Not safe between threads.

    The variables in `at_start` count too, though they may have been unset since.
    """

    def __init__(self, root: os.PathLike[str], names: Names, at_start: Mapping[str, str]) -> None:
        self._at_start = at_start
        self._root, self._names = root, names
        self._seen: dict[str, tuple[int, int, int]] = {}
        self._judged: set[tuple[str, str]] = set()

    def new_secrets(self) -> set[str]:
        """The secret values that have appeared since the last call."""
        files = self._changed_files()
        # Not `items()`, which raises if another thread unsets a variable meanwhile.
        variables = {(name, os.environ.get(name, "")) for name in os.environ}
        variables.update(self._at_start.items(), *map(_variables, files))
        found = {secret for name, value in variables - self._judged for secret in self._secrets(name, value)}
        self._seen |= files
        self._judged |= variables
        return found

    def _changed_files(self) -> dict[str, tuple[int, int, int]]:
        changed = {}
        try:
            names = [name for name in os.listdir(self._root) if name.startswith(".env")]
        except (FileNotFoundError, PermissionError):
            return {}
        for name in names:
            path = os.path.join(self._root, name)
            parts = name.lower().split(".")
            # `.env` can also be a virtual environment, or a pipe that would block.
            if parts[1] == "env" and _TEMPLATES.isdisjoint(parts) and os.path.isfile(path):
                try:
                    stat = os.stat(path)
                except FileNotFoundError:
                    continue
                if self._seen.get(path) != (version := (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size)):
                    changed[path] = version
        return changed

    def _secrets(self, name: str, value: str) -> Iterator[str]:
        if len(value) < 8 or name in ("PWD", "OLDPWD"):
            return
        for start, end in url_passwords(value):
            from urllib.parse import unquote

            yield from filter(_is_distinctive, (value[start:end], unquote(value[start:end])))
        certainty = self._names.certainty(name)
        if certainty >= IF_UNGUESSABLE and name.upper().endswith(_OFTEN_WORDS):
            certainty = ALWAYS
        if not certainty or not _is_distinctive(value):
            return
        # In a text, a password that looks like a class's name is code. Here it can only be the password.
        if is_secret(value, certainty) or (certainty == ALWAYS and is_class_path(value)):
            yield value.strip()


def _is_distinctive(value: str) -> bool:
    """Whether ordinary text is unlikely to hold it by chance, as it would `postgres` or `changeme`."""
    if len(value.strip()) < 8 or is_path(value):
        return False
    return len(value) >= 14 or not (value.isalpha() or value.isdigit()) or looks_generated(value)


def _variables(path: str) -> list[tuple[str, str]]:
    try:
        return list(read_variables(path))
    except (FileNotFoundError, PermissionError):
        return []  # what this process cannot read, its tools cannot return
