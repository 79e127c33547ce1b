"""What is gathered for one profile."""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import Any, ClassVar, Literal

from manydoor import Redactor
from manydoor_profiler._places.handled import note_handled
from manydoor_profiler._places.handlers import note_handler
from manydoor_profiler._places.lazy_loads import explain
from manydoor_profiler._privacy.sanitiser import Sanitiser
from manydoor_profiler._privacy.submitted import Submitted
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._recording.events import Entry, Events
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.nesting import Inner
from manydoor_profiler._recording.redacting import profile_redactor
from manydoor_profiler._recording.sites import Sites, awaited_from
from manydoor_profiler._sampling.stacks import Stack
from manydoor_profiler._sampling.tally import Sample, Tally
from manydoor_profiler._sampling.workers import Worker, running_now
from manydoor_profiler._store import id_prefix

active: ContextVar["Recording | None"] = ContextVar("manydoor_profiler", default=None)

#: What a profile is of.
Kind = Literal["request", "test", "job", "command", "block"]
#: How far it got. A request has failed if it raised or was answered with 5xx.
State = Literal["running", "ok", "failed", "skipped"]

#: A moment: the clock, and the milliseconds that events had accounted for by then.
Mark = tuple[float, float]


def _steady_seconds() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC) if hasattr(time, "clock_gettime") else time.monotonic()


_EPOCH = time.time() - _steady_seconds()


def current() -> "Recording | None":
    """Return the recording of the request that this code runs for, if there is one."""
    recording = active.get()
    # A task may outlive the block that started it, and an event loop the test that made it.
    while recording is not None and recording.closed:
        if recording.kind in ("test", "command"):
            return Recording.running_test
        recording = recording.enclosing
    return recording


