"""What is gathered during one request, and the interface of the collectors that gather it."""

import inspect
import logging
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from types import TracebackType
from typing import Any
from urllib.parse import quote

from manydoor import REDACTED, Redactor

from . import _masking
from ._sites import Sites
from ._submitted import Submitted
from ._urls import UrlSecrets
from ._words import is_distinctive

MAX_ENTRIES = 200
MAX_TEXT = 2000
_SEARCHED = MAX_TEXT * 64  # Well past the cut, because half a secret is not recognised.
_SLOW = 0.05

log = logging.getLogger("manydoor_profiler")
active: ContextVar["Recording | None"] = ContextVar("manydoor_profiler", default=None)
_reported: set[tuple[str, type]] = set()

Mark = tuple[float, float]


def current() -> "Recording | None":
    """Return the recording of the request that this code runs for, if there is one."""
    recording = active.get()
    return None if recording is None or recording.closed else recording


class guard:
    """Log an exception in place of raising it, once for each kind, so that recording fails no request."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> bool:
        if kind is None or not issubclass(kind, Exception):
            return False
        if (self._doing, kind) not in _reported:
            _reported.add((self._doing, kind))
            log.warning("Manydoor's profiler could not %s: %s", self._doing, error, exc_info=error)
        return True


class Collector:
    """Gathers one part of every profile. Name a subclass in the `manydoor_profiler.collectors` group.

    One instance serves the whole process, so state belongs in `Recording.state`. An exception in any
    method is logged and fails no request.
    """

    #: A module that the app must have imported before this collector is installed.
    requires: str | None = None

    def install(self) -> None:
        """Attach to a library's hooks, once per process. The hooks find the request with `current()`."""

    def start(self, recording: "Recording") -> None:
        """A request begins."""

    def finish(self, recording: "Recording") -> None:
        """The profile is about to be saved. Called again if the request goes on after its response."""


