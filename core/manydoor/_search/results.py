"""What `tools_search` answers: a few tools in enough detail to call them, in a bounded number of bytes."""

from collections.abc import Mapping, Sequence

from manydoor._model.errors import Failure, suggest
from manydoor._model.spec import Schema, Spec
from manydoor._schema.walk import alternatives
from manydoor._search.fitting import Json, fitted, has_references, size_of
from manydoor._search.specs import calling_tool_for

_SHOWN = 5
"""How many matches are described."""
_NAMED = 10
"""How many more are given by name alone."""

_MOST_BYTES = 12_000
_MOST_BYTES_FOR_ONE = 24_000
_LEAST_BYTES_FOR_ONE = 600
_FRAME_BYTES = 400  # For the note, the warning and the fence of an untrusted reply.
_ABRIDGED = "To see more of an abridged tool, search for its exact name, or for NAME.PARAMETER."
_NO_MATCH = "No tool matches. Try other words, or a prefix from this tool's description."


def page_of_matches(
    matches: Sequence[Spec], offset: int, instructions: Mapping[str, str], most_bytes: int | None
) -> Json:
    """Describe the matches from `offset` on, with the `instructions` of their plugins."""
    room = min(most_bytes or _MOST_BYTES, _MOST_BYTES) - _FRAME_BYTES
    count = min(_SHOWN, max(room // (2 * _LEAST_BYTES_FOR_ONE), 1))
    shown, rest = matches[offset : offset + count], matches[offset + count :]
    page: Json = {"more": len(rest)}
    if rest:
        page["next"] = [spec.name for spec in rest[: count * _NAMED // _SHOWN]]
    if not matches:
        page["note"] = _NO_MATCH
    return _with_tools(page, shown, instructions, room)


def page_of_one(
    spec: Spec, path: Sequence[str], instructions: Mapping[str, str], most_bytes: int | None
) -> Json:
    """Describe one tool at length, or only the parameter or field at `path`.

    Raises:
        Failure: It has no such parameter.
    """
    room = min(most_bytes or _MOST_BYTES_FOR_ONE, _MOST_BYTES_FOR_ONE) - _FRAME_BYTES
    if not path:
        return _with_tools({"more": 0}, [spec], instructions, room)
    part = spec._replace(description=f"Only {'.'.join(path)} is shown.", input_schema=_narrowed(spec, path))
    return _with_tools({"more": 0}, [part], {}, room)


def _with_tools(page: Json, shown: Sequence[Spec], instructions: Mapping[str, str], room: int) -> Json:
    notes: dict[str, str] = {}
    for spec in shown:
        if spec.plugin in instructions:
            with_its_own = notes | {spec.plugin: instructions[spec.plugin]}
            if size_of(with_its_own) <= room // 3:
                notes = with_its_own
    if notes:
        page["instructions"] = notes
    entries = _entries(shown, room - size_of(page))
    if any("abridged" in entry for entry in entries):
        page["note"] = _ABRIDGED
    return {"tools": entries} | page


def _entries(shown: Sequence[Spec], room: int) -> list[Json]:
    """The best match may take two shares of the room. Each passes on what it does not use."""
    entries: list[Json] = []
    for position, spec in enumerate(shown):
        waiting = len(shown) - position
        share = room // waiting if position else room * 2 // (waiting + 1)
        entry = {"name": spec.name, "call_with": calling_tool_for(spec)}
        description = spec.description or spec.title or ""
        entries.append(entry | fitted(description, spec.input_schema, share - size_of(entry)))
        room -= size_of(entries[-1])
    return entries


def _narrowed(spec: Spec, path: Sequence[str]) -> Schema:
    """The schema of the parameter or field at `path`. A list stands for its items.

    Raises:
        Failure: There is none.
    """
    root = part = spec.input_schema
    for step in path:
        members = _members_of(part, root)
        if step not in members:
            # The names may come from outside, and a failure is not fenced.
            hint = "" if spec.untrusted else suggest(step, members)
            raise Failure(f"{spec.name} has no such parameter.{hint}", "not_found")
        part = members[step] if isinstance(members[step], dict) else {}
    return part | {"$defs": root.get("$defs", {})} if has_references(part) else part


def _members_of(schema: Schema, root: Schema) -> Json:
    members: Json = {}
    for shape in alternatives(schema, root):
        for holder in (shape, *alternatives(shape.get("items"), root)):
            members |= holder.get("properties", {})
    return members
