"""What a mount offers, as plain data that can be sent to a command and remembered for later lists."""

import hashlib
import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from manydoor import Config, Failure, Plugin, Spec
from manydoor.toolkit import cache_dir, expand_variables, replace_file
from manydoor_mounts._config import folder_of, read_mount
from manydoor_mounts._credentials import own_credentials
from manydoor_mounts._oauth.file import LoginFile

_REMEMBERED_SECONDS = 24 * 3600
# A stdio server inherits these, and an HTTP client reads those.
_SERVER_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "MANYDOOR_MOUNTS")
_HTTP_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
# Any other file in a command may be one that the server itself writes, such as a database.
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".sh", ".jar")


class Description(NamedTuple):
    """A started mount."""

    specs: list[Spec]
    instructions: str
    has_skills: bool
    warnings: list[str]
    """What was logged as it started, such as why an entry is left out."""
    problems: list[str]


def describe(plugin: Plugin, warnings: list[str]) -> Description:
    """Describe the plugin of a started mount."""
    specs = [declaration.spec for declaration in list(plugin.declarations.values())]
    return Description(specs, plugin.instructions, plugin.skills is not None, warnings, plugin.problems)


def version_of(config: Config, name: str) -> str:
    """A digest of all that a mount's server is started from. If it differs, so may the server."""
    mount = read_mount(config, name)
    command = expand_variables(list(mount.command), unset="\0")
    table = expand_variables(config.mounts[name], unset="\0")
    if mount.url:
        variables = sorted(item for item in os.environ.items() if item[0].upper() in _HTTP_VARIABLES)
    else:
        variables = [(variable, os.environ.get(variable, "\0")) for variable in _SERVER_VARIABLES]
    files = [__file__, *(word for word in command if word.endswith(_SCRIPT_SUFFIXES))]
    for program in command[:1]:
        files.append(program if os.path.dirname(program) else shutil.which(program) or "")
    cwd = config.root
    with suppress(Failure):  # Starting it says which variable is missing.
        cwd = folder_of(mount, config.root)
    stamps = [_stamp(cwd / file) for file in files if file]
    folder = (config.root, config.root.stat().st_ino)  # It may have been deleted and made again.
    identity = (own_credentials(mount.credentials), mount.url and LoginFile(config.root, name).signed_in_at())
    parts = (name, folder, table, identity, config.limits.message_bytes, variables, stamps, sys.prefix)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = file.stat()
        return status.st_ctime_ns, status.st_size
    return None


class Memory:
    """A mount's description in the user's cache folder, which may be unwritable."""

    def __init__(self, version: str) -> None:
        self._file = cache_dir() / "mount-lists" / version

    def read(self) -> Description | None:
        """The description, if one was written within a day."""
        with suppress(OSError, ValueError, TypeError):
            if _is_recent(self._file):
                stored = Description._make(json.loads(self._file.read_bytes()))
                return stored._replace(specs=list(map(Spec._make, stored.specs)))
        return None

    def write(self, description: Description) -> None:
        """Remember the description, and drop those that are too old."""
        with suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._file, json.dumps(description).encode(), new_mode=0o600)
            for file in self._file.parent.iterdir():
                if not _is_recent(file):
                    file.unlink()

    def forget(self) -> None:
        """Have the next list start the mount."""
        with suppress(OSError):
            self._file.unlink()


def _is_recent(file: Path) -> bool:
    return time.time() - file.stat().st_mtime < _REMEMBERED_SECONDS


@contextmanager
def noting_warnings(name: str) -> Iterator[list[str]]:
    """Yield a list that gets each warning about this mount, which is logged as usual too."""
    warnings = []

    def note(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.levelno == logging.WARNING and message.startswith((f"{name}:", f"{name} ")):
            warnings.append(message)
        return True

    log = logging.getLogger("manydoor")
    log.addFilter(note)
    try:
        yield warnings
    finally:
        log.removeFilter(note)
