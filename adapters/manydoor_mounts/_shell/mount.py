"""Gives a shell command the plugin of a mount: from its keeper, from memory, or from a server of its own."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from manydoor import Context, Failure, Plugin, Spec
from manydoor.hosting import ShellApp
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import read_mount
from manydoor_mounts._shell.description import Description, Memory, describe, noting_warnings, version_of

if TYPE_CHECKING:
    from manydoor_mounts._shell.kept import Kept

_log = logging.getLogger("manydoor")


class ShellMount:
    """One mount, for one command.

    Args:
        name: The mount's name.
        app: The command's app.
        start_here: Starts the server as a child of this process, and returns its plugin.
    """

    def __init__(self, name: str, app: ShellApp, start_here: Callable[[], Plugin]) -> None:
        self._name = name
        self._app = app
        self._start_here = start_here
        self._version = version_of(app.config, name)

    def recall(self) -> Plugin | None:
        """A plugin that will do for a list, if one is remembered and no keeper knows better."""
        process = self._app.warm_process(f"mount-{self._name}")
        if process and (connection := process.reach(self._version)):
            connection.close()
            return None
        description = Memory(self._version).read() if self._app.recalls else None
        if description is None:
            return None
        plugin = self._declare(description, None)
        if description.has_skills:
            plugin.skills = _Skills(self._ask_skills_once_started)  # type: ignore[assignment]
        return plugin

    def start(self) -> Plugin:
        """The plugin of the running server.

        Raises:
            Failure: It does not start.
        """
        try:
            return self._from_keeper() or self._from_own_server()
        except Failure:
            Memory(self._version).forget()
            raise

    def _from_keeper(self) -> Plugin | None:
        process = self._app.warm_process(f"mount-{self._name}")
        if process is None:
            return None
        from manydoor_mounts._shell.kept import Kept, Unreachable

        # A command that lacks a variable fails here, before it can end a session that it cannot replace.
        mount = read_mount(self._app.config, self._name)
        expand_variables([mount.command, mount.env, mount.cwd, mount.url, mount.headers, list(mount.oauth)])
        kept = Kept(self._name, self._app, process, self._version)
        try:
            description = self._app.wait(kept.request("describe"))
        except Unreachable as failure:
            _log.warning("%s Its session ends with this command.", failure.message)
            return None
        self._app.uses_warm_process = True
        plugin = self._declare(description, kept)
        if description.has_skills:
            plugin.skills = _Skills(  # type: ignore[assignment]
                lambda *question: self._app.wait(kept.request("skills", *question))
            )
        return plugin

    def _from_own_server(self) -> Plugin:
        with noting_warnings(self._name) as warnings:
            plugin = self._start_here()
        Memory(self._version).write(describe(plugin, warnings))
        return plugin

    def _declare(self, description: Description, kept: "Kept | None") -> Plugin:
        for warning in description.warnings:
            _log.warning("%s", warning)
        plugin = Plugin(self._name, instructions=description.instructions, untrusted=True)
        plugin.problems = description.problems
        for spec in description.specs:
            own_name = spec.name.removeprefix(f"{self._name}_")
            plugin.add(spec._replace(name=own_name), partial(_forward, kept, spec))
        return plugin

    def _ask_skills_once_started(self, method: str, arguments: Any, options: Any) -> Any:
        skills = self.start().skills
        if skills is None:
            raise Failure("It has withdrawn its skills.", "unavailable")
        return getattr(skills, method)(*arguments, **options)


async def _forward(kept: "Kept | None", spec: Spec, arguments: dict[str, Any], context: Context) -> Any:
    assert kept  # A plugin from memory is only ever described.
    is_known_only = context.redactor.known_only is context.redactor
    credentials = {name: context.credential(name) for name in spec.credentials}
    call = (spec.kind, spec.name, arguments, is_known_only, credentials)
    return await kept.request("call", *call, context=context)


class _Skills:
    """The `RemoteSkills` that `ask` leads to. It takes a method's name, arguments and options."""

    def __init__(self, ask: Callable[[str, Any, Any], Any]) -> None:
        self._ask = ask
        self._has_listed = False

    def listing(self, *, refresh: bool = False) -> Any:
        """The server's entries. Each command reads them anew, as it would from a server of its own."""
        from manydoor.skills import RemoteListing

        refresh, self._has_listed = refresh or not self._has_listed, True
        try:
            return self._ask("listing", (), {"refresh": refresh})
        except Failure as failure:
            return RemoteListing(failure=f"A mount's skills cannot be listed. {failure.message}")

    def look_up(self, uri: str) -> Any:
        """Ask for one entry."""
        return self._ask("look_up", (uri,), {})

    def fetch(self, skill: Any, path: str) -> Any:
        """The bytes of one file."""
        return self._ask("fetch", (skill, path), {})
