"""Tell which entries report the same fault."""

import re
from hashlib import blake2s

from manydoor_logs.records import Record
from manydoor_logs.tracebacks import LIBRARY_FILE, TRACEBACK

_MAX_TITLE = 300
_FRAME = re.compile(r'File "(?P<file>[^"\n]+)", line \d+, in (?P<function>\S+)')
_EXCEPTION_LINE = re.compile(r"^(?: *\| )?(?P<type>[A-Za-z_][\w.<>]*+)(?::.*)?$", re.MULTILINE)
_PHP_EXCEPTION = re.compile(r"\[object\] \((?P<type>[\w\\]+)\(code: .{0,1000}? at (?P<file>\S+):\d+\)")
_REQUEST_FIELDS = ("method", "path", "status")
# What differs between two reports of one fault.
_VARIABLE_PART = re.compile(
    r"(?<!\w)'[^'\n]{0,200}'"  # Text in single quotes.
    r"|(?<![\w.+-])[\w.+-]++@[\w.-]+"  # An email address.
    r"|\?\S+"  # A query string.
    r"|\b(?=[a-fA-F-]{0,40}\d)[\da-fA-F-]{8,}\b"  # A hash or a UUID.
    r"|0x[\da-f]+|\d+(?:[.,:]\d+)*"  # A number, a time or an IP address.
    r'|(?<!\w)"[^"\n]{0,200}"'  # Text in double quotes.
)


def fingerprint(record: Record) -> tuple[str, str]:
    """Return an id that the entries of one fault share, and a title for the fault.

    An exception is known by its class, its innermost function and the app's innermost function. Line
    numbers are left out, because an edit moves them. Other entries are known by their words.
    """
    title = record.message[:_MAX_TITLE].partition("\n")[0].rstrip() or record.source[:_MAX_TITLE]
    frames = list(_FRAME.finditer(record.message))
    if exception := _exception_line(record.message, frames):
        app_frames = [frame for frame in frames if not LIBRARY_FILE.search(frame["file"])]
        app_frame = (app_frames or frames)[-1]
        key = (exception["type"], *app_frame.groups(), *frames[-1].groups())
        title = f"{exception[0].lstrip(' |')[:200].rstrip()} ({app_frame[0][-200:]})"
    elif php_exception := _PHP_EXCEPTION.search(record.message):
        key = php_exception.groups()
    elif all(name in record.fields for name in _REQUEST_FIELDS):
        method, path, status = (str(record.fields[name])[:_MAX_TITLE] for name in _REQUEST_FIELDS)
        key = (method, _VARIABLE_PART.sub("*", path), status, _VARIABLE_PART.sub("*", title))
    else:
        key = (_VARIABLE_PART.sub("*", title),)
    identity = ascii((record.level, record.logger, key))
    return blake2s(identity.encode(), digest_size=4).hexdigest(), title


def exception_identity(record: Record) -> str | None:
    """Return what two reports of one exception share, wherever it was caught; None if there is none."""
    frames = list(_FRAME.finditer(record.message))
    exception = _exception_line(record.message, frames)
    return f"{exception[0]} {frames[-1][0]}" if exception else None


def _exception_line(message: str, frames: list[re.Match[str]]) -> re.Match[str] | None:
    if not frames:
        return None
    if after_last_frame := _EXCEPTION_LINE.search(message, frames[-1].end()):
        return after_last_frame
    # FastAPI ends the text of some errors with a frame, so the exception comes before the last one.
    return _EXCEPTION_LINE.search(message, max(message.rfind(TRACEBACK), frames[0].end()))
