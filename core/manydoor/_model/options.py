"""The options of a declaration: which there are, and what each may be."""

import re
from collections.abc import Iterable
from pathlib import Path

from manydoor._model.spec import VIEW_SCHEME, VIEW_TYPE, Spec

_COMMON = ("name", "title", "description", "timeout", "tags", "icons")
_TOOL_MARKS = ("read_only", "destructive", "idempotent", "untrusted", "reveals_secrets", "privileged")
OPTIONS = {
    "tool": (*_COMMON, *_TOOL_MARKS, "task", "open_world", "view", "visibility"),
    "resource": (*_COMMON, "uri", "mime_type", "untrusted"),
    "prompt": _COMMON,
}
"""What each decorator takes."""

_VIEW_TAG = "view"  # Each view has it, so that one rule can refuse them all.
_LONGEST_TAG = 64
_WILDCARD = r"[*?\[\]]"  # A rule could not name such a tag as it is written.


def checked(spec: Spec, folder: Path | None) -> Spec:
    """Return the spec with its options in the form that listings and caches hold.

    Args:
        spec: As its author gave it.
        folder: Where its icons' files are, or None if it may name no files.

    Raises:
        ValueError: An option is wrong. The message says how to put it right.
    """
    if spec.read_only and spec.destructive:
        raise ValueError("a tool cannot be both read_only and destructive. Drop one.")
    if spec.timeout is not None and not (isinstance(spec.timeout, (int, float)) and spec.timeout > 0):
        raise ValueError("give timeout a number of seconds above 0.")
    if spec.task not in (True, False, "required") or (spec.task and spec.kind != "tool"):
        raise ValueError('only a tool can be a task, with task=True or task="required".')
    if spec.open_world is not None and not (isinstance(spec.open_world, bool) and spec.kind == "tool"):
        raise ValueError("only a tool takes open_world, which is True or False.")
    if spec.view or spec.visibility or spec.ui or (spec.uri or "").startswith(VIEW_SCHEME):
        spec = _checked_for_apps(spec)
    if spec.tags:
        spec = spec._replace(tags=_tags(spec.tags))
    if spec.icons:
        from manydoor._model.icons import read_icons

        spec = spec._replace(icons=read_icons(spec.icons, folder))
    return spec.with_tuples()


def _checked_for_apps(spec: Spec) -> Spec:
    """The part of `checked` for a view, and for a tool that has one or serves one.

    Raises:
        ValueError: An option is wrong.
    """
    if spec.view and not (spec.kind == "tool" and str(spec.view).startswith(VIEW_SCHEME)):
        raise ValueError(f"only a tool has a view, whose URI starts with {VIEW_SCHEME}.")
    if spec.visibility and not (spec.kind == "tool" and spec.visibility in ("model", "app")):
        raise ValueError('only a tool takes visibility, which is "model" or "app".')
    if (spec.mime_type or "").replace(" ", "").lower() == VIEW_TYPE:
        spec = spec._replace(mime_type=VIEW_TYPE)
    if spec.ui and not (spec.is_view and isinstance(spec.ui, dict)):
        raise ValueError(f"ui is a dict, for a resource at {VIEW_SCHEME} whose type is {VIEW_TYPE}.")
    return spec._replace(tags=(*_tags(spec.tags), _VIEW_TAG)) if spec.is_view else spec


def _tags(given: object) -> tuple[str, ...]:
    """The tags, sorted because a set's order differs from one process to the next.

    Raises:
        ValueError: One is no tag.
    """
    tags = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for tag in tags:
        if not _is_tag(tag):
            raise ValueError(
                f"{tag!r} is no tag. A tag is 1 to {_LONGEST_TAG} printable characters, with none of "
                "* ? [ ] and no space at either end."
            )
    return tuple(sorted(set(map(str.__str__, tags))))  # That also makes plain text of an enum's member.


def _is_tag(tag: object) -> bool:
    if not isinstance(tag, str) or not 0 < len(tag) <= _LONGEST_TAG:
        return False
    return tag.isprintable() and tag == tag.strip() and not re.search(_WILDCARD, tag)
