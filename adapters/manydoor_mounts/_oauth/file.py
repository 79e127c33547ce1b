"""The file of a mount's sign-in. Every command of a project with an HTTP mount imports this module."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from manydoor import Failure
from manydoor.toolkit import data_dir, replace_file

_VERSION = 1
_FOLDER = "logins"
_SECRET_KEYS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")
_LOCK_SECONDS = 5


class Damaged(Failure):
    """The file is of no release's format."""


class LoginFile:
    """`.manydoor/logins/NAME.json`: the values that the SDK stores, which it keys by the server's URL.

    Reading needs no lock, since the file is only ever replaced whole.
    """

    def __init__(self, root: Path, mount: str) -> None:
        self._root = root
        self._mount = mount
        self._path = root / ".manydoor" / _FOLDER / f"{mount}.json"

    def exists(self) -> bool:
        """Whether anybody has begun to sign in, and not signed out since."""
        return os.path.exists(self._path)

    def read(self) -> dict[str, Any]:
        """The document, which is empty if there is no file.

        Raises:
            Failure: It cannot be read, or a later release wrote it.
            Damaged: It is malformed.
        """
        try:
            document = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            return {"version": _VERSION, "entries": {}}
        except OSError as error:
            raise Failure(f"{self._path} cannot be read: {error.strerror}.", "unavailable") from None
        except ValueError:
            document = None
        match document:
            case {"version": int(version)} if version > _VERSION:
                message = f"this release reads version {_VERSION}, not {version}. Upgrade manydoor."
                raise Failure(f"{self._path}: {message}", "unavailable")
            case {"version": int(), "entries": dict(entries)} if all(map(_is_entry, entries.values())):
                return dict(document)
        advice = f"Run `manydoor mounts logout {self._mount}`, and log in again."
        raise Damaged(f"{self._path} is damaged. {advice}", "unavailable")

    def get(self, key: str) -> str | None:
        """A value, unless it is missing or has expired. Fails as `read` does."""
        return _value_of(self.read()["entries"].get(key))

    def compare_and_set(self, key: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        """Store a value, or delete it for None, if `expected` is what is there. Says whether it was."""
        with self._locked():
            document = self.read()
            entries = {name: entry for name, entry in document["entries"].items() if _value_of(entry)}
            if _value_of(entries.pop(key, None)) != expected:
                return False
            if value is not None:
                entries[key] = {"value": value, "expires_at": None if ttl is None else time.time() + ttl}
            self._write(document | {"entries": entries})
        return True

    def note_login(self) -> None:
        """Mark that somebody has signed in, who may be another person than before."""
        with self._locked():
            self._write(self.read() | {"signed_in_at": time.time()})

    def signed_in_at(self) -> float | None:
        """When that last happened, if the file can tell."""
        with suppress(Failure):
            return self.read().get("signed_in_at")
        return None

    def secrets(self) -> list[str]:
        """The tokens and client secrets in it. A file that cannot be read has none."""
        with suppress(Failure):
            entries = self.read()["entries"].values()
            return [secret for entry in entries for secret in secrets_in_value(entry["value"])]
        return []

    def delete(self) -> None:
        """Remove the file, if there is one."""
        with self._locked():
            self._path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        (data_dir(self._root) / _FOLDER).mkdir(mode=0o700, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock"), _LOCK_SECONDS, mode=0o600):
            yield

    def _write(self, document: dict[str, Any]) -> None:
        with suppress(FileNotFoundError):  # A copied file may be open to others, and would stay so.
            self._path.chmod(0o600)
        replace_file(self._path, json.dumps(document).encode(), new_mode=0o600)


def secrets_in_value(value: str | None) -> list[str]:
    """The tokens and client secrets in one of the SDK's values, at any depth."""
    found: list[str] = []

    def note(fields: dict[str, Any]) -> None:
        found.extend(text for key in _SECRET_KEYS if isinstance(text := fields.get(key), str))

    with suppress(ValueError):
        json.loads(value or "null", object_hook=note)
    return found


def _is_entry(entry: object) -> bool:
    match entry:
        case {"value": str(), "expires_at": None | float() | int()}:
            return True
    return False


def _value_of(entry: dict[str, Any] | None) -> str | None:
    if entry is None or (entry["expires_at"] is not None and entry["expires_at"] <= time.time()):
        return None
    return str(entry["value"])
