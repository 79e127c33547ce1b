"""The size and nesting limits, applied to requests and results alike."""

import gc
from collections.abc import Iterator
from itertools import islice
from typing import Any

from manydoor._config import Limits
from manydoor._errors import Failure


def too_large(what: str, limits: Limits) -> Failure:
    """The refusal of a "request" or "result" past the size limit, worded alike on every door."""
    return Failure(
        f"The {what} is over the limit of {limits.message_bytes} bytes. "
        "Work in smaller parts, or raise limits.message_bytes.",
        "too_large",
    )


def too_deep(what: str, limits: Limits) -> Failure:
    """The refusal of a "request" or "result" past the nesting limit."""
    return Failure(
        f"The {what} nests deeper than {limits.depth} levels. Flatten it, or raise limits.depth.", "too_large"
    )


def check_depth(value: Any, what: str, limits: Limits) -> None:
    """Raises `too_large` if dicts and lists nest deeper than the limit."""
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.depth):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise too_deep(what, limits)


def check_json_depth(value: Any, what: str, limits: Limits) -> None:
    """As `check_depth`, and many times faster, for a value that is known to hold only JSON's types."""
    level = [value]
    for _ in range(limits.depth):
        level = gc.get_referents(*level)  # The items of every dict and list, in one call.
        if not level:
            return
    if any(isinstance(item, (dict, list)) for item in level):
        raise too_deep(what, limits)


def gather(items: Iterator[Any], limits: Limits) -> list[Any]:
    """List a result that may have no end. As JSON, an item takes at least two bytes."""
    most = limits.message_bytes // 2
    if len(gathered := list(islice(items, most + 1))) > most:
        raise too_large("result", limits)
    return gathered


def parse_json(text: str | bytes, limits: Limits) -> Any:
    """Parse a request's JSON text. Raises `Failure` if it is malformed, too large or far too deep."""
    from pydantic_core import from_json

    raw = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    if len(raw) > limits.message_bytes:
        raise too_large("request", limits)
    try:
        return from_json(raw.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep("request", limits) from None
        raise Failure(f"The request is not valid JSON: {error}.", "invalid_argument") from None
