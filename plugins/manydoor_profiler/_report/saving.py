"""Where pages are kept: beside the store, under names that neither a caller nor a profile chooses."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from manydoor import Failure
from manydoor.toolkit import give_to_owner, replace_file
from manydoor_profiler._folders import make_folder
from manydoor_profiler._report.pages import Page

MAX_KEPT = 20
_DIGITS = 12
_OWN_FILES = f"*-{'[0-9a-f]' * _DIGITS}.html"


def save(root: Path, page: Page) -> Path:
    """Write a page in one step, delete the oldest pages, and return the new one's path.

    Raises:
        Failure: It cannot be written.
    """
    content = page.html.encode()
    try:
        folder = make_folder(root.absolute(), "profiler/reports")
        path = folder / f"{page.kind}-{sha256(content).hexdigest()[:_DIGITS]}.html"
        replace_file(path, content, new_mode=0o600)
    except OSError as error:
        raise Failure(f"Cannot write the page: {error}.", "unavailable") from error
    give_to_owner(root, [path])
    # Another call may be deleting the same files.
    with suppress(OSError):
        others = [file for file in folder.glob(_OWN_FILES) if file != path]
        others.sort(key=lambda file: file.lstat().st_mtime_ns, reverse=True)
        for file in others[MAX_KEPT - 1 :]:
            file.unlink()
    return path
