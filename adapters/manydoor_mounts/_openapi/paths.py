"""Fills in an operation's path, so that no argument leaves its own segment."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import quote, unquote

from manydoor import Failure
from manydoor_mounts._openapi import styles
from manydoor_mounts._openapi.model import PATH_VARIABLE, SAFE_METHODS, Operation

_SEPARATOR = r"[/\\]"
_SPARED_IN_TEMPLATE = "/?%:@!$&'()*+,;="


def fill_path(mount: str, operation: Operation, arguments: dict[str, Any], multi: Collection[str]) -> str:
    """The percent-encoded path, with any query that its template has.

    Many servers decode a path before they route it, so encoding a slash or a dot does not make it harmless.

    Args:
        mount: The mount's name.
        operation: What is called.
        arguments: Its checked arguments.
        multi: The parameters that the config allows to hold slashes.

    Raises:
        Failure: With `invalid_argument`, if an argument could make it the path of something else.
    """
    texts = {}
    for name, parameter in operation.parameters.items():
        if parameter.location != "path":
            continue
        text = "" if arguments[name] is None else styles.in_path(parameter, arguments[name])
        may_span = parameter.multi_segment or parameter.name in multi
        # An empty one names the top of a tree, which is safe to read.
        if not text and not (may_span and operation.method in SAFE_METHODS):
            raise Failure(f"{name} is part of the path, so it cannot be empty.", "invalid_argument")
        if not may_span and re.search(_SEPARATOR, unquote(text)):
            raise Failure(
                f"{name} is one segment of the path, so it cannot hold a slash. If the API takes one there, "
                f'add "{parameter.name}" to mounts.{mount}.multi_segment.',
                "invalid_argument",
            )
        texts[parameter.name] = text
    # Literal text and the names of variables take turns.
    pieces = re.split(PATH_VARIABLE, operation.path)
    path = "".join(
        texts[piece] if index % 2 else quote(piece, _SPARED_IN_TEMPLATE) for index, piece in enumerate(pieces)
    )
    segments = re.split(_SEPARATOR, unquote(path.partition("?")[0]))
    # Java's servers drop what follows a semicolon, and so read `..;` as `..`.
    if any(segment.partition(";")[0] in (".", "..") for segment in segments):
        raise Failure("An argument in the path cannot be, or hold, the segment . or ..", "invalid_argument")
    return path
