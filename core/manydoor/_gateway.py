"""`Gateway`: all that a door can reach."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from manydoor._calls.policy import Exposure
from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind, PluginInfo, Schema, Spec

if TYPE_CHECKING:
    from manydoor._model.following import Tasks
    from manydoor._model.searching import ToolSearch
    from manydoor.skills import Library


class Gateway(Protocol):
    """A project's capabilities under one door's policy. `App.gateway` makes one.

    It deals only in plain data, so one that forwards to another process can stand in for it.

    The plain methods may block, on an import or a server. On an event loop, run them through `app.in_thread`.
    The message of every `Failure` is safe to send.
    """

    @property
    def door(self) -> str:
        """The name of the door, whose policy is `[doors.NAME]`."""

    @property
    def app(self) -> Host:
        """The program in which the door runs."""

    @property
    def skills(self) -> "Library":
        """The skills that this door may serve."""

    @property
    def tasks(self) -> "Tasks":
        """The tasks that this door may follow. `request` begins one, with `Channel.detach`."""

    @property
    def tool_search(self) -> "ToolSearch | None":
        """What to list and call tools through, if the door's policy sets `search`."""

    async def request(
        self, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel = SILENT
    ) -> Reply:
        """Call a tool, get a prompt, or read the resource whose URI is `name`.

        Cancel the task that awaits it to cancel the call. Raises `Failure` for anything that goes wrong, and
        passes on a `Deferred` from `channel.ask`. A reply over the door's `reply_bytes` raises `CutReply`.
        """

    def record_refusal(self, kind: Kind, name: str, failure: Failure, channel: Channel = SILENT) -> None:
        """Audit and trace a call that failed before its arguments could be read. It never fails.

        It is for a door that needs the `spec` in order to read them, as flags or typed fields do.
        """

    def spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec:
        """The spec that `request` would use for `name`, from the live code. Fails as that request would."""

    def parameters(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Schema:
        """The input schema of `spec`, for reading arguments. Cheaper, but not redacted: never show it."""

    def ready_spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec | None:
        """Like `spec` for a tool or prompt, but never blocks or fails. None unless loaded and allowed."""

    def listed_spec(self, kind: Kind, name: str, caller: Caller = LOCAL) -> Spec | None:
        """The spec from the last listing, if that still holds and allows it. Good for help, and cheap."""

    def specs(self, kind: Kind, caller: Caller = LOCAL) -> list[Spec]:
        """The tools, resources or prompts on offer, in a stable order. A broken plugin has none."""

    def served(self, caller: Caller) -> list[Spec]:
        """Every spec on offer, for a server. Why any is missing is logged, and not told to the caller."""

    def plugins(self, caller: Caller = LOCAL) -> list[PluginInfo]:
        """Every plugin, each with only what this door and caller may use. Problems are listed, not raised."""

    def instructions(self, caller: Caller = LOCAL) -> str:
        """When to use each plugin. A model obeys this text, so untrusted plugins have no say in it."""

    def allows(self, name: str, caller: Caller = LOCAL, tags: Sequence[str] = ()) -> bool:
        """Whether something that only reads, such as a skill, may be used under `name`. Never blocks."""

    def report(self, *problems: str) -> None:
        """Log each problem the first time that this door meets it."""

    def expose(self, exposure: Exposure) -> None:
        """Say who can reach the door, before it opens. `manydoor.access.endpoint` does this for you."""
