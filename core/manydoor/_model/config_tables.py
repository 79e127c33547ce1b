"""Reads a TOML table into a named tuple, whose annotations say what each key may hold."""

from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from manydoor._model.config import Config
from manydoor._model.errors import Failure, dotted, suggest

Record = TypeVar("Record", bound=tuple[Any, ...])
KeyPath = tuple[str | int, ...]

_TYPE_WORDS: dict[object, str] = {
    Mapping: "a table",
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
}


def read_table(record: type[Record], table: Mapping[str, Any], config: Config, *path: str) -> Record:
    """Read a table of the config into a `NamedTuple`, with the checks that the config's own tables get.

        class Options(NamedTuple):
            hosts: Sequence[str] = ()

        options = read_table(Options, config.doors["web"].settings, config, "doors", "web", "settings")

    Args:
        record: Its fields may be `str`, `bool`, `int`, `float`, `Any`, another named tuple, and a
            `Sequence`, `Mapping` or `X | None` of those.
        table: The keys and values, as TOML gives them.
        config: The config that the table is from, whose file an error names.
        path: The keys that lead to the table, which an error names too.

    Raises:
        Failure: With `invalid_argument`, if a key is unknown, missing or of the wrong type.
    """
    try:
        return to_record(record, table, path)
    except ValueError as error:
        raise Failure(f"{config.file or 'The config'}: {error}", "invalid_argument") from None


def to_record(record: type[Record], table: object, path: KeyPath, **given: Any) -> Record:
    """Make a named tuple from a table. The fields in `given` are not the table's to set.

    Raises:
        ValueError: A key is unknown, missing or of the wrong type.
    """
    hints = {key: hint for key, hint in get_type_hints(record).items() if key not in given}
    values = dict(given)
    for key, value in _convert(Mapping[str, Any], table, path).items():
        if key not in hints:
            advice = suggest(key, hints) or f" Valid keys: {', '.join(hints)}."
            raise ValueError(f"unknown key {dotted((*path, key))}.{advice}")
        values[key] = _convert(hints[key], value, (*path, key))

    defaults = cast(Any, record)._field_defaults
    missing = [key for key in hints if key not in values and key not in defaults]
    if missing:
        raise ValueError(f"{dotted((*path, missing[0]))} is required.")
    return record(**values)


def _convert(hint: Any, value: Any, path: KeyPath) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        # TOML has no null, so a value for `X | None` is an X. A list for `X | Sequence[X]` is the second.
        is_second = isinstance(value, list) and get_origin(arguments[1]) is Sequence
        return _convert(arguments[1] if is_second else arguments[0], value, path)
    if hasattr(hint, "_fields"):
        return to_record(hint, value, path)
    if origin is Mapping and isinstance(value, dict):
        return {key: _convert(arguments[1], item, (*path, key)) for key, item in value.items()}
    if origin in (Sequence, tuple) and isinstance(value, list | tuple):
        return tuple(_convert(arguments[0], item, (*path, index)) for index, item in enumerate(value))
    # The type must match exactly, because `True` is an instance of `int`.
    if hint is Any or type(value) is hint or (hint is float and type(value) is int):
        return value
    expected = _TYPE_WORDS.get(origin or hint, "a list")
    raise ValueError(f"{dotted(path) or 'tool.manydoor'} must be {expected}.")
