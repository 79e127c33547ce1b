"""What the three middlewares share: start-up, and the beginning and end of each recording."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from manydoor import Redactor, load_config
from manydoor.toolkit import expand_variables

from ._guard import guard
from ._recording import Collector, Recording, active
from ._routes import route_templates
from ._settings import Settings
from ._sites import Sites
from ._store import Writer
from ._urls import UrlSecrets

HEADER = "X-Manydoor-Profile"
#: Set in the WSGI environ or ASGI scope, so that a second middleware leaves the request to the first.
CLAIM = "manydoor.profiled"

Project = str | os.PathLike[str] | None

_lock = threading.RLock()
_installed: list[Collector] = []


@cache
def _waiting() -> list[Collector]:
    """Return the one list of collectors that are loaded, but not yet installed."""
    collectors = []
    for entry in entry_points(group="manydoor_profiler.collectors"):
        with guard(f"load the collector {entry.name}"):
            collectors.append(entry.load()())
    return collectors


def _collectors() -> tuple[Collector, ...]:
    """Install the collectors whose libraries the app has imported by now, and return all that are installed.

    Libraries' hooks are process-wide, so collectors are too, however many apps the process serves.
    """
    with _lock:
        for collector in _waiting().copy():
            if collector.requires and collector.requires not in sys.modules:
                continue
            _waiting().remove(collector)
            with guard(f"install {type(collector).__name__}"):
                collector.install()
                _installed.append(collector)
        return tuple(_installed)


class Recorder:
    """Records the requests of one app. No method raises."""

    def __init__(self, application: object, name: str | None, project: Project) -> None:
        self._application = application
        self._name = name
        self._project = Path(project).absolute() if project else None
        self._writer: Writer | None = None
        self._started = False
        self._urls: UrlSecrets | None = None

    def start(self, default_name: str | None = None) -> None:
        """Read the project's configuration and call the start-up hooks, the first time only."""
        with _lock, guard("start"):
            if self._started:
                return
            self._started = True
            config = load_config(self._project)
            self._name = self._name or default_name or config.root.name
            self._redactor = Redactor.for_project(config)
            self._sites = Sites(config.root)
            for entry in entry_points(group="manydoor_profiler.startup"):
                with guard(f"run the start-up hook {entry.name}"):
                    entry.load()(self._application, name=self._name, config=config, redactor=self._redactor)
            if config.enables("profiler"):
                table = expand_variables(config.plugins.get("profiler", {}), templates=True)
                self._settings = Settings.model_validate(table)
                self._writer = Writer(config.root, int(self._settings.max_megabytes * 2**20))
                _collectors()

    def begin(
        self, method: str, path: str, query: str, ip: str | None, headers: Iterable[tuple[str, str]]
    ) -> Recording | None:
        """Open a recording, or return None for a request that is not recorded."""
        with guard("begin a profile"):
            if self._writer and not any(fnmatchcase(path, glob) for glob in self._settings.ignore):
                recording = Recording(self._sites, self._redactor, self._urls or self._read_routes())
                recording.state["request"] = method, path, query, ip, list(headers)
                for collector in _collectors():
                    with guard(f"start {type(collector).__name__}"):
                        collector.start(recording)
                return recording
        return None

    def _read_routes(self) -> UrlSecrets:
        # At the first request and no sooner, because an app adds routes until then.
        urls = UrlSecrets(self._redactor)
        with guard("read the app's routes"):
            urls.learn_routes(route_templates(self._application))
        self._urls = urls
        return urls

    def save(self, recording: Recording) -> None:
        """Write the profile, unless it is on disk as it stands.

        The middlewares save before the client gets the end of the response, so the id in the header
        can be looked up at once, and again if the request does more work after that.
        """
        if self._writer is None or recording.closed or not recording.changed:
            return
        ms = round(recording.elapsed_ms(), 2)
        for collector in _installed:
            with guard(f"finish {type(collector).__name__}"):
                collector.finish(recording)
        with guard("save a profile"):
            parts = recording.export()
            request = parts["request"]
            row: dict[str, Any] = {
                "id": recording.id,
                "time": recording.time,
                "app": self._name,
                "method": request["method"],
                "url": request["url"],
                "status": parts["response"].get("status"),
                "ip": request.get("ip"),
                "ms": ms,
                "queries": parts.get("sql", {}).get("count", 0),
                "exception": parts.get("exception", {}).get("type"),
                "body": to_json(parts),
            }
            self._writer.write(row)

    def close(self, recording: Recording) -> None:
        """Save for the last time. Tasks that outlive the request add nothing more."""
        self.save(recording)
        recording.closed = True
        # Frames hold the request's objects, which a context that outlives it would keep alive.
        recording.exception = recording.handled = None
        recording.state.clear()

    @contextmanager
    def running(self, recording: Recording) -> Iterator[None]:
        """Run app code for a request. An exception that leaves it ends the recording."""
        previous = active.set(recording)
        try:
            yield
        except BaseException as error:
            # A stream is cancelled whenever its client leaves, and that is no failure.
            if isinstance(error, Exception) or "response" not in recording.state:
                recording.fail(error)
            self.close(recording)
            raise
        finally:
            active.reset(previous)


def respond(recording: Recording, status: int, headers: Iterable[tuple[str, str]]) -> None:
    """Note the status and headers of the response."""
    recording.state["response"] = status, list(headers)
    recording.changed = True
