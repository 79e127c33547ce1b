"""One watch inside a process: takes the values at each hit, and stores those that are worth showing."""

import gc
import os
import sys
import time
from collections.abc import Callable
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from pathlib import Path
from types import FrameType
from typing import Any

from manydoor_profiler import _watch_state as state
from manydoor_profiler._recording.recording import Recording, current
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._watching import board
from manydoor_profiler._watching.hiding import Pieces, Secrets, plain_text
from manydoor_profiler._watching.inspecting import is_code
from manydoor_profiler._watching.novelty import Novelty
from manydoor_profiler._watching.target import Target
from manydoor_profiler._watching.values import Describer

COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")

_MAX_VARIABLES = 24
_MAX_YIELDS = 3
# The characters for a value that the line uses, and for any other.
_ROOM, _LESS_ROOM = 260, 90
# For each profile: how many hits are stored whatever they hold, how many at most, and the time spent on more.
_FIRST_FEW, _MAX_KEPT, _MAX_SECONDS = 5, 16, 0.5
_MAX_KEPT_IN_PROCESS = 400
_MAX_OPEN_CALLS = 200
_CHECK_SECONDS = 0.5
_STALE = "{file} was edited after process {process} started, which may still be running the old lines."


class Run:
    """A process's link to one run that has watches."""

    def __init__(self, file: Path, root: Path, secrets: Secrets, on_end: Callable[[], None]) -> None:
        self.root = root
        self.secrets = secrets
        self.sites = Sites(root)
        self.on_end = on_end
        self.has_ended = False
        self._file = file
        self._hits = board.hits_file(file)
        self._checked_at = time.monotonic()
        self._notes: set[str] = set()

    def goes_on(self) -> bool:
        """Find out whether the run still wants its watches."""
        self._checked_at = time.monotonic()
        self.has_ended = self.has_ended or not board.read_announcement(self._file, self.root)
        return not self.has_ended

    def write(self, entry: int | dict[str, Any]) -> None:
        """Report to the run, and end its watches if it is gone."""
        is_check_due = time.monotonic() > self._checked_at + _CHECK_SECONDS
        if (is_check_due and not self.goes_on()) or not board.append(self._hits, entry):
            self.has_ended = True
            self.on_end()

    def note(self, text: str) -> None:
        """Tell the run, once, of something that its report must say."""
        if text not in self._notes:
            self._notes.add(text)
            board.append(self._hits, {"note": text})


class _Series:
    """The hits of one watch within one profile, or outside any."""

    def __init__(self) -> None:
        self.count = 0
        self.seconds = 0.0
        self.kept: dict[int, dict[str, Any]] = {}
        self.novelty = Novelty()


class _Hit:
    """A hit that is not stored yet. It holds text, and none of the app's objects."""

    def __init__(self, series: _Series, recording: Recording | None, describer: Describer) -> None:
        self.series = series
        self.recording = recording
        self.describer = describer
        self.number = series.count
        self.id = os.urandom(6).hex()
        self.values: dict[str, Pieces] = {}
        #: Under `returned`, `raised` and `yielded`.
        self.outcome: dict[str, Pieces] = {}
        self.caller: str | None = None
        self.yields = 0
        self.last_error: Pieces = ["an exception"]


