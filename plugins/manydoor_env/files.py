"""Reads a project's text files."""

from pathlib import Path

from manydoor import Failure


def read(path: Path) -> str:
    """Return a file's text, without a byte order mark.

    Raises:
        Failure: The file cannot be read, or is not UTF-8.
    """
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise Failure(f"{path} is not UTF-8 text; it may be UTF-16. Save it as UTF-8.")
    return text
