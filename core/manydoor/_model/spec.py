"""What a door knows of plugins and capabilities: plain data, so that it can be cached."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from manydoor._model.remote_skills import RemoteSkills

Kind = Literal["tool", "resource", "prompt"]
"""The three kinds of capability."""
Schema = dict[str, Any]
"""A JSON Schema, as plain data."""
READ_REPLY = "project_read_reply"
"""The tool that reads on in a cut reply. No plugin may be called `project`, so the name is free."""
VIEW_SCHEME = "ui://"
"""How the URI of a view starts."""
VIEW_TYPE = "text/html;profile=mcp-app"
"""The media type of a view."""

_UNLISTED = ("kind", "may_ask")
_SEQUENCES = ("credentials", "tags", "icons")


class Spec(NamedTuple):
    """The description of one tool, resource or prompt.

    Doors and hooks read it. The decorators make it from a function, and `Plugin.add` takes one as it is:

        Spec("tool", "ping", description="Check the server.", read_only=True)
    """

    kind: Kind
    """`tool`, `resource` or `prompt`."""
    name: str
    """`<plugin>_<function>`. Permission rules match it, also for a resource."""
    description: str = ""
    """Tells a model or a person what it does."""
    title: str | None = None
    """A name for people to read."""
    input_schema: Schema = {"type": "object", "properties": {}}  # noqa: RUF012
    """The JSON Schema of the arguments. In a listing, only recursive references remain in it."""
    output_schema: Schema | None = None
    """The JSON Schema of the result. None when the result's type is undeclared, or is content."""
    uri: str | None = None
    """A resource's URI, or its URI template."""
    mime_type: str | None = None
    """The type of a resource's result, if it declares one."""
    read_only: bool = False
    """The tool changes nothing."""
    destructive: bool = False
    """The tool runs only after approval."""
    idempotent: bool = False
    """A hint that repeating the tool is harmless."""
    untrusted: bool = False
    """Its result holds text from outside, and is marked and fenced."""
    reveals_secrets: bool = False
    """Its result is not redacted."""
    timeout: float | None = None
    """How many seconds its function may run. None leaves that to `limits.timeout`."""
    asks: Mapping[str, str] = {}
    """The question for each parameter that is asked of the person when left out."""
    development: bool = False
    """Meant for a developer's machine: a public door serves it only if its `allow` names it."""
    privileged: bool = False
    """Runs code or commands, or reads the database: any network door needs `allow` to name it."""
    streams: bool = False
    """Its function yields items, which a caller can take as they come. Its result is the list of them."""
    task: bool | Literal["required"] = False
    """The tool runs as a task, which may outlive its caller. With "required", no caller may wait for it."""
    may_ask: bool = False
    """Its function gets the `Context`, and so may put a question in mid-call. Listings leave this out."""
    credentials: Sequence[str] = ()
    """The headers whose values it takes from its caller, such as `X-Tracker-Key`."""
    tags: Sequence[str] = ()
    """Labels, which a rule matches as `tag:NAME`."""
    icons: Sequence[Mapping[str, Any]] = ()
    """Pictures for a client to show, each with a `src`, and perhaps `mime_type`, `sizes` and `theme`."""
    open_world: bool | None = None
    """A hint that the tool reaches outside systems. None says nothing, which MCP takes for true."""
    view: str | None = None
    """The URI of the resource in which an MCP Apps host shows the tool's result."""
    visibility: Literal["model", "app"] | None = None
    """Tells an MCP Apps host that only the model, or only a view, may call the tool. None means both."""
    ui: Mapping[str, Any] | None = None
    """A view's settings, as MCP Apps spells them in `_meta.ui`: `csp`, `permissions` and the like."""

    @property
    def is_view(self) -> bool:
        """Whether it is a resource that an MCP Apps host shows as a page."""
        return self.mime_type == VIEW_TYPE and (self.uri or "").startswith(VIEW_SCHEME)

    @property
    def is_for_views(self) -> bool:
        """Whether it is a view, or a tool that only views call. A model has no use for either."""
        return self.visibility == "app" or self.is_view

    @property
    def writes(self) -> bool:
        """Whether it is a tool that is not marked read-only."""
        return self.kind == "tool" and not self.read_only

    @property
    def plugin(self) -> str:
        """The name of the plugin that owns it."""
        return self.name.partition("_")[0]

    @property
    def is_template(self) -> bool:
        """Whether it is a resource whose URI has variables."""
        return "{" in (self.uri or "")

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are set, apart from `kind`, as listings and exports show them."""
        fields = {key: value for key, value in self._asdict().items() if value and key not in _UNLISTED}
        if self.open_world is False:
            fields["open_world"] = False
        return fields | {key: list(fields[key]) for key in _SEQUENCES if key in fields}

    def with_tuples(self) -> "Spec":
        """Return it with its sequences as tuples, so that a spec read from JSON equals the one written."""
        lists = {key: value for key in _SEQUENCES if type(value := getattr(self, key)) is not tuple}
        tuples: dict[str, Any] = {key: tuple(value or ()) for key, value in lists.items()}
        return self._replace(**tuples) if tuples else self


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
    development: bool = False
    """Whether it is meant for a developer's machine."""
