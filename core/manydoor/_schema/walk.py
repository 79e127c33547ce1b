"""Walks JSON Schemas, and follows their references.

`subschemas` and `rewrite` visit a schema as it is written. `resolve` follows one `$ref`, `inline` replaces
them all, and `alternatives` looks through references, `allOf` and unions at the shapes that a value may have.
`applicable` looks through the same, and merges nothing.
Nothing is ever fetched: a reference leads to a place in the same document, or nowhere.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from manydoor._model.spec import Schema

INLINED = "Inlined from a reference or allOf."
"""The `$comment` on what `inline` put together from anything but a plain `#/$defs/Name`.

The typed gRPC services carry such a value as JSON text, and their field numbers depend on that.
"""

_HOLDS_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
_HOLDS_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs")
_DEFINITIONS = ("$defs", "definitions")
_NAMES_A_PLACE = ("$id", "$anchor")
_COMBINERS = ("allOf", "anyOf", "oneOf")
_UNMERGEABLE = ("$ref", "anyOf", "oneOf", "not", "if", "pattern", "multipleOf")
FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
"""The keywords that set a lower bound, so that a higher value allows less."""
CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
"""The keywords that set an upper bound, so that a lower value allows less."""
# Models that share models can inline to an exponential size.
_MOST_INLINED = 2000


class BrokenReference(ValueError):
    """A `$ref` that leads to no schema in its own document."""


def subschemas(schema: Schema) -> Iterator[Schema]:
    """Yield `schema` and every schema that is written within it, outermost first. No `$ref` is followed."""
    found = [schema]
    for node in found:
        yield node
        for key, held in node.items():
            if key in _HOLDS_SCHEMAS:
                found += _schemas_among([held])
            elif key in _HOLDS_NAMED_SCHEMAS:
                found += _schemas_among(held.values())


def rewrite(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Copy `schema` with `change` applied to every schema in it, innermost first."""
    return change(with_children(schema, lambda child: rewrite(child, change)))


def resolve(root: Schema, reference: str) -> Schema:
    """Return the schema that a JSON pointer, `$anchor` or `$id` names in `root`.

    Raises:
        BrokenReference: There is none.
    """
    address, _, fragment = reference.partition("#")
    target: Any = root
    if address and address != root.get("$id"):
        target = _find(root, "$id", address)
    if fragment.startswith(("/", "%2F", "%2f")):
        for step in _steps(fragment):
            target = _child(target, step)
    elif fragment:
        target = _find(target, "$anchor", fragment) or _find(target, "$id", f"#{fragment}")
    if isinstance(target, bool):
        return {} if target else {"not": {}}
    if not isinstance(target, dict):
        raise BrokenReference(
            f"the reference {reference!r} leads nowhere in its schema. Put what it names under $defs, "
            "since no other document is read"
        )
    return target


def inline(root: Schema) -> Schema:
    """Copy `root` with each reference and `allOf` replaced by what it stands for.

    A recursive reference stays, as `#/$defs/Name`. Raises `BrokenReference` for one that leads nowhere.
    """
    return _Inliner(root).document()


def alternatives(schema: Any, root: Schema | None) -> Iterator[Schema]:
    """Yield the shapes that `schema` allows, each free of `$ref`, `allOf`, `anyOf` and `oneOf`.

    Args:
        schema: A part of `root`. Anything but a dict, such as `true`, gives the one shape `{}`.
        root: The document in which references are looked up. With None, each `$ref` stays as it is.

    Raises:
        BrokenReference: A reference leads nowhere.
    """
    return _alternatives(schema, root, ())


def _alternatives(schema: Any, root: Schema | None, within: tuple[str, ...]) -> Iterator[Schema]:
    """`within` holds the references that are being followed further up."""
    if not isinstance(schema, dict):
        yield {}
        return
    if root is not None and "$ref" in schema:
        reference = schema["$ref"]
        if reference in within:
            return  # A union that holds itself adds no shape.
        within = (*within, reference)
        options, beside = [resolve(root, reference)], _without(schema, "$ref")
    else:
        keyword = next((key for key in _COMBINERS if key in schema), None)
        if keyword is None:
            yield schema
            return
        options, beside = schema[keyword] or [{}], _without(schema, keyword)
        if keyword == "allOf" and len(options) > 1:
            # All the parts hold at once, so the first is merged with the shapes of the others.
            options, beside = options[:1], beside | {"allOf": options[1:]}
    for option in options:
        for shape in _alternatives(option, root, within):
            for rest in _alternatives(beside, root, within):
                yield merge(shape, rest) if rest else shape


def applicable(schemas: Iterable[Any], root: Schema) -> list[Schema]:
    """Return `schemas` and all that they refer to or combine: whatever may have a say on the same value.

    Nothing is merged, so no keyword can hide another. Raises `BrokenReference` as `resolve` does.
    """
    found: dict[int, Schema] = {}
    pending = list(schemas)
    for schema in pending:
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        if "$ref" in schema:
            pending.append(resolve(root, schema["$ref"]))
        for keyword in _COMBINERS:
            pending += schema.get(keyword, ())
    return list(found.values())


def fixed_items(shape: Schema) -> list[Any]:
    """Return the schemas of a tuple's members, which older drafts list under `items`."""
    items = shape.get("items")
    return items if isinstance(items, list) else shape.get("prefixItems", [])


def item_schema(shape: Schema, index: int, default: Any = None) -> Any:
    """Return the schema of an array's item at `index`, or `default` if `shape` gives none."""
    fixed = fixed_items(shape)
    return fixed[index] if index < len(fixed) else shape.get("items", default)


