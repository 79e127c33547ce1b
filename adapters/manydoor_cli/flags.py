"""Turns `--flag VALUE` words into arguments. Values stay text: the core converts them by declared type."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from manydoor import Failure
from manydoor.schemas import Schema

Path = tuple[str, ...]


def flags_of(schema: Schema, path: Path = ()) -> Iterator[tuple[str, Schema, bool]]:
    """Yield each flag with its schema and whether it is required, nested fields too."""
    for name, member in schema.get("properties", {}).items():
        member = member if isinstance(member, dict) else {}
        required = not path and name in schema.get("required", ())
        yield "--" + ".".join((*path, name)).replace("_", "-"), member, required
        yield from flags_of(member, (*path, name))


def split_flags(
    words: Sequence[str], schema: Schema, own: Mapping[str, bool]
) -> tuple[list[tuple[Path, Schema, Any]], list[str]]:
    """Separate the tool's flags from the command's `own`, each mapped to whether it takes a value."""
    given: list[tuple[Path, Schema, Any]] = []
    others: list[str] = []
    pending = list(reversed(words))
    while pending:
        word = pending.pop()
        flag, equals, value = word.partition("=")
        path, member = _locate(flag.removeprefix("--"), schema)
        if flag in own and (path[0] not in schema.get("properties", ()) or not flag.startswith("--")):
            others += [word, pending.pop()] if own[flag] and not equals and pending else [word]
        elif not flag.startswith("--") or flag == "--":
            example = next(flags_of(schema), ["--name"])[0]
            raise Failure(f"Give each value after its flag, as in `{example} VALUE`.", "invalid_argument")
        elif member is None and not equals and (negated := _negated(flag, schema)):
            given.append((*negated, False))
        elif equals:
            given.append((path, member or {}, value))
        elif (member is None or _admits(member, "boolean")) and (
            not pending or pending[-1] in own or pending[-1].startswith("--")
        ):
            given.append((path, member or {}, True))
        elif not pending:
            raise Failure(f"{flag} needs a value.", "invalid_argument")
        elif _is_flag(pending[-1], schema):  # An empty $NAME must not swallow the --dry-run after it.
            raise Failure(
                f"{flag} needs a value. If that is it, write {flag}={pending[-1]}.", "invalid_argument"
            )
        else:
            given.append((path, member or {}, pending.pop()))
    return given, others


def merge_flags(given: Sequence[tuple[Path, Schema, Any]], arguments: dict[str, Any]) -> dict[str, Any]:
    """Lay the flags over `arguments`, which came from --json."""
    grouped: dict[Path, tuple[Schema, list[Any]]] = {}
    for path, member, value in given:
        grouped.setdefault(path, (member, []))[1].append(value)
    for path, (member, values) in grouped.items():
        flag = "--" + ".".join(path)
        listed = _admits(member, "array")
        if len(values) > 1 and not listed:
            raise Failure(f"{flag} takes one value, and was given {len(values)}.", "invalid_argument")
        holder = arguments
        for key in path[:-1]:
            holder = holder.setdefault(key, {})
            if not isinstance(holder, dict):
                raise Failure(f"Give {key} either whole or by field, as {flag} does.", "invalid_argument")
        if path[-1] in holder and any(other[: len(path)] == path != other for other in grouped):
            raise Failure(f"Give {flag} either whole or by field.", "invalid_argument")
        lone = len(values) == 1 and (not listed or _admits(member, "string") or _is_json_list(values[0]))
        holder[path[-1]] = values[0] if lone else values
    return arguments


def _locate(flag: str, schema: Schema) -> tuple[Path, Schema | None]:
    """Return the path that a flag names, and its schema if the tool has such a parameter."""
    names = {name: member for one in _options(schema) for name, member in one.get("properties", {}).items()}
    spelled = {name.replace("_", "-"): name for name in names}
    head, dot, rest = (flag, "", "") if flag in names else flag.partition(".")
    name = head if head in names else spelled.get(head.replace("_", "-"), head)
    member = names.get(name, schema.get("additionalProperties") or None)
    member = {} if member is True else member
    if not dot:
        return (name,), member
    path, inner = _locate(rest, member or {})
    return (name, *path), inner


def _is_flag(word: str, schema: Schema) -> bool:
    flag = word.partition("=")[0]
    declared = _locate(flag[2:], schema)[0][0] in schema.get("properties", ())
    return flag.startswith("--") and (declared or _negated(flag, schema) is not None)


def _negated(flag: str, schema: Schema) -> tuple[Path, Schema] | None:
    path, member = _locate(flag[5:], schema)
    return (
        (path, member) if flag[:5] in ("--no-", "--no_") and member and _admits(member, "boolean") else None
    )


def _options(schema: Schema) -> list[Schema]:
    return [one for one in schema.get("anyOf", [schema]) if isinstance(one, dict)]


def _admits(schema: Schema, kind: str) -> bool:
    return any(kind in one.get("type", ()) for one in _options(schema))


def _is_json_list(text: Any) -> bool:
    from pydantic_core import from_json

    try:
        return isinstance(text, str) and isinstance(from_json(text), list)
    except ValueError:
        return False
