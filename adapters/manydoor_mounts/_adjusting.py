"""Applies a mount's table to what its server offers: picks, renames, re-describes and re-marks tools.

The table knows a tool by its own name: the one that the server, or an OpenAPI document, gives it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from manydoor import Spec
from manydoor.toolkit import suggest
from manydoor_mounts._config import Mount, ToolChanges, is_pattern
from manydoor_mounts._credentials import credential_names
from manydoor_mounts._names import room_after, valid_names, with_digest

Tags = Mapping[str, Sequence[str]]
"""Each tool's own tags, by its own name. `include` and `exclude` match them as `tag:NAME`."""

_UNTAGGED: Tags = {}
_PLAIN_FIELDS = ("title", "description", "idempotent", "open_world", "privileged", "timeout")


def pick_tools(name: str, mount: Mount, own_names: Collection[str], tags: Tags = _UNTAGGED) -> dict[str, str]:
    """For each tool that is offered, by its own name, the name to declare it under.

    A name from the table comes first, and a tool that would have had it ends in a digest. Leaving a tool out
    changes no other's name.
    """
    room = room_after(name)
    renamed = {own: changes.name for own, changes in mount.tools.items() if changes.name}
    taken = set(renamed.values())
    picked = {}
    for own, valid in valid_names({own: own for own in own_names}, room).items():
        is_included = mount.include is None or _matches_any(own, mount.include, tags)
        if is_included and not _matches_any(own, mount.exclude, tags):
            picked[own] = renamed.get(own) or (with_digest(valid, own, room) if valid in taken else valid)
    return picked


def adjust(mount: Mount, spec: Spec, own_name: str = "") -> Spec:
    """Give a spec the mount's timeout, tags and credentials, and a tool the changes that match `own_name`.

    Patterns apply in the table's order, and the tool's exact name last.
    """
    spec = spec._replace(
        timeout=mount.timeout or spec.timeout,
        tags=_joined(spec.tags, mount.tags),
        credentials=_joined(spec.credentials, credential_names(mount.credentials)),
    )
    if spec.kind != "tool":
        return spec
    for key in sorted(mount.tools, key=lambda key: key == own_name):
        if _matches(own_name, key):
            spec = _changed(spec, mount.tools[key])
    return spec


def unmatched_names(name: str, mount: Mount, own_names: Collection[str], tags: Tags = _UNTAGGED) -> list[str]:
    """A sentence for each name or pattern in the table that matches none of the server's tools."""
    listed = {"include": mount.include or (), "exclude": mount.exclude, "tools": mount.tools}
    return [
        f"{name}: mounts.{name}.{key} names {pattern!r}, which matches no tool.{suggest(pattern, own_names)}"
        for key, patterns in listed.items()
        for pattern in patterns
        if not any(_matches_any(own, [pattern], {} if key == "tools" else tags) for own in own_names)
    ]


def _changed(spec: Spec, changes: ToolChanges) -> Spec:
    given = {field: value for field in _PLAIN_FIELDS if (value := getattr(changes, field)) is not None}
    spec = spec._replace(tags=_joined(spec.tags, changes.tags), **given)
    if changes.read_only:
        return spec._replace(read_only=True, destructive=False)
    if changes.destructive:
        return spec._replace(read_only=False, destructive=True)
    if changes.read_only is False and spec.read_only:
        # Nothing says that its writing is harmless, so MCP's default applies.
        spec = spec._replace(read_only=False, destructive=True)
    return spec._replace(destructive=False) if changes.destructive is False else spec


def _matches(own_name: str, key: str) -> bool:
    return own_name == key or (is_pattern(key) and fnmatchcase(own_name, key))


def _matches_any(own_name: str, keys: Iterable[str], tags: Tags) -> bool:
    tagged = [f"tag:{tag}" for tag in tags.get(own_name, ())]
    return any(
        _matches(own_name, key) or (key.startswith("tag:") and any(_matches(tag, key) for tag in tagged))
        for key in keys
    )


def _joined(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
