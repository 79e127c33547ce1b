"""A foreign schema has two uses: a plain form for the doors to show, and the whole for checking arguments."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import unquote

from manydoor import Failure
from manydoor.schemas import Schema

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_KEPT: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "format", "pattern"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    **dict.fromkeys(("default", "const"), (str, int, float, bool, list, dict)),
    "additionalProperties": (bool,),
}
_DEEPEST = 24
_MOST_NODES = 5000


def plain(root: Any) -> Schema:
    """Reduce a schema of any draft, or of none, to well-formed keywords with no references."""
    nodes = count()

    def reduce(node: Any, within: tuple[int, ...]) -> Schema:
        if not isinstance(node, dict):
            return {}
        declared = node.get("type") if isinstance(node.get("type"), list) else [node.get("type")]
        kinds = [one for one in _TYPES if one in declared]  # type: ignore[operator]
        kinds += ["null"] if kinds and "null" not in kinds and node.get("nullable") is True else []
        out: Schema = {"type": kinds if kinds[1:] else kinds[0]} if kinds else {}
        if id(node) in within or len(within) > _DEEPEST or next(nodes) > _MOST_NODES:
            return out

        def inner(child: Any) -> Schema:
            return reduce(child, (*within, id(node)))

        def held(key: str, kind: type) -> Any:
            return node[key] if isinstance(node.get(key), kind) else kind()

        out |= {key: value for key, value in node.items() if type(value) in _KEPT.get(key, ())}
        out |= {key: inner(node[key]) for key in ("items", "additionalProperties") if held(key, dict)}
        if held("enum", list):
            out["enum"] = node["enum"]
        if fixed := held("prefixItems", list) or held("items", list):
            out["prefixItems"] = list(map(inner, fixed))
        if node.get("additionalProperties") == {} or held("patternProperties", dict):
            out["additionalProperties"] = True
        members = {name: inner(member) for name, member in held("properties", dict).items()}
        required = [name for name in held("required", list) if isinstance(name, str)]
        for part in map(inner, (_target(root, held("$ref", str)), *held("allOf", list))):
            members = part.pop("properties", {}) | members
            required += part.pop("required", ())
            out = part | out
        options = list(map(inner, held("anyOf", list) or held("oneOf", list)))
        if options and not members and "type" not in out:
            return out | {"anyOf": options}
        # A field that only some branch declares is still a field.
        shapes: dict[str, list[Schema]] = {}
        branches = node.get("then"), node.get("else"), *held("dependentSchemas", dict).values()
        for branch in (*options, *out.pop("anyOf", ()), *map(inner, branches)) if members or kinds else ():
            for name, member in branch.get("properties", {}).items():
                shapes.setdefault(name, []).append(member)
        members |= {
            name: {"anyOf": some} if some[1:] else some[0]
            for name, some in shapes.items()
            if name not in members
        }
        if members:  # With none, the object is a free-form one.
            out["properties"] = members | {name: {} for name in required if name not in members}
        return out | ({"required": list(dict.fromkeys(required))} if required else {})

    return reduce(root, ())


def _target(root: Any, reference: str) -> Any:
    home, *steps = unquote(reference).split("/")
    with suppress(LookupError, TypeError, ValueError):
        for step in steps:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
        return root if home == "#" else None
    return None


def checker(schema: Any) -> Callable[[Any], None]:
    """Return what refuses arguments that break `schema`. One that is no schema is left to its server."""

    @cache
    def validator() -> Any:
        from jsonschema_rs import validator_for

        try:
            return validator_for(schema, offline=True, validate_formats=False, mask="the value")
        except Exception:
            return validator_for({})

    def check(arguments: Any) -> None:
        for error in validator().iter_errors(arguments):
            place = ".".join(map(str, error.instance_path)) or "The arguments"
            raise Failure(f"{place}: {error.message}.", "invalid_argument")

    return check
