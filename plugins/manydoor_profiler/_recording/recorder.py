"""Start-up, and the beginning and end of each recording."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

from manydoor import Config, Redactor
from manydoor_profiler._privacy.routes import route_templates
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Collector, Kind, Recording, State, active
from manydoor_profiler._recording.sampler import sampler
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._sampling.steps import block_just_before
from manydoor_profiler._sampling.tally import Stack
from manydoor_profiler._sampling.workers import Worker, has_green_threads
from manydoor_profiler._settings import Settings
from manydoor_profiler._store import Writer

HEADER = "X-Manydoor-Profile"
#: Set in the WSGI environ or ASGI scope, so that a second middleware leaves the request to the first.
CLAIM = "manydoor.profiled"
#: In place of an application, for the recorder of work that is no web request.
NO_APP = object()

Hook = tuple[Callable[[Recording], None], guard]
Project = str | os.PathLike[str] | None

_GREEN_THREADS = (
    "Time in Python is not sampled under gevent or eventlet, and work is stored only when it ends."
)
#: Less than this after a response is the framework's own tidying.
_LEAST_BACKGROUND_MS = 20
_WRITE_BEGUN = "a write has begun"  # A key in `Recording.state`.

_lock = threading.RLock()
_app_recorders: "WeakSet[Recorder]" = WeakSet()
_listed_hooks: dict[str, tuple[tuple[Collector, ...], list[Hook]]] = {}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Recorder:
    """Records the requests of one app. No method raises."""

    def __init__(self, application: object, name: str | None, project: Project) -> None:
        self._application = application
        self._name = name
        self._project = Path(project).absolute() if project else None
        self._writer: Writer | None = None
        self._started = False
        self._urls: UrlSecrets | None = None
        #: Whether `manydoor run` added its middleware, and not the app.
        self.is_automatic = False
        if application is not NO_APP:
            _app_recorders.add(self)

    @staticmethod
    def has_own_middleware() -> bool:
        """Whether an app of this process has made a middleware itself."""
        return any(not recorder.is_automatic for recorder in list(_app_recorders))

    def adds_header(self) -> bool:
        """Whether a response gets the profile's id. `run` must not change the headers that a test sees."""
        return not (self.is_automatic and Recording.running_test)

    def start(self, default_name: str | None = None) -> None:
        """Read the project's configuration and call the start-up hooks, the first time only."""
        with _lock, guard("start"):
            if self._started:
                return
            self._started = True
            # A test suite makes an app for each test, and those that `run` records can share all this.
            is_shared = self._project is None and extensions.launch()
            project = _launch_project() if is_shared else _open_project(self._project)
            config, self._redactor, self._sites, writer = project
            self._name = self._name or default_name or config.root.name
            self._root = str(config.root)
            # An app that a test makes is not the real one, and describing it would count as the test's time.
            if self._application is not NO_APP and Recording.running_test is None:
                extensions.run_startup_hooks(self._application, self._name, config, self._redactor)
            if writer:
                self._settings = Settings.of(config)
                self._writer = writer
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
                # Such work may begin and end in two hooks, with no `running` block round it.
                recording.workers.append(Worker([]))
                return _start_collectors(recording)
        return None

    def _new_recording(self, kind: Kind) -> Recording:
        extensions.follow_watches(self._root)
        recording = Recording(kind, self._sites, self._redactor, self._urls or self._read_routes())
        sampler.watch(recording, self._save_running)
        if outer := recording.enclosing:
            recording.parts["request"]["within"] = outer.id
        if kind == "request" and (held_up := block_just_before(recording.began)):
            recording.parts["python"] = {"loop_blocked_before": held_up}
        return recording

    def _read_routes(self) -> UrlSecrets:
        # At the first request and no sooner, because an app adds routes until then.
        urls = UrlSecrets(self._redactor)
        if self._application is not NO_APP:
            with guard("read the app's routes"):
                urls = _url_secrets(self._redactor, tuple(route_templates(self._application)))
        self._urls = urls
        return urls

    def save(self, recording: Recording) -> None:
        """Write the profile, unless it is on disk as it stands.

        The middlewares save before the client gets the end of the response, so the id in the header
        can be looked up at once, and again if the request does more work after that.
        """
        if recording.closed or not recording.changed:
            return
        ms = recording.answered_ms or recording.elapsed_ms()
        with recording.saving:
            for hook, guarded in _hooks("finish", extensions.collectors()):
                with guarded:
                    hook(recording)
            with guard("save a profile"):
                parts = recording.export()
                self._write(recording, parts, _state(recording, parts), ms)

    def answered(self, recording: Recording) -> None:
        """Save a request whose response is complete. Its time stops here, and the rest is background work."""
        recording.end_response()
        self.save(recording)
        recording.state["sent_ms"] = recording.elapsed_ms()

    def save_begun(self, recording: Recording) -> None:
        """Store work as running at once, because its process may be killed before the sampler does so."""
        self._save_running(recording, Stack("computing"), 1.0)

    def discard(self, recording: Recording) -> None:
        """End a recording and leave no profile of it."""
        with recording.saving, guard("drop a profile"):
            recording.closed = True
            if self._writer and recording.is_stored:
                self._writer.delete(recording.id)
        self.close(recording)

    def _save_running(self, recording: Recording, doing: Stack, next_update_in: float) -> None:
        """Write the profile of work that goes on. The sampler calls this, in its own thread."""
        from manydoor_profiler._sampling.liveness import signature

        extensions.follow_watches(self._root)  # Work that never ends begins no new recording.
        # If the app is saving it, the sampler must not wait, and has nothing to add.
        if not recording.saving.acquire(blocking=False):
            return
        try:
            if recording.closed:
                return
            with guard("save a running profile"):
                running = {**doing.described(), **signature(next_update_in)}
                if recording.answered_ms is None:
                    self._write(recording, _unfinished(recording, running), "running", recording.elapsed_ms())
                else:
                    recording.changed = True
                    _note_background(recording)
                    parts = recording.export()
                    parts["background"]["running"] = running
                    self._write(recording, parts, _state(recording, parts), recording.answered_ms)
        finally:
            recording.changed = True
            recording.saving.release()

    def _write(self, recording: Recording, parts: dict[str, Any], state: State, ms: float) -> None:
        if recording.has_failed_in_background and "exception" in parts:
            parts.setdefault("background", {"ms": 0.0})["exception"] = parts.pop("exception")
        if has_green_threads():
            parts.setdefault("unrecorded", {}).setdefault("notes", []).append(_GREEN_THREADS)
        request = parts["request"]
        row: dict[str, Any] = {
            "id": recording.id,
            "time": recording.time,
            "app": self._name,
            "kind": recording.kind,
            "state": state,
            "method": request.get("method"),
            "url": request.get("url") or request.get("name", ""),
            "route": request.get("route"),
            "status": parts["response"].get("status"),
            "ip": request.get("ip"),
            "ms": round(ms, 2),
            "queries": parts.get("sql", {}).get("count", 0) + parts.get("inner", {}).get("queries", 0),
            "exception": parts.get("exception", {}).get("type"),
            "body": _encode(parts).encode(),
        }
        if self._writer:
            # Other work may fork, and end in both processes. Each profile must still have one row.
            is_new = recording.kind == "request" and _WRITE_BEGUN not in recording.state
            recording.state[_WRITE_BEGUN] = True
            self._writer.write(row, is_new=is_new)
            recording.tell_enclosing(row, parts)
            recording.is_stored = True

    def close(self, recording: Recording) -> None:
        """Save for the last time. Tasks that outlive the request add nothing more."""
        sampler.forget(recording)
        with recording.saving:
            if recording.answered_ms is not None and not recording.closed:
                _note_background(recording)
            self.save(recording)
            recording.closed = True
        # Frames hold the request's objects, which a context that outlives it would keep alive.
        recording.exception = recording.handled = recording.note_route = recording.inner = None
        recording.workers = []
        recording.state.clear()

    @contextmanager
    def running(self, recording: Recording) -> Iterator[None]:
        """Run app code for a request. An exception that leaves it ends the recording."""
        previous = active.set(recording)
        try:
            with Worker(recording.workers):
                yield
        except BaseException as error:
            # A stream is cancelled whenever its client leaves, and that is no failure.
            if isinstance(error, Exception) or "response" not in recording.state:
                recording.fail(error)
            self.close(recording)
            raise
        finally:
            active.reset(previous)


