"""Describes a tool, resource or prompt in the `text` format."""

import json
from collections.abc import Iterator

from manydoor import Spec
from manydoor.doors import signature
from manydoor.schemas import type_name
from manydoor_cli.flags import flags_of

_MARKS = ("read_only", "destructive", "untrusted", "reveals_secrets")


def summary(spec: Spec) -> str:
    """Enough to make a right call: the signature, what it does, and what each parameter means."""
    marks = ", ".join(mark.replace("_", "-") for mark in _MARKS if getattr(spec, mark))
    lines = [f"{spec.uri or signature(spec)}{f' [{marks}]' if marks else ''}"]
    if opening := spec.description.partition("\n\n")[0].split():
        lines.append(f"  {' '.join(opening)}")
    for name, member in spec.input_schema.get("properties", {}).items():
        if isinstance(member, dict) and "description" in member:
            lines.append(f"  {name}: {' '.join(member['description'].split())}")
    return "\n".join(lines)


def details(spec: Spec) -> Iterator[str]:
    """Yield the lines of a full description, with each flag."""
    yield summary(spec._replace(description="")).partition("\n")[0]
    yield from filter(None, (spec.title, spec.description))
    for flag, member, required in flags_of(spec.input_schema):
        usage = (
            f"{flag}/--no-{flag[2:]}" if member.get("type") == "boolean" else f"{flag} {type_name(member)}"
        )
        notes = ["required"] * required + ["repeatable"] * (member.get("type") == "array")
        notes += [
            f"{key} {json.dumps(member[key], ensure_ascii=False)}"
            for key in (
                "default",
                "pattern",
                "minLength",
                "maxLength",
                "exclusiveMinimum",
                "exclusiveMaximum",
            )
            if key in member
        ]
        about = " ".join(member.get("description", "").split())
        line = f"  {usage}: {about}" if about else f"  {usage}"
        yield f"{line} ({', '.join(notes)})" if notes else line
    if spec.output_schema:
        yield f"Returns {type_name(spec.output_schema)}"
    if spec.timeout:
        yield f"Times out after {spec.timeout:g} s"