def merge(first: Schema, second: Schema) -> Schema:
    """Return one schema with the fields and rules of both. Where they cannot be joined, `second` wins."""
    merged = first | second
    for key in first.keys() & second.keys():
        ours, theirs = first[key], second[key]
        if key == "properties":
            shared = {name: _both(ours[name], theirs[name]) for name in ours if name in theirs}
            merged[key] = ours | theirs | shared
        elif key == "items":
            merged[key] = _both(ours, theirs)
        elif key == "required":
            merged[key] = list(dict.fromkeys([*ours, *theirs]))
        elif key == "enum":
            merged[key] = [choice for choice in ours if choice in theirs]
        elif key == "type" and (theirs == "number" or isinstance(theirs, list)) and isinstance(ours, str):
            merged[key] = ours  # It is the narrower of the two.
        elif key in FLOORS:
            merged[key] = max(ours, theirs)
        elif key in CEILINGS:
            merged[key] = min(ours, theirs)
    return merged


class _Inliner:
    """Inlines one document."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._count = 0
        self._kept: dict[str, Schema] = {}
        """The targets of the references that stay, by their names under `$defs`."""
        self._stores = {*_DEFINITIONS, "components"}
        """The root's keys that only hold schemas for references to name."""

    def document(self) -> Schema:
        document = self._expand(self._root, ())
        definitions: Schema = {}
        while waiting := [name for name in self._kept if name not in definitions]:
            for name in waiting:
                target = self._kept[name]
                definitions[name] = _without(self._expand(target, (id(target),)), *self._stores)
        document = _without(document, *self._stores)
        return document | {"$defs": definitions} if definitions else document

    def _expand(self, node: Schema, within: tuple[int, ...]) -> Schema:
        """`within` holds the ids of the targets that are being expanded further up."""
        reference = node.get("$ref")
        node = _without(node, *_DEFINITIONS, *_NAMES_A_PLACE)
        node = with_children(node, lambda child: self._expand(child, within))
        if reference is not None:
            node = self._follow(reference, _without(node, "$ref"), within)
        if "allOf" in node:
            node = _joined(node)
        return node

    def _follow(self, reference: str, beside: Schema, within: tuple[int, ...]) -> Schema:
        target = resolve(self._root, reference)
        steps = _steps(reference.partition("#")[2])
        if steps and steps[0] not in (*_HOLDS_SCHEMAS, *_HOLDS_NAMED_SCHEMAS):
            self._stores.add(steps[0])
        home, _, name = reference.rpartition("/")
        is_definition = any(home == f"#/{key}" and name in self._root.get(key, ()) for key in _DEFINITIONS)
        if not is_definition:
            beside = beside | {"$comment": INLINED}
        self._count += 1
        if id(target) in within or self._count > _MOST_INLINED:
            name = self._keep(target, steps[-1] if steps else "Root")
            return beside | {"$ref": f"#/$defs/{name}"}
        return merge(self._expand(target, (*within, id(target))), beside)

    def _keep(self, target: Schema, name: str) -> str:
        """Return the name under which `target` stays, spelt so that a pointer needs no escapes."""
        name = name.translate(str.maketrans("/~%", "___"))
        while self._kept.setdefault(name, target) is not target:
            name += "_"
        return name


def _joined(node: Schema) -> Schema:
    """Merge the parts of `allOf` into their holder. A part stays if merging would lose its rules."""
    own = _without(node, "allOf")
    joined: Schema = {}
    apart = []
    for part in node["allOf"]:
        if not isinstance(part, dict) or _clashes(part, joined | own):
            apart.append(part)
        else:
            joined = merge(joined, part)
    joined = merge(joined, own) | {"$comment": INLINED}
    return joined | {"allOf": apart} if apart else joined


def _clashes(part: Schema, other: Schema) -> bool:
    return "allOf" in part or any(key in part and key in other for key in _UNMERGEABLE)


def _both(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return merge(first, second)
    return first if second is True else second


def _schemas_among(values: Iterable[Any]) -> Iterator[Schema]:
    for value in values:
        if isinstance(value, dict):
            yield value
        elif isinstance(value, list):
            yield from _schemas_among(value)


def with_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Copy `schema` with `change` applied to each child. A field called `items` is no keyword."""

    def changed(held: Any) -> Any:
        if isinstance(held, list):
            return [changed(child) for child in held]
        return change(held) if isinstance(held, dict) else held

    copy = dict(schema)
    for key, held in schema.items():
        if key in _HOLDS_SCHEMAS:
            copy[key] = changed(held)
        elif key in _HOLDS_NAMED_SCHEMAS:
            copy[key] = {name: changed(child) for name, child in held.items()}
    return copy


def _without(schema: Schema, *keys: str) -> Schema:
    return {key: value for key, value in schema.items() if key not in keys}


def _steps(pointer: str) -> list[str]:
    """Split a JSON pointer, as a URI's fragment spells it, into keys."""
    from urllib.parse import unquote

    return [step.replace("~1", "/").replace("~0", "~") for step in unquote(pointer).split("/")[1:]]


def _child(holder: Any, step: str) -> Any:
    if isinstance(holder, list) and step.isdecimal() and int(step) < len(holder):
        return holder[int(step)]
    return holder.get(step) if isinstance(holder, dict) else None


def _find(document: Any, keyword: str, name: str) -> Any:
    """Return the first object at any depth whose `keyword` is `name`, or None."""
    pending = [document]
    for node in pending:
        if isinstance(node, dict) and node.get(keyword) == name:
            return node
        if isinstance(node, (dict, list)):
            pending.extend(node.values() if isinstance(node, dict) else node)
    return None
