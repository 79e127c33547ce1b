"""What installed packages add through the `manydoor.*` entry points: plugins, hooks, doors and exports."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pluggy

from manydoor._catalog.deadline import Overdue, within
from manydoor._catalog.discovery import Source, entry_points, from_entry_point, from_factory, from_file
from manydoor._catalog.places import places_of_error, where
from manydoor._model.config import Config
from manydoor._model.errors import Failure, Unknown, suggest
from manydoor._model.hooks import Hooks
from manydoor._model.host import Host
from manydoor._model.plugin import Plugin

_UNLAUNCHED_DOORS = ("cli", "python")


class Extensions:
    """Loads the hooks at once, and everything else when it is asked for.

    Args:
        config: Says which hooks are turned off.
        hooks: Objects or modules with hook implementations, beside the installed ones.
        installed: Whether to include the plugins and hooks of installed packages. Doors always count.
        owns_process: Whether an import that cannot be stopped may end the process.

    Raises:
        Failure: A hook cannot be loaded, or the config has a table for a door that does not exist.
    """

    def __init__(self, config: Config, hooks: Iterable[object], installed: bool, owns_process: bool) -> None:
        self.owns_process = owns_process
        self._config = config
        self._entry_points = entry_points()
        self._installed = self._entry_points if installed else {}
        self._check_door_names()
        self.hooks = pluggy.PluginManager("manydoor")
        self.hooks.add_hookspecs(Hooks)
        self._register_installed_hooks()
        for hook in hooks:
            self.hooks.register(hook)
        self.hooks.check_pending()

    def names(self, group: str) -> list[str]:
        """The names in the entry-point group `manydoor.GROUP`."""
        return sorted({point.name for point in self._entry_points.get(group, ())})

    def packages(self, group: str) -> set[str]:
        """The top-level packages that a group's entry points lead into."""
        return {point.module.partition(".")[0] for point in self._entry_points.get(group, ())}

    def load(self, group: str, name: str) -> Any:
        """Import one entry point of `manydoor.GROUP`, such as a door.

        Raises:
            Unknown: There is none of that name.
            Failure: Several have that name, or the import failed.
        """
        points = [point for point in self._entry_points.get(group, ()) if point.name == name]
        if not points:
            known = self.names(group)
            raise Unknown(f"{name} is not one of the {group}: {', '.join(known)}.{suggest(name, known)}")
        if len(points) > 1:
            rivals = " and ".join(point.value for point in points)
            raise Failure(f"{rivals} share the name {name}.", "unavailable")
        try:
            loaded = points[0].load()
        except Exception as error:
            raise Failure(f"{points[0].value} did not load: {_cause(error)}", "unavailable") from error
        if not self.hooks.is_registered(loaded):
            self.hooks.register(loaded, f"{group}:{name}")
        return loaded

    def plugin_sources(self, host: Host, given: Sequence[Plugin], files: Sequence[Path]) -> list[Source]:
        """Every place that plugins come from. A given plugin replaces an installed one of its name."""
        by_name = {plugin.name: plugin for plugin in given}
        sources = [
            from_factory(name, "the embedding program", partial(by_name.get, name)) for name in by_name
        ]
        for point in self._installed.get("plugins", ()):
            if point.name not in by_name:
                sources.append(from_entry_point(point))
        for factories in self.hooks.hook.manydoor_plugins(app=host):
            sources += [from_factory(name, f"a hook's {name}", make) for name, make in factories.items()]
        taken = {source.name for source in sources}
        for point in self._installed.get("default_plugins", ()):
            if point.name not in taken:
                sources.append(from_entry_point(point)._replace(is_default=True))
        return sources + [from_file(file, self._config.root) for file in files]

    def _check_door_names(self) -> None:
        """Check the names in `[doors.NAME]`.

        Raises:
            Failure: One is misspelt, which would leave the real door without its rules, or has
                settings that nothing would read.
        """
        for door in _UNLAUNCHED_DOORS:
            if door in self._config.doors and self._config.doors[door].settings:
                raise Failure(f"{self._config.file}: the door {door} takes no settings.", "invalid_argument")
        known = [*_UNLAUNCHED_DOORS, *self.names("doors")]
        unknown = [door for door in self._config.doors if door not in known]
        if unknown:
            hint = suggest(unknown[0], known) or f" Installed doors: {', '.join(known)}."
            raise Failure(f"{self._config.file}: unknown key doors.{unknown[0]}.{hint}", "invalid_argument")

    def _register_installed_hooks(self) -> None:
        for point in self._installed.get("hooks", ()):
            if not self._config.enables(point.name):
                continue
            try:
                hook = within(self._config.limits.import_seconds, point.load, owns_process=self.owns_process)
                self.hooks.register(hook, f"hooks:{point.name}:{point.value}")
                self.hooks.check_pending()
            except (Exception, SystemExit, Overdue) as error:
                # A hook may be what guards or redacts, so nothing runs without it.
                raise Failure(
                    f"The hook {point.name} ({point.value}) did not load: {_cause(error)} "
                    f"Mend or uninstall it, or run `manydoor plugins disable {point.name}`.",
                    "unavailable",
                ) from error


def _cause(error: BaseException) -> str:
    if isinstance(error, Overdue):
        return str(error)
    return f"{error!r}{where(places_of_error(error))}."
