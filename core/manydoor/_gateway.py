"""What a door holds: the catalog as its policy shows it, and the way in to the call path."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from manydoor._catalog import match_resource
from manydoor._channel import Caller, Channel
from manydoor._config import DoorConfig
from manydoor._errors import Failure, Unknown, suggest
from manydoor._plugin import Plugin
from manydoor._policy import Policy
from manydoor._spec import Kind, PluginInfo, Spec

if TYPE_CHECKING:
    from manydoor._app import App
    from manydoor._call import RunningCall
    from manydoor._capability import Capability
    from manydoor._reply import Reply
    from manydoor.skills import Library

_LONGEST_URI = 8192
_LOCAL = Caller()
_SILENT = Channel()


class Gateway:
    """Get one from `App.gateway`.

    The plain methods may import plugins; on an event loop, run them through `app.in_thread`.
    `request` raises `Failure`, whose message is safe to send, and stops when its task is cancelled.
    """

    def __init__(self, app: "App", door: str, config: DoorConfig) -> None:
        self.app = app
        self.door = door
        self.policy = Policy(door, config)
        self._reported: set[str] = set()

    def plugins(self, caller: Caller = _LOCAL) -> list[PluginInfo]:
        """Every plugin, each with only the specs that this door and caller may use."""
        visible = []
        for info in self.app.plugins(start=partial(self.policy.may_reach, caller)):
            if (own := self.app.catalog.own_specs(caller, info.name)) is not None:
                info = info._replace(specs=own)
            specs = tuple(spec for spec in info.specs if not self.policy.refusal_of(spec, caller))
            is_offered = specs or (self.allows(f"{info.name}_", caller) and not info.specs)
            is_withheld = not specs and any(spec.development for spec in info.specs)
            if is_withheld and not self.policy.serves_development(info.name):
                info = info._replace(skills=None)
            visible.append(info._replace(specs=specs, instructions=info.instructions if is_offered else ""))
        return visible

    def specs(self, kind: Kind, caller: Caller = _LOCAL) -> list[Spec]:
        """The tools, resources or prompts on offer, in a stable order."""
        return [spec for info in self.plugins(caller) for spec in info.specs if spec.kind == kind]

    def served(self, caller: Caller) -> list[Spec]:
        """Every spec on offer, for a server. Why any is missing is for its log, and not for the caller."""
        plugins = self.plugins(caller)
        self.report(*(problem for info in plugins for problem in info.problems))
        return [spec for info in plugins for spec in info.specs]

    def report(self, *problems: str) -> None:
        """Log each problem the first time that this door meets it."""
        import logging

        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                logging.getLogger("manydoor").warning("%s", problem)

    def spec(self, kind: Kind, name: str, caller: Caller = _LOCAL) -> Spec:
        """One spec from the live code, importing only its plugin. Fails as a call to it would."""
        return self.authorised(self.find(kind, name, caller), caller).spec

    def instructions(self, caller: Caller = _LOCAL) -> str:
        """When to use each plugin. A model obeys this text, so untrusted plugins have no say in it."""
        plugins = [info for info in self.plugins(caller) if info.instructions and not info.untrusted]
        return "\n".join(f"{info.name}: {info.instructions}" for info in plugins)

    def allows(self, name: str, caller: Caller = _LOCAL) -> bool:
        """Whether something that only reads, such as a skill, may be used under `name`."""
        return self.policy.refusal(name, caller) is None

    async def request(
        self, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel = _SILENT
    ) -> "Reply":
        """Call a tool, get a prompt, or read the resource whose URI is `name`."""
        return await self._call_type(self, kind, name, arguments, channel).run()

    def find(self, kind: Kind, name: str, caller: Caller) -> "Capability":
        # By name first, so that a refused caller imports no plugin, starts no mount and learns nothing.
        if refusal := self.policy.refusal(name, caller):
            raise Failure(refusal, "permission_denied")
        if kind == "tool" and name.startswith("skills_") and name in self._skill_tools:
            return self._skill_tools[name]
        if (capability := self.app.catalog.capability(kind, name, caller)) is None:
            specs = (
                spec for info in self.app.plugins(start=_never) for spec in info.specs if spec.kind == kind
            )
            hint = suggest(name, (spec.name for spec in specs if not self.policy.refusal_of(spec, caller)))
            raise Unknown(
                f"There is no {kind} called {name[:200]}.{hint or f' List the {kind}s to see which exist.'}"
            )
        return capability

    def find_resource(self, uri: str, caller: Caller) -> tuple["Capability", dict[str, str]]:
        if len(uri) > _LONGEST_URI:
            raise Unknown(f"There is no resource at a URI of over {_LONGEST_URI} characters.")
        scheme, broken = uri.partition(":")[0], None
        try:
            own = self.app.catalog.resources_of(scheme, caller) if self.allows(f"{scheme}_", caller) else []
        except Failure as failure:
            own, broken = [], failure  # A sound plugin may yet have it.
        for specs in self._places_to_look(own, caller):
            if (found := match_resource(uri, specs)) and (live := self._still_serves(found[0], uri, caller)):
                return live
        hint = suggest(uri, (spec.uri or "" for spec in self.specs("resource", caller)))
        raise broken or Unknown(
            f"There is no resource at {uri[:200]}.{hint or ' List the resources to see which exist.'}"
        )

    def _places_to_look(self, own: list[Spec], caller: Caller) -> Iterator[list[Spec]]:
        """Lists of specs, from the cheapest to the dearest. The cache only says where to look first."""
        yield own
        yield self.app.remembered()
        # Mounts start only for a URI that nothing else has.
        for start in (_never, partial(self.policy.may_reach, caller)):
            yield [spec for info in self.app.catalog.listing(None, start) for spec in info.specs]

    def _still_serves(
        self, name: str, uri: str, caller: Caller
    ) -> tuple["Capability", dict[str, str]] | None:
        """The resource called `name` and its variables, if the live code serves `uri` with it."""
        try:
            capability = self.find("resource", name, caller)
        except Unknown:
            return None
        found = match_resource(uri, [capability.spec])
        return (capability, found[1]) if found else None

    def authorised(self, capability: "Capability", caller: Caller) -> "Capability":
        if refusal := self.policy.refusal_of(capability.spec, caller):
            raise Failure(refusal, "permission_denied")
        return capability

    @cached_property
    def skills(self) -> "Library":
        from manydoor.skills import Library

        return Library(self)

    @cached_property
    def _skill_tools(self) -> dict[str, "Capability"]:
        from manydoor._capability import Capability
        from manydoor.skills._tools import declare_tools

        app = self.app
        stateless = Plugin("skill-tools")
        return {
            declaration.spec.name: Capability(stateless, declaration, app.config.limits, app.redactor)
            for declaration in declare_tools(self.skills, app.in_thread)
        }

    @cached_property
    def _call_type(self) -> type["RunningCall"]:
        from manydoor._call import RunningCall

        return RunningCall


def _never(plugin: str) -> bool:
    return False
