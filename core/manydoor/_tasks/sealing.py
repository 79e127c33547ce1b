"""Encrypts what a task keeps and nobody should read: arguments, credentials, answers and revealed secrets."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._tasks.storage import tasks_folder

_NONCE_BYTES = 12


class Seal:
    """The key of a shared store is MANYDOOR_SECRET, if that is set. Any other is a file of the project."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def close(self, data: bytes, label: str) -> bytes:
        """Encrypt `data`. It will open only under the same label, so it cannot be moved to another task."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, label.encode())

    def open(self, sealed: bytes, label: str) -> bytes:
        """The reverse of `close`.

        Raises:
            Failure: It was sealed with another key, or has been changed.
        """
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label.encode())
        except (InvalidTag, ValueError):
            raise Failure(
                "The task was stored under another key. Give every process that shares the store the same "
                "MANYDOOR_SECRET.",
                "permission_denied",
            ) from None

    @cached_property
    def _cipher(self) -> AESGCM:
        shared = os.environ.get("MANYDOOR_SECRET", "").strip() if self._config.tasks.url else ""
        material = shared.encode() or _project_key(self._config.root)
        return AESGCM(hashlib.sha256(b"manydoor tasks\0" + material).digest())


def _project_key(root: Path) -> bytes:
    file = tasks_folder(root) / "key"
    if not file.exists():
        draft = file.with_name(f"key.{os.urandom(6).hex()}")
        draft.touch(mode=0o600)
        draft.write_bytes(os.urandom(32))
        with suppress(FileExistsError):  # A link appears whole, and only the first process makes it.
            os.link(draft, file)
        draft.unlink()
    return file.read_bytes()
