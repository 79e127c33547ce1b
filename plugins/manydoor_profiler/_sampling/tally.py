"""The samples of one recording, added up by stack in bounded memory."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from manydoor_profiler._sampling.steps import Step

Activity = Literal["computing", "waiting", "awaiting"]

#: The `event` of a stack that is in a watch's own code.
WATCHING = "watching"

_MAX_RECENT = 500
_MAX_STACKS = 1000
_MAX_EXPORTED = 300


class Stack(NamedTuple):
    """What some work was doing at one moment."""

    activity: Activity
    #: The project's lines, innermost first.
    places: tuple[str, ...] = ()
    function: str = ""
    beneath: str = ""
    event: str = ""
    thread: str = ""
    blocks_loop: bool = False
    #: Whether a module was being imported, or a framework was starting.
    startup: bool = False
    #: Whether an ORM was at work beneath the project's line.
    in_orm: bool = False
    #: The `Stack` of other work that held the event loop meanwhile. That name in quotes would be compiled.
    blocked_by: Any = None

    def shortened(self, places: int) -> "Stack":
        """Return a less exact stack, which more samples have in common."""
        function = self.function if places else ""
        return self._replace(places=self.places[:places], function=function, beneath="", blocked_by=None)

    def described(self) -> dict[str, Any]:
        """Return the stack as JSON data, without its empty fields."""
        described = {name: value for name, value in self._asdict().items() if value}
        described["places"] = list(self.places)
        if self.blocked_by:
            described["blocked_by"] = self.blocked_by.described()
        return described


class Sample:
    """A stack and the time that it stands for.

    Args:
        stack: What was seen.
        runner: The number of the thread or task that was seen.
        cpu_share: How much of the time since its last sample the thread ran, if that is known.
        step: The turn of the event loop that was in progress, be it this work's or another's.
    """

    def __init__(
        self, stack: Stack, runner: int, cpu_share: float | None = None, step: Step | None = None
    ) -> None:
        self.stack = stack
        self.runner = runner
        self.cpu_share = cpu_share
        self.step = step
        self.at = 0.0
        self.ms = 0.0
        self.count = 1

    def settled(self) -> Stack:
        """Return the stack, with what has become known of the event loop since."""
        if self.step is None or not self.step.blocks:
            return self.stack._replace(blocked_by=None)
        return self.stack._replace(blocks_loop=self.stack.activity != "awaiting")


class Tally:
    """Adds up samples. The caller holds the recording's lock."""

    def __init__(self) -> None:
        self.samples = 0
        #: The `perf_counter` of the latest sample.
        self.latest = 0.0
        # Samples stay apart for a while, since an event is named only when it ends.
        self._recent: deque[Sample] = deque()
        self._unchanged: dict[int, Sample] = {}
        self._ms: defaultdict[Stack, float] = defaultdict(float)
        self._counts: defaultdict[Stack, int] = defaultdict(int)
        self._off_cpu_ms = 0.0

    def add(self, samples: list[Sample], at: float, ms: float, earlier_ms: float = 0.0) -> None:
        """Note what was seen at one moment. Own samples share the time, and a named thread gets all."""
        own = sum(not sample.stack.thread for sample in samples)
        if self._recent and 0 < earlier_ms < ms and len(samples) == 1:
            self._recent[-1].ms += earlier_ms
            ms -= earlier_ms
        self.samples += 1
        self.latest = at
        unchanged = {}
        for sample in samples:
            sample.at = at
            sample.ms = ms if sample.stack.thread else ms / own
            if not sample.stack.thread and sample.stack.activity != "awaiting":
                self._off_cpu_ms += sample.ms * (1 - (sample.cpu_share or 0))
            last = self._unchanged.get(sample.runner)
            if last and (last.stack, last.step) == (sample.stack, sample.step):
                last.at, last.ms, last.count = at, last.ms + sample.ms, last.count + 1
                unchanged[sample.runner] = last
            else:
                self._recent.append(sample)
                unchanged[sample.runner] = sample
        while len(self._recent) > _MAX_RECENT:
            oldest = self._recent.popleft()
            if unchanged.get(oldest.runner) is oldest:
                del unchanged[oldest.runner]
            _fold(oldest, self._ms, self._counts)
        self._unchanged = unchanged

    def name_event(self, collector: str, began: float, runner: int) -> None:
        """Say that a thread or task was in a collector's call since `began`. An inner call comes first."""
        for sample in self._recent:
            if sample.at > began and sample.runner == runner and not sample.stack.event:
                sample.stack = sample.stack._replace(event=collector)
        self._unchanged.pop(runner, None)

    def export(self, total_ms: float, event_ms: dict[str, float]) -> dict[str, Any]:
        """Return the `python` part, for work that took `total_ms` and spent `event_ms` in each collector."""
        if not self.samples:
            return {"samples": 0, "stacks": []}
        ms, counts = self._ms.copy(), self._counts.copy()
        for sample in self._recent:
            _fold(sample, ms, counts)
        self._correct(ms, total_ms, event_ms)
        watching = {stack: ms.pop(stack) for stack in list(ms) if stack.event == WATCHING}
        for places in (1, 0):
            for stack, _ in _longest_first(ms)[_MAX_EXPORTED // (places + 1) :]:
                if len(ms) > _MAX_EXPORTED:
                    spent, count = ms.pop(stack), counts.pop(stack)
                    ms[stack.shortened(places)] += spent
                    counts[stack.shortened(places)] += count
        stacks = [
            {"ms": round(spent, 2), "samples": counts[stack], **stack.described()}
            for stack, spent in _longest_first(ms)
        ]
        part = {"samples": self.samples, "stacks": stacks}
        if watching_ms := sum(spent for stack, spent in watching.items() if not stack.thread):
            part["watching_ms"] = round(watching_ms, 2)
        return part

    def _correct(self, ms: dict[Stack, float], total_ms: float, event_ms: dict[str, float]) -> None:
        """Fit the work's own samples to what clocks have measured.

        A sample is taken when the sampler gets the GIL, which favours lines that release it. But each event
        was timed, and no thread waits for longer than it is off the CPU.
        """
        own = [stack for stack in ms if not stack.thread]
        sampled_ms = _sum(ms, own)
        if not sampled_ms:
            return
        _scale(ms, own, total_ms)
        # Awaited events overlap other work, and their samples have no such bias.
        awaited = {stack.event for stack in own if stack.activity == "awaiting"}
        timed = ({stack.event for stack in own} - awaited) & event_ms.keys()
        in_events = [stack for stack in own if stack.event in timed]
        waiting = [stack for stack in own if stack.activity == "waiting" and stack.event not in timed]
        computing = [stack for stack in own if stack.activity == "computing" and stack.event not in timed]
        if not computing:
            return
        available_ms = _sum(ms, [*in_events, *waiting, *computing])
        for event in timed:
            _scale(ms, [stack for stack in in_events if stack.event == event], event_ms[event])
        _scale(ms, waiting, min(_sum(ms, waiting), self._off_cpu_ms * total_ms / sampled_ms))
        _scale(ms, computing, max(0.0, available_ms - _sum(ms, [*in_events, *waiting])))


def _fold(sample: Sample, ms: dict[Stack, float], counts: dict[Stack, int]) -> None:
    stack = sample.settled()
    if stack not in ms and len(ms) >= _MAX_STACKS:
        stack = stack.shortened(1)
    if stack not in ms and len(ms) >= 2 * _MAX_STACKS:
        stack = stack.shortened(0)._replace(thread=stack.thread and "other threads")
    ms[stack] += sample.ms
    counts[stack] += sample.count


def _longest_first(ms: dict[Stack, float]) -> list[tuple[Stack, float]]:
    return sorted(ms.items(), key=lambda item: -item[1])


def _sum(ms: dict[Stack, float], stacks: Iterable[Stack]) -> float:
    return sum(ms[stack] for stack in stacks)


def _scale(ms: dict[Stack, float], stacks: list[Stack], wanted_ms: float) -> None:
    if sampled_ms := _sum(ms, stacks):
        for stack in stacks:
            ms[stack] *= wanted_ms / sampled_ms
