"""The catalog as a JSON document, and the changes between two that would break a caller."""

from collections.abc import Iterator, Sequence
from typing import Any

from manydoor import Failure
from manydoor.doors import PluginInfo
from manydoor.schemas import CEILINGS, FLOORS, SERIALIZED, BrokenReference, Schema, alternatives, type_name

_VERSION = 1
_KINDS = ("tool", "resource", "prompt")
_RULES = ("pattern", "format", "contentEncoding", "multipleOf", "uniqueItems")


def catalog_json(plugins: Sequence[PluginInfo]) -> dict[str, Any]:
    specs = [spec for info in plugins for spec in info.specs]
    return {
        "version": _VERSION,
        "plugins": [
            {"name": info.name, "instructions": info.instructions} for info in plugins if info.enabled
        ],
        **{f"{kind}s": [spec.to_json() for spec in specs if spec.kind == kind] for kind in _KINDS},
    }


def breaking_changes(old: Any, new: dict[str, Any]) -> list[str]:
    """Name what a caller written against `old` could trip on. Raises `Failure` if `old` is no export."""
    if not isinstance(old, dict) or old.get("version") != _VERSION:
        raise Failure(
            f"The old catalog is not version {_VERSION} of `manydoor export json`.", "invalid_argument"
        )
    changes = []
    try:
        for kind in _KINDS:
            # A resource is known to its callers by URI.
            now = {spec.get("uri", spec["name"]): spec for spec in new[f"{kind}s"]}
            for spec in old[f"{kind}s"]:
                name = spec.get("uri", spec["name"])
                found = _between(spec, now[name]) if name in now else ["it is gone"]
                changes += [f"{kind} {name}: {change}" for change in found]
    except (LookupError, TypeError, AttributeError, BrokenReference) as error:
        raise Failure(
            f"The old catalog is damaged ({error!r}). Export it again.", "invalid_argument"
        ) from None
    return list(dict.fromkeys(changes))


def _between(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if new.get("destructive") and not old.get("destructive"):
        yield "it is now destructive, so it needs approval"
    if old.get("read_only") and not new.get("read_only"):
        yield "it now writes, so read-only doors refuse it"
    yield from _Flow(old["input_schema"], new["input_schema"], results=False).check()
    if "output_schema" in old:
        yield from _Flow(new.get("output_schema", {}), old["output_schema"], results=True).check()


class _Flow:
    """Checks that the receiver takes all that the sender may send: old arguments, or new results."""

    def __init__(self, sent: Schema, taken: Schema, *, results: bool) -> None:
        self._roots = sent, taken
        self._results = results
        self._open: set[tuple[int, int]] = set()
        self._agreed: dict[tuple[int, int], tuple[Any, Any]] = {}
        """The pairs with no misfit, which are held so that their ids stay theirs."""

    def check(self) -> list[str]:
        return self._misfits(*self._roots, "result" if self._results else "")

    def _misfits(self, sent: Any, taken: Any, path: str) -> list[str]:
        if (pair := (id(sent), id(taken))) in self._open:
            return []  # A recursive type, which is being compared further up.
        if pair in self._agreed:
            return []  # Types that refer to each other are reached by exponentially many paths.
        self._open.add(pair)
        takers = list(_options(taken, self._roots[1]))
        found = []
        for option in _options(sent, self._roots[0]):
            if alike := [taker for taker in takers if _takes(taker, option)]:
                nearest = min((list(self._details(option, taker, path)) for taker in alike), key=len)
                found += nearest
            else:
                before, after = map(type_name, (taken, sent) if self._results else (sent, taken))
                found.append(f"{path} changed from {before} to {after}")
        self._open.remove(pair)
        if not found:
            self._agreed[pair] = sent, taken
        return found

    def _details(self, sent: Schema, taken: Schema, path: str) -> Iterator[str]:
        for key in (*FLOORS, *CEILINGS, *_RULES):
            if key in taken and sent.get(key) != taken[key]:
                safe = key in sent and key not in _RULES and (sent[key] > taken[key]) == (key in FLOORS)
                if not safe:
                    yield f"{path} has a {'looser' if self._results else 'stricter'} {key}"
        for key in ("items", "additionalProperties"):
            if isinstance(taken.get(key), dict):
                yield from self._misfits(sent.get(key, {}), taken[key], f"{path}[]")
        for at, (one, other) in enumerate(
            zip(sent.get("prefixItems", ()), taken.get("prefixItems", ()), strict=False)
        ):
            yield from self._misfits(one, other, f"{path}[{at}]")
        sends, takes = sent.get("properties", {}), taken.get("properties", {})
        for name in sends | takes:
            place = f"{path}.{name}".lstrip(".")
            if name not in (sends if self._results else takes):
                if self._results or ("properties" in taken and not taken.get("additionalProperties")):
                    yield f"{place} is gone"
            elif name in taken.get("required", ()) and name not in sent.get("required", ()):
                yield f"{place} {'may now be absent' if self._results else 'is now required'}"
            elif name in sends and name in takes:
                yield from self._misfits(sends[name], takes[name], place)


def _options(schema: Any, root: Schema) -> Iterator[Schema]:
    """Flatten a schema into alternatives that each have one type or one value."""
    for shape in alternatives(schema, root):
        if shape.get("$comment") == SERIALIZED["$comment"]:
            continue  # The declared type beside it is all that can be compared.
        if "enum" in shape:
            yield from (shape | {"enum": [value]} for value in shape["enum"])
        elif isinstance(shape.get("type"), list):
            yield from (shape | {"type": kind} for kind in shape["type"])
        else:
            yield shape


def _takes(taker: Schema, sent: Schema) -> bool:
    if "enum" in taker:
        return bool(taker["enum"] == sent.get("enum"))
    return taker.get("type") in (None, sent.get("type"), "number" if sent.get("type") == "integer" else None)