class Probe:
    """Receives the interpreter's events for one target, from any thread."""

    def __init__(self, run: Run, number: int, target: Target) -> None:
        self.run = run
        self.target = target
        self.path = os.path.realpath(run.root / target.file)
        self._number = number
        self._count = self._kept = 0
        self._outside_profiles = _Series()
        self._open_calls: dict[int, _Hit] = {}
        if os.path.exists(self.path) and state.STARTED < os.path.getmtime(self.path) <= time.time():
            run.note(_STALE.format(file=target.library_file or target.file, process=os.getpid()))

    @property
    def is_active(self) -> bool:
        """Whether it wants more events."""
        return not self.run.has_ended and self._count < board.MAX_COUNTED

    def reached(self, frame: FrameType) -> None:
        """Note that the line is about to run."""
        if hit := self._begin(frame):
            self._consider(hit)

    def called(self, frame: FrameType) -> None:
        """Note that the function has started."""
        self._open_calls.pop(id(frame), None)  # An abandoned generator had this address.
        hit = self._begin(frame)
        if hit and len(self._open_calls) < _MAX_OPEN_CALLS:
            self._open_calls[id(frame)] = hit
            if hit.number == 1:  # It may never end.
                self._store(hit)

    def yielded(self, frame: FrameType, value: object) -> None:
        """Note an item of a generator. A coroutine yields too, but only to wait."""
        hit, flags = self._open_calls.get(id(frame)), frame.f_code.co_flags
        if flags & CO_ASYNC_GENERATOR and type(value).__name__ == "async_generator_wrapped_value":
            [value] = gc.get_referents(value)
        elif not flags & CO_GENERATOR:
            return
        if hit is None or hit.yields > _MAX_YIELDS:
            return
        hit.yields += 1
        items = hit.outcome.setdefault("yielded", [])
        items += [", "] if items else []
        items += self._result(hit, value, _LESS_ROOM) if hit.yields <= _MAX_YIELDS else ["…"]
        if hit.number in hit.series.kept:
            self._store(hit)

    def returned(self, frame: FrameType, value: object) -> None:
        """Note the function's result."""
        if hit := self._open_calls.pop(id(frame), None):
            hit.outcome["returned"] = self._result(hit, value, 2 * _ROOM)
            self._consider(hit)

    def raising(self, frame: FrameType, error: BaseException) -> None:
        """Note an exception in the function, which may yet catch it."""
        if hit := self._open_calls.get(id(frame)):
            hit.last_error = hit.describer.describe("", error, _ROOM)

    def raised(self, frame: FrameType) -> None:
        """Note that the last exception has ended the function."""
        if hit := self._open_calls.pop(id(frame), None):
            hit.outcome["raised"] = hit.last_error
            self._consider(hit)

    def _result(self, hit: _Hit, value: object, room: int) -> Pieces:
        return hit.describer.describe_result(self.target.function.rpartition(".")[2], value, room)

    def _begin(self, frame: FrameType) -> _Hit | None:
        """Count a hit, and return it with its values unless enough have been looked at."""
        if not self.is_active:
            return None
        self._count += 1
        self.run.write(self._number)
        if self._count == board.MAX_COUNTED:
            self.run.write({"stopped": self._number})
            self.run.on_end()
        if self.run.has_ended:
            return None
        recording = current()
        series = self._series_of(recording)
        series.count += 1
        _update_profile(recording)
        has_enough = len(series.kept) >= _MAX_KEPT or self._kept >= _MAX_KEPT_IN_PROCESS
        if has_enough or series.seconds > _MAX_SECONDS:
            return None
        began = time.thread_time()
        hit = _Hit(series, recording, Describer(self.run.secrets, self.run.sites, self.target.mentions))
        for name, value in self._variables(frame).items():
            is_used = self.target.function or name in self.target.uses
            hit.values[name] = hit.describer.describe(name, value, _ROOM if is_used else _LESS_ROOM)
        hit.caller = self._caller(frame)
        series.seconds += time.thread_time() - began
        return hit

    def _series_of(self, recording: Recording | None) -> _Series:
        if recording is None:
            return self._outside_profiles
        series_of: dict[Probe, _Series] = recording.state.setdefault("watches", {})
        return series_of.get(self) or series_of.setdefault(self, _Series())

    def _variables(self, frame: FrameType) -> dict[str, object]:
        code, own = frame.f_code, _locals_of(frame)
        if self.target.function:
            starred = (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)).bit_count()
            arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
            return {name: own[name] for name in (*arguments, *code.co_freevars) if name in own}
        if _is_called_in_place(frame) and frame.f_back:
            own = _locals_of(frame.f_back) | own
        visible = frame.f_globals | own
        # The latest variables are likelier to bear on the line than the earliest.
        names = dict.fromkeys([*self.target.uses, *reversed(own)])
        shown = [
            name
            for name in names
            if name in visible
            and name.isidentifier()
            and not name.startswith("__")
            and not is_code(visible[name])
        ]
        return {name: visible[name] for name in shown[:_MAX_VARIABLES]}

    def _caller(self, frame: FrameType) -> str | None:
        """Return the nearest place of the project's that led here, or else the library's."""
        while _is_called_in_place(frame) and frame.f_back:
            frame = frame.f_back
        caller = frame.f_back
        if caller is None:
            return None
        if places := self.run.sites.here(caller):
            return places[0]
        while caller.f_back and str(caller.f_globals.get("__name__")).startswith("manydoor_profiler."):
            caller = caller.f_back
        return f"{caller.f_globals.get('__name__')}.{caller.f_code.co_qualname}"

    def _consider(self, hit: _Hit) -> None:
        series = hit.series
        began = time.thread_time()
        texts = {name: plain_text(pieces) for name, pieces in (hit.values | hit.outcome).items()}
        telling = {name: texts[name] for name in self.target.uses if name in texts} or texts
        is_distinct = len(series.kept) < _FIRST_FEW and series.novelty.is_distinct(texts)
        is_new_kind = series.novelty.learn(telling) > 0 and len(series.kept) < _MAX_KEPT
        series.seconds += time.thread_time() - began
        if is_distinct or is_new_kind or hit.number in series.kept:
            self._store(hit)

    def _store(self, hit: _Hit) -> None:
        recording = hit.recording
        redacted = self.run.secrets.redaction(hit.describer.secret_values, recording)
        entry: dict[str, Any] = {
            "watch": self.target.watch,
            "at": self.target.place,
            "hit": hit.number,
            "caller": hit.caller,
            "values": {name: redacted(pieces) for name, pieces in hit.values.items()},
            **{name: redacted(pieces) for name, pieces in hit.outcome.items()},
        }
        self._kept += hit.number not in hit.series.kept
        hit.series.kept[hit.number] = entry
        _update_profile(recording)
        request = recording.parts["request"] if recording else {}
        work = " ".join(str(request[key]) for key in ("method", "url", "name") if request.get(key))
        self.run.write({**entry, "id": hit.id, "target": self._number, "work": redacted([work])})


def _update_profile(recording: Recording | None) -> None:
    if recording is None or recording.closed:
        return
    every_series = list(recording.state.get("watches", {}).values())
    hits = [entry for series in every_series for _, entry in sorted(series.kept.items())]
    count = sum(series.count for series in every_series)
    # Replaced and never changed, since another thread may be saving the profile.
    recording.parts["watches"] = {"hits": hits, "not_shown": count - len(hits)}
    recording.changed = True


def _locals_of(frame: FrameType) -> dict[str, object]:
    variables = frame.f_locals
    # A class body may have a namespace of its metaclass's making, whose methods must not run.
    if issubclass(type(variables), dict):
        return {name: value for name, value in list(dict.items(variables)) if type(name) is str}
    return dict(variables) if type(variables).__name__ == "FrameLocalsProxy" else {}


def _is_called_in_place(frame: FrameType) -> bool:
    """Whether a frame is that of a comprehension, which Python 3.11 runs as a function of its own."""
    return sys.version_info < (3, 12) and frame.f_code.co_name in COMPREHENSIONS[:-1]
