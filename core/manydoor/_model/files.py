"""Writing a file so that a failure, such as a full disk, leaves the old one whole."""

import contextlib
import errno
import os
import stat

# These name a descriptor that is already open, even where a shell has pointed it at a regular file.
_OPEN_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
# The folder is not ours to change, or the file is mounted by itself, as in a container.
_CANNOT_SWAP = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def replace_file(path: str | os.PathLike[str], data: bytes, *, new_mode: int = 0o666) -> None:
    """Make `data` the content of the file at `path`, or leave that file as it was.

    An existing file keeps its mode, and a new one gets `new_mode` less the umask. A symlink is written
    through. A device or a pipe, such as `/dev/null` or `/dev/stdout`, is written directly.

    Raises:
        OSError: The file is read-only, its folder is missing, or the write failed. It names `path`.
    """
    try:
        _write(os.fspath(path), data, new_mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _write(path: str, data: bytes, new_mode: int) -> None:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        _swap(os.path.realpath(path), data, new_mode, None)
        return
    if not stat.S_ISREG(old.st_mode) or os.path.abspath(path).startswith(_OPEN_DESCRIPTORS):
        with open(path, "ab") as stream:
            stream.write(data)
        return
    if not os.access(path, os.W_OK):  # A rename would get past the file's own protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        _swap(os.path.realpath(path), data, stat.S_IMODE(old.st_mode), old)
    except OSError as error:
        if error.errno not in _CANNOT_SWAP:
            raise
        _overwrite(path, data)


def _swap(target: str, data: bytes, mode: int, old: os.stat_result | None) -> None:
    """Write a draft beside `target`, then rename it into place."""
    draft = os.path.join(os.path.dirname(target), f".manydoor-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())  # Some file systems report a full disk only here.
        if old:
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):  # Only root may give a file away.
                    os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, mode)  # The umask may have taken bits off.
        os.replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def _overwrite(path: str, data: bytes) -> None:
    """Write in place. The old content's space is kept until the end, so that it can be put back."""
    with open(path, "rb") as stream:
        old = stream.read()
    try:
        _write_from_start(path, data)
    except BaseException:
        _write_from_start(path, old)
        raise


def _write_from_start(path: str, data: bytes) -> None:
    with open(path, "r+b") as stream:
        stream.write(data)
        stream.truncate()
