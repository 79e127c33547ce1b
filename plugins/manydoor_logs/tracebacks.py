"""Read Python's tracebacks, and tell the app's frames from those of libraries."""

import re

TRACEBACK = "Traceback (most recent call last)"
LIBRARY_FILE = re.compile(r"site-packages|dist-packages|[/\\](?:[Ll]ib[/\\]python|manydoor_profiler[/\\])|^<")

# A frame's first line and the source lines below it. An exception group indents them with bars.
_FRAME_WITH_SOURCE = re.compile(
    r'^(?P<indent>[ |]*)File "(?P<file>[^"\n]+)", line \d+, in \S+\n(?:(?P=indent)  .*\n)*', re.MULTILINE
)
_CARET_LINE = re.compile(r"^[ |]+[~^]+\n", re.MULTILINE)


def without_library_frames(message: str) -> str:
    """Replace a traceback's library frames by a count, since they would crowd out the app's own.

    The innermost frame always stays.
    """
    parts = []
    end = 0
    skipped = 0
    for frame in _FRAME_WITH_SOURCE.finditer(message):
        parts.append(message[end : frame.start()])
        end = frame.end()
        is_innermost = not _FRAME_WITH_SOURCE.match(message, end)
        if LIBRARY_FILE.search(frame["file"]) and not is_innermost:
            skipped += 1
            continue
        if skipped:
            noun = "frame" if skipped == 1 else "frames"
            parts.append(f"{frame['indent']}[... {skipped} library {noun} left out ...]\n")
        parts.append(frame[0])
        skipped = 0
    shortened = "".join([*parts, message[end:]])
    return message if shortened == message else _CARET_LINE.sub("", shortened)
