"""Reduces a server's schema, of any draft or of none, to a plain form that every door can show.

The typed gRPC services number their fields by this form, so what it keeps, and in which order, is fixed.
That is why parts are joined here, and not by `manydoor.schemas.merge`, which joins a shared field's rules.
"""

from typing import Any

from manydoor.schemas import BrokenReference, Schema, resolve

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
# The keywords that are copied as they are, each with the types that its value may have.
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
    """Return well-formed keywords with no references. What is malformed is left out, so it never fails."""
    return _Reducer(root).reduce(root)


class _Reducer:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._ancestors: list[int] = []
        """The ids of the nodes that are being reduced further up."""
        self._count = 0

    def reduce(self, node: Any) -> Schema:
        """One node in its plain form. Where it is recursive, or past a limit, only its type is kept."""
        if not isinstance(node, dict):
            return {}
        schema = _type_of(node)
        if id(node) in self._ancestors or len(self._ancestors) > _DEEPEST or self._count > _MOST_NODES:
            return schema
        self._count += 1
        self._ancestors.append(id(node))
        schema = self._with_composition(node, schema | self._own_rules(node))
        self._ancestors.pop()
        return schema

    def _own_rules(self, node: Schema) -> Schema:
        """The keywords that need no joining: all but the type, the fields and the compositions."""
        rules = {key: value for key, value in node.items() if type(value) in _KEPT.get(key, ())}
        for key in ("items", "additionalProperties"):
            if _get(node, key, dict):
                rules[key] = self.reduce(node[key])
        if _get(node, "enum", list):
            rules["enum"] = node["enum"]
        if positions := _get(node, "prefixItems", list) or _get(node, "items", list):
            rules["prefixItems"] = [self.reduce(item) for item in positions]
        if node.get("additionalProperties") == {} or _get(node, "patternProperties", dict):
            rules["additionalProperties"] = True
        return rules

    def _with_composition(self, node: Schema, schema: Schema) -> Schema:
        """Add the node's fields to `schema`, with all that its reference, `allOf` and unions bring."""
        has_own_type = "type" in schema
        fields = {name: self.reduce(field) for name, field in _get(node, "properties", dict).items()}
        required = [name for name in _get(node, "required", list) if isinstance(name, str)]
        for declared in (self._target_of(node), *_get(node, "allOf", list)):
            part = self.reduce(declared)
            fields = part.pop("properties", {}) | fields
            required += part.pop("required", ())
            schema = part | schema

        options = [self.reduce(option) for option in _get(node, "anyOf", list) or _get(node, "oneOf", list)]
        if options and not fields and "type" not in schema:
            return schema | {"anyOf": options}
        if fields or has_own_type:
            conditions = [node.get("then"), node.get("else"), *_get(node, "dependentSchemas", dict).values()]
            branches = [*options, *schema.pop("anyOf", ()), *map(self.reduce, conditions)]
            for name, field in _fields_of(branches).items():
                fields.setdefault(name, field)

        if fields:  # With none, the object is a free-form one.
            schema["properties"] = fields | {name: {} for name in required if name not in fields}
        if required:
            schema["required"] = list(dict.fromkeys(required))
        return schema

    def _target_of(self, node: Schema) -> Schema | None:
        """What the node's `$ref` names, if that is a JSON pointer into this document."""
        reference = _get(node, "$ref", str)
        if reference != "#" and not reference.lower().startswith(("#/", "#%2f")):
            return None
        try:
            return resolve(self._root, reference)
        except BrokenReference:
            return None


def _get(node: Schema, keyword: str, kind: type) -> Any:
    """The keyword's value, or an empty one if it is missing or of another type."""
    value = node.get(keyword)
    return value if isinstance(value, kind) else kind()


def _type_of(node: Schema) -> Schema:
    """The node's `type` keyword, with OpenAPI's `nullable` folded in, or nothing if it names no type."""
    declared = _get(node, "type", list) or [node.get("type")]
    types = [name for name in _TYPES if name in declared]
    if not types:
        return {}
    if node.get("nullable") is True and "null" not in types:
        types.append("null")
    return {"type": types[0] if len(types) == 1 else types}


def _fields_of(branches: list[Schema]) -> dict[str, Schema]:
    """A field that only some branch declares is still a field, of any shape that a branch gives it."""
    shapes: dict[str, list[Schema]] = {}
    for branch in branches:
        for name, field in branch.get("properties", {}).items():
            shapes.setdefault(name, []).append(field)
    return {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in shapes.items()}
