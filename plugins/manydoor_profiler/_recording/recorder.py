"""Start-up, and the beginning and end of each recording."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from weakref import WeakSet

from manydoor import Config, Redactor
from manydoor_profiler._privacy.routes import route_templates
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Kind, Recording, active
from manydoor_profiler._recording.sampler import sampler
from manydoor_profiler._recording.saving import Saver
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._sampling.stacks import Stack
from manydoor_profiler._sampling.steps import block_just_before
from manydoor_profiler._sampling.workers import Worker
from manydoor_profiler._settings import Settings
from manydoor_profiler._store import Writer

HEADER = "X-Manydoor-Profile"
#: Set in the WSGI environ or ASGI scope, so that a second middleware leaves the request to the first.
CLAIM = "manydoor.profiled"
#: In place of an application, for the recorder of work that is no web request.
NO_APP = object()

Project = str | os.PathLike[str] | None

_lock = threading.RLock()
_app_recorders: "WeakSet[Recorder]" = WeakSet()


class Recorder:
    """Records the requests of one app. No method raises."""

    def __init__(self, application: object, name: str | None, project: Project) -> None:
        self._application = application
        self._name = name
        self._project = Path(project).absolute() if project else None
        self._is_enabled = False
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
                self._saver = Saver(writer, self._name)
                self._is_enabled = True
                extensions.install_collectors()

    def begin(
        self, method: str, path: str, query: str, ip: str | None, headers: Iterable[tuple[str, str]]
    ) -> Recording | None:
        """Open a recording, or return None for a request that is not recorded."""
        with guard("begin a profile"):
            if self._is_enabled and not any(fnmatchcase(path, glob) for glob in self._settings.ignore):
                recording = self._new_recording("request")
                recording.state["request"] = method, path, query, ip, list(headers)
                extensions.tell_collectors("start", recording)
                return recording
        return None

    def begin_work(self, kind: Kind, name: str) -> Recording | None:
        """Open the recording of a test, job, command or block, or return None if nothing is recorded."""
        self.start()
        with guard("begin a profile"):
            if self._is_enabled:
                recording = self._new_recording(kind)
                recording.parts["request"]["name"] = name
                # Such work may begin and end in two hooks, with no `running` block round it.
                recording.workers.append(Worker([]))
                extensions.tell_collectors("start", recording)
                return recording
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
        self._saver.save(recording)

    def answered(self, recording: Recording) -> None:
        """Save a request whose response is complete. Its time stops here, and the rest is background work."""
        self._saver.save_answered(recording)

    def save_begun(self, recording: Recording) -> None:
        """Store work as running at once, because its process may be killed before the sampler does so."""
        self._save_running(recording, Stack("computing"), 1.0)

    def _save_running(self, recording: Recording, doing: Stack, next_update_in: float) -> None:
        extensions.follow_watches(self._root)  # Work that never ends begins no new recording.
        self._saver.save_running(recording, doing, next_update_in)

    def discard(self, recording: Recording) -> None:
        """End a recording and leave no profile of it."""
        self._saver.discard(recording)
        self.close(recording)

    def close(self, recording: Recording) -> None:
        """Save for the last time. Tasks that outlive the request add nothing more."""
        sampler.forget(recording)
        self._saver.save_last(recording)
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


def respond(recording: Recording, status: int, headers: Iterable[tuple[str, str]]) -> None:
    """Note the status and headers of the response."""
    recording.state["response"] = status, list(headers)
    recording.changed = True
