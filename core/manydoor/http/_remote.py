"""What an adapter provides so that `connect` can reach a server."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from manydoor._model.channel import SILENT, Channel
from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.spec import Kind, PluginInfo, Schema, Spec

if TYPE_CHECKING:
    from manydoor._model.following import Tasks
    from manydoor.skills import Library


class RemoteGateway(Protocol):
    """The members of `Gateway` that a caller uses, answered by a server. `Client.gateway` makes one.

    They take no `Caller`, since the token says who calls. The plain methods block. Each raises `Failure` as
    the server's own gateway does, or with `unavailable` if the server cannot be reached.
    """

    @property
    def skills(self) -> "Library":
        """The server's skills. Of a skill's `frontmatter`, only the name and the description are known."""

    @property
    def tasks(self) -> "Tasks":
        """The caller's tasks on the server. The `caller` that their methods take is ignored."""

    async def request(
        self, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel = SILENT
    ) -> Reply:
        """Make a call. Cancel the task that awaits it to cancel the call.

        The reply's `spec` holds only what is needed to show the result.
        """

    def record_refusal(self, kind: Kind, name: str, failure: Failure, channel: Channel = SILENT) -> None:
        """Do nothing: a server's audit log holds only what the server itself has seen."""

    def spec(self, kind: Kind, name: str) -> Spec:
        """The spec of a tool or prompt."""

    def parameters(self, kind: Kind, name: str) -> Schema:
        """The input schema of `spec`, for a call. If that is refused, the server records a refused call."""

    def listed_spec(self, kind: Kind, name: str) -> Spec | None:
        """Like `spec`, but None if the server has no such thing for this caller."""

    def specs(self, kind: Kind) -> list[Spec]:
        """The tools, resources or prompts on offer."""

    def plugins(self) -> list[PluginInfo]:
        """The plugins that offer something. Their origin is the server's URL."""

    def waiting_at_most(self, seconds: float | None) -> AbstractContextManager[None]:
        """A block in which the plain methods give up after `seconds`, if that is given, with `timeout`."""


class Remote(Protocol):
    """The connections to one server. The `manydoor.remotes` entry point makes it for `connect`."""

    def gateway(self, client: Any, approve_all: bool) -> RemoteGateway:
        """A gateway that does its blocking work in `client.in_thread`."""

    def close(self) -> None:
        """Close every connection, which ends the calls in flight."""
