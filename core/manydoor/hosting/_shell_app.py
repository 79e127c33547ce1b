"""The app of a shell command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from manydoor._app import App
from manydoor._model.config import Config

if TYPE_CHECKING:
    from manydoor.hosting._warm_process import WarmProcess


class ShellApp(App):
    """An app that lasts for one shell command, so a hook may keep elsewhere what should last longer.

    Args:
        config: The project's config.
        load: Python files whose plugins are added.
        folder: That of the project's warm processes, or None if this command may not use them.
        recalls: Whether lists may come from what an earlier command remembered.

    Raises:
        Failure: As for `App`.
    """

    def __init__(
        self, config: Config, load: Iterable[str | Path] = (), folder: str | None = None, recalls: bool = True
    ) -> None:
        self.recalls = recalls
        """Whether lists may come from what an earlier command remembered."""
        self.uses_warm_process = False
        """Set it once the command has used one, so that later commands are made quicker too."""
        self._folder = folder
        super().__init__(config, load=load, cache=True, owns_process=True)

    def renew(self) -> None:
        """Get ready for another command, keeping only imports and state. Raises `Failure` as `App` does."""
        self.catalog.renew(self.runtime.runner.states.owners())
        self._services.open_audit()

    def warm_process(self, name: str) -> "WarmProcess | None":
        """The project's background process of this name, or None if this command may not use one."""
        if self._folder is None:
            return None
        from manydoor.hosting._warm_process import WarmProcess

        return WarmProcess(self._folder, name)
