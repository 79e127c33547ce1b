"""Turns a recording into a row of the store, while its work runs and when it ends."""

import json
from typing import Any

from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording, State
from manydoor_profiler._sampling.stacks import Stack
from manydoor_profiler._sampling.workers import has_green_threads
from manydoor_profiler._store import Writer

# Keys in `Recording.state`.
_WRITE_BEGUN = "a write has begun"
_SENT_MS = "when the response had been saved"

#: Less than this after a response is the framework's own tidying.
_LEAST_BACKGROUND_MS = 20
_GREEN_THREADS = (
    "Time in Python is not sampled under gevent or eventlet, and work is stored only when it ends."
)

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Saver:
    """Stores the profiles of one app. No method raises."""

    def __init__(self, writer: Writer, app_name: str) -> None:
        self._writer = writer
        self._app_name = app_name

    def save(self, recording: Recording) -> None:
        """Have the collectors complete a profile, and write it, unless it is on disk as it stands."""
        if recording.closed or not recording.changed:
            return
        ms = recording.answered_ms or recording.elapsed_ms()
        with recording.saving:
            extensions.tell_collectors("finish", recording)
            with guard("save a profile"):
                parts = recording.export()
                self._write(recording, parts, _state(recording, parts), ms)

    def save_answered(self, recording: Recording) -> None:
        """Stop a request's clock and save it. The time that this takes is not its background work."""
        recording.end_response()
        self.save(recording)
        recording.state[_SENT_MS] = recording.elapsed_ms()

    def save_last(self, recording: Recording) -> None:
        """Save a recording with its background work, and close it."""
        with recording.saving:
            if recording.answered_ms is not None and not recording.closed:
                _note_background(recording)
            self.save(recording)
            recording.closed = True

    def save_running(self, recording: Recording, doing: Stack, next_update_in: float) -> None:
        """Write the profile of work that goes on. The sampler calls this, in its own thread."""
        from manydoor_profiler._sampling.liveness import signature

        # If the app is saving it, the sampler must not wait, and has nothing to add.
        if not recording.saving.acquire(blocking=False):
            return
        try:
            if not recording.closed:
                with guard("save a running profile"):
                    self._write_running(recording, {**doing.described(), **signature(next_update_in)})
        finally:
            recording.changed = True
            recording.saving.release()

    def discard(self, recording: Recording) -> None:
        """Close a recording, and delete what was stored of it."""
        with recording.saving, guard("drop a profile"):
            recording.closed = True
            if recording.is_stored:
                self._writer.delete(recording.id)

    def _write_running(self, recording: Recording, running: dict[str, Any]) -> None:
        if recording.answered_ms is None:
            parts = {**_unfinished_parts(recording), "running": running}
            self._write(recording, parts, "running", recording.elapsed_ms())
        else:
            recording.changed = True
            _note_background(recording)
            parts = recording.export()
            parts["background"]["running"] = running
            self._write(recording, parts, _state(recording, parts), recording.answered_ms)

    def _write(self, recording: Recording, parts: dict[str, Any], state: State, ms: float) -> None:
        if recording.has_failed_in_background and "exception" in parts:
            parts.setdefault("background", {"ms": 0.0})["exception"] = parts.pop("exception")
        if has_green_threads():
            _add_note(parts, _GREEN_THREADS)
        request = parts["request"]
        row: dict[str, Any] = {
            "id": recording.id,
            "time": recording.time,
            "app": self._app_name,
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
        # Other work may fork, and end in both processes. Each profile must still have one row.
        is_new = recording.kind == "request" and _WRITE_BEGUN not in recording.state
        recording.state[_WRITE_BEGUN] = True
        self._writer.write(row, is_new=is_new)
        recording.tell_enclosing(row, parts)
        recording.is_stored = True


def _unfinished_parts(recording: Recording) -> dict[str, Any]:
    """Return the parts of work that goes on. Collectors are not told, since they expect the work's thread."""
    if recording.note_route:
        recording.note_route()
    parts = recording.export()
    # A message may repeat a cookie or a link that the response will show to be a secret.
    if recording.kind == "request" and "response" not in recording.state and parts.pop("logs", None):
        _add_note(parts, "Log messages are stored once the request has a response.")
    return parts


def _add_note(parts: dict[str, Any], note: str) -> None:
    parts.setdefault("unrecorded", {}).setdefault("notes", []).append(note)


def _note_background(recording: Recording) -> None:
    """Add the `background` part if anything happened after the response."""
    ms = recording.elapsed_ms() - recording.state.get(_SENT_MS, recording.answered_ms or 0.0)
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
