"""The `Gateway` to the plugins of this process."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from manydoor._calls.policy import Exposure
from manydoor._calls.services import Services
from manydoor._calls.view import DoorView, UnloadedResource
from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.config import DoorConfig
from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor._model.spec import READ_REPLY, Kind, Schema, Spec

if TYPE_CHECKING:
    from manydoor._calls.budget import ReplyBudget
    from manydoor._calls.call import Accepted, RunningCall
    from manydoor._catalog.capability import Capability
    from manydoor._model.reply import Reply
    from manydoor._model.task import Task
    from manydoor._search.door_search import DoorSearch
    from manydoor._tasks.door_tasks import DoorTasks
    from manydoor._tasks.service import TaskService
    from manydoor.skills import LocalLibrary


class LocalGateway(DoorView):
    """A door's view of the catalog, with the call path and the skills. `Gateway` documents its methods."""

    def __init__(
        self, app: Host, services: Services, door: str, rules: DoorConfig, tasks: Callable[[], "TaskService"]
    ) -> None:
        super().__init__(services, door, rules)
        self.app = app
        self._task_service = tasks
        self._budget: ReplyBudget | None = None
        if rules.reply_bytes:
            from manydoor._calls import budget  # A door with no budget does without it.

            self._budget = budget.ReplyBudget(self, rules.reply_bytes)

    @cached_property
    def skills(self) -> "LocalLibrary":
        """The skills that this door may serve. Their code is imported on first use."""
        from manydoor.skills import LocalLibrary

        return LocalLibrary(self, self.app)

    @cached_property
    def tasks(self) -> "DoorTasks":
        """The tasks that this door may follow. Their code is imported on first use."""
        from manydoor._tasks.door_tasks import DoorTasks

        return DoorTasks(self, self._task_service(), self._within_budget)

    @cached_property
    def tool_search(self) -> "DoorSearch | None":
        """The search, if the door's policy sets `search`. Its code is imported only then."""
        if not self.policy.config.search:
            return None
        from manydoor._search.door_search import DoorSearch

        return DoorSearch(self, self.request)

    async def request(
        self, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel = SILENT
    ) -> "Reply":
        """Make a call. Raises `Failure`, or a `Deferred` from `channel.ask`."""
        reply = await self._call_class(self, kind, name, arguments, channel, self._submit).run()
        if reply.task:
            return reply if channel.detach else await self.tasks.see_through(reply.task, channel)
        return await self._within_budget(reply, channel.caller) if self._budget else reply

    async def _submit(self, accepted: "Accepted") -> "Task | None":
        return await self._task_service().submit(accepted, self.door)

    async def _within_budget(self, reply: "Reply", caller: Caller) -> "Reply":
        return await self._budget.apply(reply, caller) if self._budget else reply

    def record_refusal(self, kind: Kind, name: str, failure: Failure, channel: Channel = SILENT) -> None:
        """Audit and trace a call that failed before its arguments could be read."""
        from manydoor._calls.record import CallRecord

        CallRecord(self, kind, name, channel).finish(failure.code)

    def spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec:
        """The spec that `request` would use for `name`. Fails as that request would."""
        return self._authorised(kind, name, caller).spec

    def parameters(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Schema:
        """The input schema of `spec`, not redacted. Fails as `spec` does."""
        return self._authorised(kind, name, caller).call_spec.input_schema

    def _authorised(self, kind: Kind, name: str, caller: Caller) -> "Capability":
        if kind == "resource":
            try:
                capability, _ = self.find_resource(name, caller)
            except UnloadedResource as unloaded:
                raise unloaded.failure from None
        else:
            capability = self.find(kind, name, caller)
        self.authorise(capability.call_spec, caller)
        return capability

    def ready_spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec | None:
        """The spec, if it is loaded and allowed."""
        capability = self.services.catalog.ready(kind, name, caller)
        if capability is None or self.policy.refusal_of(capability.spec, caller):
            return None
        return capability.spec

    def listed_spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec | None:
        """The spec, if it is cached and allowed."""
        if (kind, name) == ("tool", READ_REPLY):
            return next(iter(self._budget_specs(caller)), None)
        for spec in self.services.catalog.cached_specs():
            if (spec.kind, spec.name) == (kind, name) and not self.policy.refusal_of(spec, caller):
                return spec
        return None

    def specs(self, kind: Kind, caller: Caller = LOCAL) -> list[Spec]:
        """The tools, resources or prompts on offer, in a stable order."""
        specs = super().specs(kind, caller)
        return specs + self._budget_specs(caller) if kind == "tool" else specs

    def served(self, caller: Caller) -> list[Spec]:
        """Every spec on offer. The plugins' problems are logged."""
        plugins = self.plugins(caller)
        self.report(*(problem for info in plugins for problem in info.problems))
        return [spec for info in plugins for spec in info.specs] + self._budget_specs(caller)

    def instructions(self, caller: Caller = LOCAL) -> str:
        """When to use each trusted plugin."""
        trusted = self.trusted_plugins(caller)
        return "\n".join(f"{info.name}: {info.instructions}" for info in trusted if info.instructions)

    def expose(self, exposure: Exposure) -> None:
        """Say who can reach the door."""
        self.policy.exposure = exposure

    def _budget_specs(self, caller: Caller) -> list[Spec]:
        return self._budget.specs(caller) if self._budget else []

    def _capability(self, kind: Kind, name: str, caller: Caller) -> "Capability | None":
        if kind == "tool" and name.startswith("skills_"):  # No plugin may be called `skills`.
            return self.skills.tools.get(name)
        if self._budget and (kind, name) == ("tool", READ_REPLY):
            return self._budget.tool
        return super()._capability(kind, name, caller)

    @cached_property
    def _call_class(self) -> type["RunningCall"]:
        """Imported on the first call, since a listing needs neither asyncio nor pydantic."""
        from manydoor._calls.call import RunningCall

        return RunningCall
