"""Fits incoming values to a JSON Schema before pydantic sees them.

Text converts by the declared type and never by its look, unknown keys are refused at any depth, and a
value of the wrong JSON type is refused rather than coerced.
"""

import copy
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from manydoor._model.errors import dotted, suggest
from manydoor._model.limits import Rounded, Tally, load_json
from manydoor._model.spec import Schema
from manydoor._model.weight import levels
from manydoor._schema.base64_text import decode_base64
from manydoor._schema.fitting import DECIMAL, HIDDEN, RESHAPED, SPELLINGS, Mismatch, Path
from manydoor._schema.footprint import INSTANCE_COUNT, count_of_model
from manydoor._schema.numbers import (
    EXACT_WHOLES,
    check_large_integer,
    finite_float,
    fit_float,
    has_plain_floats,
)
from manydoor._schema.reshaping import Watched
from manydoor._schema.walk import alternatives, fixed_items, item_schema

_KINDS = {
    str: "string",
    int: "integer",
    float: "number",
    Rounded: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_NUMBER = r"[+-]?(?P<digits>\d+(\.\d*)?|\.\d+)(?P<exponent>[eE][+-]?\d+)?"
_DATE_FORMATS = ("date", "date-time")
_ANYTHING: Schema = {}
_FEW_ITEMS = 20
# Of the values that no schema describes, only these can be or hold a number that is not finite.
_MAY_HOLD_FLOATS = frozenset({float, Rounded, list, dict})


class _Branches(NamedTuple):
    """What some schemas allow, taken together."""

    schemas: Sequence[Any]
    by_kind: dict[str, list[Schema]]
    """The shapes for each JSON type. The key "any" stands for a shape that names no type."""
    is_reshaped: bool
    unchecked: frozenset[type]
    """The types of which every value fits as it is. Most arguments need no more than this look-up."""
    shared_if_empty: frozenset[type]
    """The containers that pass as they are if they are empty. A request can hold millions of those."""
    makes_instances: bool
    """Whether a text or a number may become an instance of a class, such as a `Decimal` or a `Path`."""
    fields: dict[str, "_Branches"]
    """The branches of each declared field that has been met, where there is only one shape of object."""


class Conformer:
    """Conforms values to one schema. Making one raises `BrokenReference` if a `$ref` leads nowhere.

    Args:
        schema: What the values must fit.
        decode: Whether they go on to Python types, so that base64 becomes bytes and an integer must fit a
            declared float.
        ignore_unknown: Whether a key that no field has is dropped, instead of refused.
        other_keys: Further top-level names to suggest for a misspelt key.
        shares: Whether a list or dict that needs no change is passed on without a copy.
        trusts_required: Whether validation is sure to fail without a required key, so that a large
            request may be refused at the first that is missing.
    """

    _tally: Tally | None = None

    def __init__(
        self,
        schema: Schema,
        *,
        decode: bool = False,
        ignore_unknown: bool = False,
        other_keys: Sequence[str] = (),
        shares: bool = False,
        trusts_required: bool = False,
    ) -> None:
        self._trusts_required = trusts_required
        self._shares = shares
        self._root = schema
        self._decode = decode
        self._ignore_unknown = ignore_unknown
        self._other_keys = other_keys
        self._known: dict[tuple[int, ...], _Branches] = {}
        self._known_items: dict[int, tuple[list[Schema], tuple[list[_Branches], _Branches]]] = {}
        self._top = self._branches([schema])
        shapes = self._top.by_kind.get("object", ())
        has_key_rules = any(SPELLINGS in shape or "propertyNames" in shape for shape in shapes)
        self._passes_flat = shares and not self._top.is_reshaped and not has_key_rules

    def __call__(self, value: Any) -> Any:
        """Return `value` converted. Raises `Mismatch` if it does not fit."""
        if self._passes_flat and type(value) is dict and self._is_flat(value):
            return value
        return self._fit(value, self._top, (), reshaped=False)

    def counting(self, tally: Tally) -> "Conformer":
        """A conformer for one large request, which raises `Failure` if that would take too much memory."""
        conformer = copy.copy(self)
        conformer._tally = tally
        conformer._passes_flat = False
        return conformer

    def _is_flat(self, arguments: dict[str, Any]) -> bool:
        """Whether there are arguments, and each is of a type that its field takes as it is, as most are."""
        fields = self._top.fields
        for name, value in arguments.items():
            if name not in fields or type(value) not in fields[name].unchecked:
                return False
        return bool(arguments)

    def _fit(self, value: Any, branches: _Branches, path: Path, reshaped: bool) -> Any:
        """Fit one value. Where a validator may have `reshaped` it, what does not fit is left for that.

        Raises:
            Mismatch: It does not fit.
        """
        by_kind = branches.by_kind
        kind = _KINDS.get(type(value))
        if kind is None:
            return value  # Null, or an object from Python code, is for the validator to judge.
        if "any" in by_kind:
            return _untyped(value, path)
        reshaped = reshaped or branches.is_reshaped

        if kind == "string":
            text_shapes = [shape for shape in by_kind.get(kind, ()) if _admits_text(shape, value)]
            if text_shapes:
                is_base64 = self._decode and all(map(_is_bytes, text_shapes))
                return _bytes(value, path) if is_base64 else value
            if self._tally and ("array" in by_kind or "object" in by_kind):
                self._tally.add_json(value)
            value = _from_text(value, by_kind)
            if value is None:
                return value
            kind = _KINDS[type(value)]
            if kind == "string" and any("enum" in shape for shape in by_kind.get(kind, ())):
                return value  # Pydantic words a wrong choice best.

        # What is still text here was admitted by no shape, and converts to no other type.
        if kind == "string" or kind not in by_kind:
            if reshaped:
                return _untyped(value, path, watch=True)
            raise Mismatch(_wrong_type(path, kind, branches.schemas))

        if kind == "object":
            return self._fit_object(value, branches, path, reshaped)
        if kind == "array":
            return self._fit_array(value, by_kind[kind], path, reshaped)
        if kind == "number":
            return fit_float(value, by_kind[kind], path)
        if kind == "integer" and self._decode and abs(value) > EXACT_WHOLES:
            check_large_integer(value, by_kind[kind], path)
        return value

    def _fit_array(self, value: list[Any], shapes: list[Schema], path: Path, reshaped: bool) -> list[Any]:
        fitted = value if self._shares and not reshaped else value.copy()
        if not value:
            return fitted
        leading, rest = self._items(shapes)
        fixed = len(leading)
        if self._tally and rest.makes_instances:
            self._tally.add(INSTANCE_COUNT * len(value))
        for index, item in enumerate(value):
            branches = leading[index] if index < fixed else rest
            if type(item) in branches.unchecked:
                continue
            if type(item) in branches.shared_if_empty and not item and not reshaped:
                continue
            converted = self._fit(item, branches, (*path, index), reshaped)
            if converted is not item:
                if fitted is value:
                    fitted = value.copy()
                fitted[index] = converted
        return fitted

    def _items(self, shapes: list[Schema]) -> tuple[list[_Branches], _Branches]:
        """What `shapes` allow for each of an array's fixed items, and for the rest."""
        if id(shapes) not in self._known_items:
            fixed = max(len(fixed_items(shape)) for shape in shapes)
            *leading, rest = (
                self._branches([item_schema(shape, index, _ANYTHING) for shape in shapes])
                for index in range(fixed + 1)
            )
            # Holding `shapes` keeps its id from being used again.
            self._known_items[id(shapes)] = shapes, (leading, rest)
        return self._known_items[id(shapes)][1]

    def _fit_object(self, value: dict[str, Any], branches: _Branches, path: Path, reshaped: bool) -> Any:
        shapes = branches.by_kind["object"]
        if len(shapes) > 1:
            shapes = [shape for shape in shapes if _tags_match(shape, value)] or shapes
        fitted: dict[Any, Any] = Watched() if reshaped else {}
        has_changed = reshaped or not self._shares
        is_map = len(shapes) == 1 and "properties" not in shapes[0]
        any_key = self._field(branches, shapes, "") if is_map and value else None
        if self._tally and any_key and any_key.makes_instances:
            self._tally.add(INSTANCE_COUNT * len(value))
        elif self._tally and self._decode and not is_map:
            if self._trusts_required and len(shapes) == 1:
                _refuse_missing(value, shapes[0], path)
            self._tally.add(max(count_of_model(shape, value) for shape in shapes))
        for key, item in value.items():
            field = any_key or branches.fields.get(key) or self._field(branches, shapes, key)
            if field and type(item) in field.unchecked:
                fitted[key] = item
            elif field:
                converted = fitted[key] = self._fit(item, field, (*path, key), reshaped)
                has_changed = has_changed or converted is not item
            elif reshaped and not any(key in shape.get(HIDDEN, ()) for shape in shapes):
                fitted[key] = _untyped(item, (*path, key), watch=True)
            elif not self._ignore_unknown:
                known = [name for shape in shapes for name in shape.get("properties", ())]
                raise Mismatch(unknown_key(path, key, known if path else [*known, *self._other_keys]))
        if SPELLINGS in shapes[0]:
            _refuse_two_spellings(value, shapes, path)
        if "propertyNames" in shapes[0] and self._decode and all(map(_has_bytes_keys, shapes)):
            return _with_bytes_keys(fitted, path)
        return fitted if has_changed or len(fitted) < len(value) else value

    def _field(self, branches: _Branches, shapes: list[Schema], key: str) -> _Branches | None:
        """What `shapes` allow under `key`, or None if none of them takes that key."""
        members = [_member(shape, key) for shape in shapes]
        members = [member for member in members if member is not None]
        if not members:
            return None
        field = self._branches(members)
        # Only declared keys are remembered, so that callers cannot grow the table.
        is_union = len(branches.by_kind["object"]) > 1
        if not is_union and key in shapes[0].get("properties", ()):
            branches.fields[key] = field
        return field

    def _branches(self, schemas: list[Any]) -> _Branches:
        key = tuple(map(id, schemas))
        if (known := self._known.get(key)) is not None:
            return known
        shapes = [shape for schema in schemas for shape in alternatives(schema, self._root)]
        by_kind: dict[str, list[Schema]] = {}
        for shape in shapes:
            for kind in json_types(shape):
                by_kind.setdefault(kind, []).append(shape)
        is_reshaped = any(RESHAPED in shape for shape in shapes)
        has_fields = any("properties" in shape for shape in shapes)
        containers = (list, dict) if self._shares and not (is_reshaped or has_fields) else ()
        if_empty = frozenset(kind for kind in containers if _KINDS[kind] in by_kind or "any" in by_kind)
        makes_instances = self._decode and any("format" in shape or DECIMAL in shape for shape in shapes)
        self._known[key] = _Branches(
            schemas, by_kind, is_reshaped, _unchecked_types(by_kind), if_empty, makes_instances, {}
        )
        return self._known[key]


def unknown_key(path: Iterable[object], key: str, known: Iterable[str]) -> str:
    """Word the refusal of a key that no field has."""
    return f"{dotted((*path, key))[:200]} is unknown.{suggest(str(key), known)}"


def _refuse_missing(value: dict[str, Any], shape: Schema, path: Path) -> None:
    if missing := [name for name in shape.get("required", ()) if name not in value]:
        raise Mismatch(" ".join(f"{dotted((*path, name))} is required." for name in missing[:_FEW_ITEMS]))


def _wrong_type(path: Path, kind: str, schemas: Sequence[Any]) -> str:
    from manydoor._schema.spelling import type_name

    expected = type_name({"anyOf": list(schemas)})
    return f"{dotted(path) or 'the arguments'} must be {expected}, not this {kind}."


def json_types(shape: Schema) -> set[str]:
    """The JSON types that a shape takes, or "any". Integers and numbers count as each other."""
    if declared := shape.get("type"):
        kinds = {declared} if isinstance(declared, str) else set(declared)
    elif shape.get("enum"):
        kinds = {_KINDS.get(type(choice), "null") for choice in shape["enum"]}
    elif "properties" in shape:  # Hand-written schemas often leave the type to be understood.
        kinds = {"object"}
    else:
        kinds = {"any"}
    numeric = {"integer", "number"}
    return kinds | numeric if kinds & numeric else kinds


def _unchecked_types(by_kind: dict[str, list[Schema]]) -> frozenset[type]:
    if "any" in by_kind:
        return frozenset({str, int, bool})
    types: set[type] = set()
    if any(map(_takes_any_text, by_kind.get("string", ()))):
        types.add(str)
    if any(shape.get("type") == "integer" for shape in by_kind.get("integer", ())):
        types.add(int)
    if "boolean" in by_kind:
        types.add(bool)
    return frozenset(types)


def _takes_any_text(shape: Schema) -> bool:
    return not ("enum" in shape or shape.get("format") in _DATE_FORMATS or _is_bytes(shape))


def _untyped(value: Any, path: Path, *, watch: bool = False) -> Any:
    """Check a value that no schema describes. With `watch`, note which of its keys a validator reads."""
    is_long = type(value) in (list, dict) and len(value) > _FEW_ITEMS
    if is_long and not watch and all(has_plain_floats(piece) for piece, _ in levels(value)):
        return value
    kind = type(value)
    if kind in (float, Rounded):
        return finite_float(value, path)
    if kind is list and (is_long or not _MAY_HOLD_FLOATS.isdisjoint(map(type, value))):
        return [_untyped(item, (*path, index), watch=watch) for index, item in enumerate(value)]
    if kind is dict and (is_long or not _MAY_HOLD_FLOATS.isdisjoint(map(type, value.values()))):
        value = {key: _untyped(item, (*path, key), watch=watch) for key, item in value.items()}
    return Watched(value) if watch and kind is dict else value


def _admits_text(schema: Schema, text: str) -> bool:
    if schema.get("format") in _DATE_FORMATS:
        return not re.fullmatch(_NUMBER, text)  # Pydantic would take "2024" for seconds since 1970.
    return text in schema.get("enum", (text,))


def _from_text(text: str, by_kind: dict[str, list[Schema]]) -> Any:
    """Read text as one of the declared types, or return it as it is."""
    word = text.strip()
    takes_json = "array" in by_kind or "object" in by_kind
    is_json = word == "null" or (takes_json and word.startswith(("[", "{")))
    number = re.fullmatch(_NUMBER, word) if "number" in by_kind else None
    with suppress(ValueError):  # The caller words the refusal of what is still text.
        if number:
            is_whole = number["digits"].isdigit() and not number["exponent"]
            return int(word) if is_whole else Rounded.if_rounded(word)
        if "boolean" in by_kind and word.lower() in _TRUTH:
            return _TRUTH[word.lower()]
        if is_json:
            return load_json(word.encode())
    return text


def _is_bytes(schema: Schema) -> bool:
    # With a format, as on pydantic's Base64Bytes, the type decodes for itself. SecretBytes does not.
    return schema.get("contentEncoding") == "base64" and schema.get("format") in (None, "password")


def _bytes(text: str, path: Path) -> bytes:
    try:
        return decode_base64(text)
    except ValueError:
        raise Mismatch(f"{dotted(path)} must be base64.") from None


def _has_bytes_keys(shape: Schema) -> bool:
    return _is_bytes(shape.get("propertyNames", {}))


def _with_bytes_keys(value: dict[Any, Any], path: Path) -> dict[Any, Any]:
    decoded = {
        _bytes(key, (*path, key)) if isinstance(key, str) else key: item for key, item in value.items()
    }
    if len(decoded) < len(value):
        raise Mismatch(f"{dotted(path)} has two keys that stand for the same bytes.")
    return decoded


def _refuse_two_spellings(value: dict[str, Any], shapes: list[Schema], path: Path) -> None:
    # Given a field under two of its names, pydantic would drop one of the values.
    clashes = [_two_spellings(value, shape) for shape in shapes]
    if all(clashes):
        first, second = (dotted((*path, key)) for key in clashes[0][:2])
        raise Mismatch(f"{first} and {second} name the same field. Give one.")


def _two_spellings(value: dict[str, Any], shape: Schema) -> list[str]:
    for keys in shape.get(SPELLINGS, ()):
        given = [key for key in keys if key in value]
        if len(given) > 1:
            return given
    return []


def _member(shape: Schema, key: str) -> Any:
    """The schema of a key's value, or None if the object takes no such key."""
    if key in shape.get("properties", ()):
        return shape["properties"][key]
    others = shape.get("additionalProperties", "properties" not in shape)
    if isinstance(others, dict):
        return others
    return _ANYTHING if others or "patternProperties" in shape else None


def _tags_match(shape: Schema, value: dict[str, Any]) -> bool:
    """Whether `value` agrees with each field of `shape` that has only one allowed value."""
    for key, member in shape.get("properties", {}).items():
        choices = member.get("enum", []) if isinstance(member, dict) else []
        if key in value and len(choices) == 1:
            (tag,) = choices
            if value[key] not in (tag, json.dumps(tag)):  # From a shell, a number comes as text.
                return False
    return True
