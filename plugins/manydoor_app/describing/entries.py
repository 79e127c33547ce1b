"""The entries of a snapshot, and the kinds that every framework has."""

from collections.abc import Iterator
from typing import Any

from .code import Code
from .objects import unwrap

Entry = dict[str, Any]

_HANDLER_METHODS = ("get", "post", "put", "patch", "delete")


def entry(kind: str, key: str, summary: str, source: str | None, /, **detail: object) -> Entry:
    """Return the entry `kind:key`. An empty detail is left out, unless it is a setting's `value`."""
    result: Entry = {"id": f"{kind}:{key}", "summary": summary}
    if source:
        result["source"] = source
    result.update((name, value) for name, value in detail.items() if name == "value" or value)
    return result


def without_empty(**facts: object) -> dict[str, Any]:
    """Return the facts that are not false, empty or None."""
    return {name: fact for name, fact in facts.items() if fact}


def route(code: Code, methods: object, path: str, handler: object, /, **detail: object) -> Entry:
    """Return the entry of a route. With no `methods`, a class has those it defines, and a function any."""
    verbs = sorted(methods) if isinstance(methods, (set, frozenset, list)) else []
    handler = unwrap(handler)
    if isinstance(handler, type):
        handlers = {
            name.upper(): code.name_and_source(method)
            for name in _HANDLER_METHODS
            if callable(method := getattr(handler, name, None))
        }
        verbs = verbs or list(handlers)
        detail.setdefault("handlers", handlers)
    if "GET" in verbs:  # Frameworks add HEAD by themselves.
        verbs = [verb for verb in verbs if verb != "HEAD"]
    key = f"{','.join(verbs) or 'ANY'} {path}"
    return entry("route", key, code.name(handler), code.source(handler), path=path, **detail)


def middleware(code: Code, stack: list[tuple[object, str]]) -> Iterator[Entry]:
    """Yield an entry for each layer and its remark, given in the order in which a request meets them."""
    for position, (layer, remark) in enumerate(stack, 1):
        summary = f"{position} of {len(stack)}"
        if remark:
            summary += f", {remark}"
        yield entry("middleware", code.name(layer), summary, code.source(layer), position=position)
