"""The `Session` of a command that runs in the warm process."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

from manydoor import App, load_config
from manydoor.hosting import Resident
from manydoor_cli.session import Session

if TYPE_CHECKING:
    from asyncio import Event

T = TypeVar("T")


class OtherProject(BaseException):
    """The command is not for this process's project. No handler of errors should see it."""


class WarmSession(Session):
    """Borrows the app that the process keeps, and leaves it open.

    Args:
        resident: Keeps the app.
        root: The folder of the process's project.
        on_call: Called when the imports are done, and the calls begin.
    """

    _stderr_of: dict[App, TextIO] = {}  # noqa: RUF012

    def __init__(self, resident: Resident, root: Path, on_call: Callable[[], None]) -> None:
        super().__init__()
        self._resident = resident
        self._root = root
        self._on_call = on_call

    def finish(self, status: int) -> int:
        """Let go of the caller's streams, and return `status`."""
        self.exit_wait = None
        if self._stdio:
            self._stdio.input.close()
        return super().finish(status)

    def close_project(self) -> None:
        """Have the next use of the project read the options again."""
        self._app = None

    def _open_app(self) -> App:
        config = load_config(self.project)
        if config.root != self._root:
            raise OtherProject
        app = self._resident.app(config, self.load)
        if app not in self._stderr_of:  # A plugin's log handlers must stay, and so the stream that they hold.
            self._set_up_stderr(app)
            self._stderr_of[app] = sys.stderr
        sys.stdout = sys.stderr = self._stderr_of[app]
        return app

    def _run_app(self, main: Callable[["Event"], Awaitable[T]]) -> T:
        self._on_call()
        return self._resident.run(self.app, main)
