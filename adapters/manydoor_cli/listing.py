"""Lists tools, resources or prompts."""

from manydoor import Spec
from manydoor.doors import READ_REPLY, Kind, credential_variable, signature
from manydoor_cli.session import Session

_MARKS = ("read_only", "destructive", "untrusted", "reveals_secrets", "streams", "task")


def list_specs(session: Session, kind: Kind) -> None:
    """Print the capabilities of one kind. Raises `Failure` if the config is wrong."""
    show_specs(session, kind, specs_of(session, kind))


def specs_of(session: Session, kind: Kind) -> list[Spec]:
    """The server's or the project's capabilities of one kind. Raises `Failure` if the config is wrong."""
    return session.gateway.specs(kind) if session.url else _local_specs(session, kind)


def show_specs(session: Session, kind: Kind, chosen: list[Spec]) -> None:
    """Print a summary of each, or under `--format json` its whole spec."""
    if session.json:
        session.emit({f"{kind}s": [spec.to_json() for spec in chosen]}, "")
    else:
        session.write("\n".join(map(_summary, chosen)) or f"No {kind}s.")


def _local_specs(session: Session, kind: Kind) -> list[Spec]:
    """The project's specs, with a warning for each plugin that did not load."""
    plugins = session.gateway.plugins()
    session.warn_of_problems(plugins)
    specs = [spec for info in plugins for spec in info.specs if spec.kind == kind]
    if kind == "tool" and (read_reply := session.gateway.listed_spec("tool", READ_REPLY)):
        specs.append(read_reply)  # It belongs to the door's budget, and to no plugin.
    return specs


def heading(spec: Spec) -> str:
    """The URI or signature, with marks such as `[read-only]`."""
    name = spec.uri or signature(spec)
    marks = [mark.replace("_", "-") for mark in _MARKS if getattr(spec, mark)]
    if spec.open_world:
        marks.append("open-world")
    if spec.visibility == "app":
        marks.append("only for views")
    return f"{name} [{', '.join(marks)}]" if marks else name


def label_lines(spec: Spec) -> list[str]:
    """The lines for its tags and its credentials, if it has any."""
    credentials = [f"{header} (${credential_variable(header)})" for header in spec.credentials]
    labels = {"Tags": spec.tags, "Credentials": credentials}
    return [f"{heading}: {', '.join(names)}" for heading, names in labels.items() if names]


def one_line(text: str) -> str:
    """Replace each run of spaces and line breaks by one space."""
    return " ".join(text.split())


def _summary(spec: Spec) -> str:
    """Enough to make a right call: the signature, what it does, and what each parameter means."""
    lines = [heading(spec)]
    first_paragraph = one_line(spec.description.partition("\n\n")[0])
    if first_paragraph:
        lines.append(f"  {first_paragraph}")
    lines += (f"  {line}" for line in label_lines(spec))
    for name, member in spec.input_schema.get("properties", {}).items():
        if isinstance(member, dict) and "description" in member:
            lines.append(f"  {name}: {one_line(member['description'])}")
    return "\n".join(lines)