@lru_cache(maxsize=8)
def _url_secrets(redactor: Redactor, templates: tuple[str, ...]) -> UrlSecrets:
    """Cached, because a test suite makes the same app again for each test."""
    urls = UrlSecrets(redactor)
    urls.learn_routes(templates)
    return urls


def _open_project(folder: Path | None) -> tuple[Config, Redactor, Sites, Writer | None]:
    config = extensions.project_config(folder)
    writer = None
    if config.enables("profiler"):
        with guard("start"):
            writer = Writer(config.root, int(Settings.of(config).max_megabytes * 2**20))
    return config, Redactor.for_project(config), Sites(config.root), writer


@cache
def _launch_project() -> tuple[Config, Redactor, Sites, Writer | None]:
    return _open_project(None)


@cache
def work_recorder() -> Recorder:
    """Return this process's recorder of tests, jobs, commands and blocks."""
    return Recorder(NO_APP, None, None)


def _start_collectors(recording: Recording) -> Recording:
    for hook, guarded in _hooks("start", extensions.collectors()):
        with guarded:
            hook(recording)
    return recording


def _hooks(name: str, collectors: tuple[Collector, ...]) -> list[Hook]:
    """Return the collectors' own `start` or `finish` methods. Most have neither, and so cost nothing."""
    listed_for, hooks = _listed_hooks.get(name, ((), []))
    if listed_for is not collectors:
        hooks = [
            (getattr(collector, name), guard(f"{name} {type(collector).__name__}"))
            for collector in collectors
            if getattr(type(collector), name) is not getattr(Collector, name)
        ]
        _listed_hooks[name] = collectors, hooks
    return hooks


