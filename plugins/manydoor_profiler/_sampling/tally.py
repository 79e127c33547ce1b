"""The samples of one recording, added up by stack in bounded memory."""

from collections import defaultdict, deque
from typing import Any

from manydoor_profiler._sampling.fitting import fit_to_clocks
from manydoor_profiler._sampling.stacks import WATCHING, Stack
from manydoor_profiler._sampling.steps import Step

_MAX_RECENT = 500
_MAX_STACKS = 1000
_MAX_EXPORTED = 300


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
        #: For how many of the `count` an event had ended since the sample before.
        self.among_events = 0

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
        self._among_events: defaultdict[Stack, int] = defaultdict(int)
        self._off_cpu_ms = 0.0

    def add(
        self,
        samples: list[Sample],
        at: float,
        ms: float,
        earlier_ms: float = 0.0,
        *,
        after_event: bool = False,
    ) -> None:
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
            unchanged[sample.runner].among_events += after_event
        while len(self._recent) > _MAX_RECENT:
            oldest = self._recent.popleft()
            if unchanged.get(oldest.runner) is oldest:
                del unchanged[oldest.runner]
            _fold(oldest, self._ms, self._counts, self._among_events)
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
        ms, counts, among_events = self._ms.copy(), self._counts.copy(), self._among_events.copy()
        for sample in self._recent:
            _fold(sample, ms, counts, among_events)
        fit_to_clocks(ms, among_events, total_ms, event_ms, self._off_cpu_ms)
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


def _fold(
    sample: Sample, ms: dict[Stack, float], counts: dict[Stack, int], among_events: dict[Stack, int]
) -> None:
    stack = sample.settled()
    if stack not in ms and len(ms) >= _MAX_STACKS:
        stack = stack.shortened(1)
    if stack not in ms and len(ms) >= 2 * _MAX_STACKS:
        stack = stack.shortened(0)._replace(thread=stack.thread and "other threads")
    ms[stack] += sample.ms
    counts[stack] += sample.count
    among_events[stack] += sample.among_events


def _longest_first(ms: dict[Stack, float]) -> list[tuple[Stack, float]]:
    return sorted(ms.items(), key=lambda item: -item[1])
