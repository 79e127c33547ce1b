"""What a door knows of plugins and capabilities: plain data, so that it can be cached."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from manydoor._model.remote_skills import RemoteSkills

Kind = Literal["tool", "resource", "prompt"]
Schema = dict[str, Any]


class Spec(NamedTuple):
    """The description of one tool, resource or prompt."""

    kind: Kind
    name: str
    """`<plugin>_<function>`. Permission rules match it, also for a resource."""
    description: str = ""
    title: str | None = None
    input_schema: Schema = {"type": "object", "properties": {}}  # noqa: RUF012
    output_schema: Schema | None = None
    """None when the result's type is undeclared, or is content."""
    uri: str | None = None
    mime_type: str | None = None
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    untrusted: bool = False
    reveals_secrets: bool = False
    timeout: float | None = None
    asks: Mapping[str, str] = {}
    """The question for each parameter that is asked of the person when left out."""
    development: bool = False
    """Meant for a developer's machine: a public door serves it only if its `allow` names it."""
    privileged: bool = False
    """Runs code or commands, or reads the database: any network door needs `allow` to name it."""

    @property
    def writes(self) -> bool:
        """Whether it is a tool that is not marked read-only."""
        return self.kind == "tool" and not self.read_only

    @property
    def plugin(self) -> str:
        return self.name.partition("_")[0]

    @property
    def is_template(self) -> bool:
        return "{" in (self.uri or "")

    def to_json(self) -> dict[str, Any]:
        """The public form: only what is set."""
        return {key: value for key, value in self._asdict().items() if value and key != "kind"}


class PluginInfo(NamedTuple):
    """One plugin as listed. A disabled or broken one has no specs."""

    name: str
    origin: str
    """The distribution or file that it came from."""
    enabled: bool = True
    instructions: str = ""
    skills: "str | RemoteSkills | None" = None
    """The absolute path of its skills folder. A mount, which is never cached, has its server's skills."""
    untrusted: bool = False
    specs: tuple[Spec, ...] = ()
    problems: tuple[str, ...] = ()