def _unfinished(recording: Recording, running: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of work that goes on. Collectors are not told, since they expect the work's thread."""
    if recording.note_route:
        recording.note_route()
    parts = recording.export()
    # A message may repeat a cookie or a link that the response will show to be a secret.
    if recording.kind == "request" and "response" not in recording.state and parts.pop("logs", None):
        notes = parts.setdefault("unrecorded", {}).setdefault("notes", [])
        notes.append("Log messages are stored once the request has a response.")
    return {**parts, "running": running}


def _note_background(recording: Recording) -> None:
    """Add the `background` part if anything happened after the response."""
    ms = recording.elapsed_ms() - recording.state.get("sent_ms", recording.answered_ms or 0.0)
    has_happened = ms >= _LEAST_BACKGROUND_MS or recording.has_failed_in_background or recording.changed
    if has_happened or "background" in recording.parts:
        recording.parts["background"] = {"ms": ms}
        recording.changed = True


def _state(recording: Recording, parts: dict[str, Any]) -> State:
    if recording.outcome:
        return recording.outcome
    has_raised = recording.exception is not None and not recording.has_failed_in_background
    has_failed = has_raised or parts["response"].get("status", 0) >= 500
    return "failed" if has_failed else "ok"


def respond(recording: Recording, status: int, headers: Iterable[tuple[str, str]]) -> None:
    """Note the status and headers of the response."""
    recording.state["response"] = status, list(headers)
    recording.changed = True
