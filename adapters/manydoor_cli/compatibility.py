"""The catalog as a JSON document, and the changes between two that would break a caller."""

from collections.abc import Iterator, Sequence
from typing import Any

from manydoor import Failure
from manydoor.doors import PluginInfo
from manydoor.schemas import CEILINGS, FLOORS, SERIALIZED, BrokenReference, Schema, alternatives, type_name

_VERSION = 1
_KINDS = ("tool", "resource", "prompt")
# Unlike two bounds, two different values of these cannot be ranked.
_UNORDERED_RULES = ("pattern", "format", "contentEncoding", "multipleOf", "uniqueItems")


def catalog_json(plugins: Sequence[PluginInfo]) -> dict[str, Any]:
    """The document that `export json` writes."""
    specs = [spec for info in plugins for spec in info.specs]
    enabled = [{"name": info.name, "instructions": info.instructions} for info in plugins if info.enabled]
    catalog = {"version": _VERSION, "plugins": enabled}
    for kind in _KINDS:
        catalog[f"{kind}s"] = [spec.to_json() for spec in specs if spec.kind == kind]
    return catalog


def breaking_changes(old: Any, new: dict[str, Any]) -> list[str]:
    """Name what a caller written against the catalog `old` could trip on in `new`.

    Raises:
        Failure: `old` is no export of this version, or is damaged.
    """
    if not isinstance(old, dict) or old.get("version") != _VERSION:
        message = f"The old catalog is not version {_VERSION} of `manydoor export json`."
        raise Failure(message, "invalid_argument")
    try:
        return list(dict.fromkeys(_catalog_changes(old, new)))
    except (LookupError, TypeError, AttributeError, BrokenReference) as error:
        message = f"The old catalog is damaged ({error!r}). Export it again."
        raise Failure(message, "invalid_argument") from None


def _catalog_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for kind in _KINDS:
        new_specs = {_known_as(spec): spec for spec in new[f"{kind}s"]}
        for old_spec in old[f"{kind}s"]:
            name = _known_as(old_spec)
            for change in _spec_changes(old_spec, new_specs.get(name)):
                yield f"{kind} {name}: {change}"


def _known_as(spec: dict[str, Any]) -> Any:
    """Callers know a resource by its URI, and all else by name."""
    return spec.get("uri", spec["name"])


def _spec_changes(old: dict[str, Any], new: dict[str, Any] | None) -> Iterator[str]:
    if new is None:
        yield "it is gone"
        return
    if new.get("destructive") and not old.get("destructive"):
        yield "it is now destructive, so it needs approval"
    if old.get("read_only") and not new.get("read_only"):
        yield "it now writes, so read-only doors refuse it"
    for tag in sorted(set(old.get("tags", ())) - set(new.get("tags", ()))):
        yield f"it has lost the tag {tag}, so rules for tag:{tag} no longer match it"
    for header in sorted(set(new.get("credentials", ())) - set(old.get("credentials", ()))):
        yield f"it now takes the credential {header}, which a caller may have to send"
    if new.get("visibility") not in (None, old.get("visibility")):
        yield "it is now only for views" if new["visibility"] == "app" else "views may no longer call it"
    yield from _Comparison(sent=old["input_schema"], accepted=new["input_schema"], of_results=False).run()
    if "output_schema" in old:
        new_results = new.get("output_schema", {})
        yield from _Comparison(sent=new_results, accepted=old["output_schema"], of_results=True).run()


class _Comparison:
    """Checks that a receiver accepts all that a sender may send.

    Old callers send arguments to the new tool, and the new tool sends results to old callers.
    """

    def __init__(self, sent: Schema, accepted: Schema, *, of_results: bool) -> None:
        self._sent_root = sent
        self._accepted_root = accepted
        self._of_results = of_results
        self._in_progress: set[tuple[int, int]] = set()
        self._compatible: dict[tuple[int, int], tuple[Any, Any]] = {}
        """The pairs of schemas without a problem, by their ids. They are held so that no id is reused."""

    def run(self) -> list[str]:
        """Name each problem. A malformed schema raises what `breaking_changes` catches."""
        return self._problems(self._sent_root, self._accepted_root, "result" if self._of_results else "")

    def _problems(self, sent: Any, accepted: Any, path: str) -> list[str]:
        pair = id(sent), id(accepted)
        if pair in self._in_progress:
            return []  # A recursive type, which is being compared further up.
        if pair in self._compatible:
            return []  # Types that refer to each other are reached by exponentially many paths.
        self._in_progress.add(pair)
        accepted_shapes = list(_single_shapes(accepted, self._accepted_root))
        problems: list[str] = []
        for shape in _single_shapes(sent, self._sent_root):
            candidates = [candidate for candidate in accepted_shapes if _accepts_type(candidate, shape)]
            if candidates:
                attempts = [list(self._shape_problems(shape, candidate, path)) for candidate in candidates]
                nearest = min(attempts, key=len)
                problems += nearest
            else:
                old, new = (accepted, sent) if self._of_results else (sent, accepted)
                problems.append(f"{path} changed from {type_name(old)} to {type_name(new)}")
        self._in_progress.remove(pair)
        if not problems:
            self._compatible[pair] = sent, accepted
        return problems

    def _shape_problems(self, sent: Schema, accepted: Schema, path: str) -> Iterator[str]:
        change = "looser" if self._of_results else "stricter"
        for rule in (*FLOORS, *CEILINGS, *_UNORDERED_RULES):
            if rule in accepted and not _keeps_rule(sent, rule, accepted[rule]):
                yield f"{path} has a {change} {rule}"
        for keyword in ("items", "additionalProperties"):
            if isinstance(accepted.get(keyword), dict):
                yield from self._problems(sent.get(keyword, {}), accepted[keyword], f"{path}[]")
        positions = zip(sent.get("prefixItems", ()), accepted.get("prefixItems", ()), strict=False)
        for index, (sent_item, accepted_item) in enumerate(positions):
            yield from self._problems(sent_item, accepted_item, f"{path}[{index}]")
        yield from self._member_problems(sent, accepted, path)

    def _member_problems(self, sent: Schema, accepted: Schema, path: str) -> Iterator[str]:
        sent_members, accepted_members = sent.get("properties", {}), accepted.get("properties", {})
        new_members = sent_members if self._of_results else accepted_members
        refuses_others = "properties" in accepted and not accepted.get("additionalProperties")
        for name in sent_members | accepted_members:
            place = f"{path}.{name}".lstrip(".")
            if name not in new_members:
                if self._of_results or refuses_others:
                    yield f"{place} is gone"
            elif name in accepted.get("required", ()) and name not in sent.get("required", ()):
                yield f"{place} may now be absent" if self._of_results else f"{place} is now required"
            elif name in sent_members and name in accepted_members:
                yield from self._problems(sent_members[name], accepted_members[name], place)


def _single_shapes(schema: Any, root: Schema) -> Iterator[Schema]:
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


def _accepts_type(accepted: Schema, sent: Schema) -> bool:
    if "enum" in accepted:
        return bool(accepted["enum"] == sent.get("enum"))
    if accepted.get("type") == "number" and sent.get("type") == "integer":
        return True
    return accepted.get("type") in (None, sent.get("type"))


def _keeps_rule(sent: Schema, rule: str, demanded: Any) -> bool:
    """Whether all that `sent` allows keeps a rule, such as a `minimum`, that the receiver demands."""
    promised = sent.get(rule)
    if promised is None or rule in _UNORDERED_RULES:
        return bool(promised == demanded)
    return bool(promised >= demanded if rule in FLOORS else promised <= demanded)