class Recording:
    """One request. All that is given to it is redacted and cut to size before it is written."""

    def __init__(self, sites: Sites, redactor: Redactor, urls: UrlSecrets) -> None:
        self.time = time.time()
        self.id = f"{int(self.time * 1e6):013x}{os.urandom(2).hex()}"
        self.sites, self.redactor = sites, redactor
        self.urls = urls
        self.submitted = Submitted(redactor)
        #: Parts of the profile that are one JSON object each, by collector name.
        self.parts: dict[str, dict[str, Any]] = {"request": {}, "response": {}}
        #: Collectors' working state; never written.
        self.state: dict[Any, Any] = {}
        #: The exception that failed the request.
        self.exception: BaseException | None = None
        #: The last exception given to `suspect`, with the traceback that Starlette later takes from it.
        self.handled: tuple[BaseException, TracebackType | None] | None = None
        self.changed = True
        self.closed = False
        self._began = time.perf_counter()
        self._accounted = 0.0
        self._events: dict[str, dict[str, Any]] = {}
        self._secrets: list[str] = []  # Longest first, because one may hold another.
        self._short_secrets: list[re.Pattern[str]] = []
        self._echoes: deque[tuple[str, str]] = deque(maxlen=100)
        self._lock = threading.RLock()

    def mark(self) -> Mark:
        """Return the present moment, for `add(since=...)`."""
        return time.perf_counter(), self._accounted

    def add(
        self,
        collector: str,
        text: str,
        *,
        since: Mark | None = None,
        site: tuple[str, ...] | None = None,
        at_ms: float | None = None,
        important: bool = False,
        **fields: str | int | bool | None,
    ) -> None:
        """Note an event. Equal events from one place fold into one entry with a count.

        Args:
            collector: The part of the profile that it belongs to.
            text: What happened, such as a statement or a message.
            since: The `mark()` at which it began, if it took time.
            site: The places behind it; by default the nearest app lines on the stack.
            at_ms: The `elapsed_ms()` at which it happened, if it is noted late.
            important: Keep it even when the collector is full of routine entries.
            **fields: Other facts. Those that are None are left out.
        """
        now = time.perf_counter()
        began, accounted = since or (now, self._accounted)
        ms = (now - began) * 1000
        if site is None:
            site = self.sites.here(sys._getframe(1))
        key = (hash(text), site, hash(tuple(fields.items())))
        with self._lock:
            self.changed = True
            part = self._events.get(collector) or self._events.setdefault(
                collector, {"count": 0, "ms": 0.0, "not_kept": 0, "entries": {}}
            )
            # Time that a nested or concurrent event has claimed is not counted twice.
            own = max(0.0, ms - (self._accounted - accounted))
            self._accounted += own
            part["ms"] += own
            part["count"] += 1
            if entry := part["entries"].get(key):
                entry["count"] += 1
                if since:
                    entry["ms"] += ms
                    entry["max_ms"] = max(entry["max_ms"], ms)
            elif len(part["entries"]) < MAX_ENTRIES * (2 if important or now - began > _SLOW else 1):
                part["entries"][key] = {
                    # A statement has lost its values, and a submitted word in it is the name of a column.
                    **self._tidy({"text": text, **fields}, prose=collector != "sql"),
                    **dict(zip(("site", "via"), site, strict=False)),
                    "count": 1,
                    "at_ms": at_ms or (began - self._began) * 1000,
                    **({"ms": ms, "max_ms": ms} if since else {}),
                }
            else:
                part["not_kept"] += 1

    def fail(self, exception: BaseException | None) -> None:
        """Blame an exception, unless an earlier one already failed the request."""
        if self.exception is None and exception is not None:
            self.exception, self.changed = exception, True

    def suspect(self, exception: BaseException | None) -> None:
        """Note an exception that the app handled or logged. The last is blamed if the status is 5xx."""
        if exception is not None:
            self.handled = exception, exception.__traceback__

    def route(self, pattern: str | None, handler: object, parameters: Mapping[str, object]) -> None:
        """Note which route matched. Path parameters that are named like secrets are hidden."""
        self.parts["request"]["route"] = pattern
        for name, value in parameters.items():
            if value is not None and self.urls.is_secret_parameter(name, str(value)):
                self._hide_path_parameter(str(value))
        target: Any = inspect.unwrap(getattr(handler, "view_class", handler))  # type: ignore[arg-type]
        if code := getattr(target, "__code__", None):
            file = self.sites.app_file(code.co_filename)
            where = f"{file}:{code.co_firstlineno}" if file else target.__module__
            self.parts["request"]["handler"] = f"{target.__qualname__} ({where})"
        elif isinstance(target, type):
            self.parts["request"]["handler"] = f"{target.__qualname__} ({target.__module__})"

    def hide(self, secret: str) -> None:
        """Remove a value wherever it turns up in this profile."""
        if is_distinctive(secret):
            with self._lock:
                if secret not in self._secrets:
                    spellings = {*self._secrets, secret, quote(secret, safe="", errors="replace")}
                    self._secrets = sorted(spellings, key=len, reverse=True)

    def without_secrets(self, text: str) -> str:
        """Return a text without the values that were hidden so far.

        A collector calls this before it rewrites a text, after which a secret may not be recognised.
        """
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        for pattern in self._short_secrets:
            text = pattern.sub(REDACTED, text)
        return text

    def _hide_path_parameter(self, secret: str) -> None:
        self.hide(secret)
        if secret and not is_distinctive(secret):
            # So short a value would match innocent text, so it is hidden only as a segment of a path.
            self._short_secrets.append(re.compile(rf"(?<=/){re.escape(secret)}(?![\w.-])"))

    def database_error(self, error: BaseException) -> str:
        """Describe a driver's error without its values, which are also hidden where the app repeats it."""
        messages = [part for part in error.args if isinstance(part, str)]
        if len(error.args) < 2:
            messages.insert(0, str(error))
        with self._lock:
            # A very short message would also match innocent text.
            for message in (each for each in messages if len(each) > 5):
                masked = _masking.database_message(message)
                self._echoes += {message: masked, repr(message)[1:-1]: masked}.items()
            return f"{type(error).__name__}: {self._tidy(str(error))}"

    def elapsed_ms(self) -> float:
        """Return the time since the request began."""
        return (time.perf_counter() - self._began) * 1000

    def export(self) -> dict[str, Any]:
        """Return every part, redacted."""
        with self._lock:
            self.changed = False
            events = {
                name: {**part, "entries": [*part["entries"].values()]} for name, part in self._events.items()
            }
            parts = self._tidy({**self.parts, **events})
        redacted: dict[str, Any] = self.redactor.data(parts)[0]
        return redacted

    def _tidy(self, value: Any, prose: bool = False) -> Any:
        if isinstance(value, str):
            value = _masking.without_echoes(value)
            for echo, masked in self._echoes:
                value = value.replace(echo, masked)
            if self._secrets or self._short_secrets:
                value = self.without_secrets(value)
            if prose:
                searched = self.urls.mask_paths(value[:_SEARCHED])
                value = self.submitted.remove_from(searched) + value[_SEARCHED:]
            if len(value) > MAX_TEXT:
                note = f"… [cut from {len(value)} characters]"
                value = self.redactor.text(value[:_SEARCHED])[0][: MAX_TEXT - len(note)] + note
            return value if value.isascii() else value.encode(errors="replace").decode()
        if isinstance(value, dict):
            given = ((str(key), each) for key, each in value.items() if each is not None)
            return {key: self._tidy(each, prose or key == "message") for key, each in given}
        if isinstance(value, float):
            return round(value, 2) if value - value == 0 else str(value)
        if isinstance(value, list | tuple):
            return [self._tidy(each, prose) for each in value[: MAX_ENTRIES * 2]]
        return value if value is None or isinstance(value, int) else self._tidy(str(value), prose)