class Recording:
    """One request, test, job or command. All that it is given is redacted and cut to size when written."""

    #: The test that this process is running.
    running_test: ClassVar["Recording | None"] = None

    def __init__(self, kind: Kind, sites: Sites, redactor: Redactor, urls: UrlSecrets) -> None:
        self.kind = kind
        self.sites = sites
        is_in_test = kind == "test" or Recording.running_test
        # Tests set the clock back, and their profiles would then seem older than the run.
        self.time = _EPOCH + _steady_seconds() if is_in_test else time.time()
        self.id = id_prefix(self.time) + os.urandom(2).hex()
        #: The `perf_counter` at its start.
        self.began = time.perf_counter()
        #: The recording inside which this one began, such as the test that makes a request.
        self.enclosing = outer = current() or Recording.running_test
        self._lock = threading.RLock()

        # What it holds
        #: Parts of the profile that are one JSON object each, by collector name.
        self.parts: dict[str, dict[str, Any]] = {"request": {}, "response": {}}
        #: Parts that hold nothing but the names of files and functions, and so need no redaction.
        self.plain_parts: dict[str, dict[str, Any]] = {}
        #: Collectors' working state; never written.
        self.state: dict[Any, Any] = {}
        #: The profiles that were made inside this one, once there are any.
        self.inner: Inner | None = None
        self._events: defaultdict[str, Events] = defaultdict(Events)
        self._accounted_ms = 0.0

        # What it hides
        self.redactor = redactor
        self.urls = urls
        self.submitted = Submitted(redactor)
        self._sanitiser = Sanitiser(redactor, urls, self.submitted)
        #: Whether it hides what the enclosing recording hides, whose values its code can see.
        self.shares_secrets = False
        if outer and kind != "request" and (kind == "block" or outer.kind == "request"):
            self.shares_secrets = True
            self.urls, self.submitted, self._sanitiser = outer.urls, outer.submitted, outer._sanitiser

        # How far it got
        #: "setup" or "teardown", while a test's fixtures run.
        self.phase: str | None = None
        #: The duration of a request whose response has ended. What happens after that is background work.
        self.answered_ms: float | None = None
        #: How it ended, where that does not follow from its exception and status.
        self.outcome: State | None = None
        #: The exception that failed the request.
        self.exception: BaseException | None = None
        #: Whether `exception` was raised by background work.
        self.has_failed_in_background = False
        #: The last exception given to `suspect`, with the traceback that Starlette later takes from it.
        self.handled: tuple[BaseException, TracebackType | None] | None = None
        self.closed = False

        # Sampling
        #: The threads and tasks that work for it at this moment, oldest first.
        self.workers: list[Worker] = []
        #: What its own code was doing at the latest sample.
        self.doing: Stack | None = None
        #: Called in the sampler's thread.
        self.at_each_sample: Callable[[], None] | None = None
        self._tally = Tally()
        self._background_tally: Tally | None = None
        self._accounted_at_sample = 0.0

        # Storing
        #: Whether a profile of it is on disk.
        self.is_stored = False
        #: Whether the profile on disk lacks something.
        self.changed = True
        #: Held while it is being stored.
        self.saving = threading.RLock()
        #: Notes the route of a request that is stored before its response.
        self.note_route: Callable[[], None] | None = None

    def holds(self, inner: "Recording | None") -> bool:
        """Whether another recording is this one, or began inside it."""
        while inner is not None and inner is not self:
            inner = inner.enclosing
        return inner is self

    def tell_enclosing(self, row: dict[str, Any], parts: dict[str, Any]) -> None:
        """List this profile, as it was stored, in the one that it was made inside."""
        outer = self.enclosing
        if outer is None or outer.closed:
            return
        with outer._lock:
            outer.changed = True
            outer.inner = outer.inner or Inner()
            # Its own profile explains this time.
            if outer._tally.latest > self.began and row["state"] != "running":
                outer._tally.name_event("inner", self.began, running_now())
            outer.inner.note(row, parts, is_first=not self.is_stored)

    @contextmanager
    def in_this_thread(self, called_from: tuple[str, ...] = ()) -> Iterator[None]:
        """Record and sample what the calling thread does inside the block, beside the work's own code.

        Args:
            called_from: The places that handed the work over, as `sites.here` gave them there.
        """
        name = self.redactor.text(self._sanitiser.clean(threading.current_thread().name, is_message=True))[0]
        previous = active.set(self)
        previous_places = awaited_from.set(called_from or awaited_from.get())
        try:
            with Worker(self.workers, name or "thread", awaited_from.get()):
                yield
        finally:
            awaited_from.reset(previous_places)
            active.reset(previous)

    def mark(self) -> Mark:
        """Return the present moment, for `add(since=...)`."""
        return time.perf_counter(), self._accounted_ms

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
    ) -> dict[str, Any] | None:
        """Note an event. Equal events from one place fold into one entry with a count.

        Args:
            collector: The part of the profile that it belongs to.
            text: What happened, such as a statement or a message.
            since: The `mark()` at which it began, if it took time.
            site: The places behind it; by default the nearest app lines on the stack.
            at_ms: The `elapsed_ms()` at which it happened, if it is noted late.
            important: Keep it even when the collector is full of routine entries.
            **fields: Other facts. Those that are None are left out.

        Returns:
            Its entry, or None if the collector is full.
        """
        now = time.perf_counter()
        began = since[0] if since else now
        ms = (now - began) * 1000 if since else None
        finds_site = site is None
        if site is None:
            site = self.sites.here(sys._getframe(1))
        if self.answered_ms is not None and (at_ms is None or at_ms > self.answered_ms):
            fields["background"] = True
        if self.phase:
            fields["phase"] = self.phase
        # Hashes, so that a long text is not kept in memory once it has been cut.
        key = (hash(text), site, hash(tuple(fields.items())))
        with self._lock:
            self.changed = True
            events = self._events[collector]
            if since:
                self._claim(collector, since, ms or 0.0)
            if repeated := events.repeat(key, ms, at_ms or (now - self.began) * 1000):
                return repeated
            if not events.has_room(ms, important):
                events.leave_out()
                return None
            # A statement has lost its values, so a submitted word in it is the name of a column.
            entry: Entry = self._sanitiser.clean({"text": text, **fields}, is_message=collector != "sql")
            entry.update(zip(("site", "via"), site, strict=False))
            events.keep(key, entry, ms, at_ms or (began - self.began) * 1000)
        if since and finds_site:
            with guard("explain an event"):
                facts = explain(self, collector, site, sys._getframe(1))
                with self._lock:
                    entry.update(facts)
        return entry

    def prolong(
        self,
        collector: str,
        entry: Entry | None,
        since: Mark,
        earlier_ms: float,
        facts: Mapping[str, str | int | None],
    ) -> float:
        """Add the time since a mark to an event that had taken `earlier_ms`, and return that time.

        `entry` is what `add` returned for the event. It also gets those of the facts that are not None.
        """
        ms = (time.perf_counter() - since[0]) * 1000
        with self._lock:
            self.changed = True
            self._claim(collector, since, ms)
            if entry:
                entry["ms"] += ms
                entry["max_ms"] = max(entry["max_ms"], earlier_ms + ms)
                if any(facts.values()):
                    entry.update(self._sanitiser.clean(facts))
        return ms

    def _claim(self, collector: str, since: Mark, ms: float) -> None:
        """Give a collector the time since a mark, and the samples that were taken in it."""
        began, accounted_before = since
        tally = self._background_tally or self._tally
        if tally.latest > began:
            tally.name_event(collector, began, running_now())
        # Time that a nested or concurrent event has claimed is not counted twice.
        unclaimed_ms = ms - (self._accounted_ms - accounted_before)
        if unclaimed_ms <= 0:
            return
        self._accounted_ms += unclaimed_ms
        if self.answered_ms is None:
            self._events[collector].ms += unclaimed_ms
            if len(self.workers) > 1 and self._is_thread_beside():
                self._events[collector].ms_beside += unclaimed_ms

    def _is_thread_beside(self) -> bool:
        """Whether the calling thread works beside the recording's own code."""
        thread = threading.get_ident()
        return all(worker.name for worker in self.workers[:] if worker.thread == thread)

    def note_samples(self, samples: list[Sample], at: float, ms: float, earlier_ms: float) -> None:
        """Add what the sampler saw after `ms` of the work, of which `earlier_ms` go to the sample before."""
        with self._lock:
            self.doing = samples[0].stack if samples else None
            if samples:
                after_event = self._accounted_ms > self._accounted_at_sample
                self._accounted_at_sample = self._accounted_ms
                tally = self._background_tally or self._tally
                tally.add(samples, at, ms, earlier_ms, after_event=after_event)
        if self.at_each_sample:
            self.at_each_sample()

    def end_response(self) -> None:
        """Stop a request's clock, because its client has the whole response."""
        if self.answered_ms is None:
            self.answered_ms = self.elapsed_ms()
            self._background_tally = Tally()

    def fail(self, exception: BaseException | None) -> None:
        """Blame an exception, unless an earlier one already failed the request."""
        if self.exception is None and exception is not None:
            self.exception = exception
            # Starlette sends its 500 first, and raises the exception behind it afterwards.
            is_behind_response = self.parts["response"].get("status") == 500
            self.has_failed_in_background = self.answered_ms is not None and not is_behind_response
            self.changed = True

    def suspect(self, exception: BaseException | None) -> None:
        """Note an exception that the app handled or logged. The last is blamed if the status is 5xx."""
        if exception is not None and not (self.handled and self.handled[0] is exception):
            self.handled = exception, exception.__traceback__
            with guard("note a handled exception"):
                note_handled(self, exception)

    def route(self, pattern: str | None, handler: object, parameters: Mapping[str, object]) -> None:
        """Note which route matched. Path parameters that are named like secrets are hidden."""
        self.parts["request"]["route"] = pattern
        for name, value in parameters.items():
            if value is not None and self.urls.is_secret_parameter(name, str(value)):
                self._sanitiser.hide_path_parameter(str(value))
        note_handler(self, handler)

    def hide(self, secret: str) -> None:
        """Remove a value wherever it turns up in this profile, unless it is as short as a plain word."""
        self._sanitiser.hide(secret)

    def without_secrets(self, text: str) -> str:
        """Return a text without the values that were hidden so far.

        A collector calls this before it rewrites a text, after which a secret may not be recognised.
        """
        return self._sanitiser.without_secrets(text)

    def clean_message(self, text: str) -> str:
        """Return a text that the app wrote as it would be stored, for a collector that must rewrite it."""
        return self.redactor.text(self._sanitiser.clean(text, is_message=True))[0]

    def database_error(self, error: BaseException, parameters: object = None) -> str:
        """Describe a driver's error without its values, which are also hidden where the app repeats it.

        `parameters` are those of the failed query, which a trigger's message may repeat without quotes.
        """
        self._sanitiser.hide_database_values(error, parameters)
        return f"{type(error).__name__}: {self._sanitiser.clean(str(error))}"

    def elapsed_ms(self) -> float:
        """Return the time since the request began."""
        return (time.perf_counter() - self.began) * 1000

    def export(self) -> dict[str, Any]:
        """Return every part, redacted."""
        with self._lock:
            self.changed = False
            event_parts = {name: events.export() for name, events in self._events.items()}
            if self.inner:
                self.parts["inner"] = self.inner.export()
            parts = self._sanitiser.clean({**self.parts, **event_parts})
            own_ms = {name: events.ms - events.ms_beside for name, events in self._events.items()}
            sampled = self._tally.export(self.answered_ms or self.elapsed_ms(), own_ms)
            if "background" in parts and self._background_tally:
                sampled_later = self._background_tally.export(parts["background"]["ms"], {})
                parts["background"]["stacks"] = sampled_later["stacks"]
        redacted = profile_redactor(self.redactor).redact(parts)
        # Samples hold nothing but the names of files and functions.
        redacted["python"] = {**redacted.get("python", {}), **sampled}
        return redacted | self.plain_parts
