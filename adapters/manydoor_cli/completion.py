"""Shell completion of the names of capabilities, of their flags, and of the flags' values."""

import io
import sys

from manydoor import Failure, Spec
from manydoor.doors import Kind
from manydoor.schemas import Schema
from manydoor_cli.flags import flags_of
from manydoor_cli.session import Session


def complete_name(session: Session, kind: Kind, start: str) -> list[str]:
    """The names, or the URIs of resources, that begin with `start`."""
    names = [spec.uri or spec.name for spec in _specs(session, kind)]
    return [name for name in names if name.startswith(start)]


def complete_flag(session: Session, kind: Kind, name: str, start: str) -> list[str]:
    """The flags of the tool or prompt `name` that begin with `start`."""
    return [flag for flag in _flags(session, kind, name) if flag.startswith(start)]


def complete_word(session: Session, kind: Kind, name: str, previous: str, start: str) -> list[str]:
    """What may follow the word `previous`: a flag's choices, or else the next flag."""
    flags = _flags(session, kind, name)
    schema = flags.get(previous.replace("_", "-"))
    choices = list(flags) if schema is None else schema.get("enum", ())
    return [str(choice) for choice in choices if str(choice).startswith(start)]


def _flags(session: Session, kind: Kind, name: str) -> dict[str, Schema]:
    for spec in _specs(session, kind):
        if spec.name == name:
            return {flag.name: flag.schema for flag in flags_of(spec.input_schema)}
    return {}


def _specs(session: Session, kind: Kind) -> list[Spec]:
    try:
        return session.gateway.specs(kind)
    except Failure:
        return []
    finally:
        sys.stdout = io.TextIOWrapper(session.stdio.output)  # Click prints the completions there.
