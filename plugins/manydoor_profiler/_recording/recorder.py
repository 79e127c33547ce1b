"""Start-up, and the beginning and end of each recording."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from manydoor import Redactor
from manydoor_profiler._privacy.routes import route_templates
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Kind, Recording, State, active
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._settings import Settings
from manydoor_profiler._store import Writer

HEADER = "X-Manydoor-Profile"
#: Set in the WSGI environ or ASGI scope, so that a second middleware leaves the request to the first.
CLAIM = "manydoor.profiled"
#: In place of an application, for the recorder of work that is no web request.
NO_APP = object()

Project = str | os.PathLike[str] | None

_lock = threading.RLock()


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
            config = extensions.project_config(self._project)
            self._name = self._name or default_name or config.root.name
            self._redactor = Redactor.for_project(config)
            self._sites = Sites(config.root)
            if self._application is not NO_APP:
                extensions.run_startup_hooks(self._application, self._name, config, self._redactor)
            if config.enables("profiler"):
                self._settings = Settings.of(config)
                self._writer = Writer(config.root, int(self._settings.max_megabytes * 2**20))
                extensions.install_collectors()

    def begin(
        self, method: str, path: str, query: str, ip: str | None, headers: Iterable[tuple[str, str]]
    ) -> Recording | None:
        """Open a recording, or return None for a request that is not recorded."""
        with guard("begin a profile"):
            if self._writer and not any(fnmatchcase(path, glob) for glob in self._settings.ignore):
                recording = self._new_recording("request")
                recording.state["request"] = method, path, query, ip, list(headers)
                return _start_collectors(recording)
        return None

    def begin_work(self, kind: Kind, name: str) -> Recording | None:
        """Open the recording of a test, job, command or block, or return None if nothing is recorded."""
        self.start()
        with guard("begin a profile"):
            if self._writer:
                recording = self._new_recording(kind)
                recording.parts["request"]["name"] = name
                return _start_collectors(recording)
        return None

    def _new_recording(self, kind: Kind) -> Recording:
        return Recording(kind, self._sites, self._redactor, self._urls or self._read_routes())

    def _read_routes(self) -> UrlSecrets:
        # At the first request and no sooner, because an app adds routes until then.
        urls = UrlSecrets(self._redactor)
        if self._application is not NO_APP:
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
        for collector in extensions.collectors():
            with guard(f"finish {type(collector).__name__}"):
                collector.finish(recording)
        with guard("save a profile"):
            parts = recording.export()
            request = parts["request"]
            row: dict[str, Any] = {
                "id": recording.id,
                "time": recording.time,
                "app": self._name,
                "kind": recording.kind,
                "state": _state(recording, parts),
                "method": request.get("method"),
                "url": request.get("url") or request.get("name", ""),
                "route": request.get("route"),
                "status": parts["response"].get("status"),
                "ip": request.get("ip"),
                "ms": ms,
                "queries": parts.get("sql", {}).get("count", 0),
                "exception": parts.get("exception", {}).get("type"),
                "body": json.dumps(parts, separators=(",", ":")).encode(),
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


@cache
def work_recorder() -> Recorder:
    """Return this process's recorder of tests, jobs, commands and blocks."""
    return Recorder(NO_APP, None, None)


def _start_collectors(recording: Recording) -> Recording:
    for collector in extensions.collectors():
        with guard(f"start {type(collector).__name__}"):
            collector.start(recording)
    return recording


def _state(recording: Recording, parts: dict[str, Any]) -> State:
    if recording.outcome:
        return recording.outcome
    has_failed = recording.exception is not None or parts["response"].get("status", 0) >= 500
    return "failed" if has_failed else "ok"


def respond(recording: Recording, status: int, headers: Iterable[tuple[str, str]]) -> None:
    """Note the status and headers of the response."""
    recording.state["response"] = status, list(headers)
    recording.changed = True
