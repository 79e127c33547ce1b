"""Keeps a path's arguments from spelling the path of another operation, which may be denied or left out.

A server routes `/users/me` to the operation of that path, and not to that of `/users/{name}`.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from manydoor import Failure
from manydoor_mounts._openapi.model import PATH_VARIABLE, Operation

_VARIABLE = "{}"


class Rivals:
    """Those of `operations` whose paths are special cases of the path of `operation`."""

    def __init__(self, operation: Operation, operations: Iterable[Operation]) -> None:
        own = _template(operation.path)
        others = (
            _template(other.path)
            for other in operations
            if (other.method, other.server) == (operation.method, operation.server)
        )
        self._templates = [other for other in others if _fits(other, own) and not _fits(own, other)]

    def check(self, path: str) -> None:
        """Check a path that is filled in and percent-encoded.

        Raises:
            Failure: With `invalid_argument`, if a server would take it for another operation's.
        """
        if any(_fits(_segments(path), template) for template in self._templates):
            message = "These arguments make the path of another operation of the API. Use that one's tool."
            raise Failure(message, "invalid_argument")


def _segments(path: str) -> list[str]:
    """In lower case, since many servers route without regard to case."""
    return [unquote(segment).lower() for segment in path.partition("?")[0].split("/")]


def _template(path: str) -> list[str]:
    """Servers differ on what a segment such as `{name}.{format}` takes, so that counts as one variable."""
    segments = _segments(re.sub(PATH_VARIABLE, _VARIABLE, path))
    return [_VARIABLE if segment.count(_VARIABLE) > 1 else segment for segment in segments]


def _fits(segments: list[str], template: list[str]) -> bool:
    return len(segments) == len(template) and all(map(_fits_segment, segments, template))


def _fits_segment(text: str, template: str) -> bool:
    start, variable, end = template.partition(_VARIABLE)
    if not variable:
        return text == template
    return len(text) > len(start + end) and text.startswith(start) and text.endswith(end)
