"""Describes one tool or prompt in full, for `inspect` and `--help`."""

import json

from manydoor import Spec
from manydoor.schemas import type_name
from manydoor_cli.flags import Flag, flags_of
from manydoor_cli.listing import heading, label_lines, one_line

# The keywords that `type_name` leaves out.
_NOTED_KEYWORDS = ("default", "pattern", "minLength", "maxLength", "exclusiveMinimum", "exclusiveMaximum")


def details(spec: Spec) -> list[str]:
    """The lines of a full description, with each flag."""
    lines = [heading(spec)]
    title = None if spec.description.partition("\n")[0] == spec.title else spec.title
    lines += filter(None, (title, spec.description))
    lines += map(_flag_line, flags_of(spec.input_schema))
    if spec.output_schema:
        lines.append(f"Returns {type_name(spec.output_schema)}")
    if spec.timeout:
        lines.append(f"Times out after {spec.timeout:g} s")
    lines += label_lines(spec)
    if spec.open_world is False:
        lines.append("Reaches no outside system")
    if spec.icons:
        lines.append(f"Icons: {', '.join(_icon_name(icon['src']) for icon in spec.icons)}")
    if spec.view:
        lines.append(f"View: {spec.view}")
    if spec.visibility == "model":
        lines.append("No view may call it")
    return lines


def _icon_name(source: str) -> str:
    """A URL, or the start of a `data:` URI, which says its type."""
    return source.partition(",")[0] + ",…" if source.lower().startswith("data:") else source


def _flag_line(flag: Flag) -> str:
    if flag.schema.get("type") == "boolean":
        line = f"  {flag.name}/--no-{flag.name.removeprefix('--')}"
    else:
        line = f"  {flag.name} {type_name(flag.schema)}"
    description = one_line(flag.schema.get("description", ""))
    if description:
        line += f": {description}"
    notes = _notes(flag)
    if notes:
        line += f" ({', '.join(notes)})"
    return line


def _notes(flag: Flag) -> list[str]:
    notes = []
    if flag.required:
        notes.append("required")
    if flag.schema.get("type") == "array":
        notes.append("repeatable")
    for keyword in _NOTED_KEYWORDS:
        if keyword in flag.schema:
            notes.append(f"{keyword} {json.dumps(flag.schema[keyword], ensure_ascii=False)}")
    return notes
