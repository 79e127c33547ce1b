"""The catalog as one door's policy shows it: what each caller may list, and what a name resolves to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from manydoor._calls.policy import Policy
from manydoor._calls.services import Services
from manydoor._model.channel import LOCAL, Caller
from manydoor._model.config import DoorConfig
from manydoor._model.errors import Failure, Unknown, suggest
from manydoor._model.spec import VIEW_SCHEME, Kind, PluginInfo, Spec

if TYPE_CHECKING:
    from manydoor._catalog.capability import Capability

Variables = dict[str, str]

_LONGEST_URI = 8192
_LONGEST_QUOTED = 200


class UnloadedResource(Failure):
    """A URI matched a resource that was not loaded, so nobody knows whether a variable in it is a secret."""

    def __init__(self, failure: Failure, listed_uri: str) -> None:
        super().__init__(failure.message, failure.code)
        self.failure = failure
        """Why it was not loaded."""
        self.listed_uri = listed_uri
        """The resource's URI or template, which is safe to record."""


class DoorView:
    """Its methods may import plugins and start mounts; on an event loop, run them on a thread."""

    def __init__(self, services: Services, door: str, rules: DoorConfig) -> None:
        self.services = services
        self.door = door
        self.policy = Policy(door, rules, services.config.access)
        self._reported: set[str] = set()

    def plugins(self, caller: Caller = LOCAL) -> list[PluginInfo]:
        """Every plugin, each with only what this door and caller may use. Problems are listed, not raised."""
        return self.narrowed(self.whole_plugins(caller), caller)

    def whole_plugins(self, caller: Caller) -> list[PluginInfo]:
        """Every plugin with all that it declares. No mount is started that the caller cannot reach."""
        return self.services.catalog.plugins(partial(self.policy.may_reach, caller))

    def narrowed(self, plugins: list[PluginInfo], caller: Caller) -> list[PluginInfo]:
        """Each of `plugins` with only what this door and caller may use."""
        return [self._as_seen_by(caller, info) for info in plugins]

    def trusted_plugins(self, caller: Caller) -> list[PluginInfo]:
        """Like `plugins`, without the untrusted ones. No mount is trusted, so none is started for this."""
        mounts = self.services.config.mounts
        listing = self.services.catalog.plugins(
            lambda name: name not in mounts and self.policy.may_reach(caller, name)
        )
        return [self._as_seen_by(caller, info) for info in listing if not info.untrusted]

    def specs(self, kind: Kind, caller: Caller = LOCAL) -> list[Spec]:
        """The tools, resources or prompts on offer, in a stable order. A broken plugin has none."""
        return [spec for info in self.plugins(caller) for spec in info.specs if spec.kind == kind]

    def allows(self, name: str, caller: Caller = LOCAL, tags: Sequence[str] = ()) -> bool:
        """Whether something that only reads, such as a skill, may be used under `name`."""
        return self.policy.refusal(name, caller, tags=tags) is None

    def report(self, *problems: str) -> None:
        """Log each problem the first time that this door meets it."""
        import logging

        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                logging.getLogger("manydoor").warning("%s", problem)

    def find(self, kind: Kind, name: str, caller: Caller) -> "Capability":
        """Resolve a name, importing only its plugin. Pass the result to `authorise`.

        Raises:
            Failure: The name is refused, or its plugin is broken.
            Unknown: Nothing has that name.
        """
        # By name first, so that a refused caller imports no plugin, starts no mount and learns nothing.
        if self.policy.refusal(name, caller):
            return self._find_by_tag(kind, name, caller)
        capability = self._capability(kind, name, caller)
        if capability is None:
            listed = _specs_in(self.services.catalog.plugins(_start_none))
            offered = (
                spec for spec in listed if spec.kind == kind and not self.policy.refusal_of(spec, caller)
            )
            hint = suggest(name, (spec.name for spec in offered)) or f" List the {kind}s to see which exist."
            raise Unknown(f"There is no {kind} called {name[:_LONGEST_QUOTED]}.{hint}")
        return capability

    def find_resource(self, uri: str, caller: Caller) -> tuple["Capability", Variables]:
        """Resolve a URI to its resource and the values of its variables.

        Raises:
            Failure: The resource is refused, or the plugin that is named like the URI's scheme is broken.
            Unknown: No resource has that URI.
        """
        if len(uri) > _LONGEST_URI:
            raise Unknown(f"There is no resource at a URI of over {_LONGEST_URI} characters.")
        # Most resources belong to the plugin that is named like their scheme.
        scheme = uri.partition(":")[0]
        if uri.startswith(VIEW_SCHEME):  # A view's URI names its plugin next.
            scheme = uri.removeprefix(VIEW_SCHEME).partition("/")[0]
        likely: list[Spec] = []
        broken = None
        if self.allows(f"{scheme}_", caller):
            try:
                likely = self.services.catalog.resources_of(scheme, caller)
            except Failure as failure:
                broken = failure  # A sound plugin may yet have it.
        for specs in self._places_to_look(likely, caller):
            if found := self._live_resource(uri, specs, caller):
                return found
        if broken:
            raise broken
        offered = (spec.uri or "" for spec in self.specs("resource", caller))
        hint = suggest(uri, offered) or " List the resources to see which exist."
        raise Unknown(f"There is no resource at {uri[:_LONGEST_QUOTED]}.{hint}")

    def authorise(self, spec: Spec, caller: Caller) -> None:
        """Apply the rules that depend on what a capability does.

        Raises:
            Failure: This door or caller may not use it.
        """
        if self.policy.refusal_of(spec, caller):
            raise self.policy.denial(spec.name, caller, partial(self.policy.refusal_of, spec))

    def _find_by_tag(self, kind: Kind, name: str, caller: Caller) -> "Capability":
        """Resolve a name that only a tag could allow.

        Raises:
            Failure: It is refused. One that is missing or broken is refused in the same words.
        """
        capability = None
        if self.policy.turns_on_tags(name, caller):
            with suppress(Failure):
                capability = self._capability(kind, name, caller)
        tags = capability.call_spec.tags if capability else ()
        refusal_for = partial(self.policy.refusal, name, tags=tags)
        if capability is None or refusal_for(caller):
            raise self.policy.denial(name, caller, refusal_for)
        return capability

    def _capability(self, kind: Kind, name: str, caller: Caller) -> "Capability | None":
        return self.services.catalog.capability(kind, name, caller)

    def _as_seen_by(self, caller: Caller, info: PluginInfo) -> PluginInfo:
        declared = self.services.catalog.own_specs(caller, info.name)
        if declared is None:
            declared = info.specs
        offered = tuple(spec for spec in declared if not self.policy.refusal_of(spec, caller))
        if info.development and not self.policy.serves_development(info.name):
            return info._replace(specs=(), instructions="", skills=None)
        is_of_use = offered or (not declared and self.allows(f"{info.name}_", caller))
        return info._replace(
            specs=_without_lost_views(offered), instructions=info.instructions if is_of_use else ""
        )

    def _places_to_look(self, likely: list[Spec], caller: Caller) -> Iterator[list[Spec]]:
        """Yield lists of specs, from the cheapest to the dearest. The cache only says where to look first."""
        catalog = self.services.catalog
        yield likely
        yield catalog.cached_specs()
        yield _specs_in(catalog.live_plugins(_start_none))
        yield _specs_in(catalog.live_plugins(partial(self.policy.may_reach, caller)))

    def _live_resource(
        self, uri: str, specs: list[Spec], caller: Caller
    ) -> tuple["Capability", Variables] | None:
        """The resource among `specs` that has `uri`, if the live code agrees that it does.

        Raises:
            UnloadedResource: It is refused by name, or its plugin is broken.
        """
        from manydoor._schema.templates import match_resource

        listed = match_resource(uri, specs)
        if listed is None:
            return None
        try:
            capability = self.find("resource", listed[0], caller)
        except Unknown:
            return None
        except Failure as failure:
            template = next(spec.uri for spec in specs if (spec.kind, spec.name) == ("resource", listed[0]))
            raise UnloadedResource(failure, template or uri) from None
        live = match_resource(uri, [capability.spec])
        return (capability, live[1]) if live else None


def _without_lost_views(specs: tuple[Spec, ...]) -> tuple[Spec, ...]:
    """A tool whose view is refused or missing is listed as a plain one, so no host shows an empty frame."""
    if not any(spec.view for spec in specs):
        return specs
    from urllib.parse import unquote

    views = {unquote(spec.uri or "") for spec in specs if spec.is_view}
    return tuple(
        spec._replace(view=None) if spec.view and unquote(spec.view) not in views else spec for spec in specs
    )


def _specs_in(plugins: list[PluginInfo]) -> list[Spec]:
    return [spec for info in plugins for spec in info.specs]


def _start_none(plugin_name: str) -> bool:
    return False
