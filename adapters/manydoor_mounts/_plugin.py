"""A server's tools, resources and prompts, declared as those of a plugin."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from mcp import Client

from manydoor import Caller, Failure, Plugin
from manydoor.doors import Host
from manydoor_mounts._adjusting import unmatched_names
from manydoor_mounts._config import read_mount
from manydoor_mounts._connection import Connection
from manydoor_mounts._declarations import Declarations
from manydoor_mounts._listing import Lists, has_skills
from manydoor_mounts._session import Tasks

if TYPE_CHECKING:
    from manydoor_mounts._skills import MountedSkills


class Mounted(Plugin):
    """The plugin of one `[mounts.NAME]`. Raises `Failure` if that table mixes a command and a URL."""

    def __init__(self, name: str, app: Host, tasks: Tasks) -> None:
        super().__init__(name, untrusted=True)
        mount = read_mount(app.config, name)
        is_stdio = mount.command and not (mount.url or mount.headers)
        is_http = mount.url and not (mount.command or mount.env or mount.cwd)
        if not (is_stdio or is_http):
            raise Failure(
                f"Give [mounts.{name}] either `command` and any `env` and `cwd`, or `url` and any `headers`."
            )
        self._app = app
        self._mount = mount
        self._has_skills = False
        self._connection = Connection(name, app, tasks, self._publish)
        self._declarations = Declarations(self, app, self._connection)

    def seen_by(self, caller: Caller) -> Plugin:
        """What the caller's own session offers."""
        return self._declarations.seen_by(caller)

    @property
    def is_stateful(self) -> bool:
        """Whether the server can keep anything for a session."""
        return self._connection.is_stateful

    def started(self) -> Plugin:
        """Start the server and read its lists. Raises `Failure` if it does not start."""
        self._app.wait(self._connection.start())
        return self

    @cached_property
    def skills(self) -> "MountedSkills | None":  # type: ignore[override]
        """The server's skills, if it has any. Only a listing reads this, so a call makes nothing for them."""
        if not self._has_skills:
            return None
        from manydoor_mounts._skills import MountedSkills

        return MountedSkills(self.name, self._app, self._connection.use)

    def _publish(self, lists: Lists, client: Client) -> None:
        """Declare what the server offers to every caller."""
        self.instructions = client.instructions or ""
        self._has_skills = has_skills(client)
        with suppress(AttributeError):  # It is cached only once it has been read.
            del self.skills
        self.problems = unmatched_names(self.name, self._mount, lists.tools)
        self._declarations.update(lists)
        if self._has_skills:  # No list shows that a skill changed.
            for watcher in self.watchers:
                watcher()
