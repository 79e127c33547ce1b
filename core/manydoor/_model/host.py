"""`Host`: what the running program offers to a door or a hook."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from manydoor._model.channel import Caller
from manydoor._model.config import Config
from manydoor._redaction import Redactor

if TYPE_CHECKING:
    from manydoor._model.budget import Budget

T = TypeVar("T")


class Host(Protocol):
    """The part of an `App` that has nothing to do with where its capabilities run."""

    @property
    def config(self) -> Config:
        """The project's config."""

    @property
    def redactor(self) -> Redactor:
        """The project's redactor."""

    @property
    def budget(self) -> "Budget":
        """The room for large messages, which all doors share."""

    async def in_thread(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run blocking work, such as a listing, on threads that hung tools cannot use up.

        Raises what `function` raises, or `Failure` with `unavailable` if no thread comes free in time.
        """

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine for sync code, on an event loop that is kept for that. Raises what it raises."""

    def allows(self, door: str, name: str, caller: Caller, tags: Sequence[str] = ()) -> bool:
        """Whether the patterns of a door and a caller allow something of that name and tags. Never blocks."""

    def on_change(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Call `listener`, on any thread, whenever the lists change. Returns what unsubscribes it."""

    def changed(self) -> None:
        """Say that the lists have changed in a way that `Plugin.add` and `Plugin.remove` did not."""

    def on_close(self, closer: Callable[[], Awaitable[None]]) -> None:
        """Await `closer` when the program closes, after the plugins' state, and latest first."""
