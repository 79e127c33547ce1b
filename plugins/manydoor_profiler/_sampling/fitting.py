"""Fits sampled time to what clocks have measured.

A sample is taken when the sampler gets the GIL, which favours lines that release it. But each event was
timed, and no thread waits for longer than it is off the CPU.
"""

from collections.abc import Iterable, Mapping

from manydoor_profiler._sampling.stacks import Stack

#: An ORM is known to work between its queries. That knowledge counts for as much as this many samples.
_WEIGHT_OF_ORM = 5


def fit_to_clocks(
    ms: dict[Stack, float],
    among_events: Mapping[Stack, int],
    total_ms: float,
    event_ms: Mapping[str, float],
    off_cpu_ms: float,
) -> None:
    """Correct the time of the work's own stacks in place.

    Args:
        ms: The sampled time of each stack.
        among_events: How many of each stack's samples came just after an event.
        total_ms: The work's duration.
        event_ms: The time in the calls of each collector.
        off_cpu_ms: How much of the sampled time the work's thread did not run.
    """
    own = [stack for stack in ms if not stack.thread]
    sampled_ms = _sum(ms, own)
    if not sampled_ms:
        return
    _scale(ms, own, total_ms)
    # Awaited events overlap other work, and their samples have no such bias. A template is mere computing.
    awaited = {stack.event for stack in own if stack.activity == "awaiting"}
    timed = ({stack.event for stack in own} - awaited - {"templates"}) & event_ms.keys()
    in_events = [stack for stack in own if stack.event in timed]
    waiting = [stack for stack in own if stack.activity == "waiting" and stack.event not in timed]
    computing = [stack for stack in own if stack.activity == "computing" and stack.event not in timed]
    if not computing:
        return
    available_ms = _sum(ms, [*in_events, *waiting, *computing])
    for event in timed:
        stacks = [stack for stack in in_events if stack.event == event]
        surplus_ms = _sum(ms, stacks) - event_ms[event]
        if surplus_ms > 0:
            weights = _work_between(stacks, computing, ms, among_events)
            _share(ms, weights, surplus_ms)
            computing += [stack for stack in weights if stack not in computing]
        _scale(ms, stacks, event_ms[event])
    _scale(ms, waiting, min(_sum(ms, waiting), off_cpu_ms * total_ms / sampled_ms))
    _scale(ms, computing, max(0.0, available_ms - _sum(ms, [*in_events, *waiting])))


def _work_between(
    in_event: list[Stack],
    computing: list[Stack],
    ms: Mapping[Stack, float],
    among_events: Mapping[Stack, int],
) -> dict[Stack, float]:
    """Weigh the stacks that may have run in the time which was wrongly sampled inside some calls."""
    weights: dict[Stack, float] = {
        stack: among_events[stack] for stack in computing if among_events.get(stack)
    }
    event_ms = _sum(ms, in_event)
    for stack in in_event:
        if stack.in_orm:
            beside = stack._replace(activity="computing", event="")
            weights[beside] = weights.get(beside, 0) + _WEIGHT_OF_ORM * ms[stack] / event_ms
    return weights


def _share(ms: dict[Stack, float], weights: Mapping[Stack, float], shared_ms: float) -> None:
    if total := sum(weights.values()):
        for stack, weight in weights.items():
            ms[stack] = ms.get(stack, 0) + shared_ms * weight / total


def _sum(ms: Mapping[Stack, float], stacks: Iterable[Stack]) -> float:
    return sum(ms[stack] for stack in stacks)


def _scale(ms: dict[Stack, float], stacks: list[Stack], wanted_ms: float) -> None:
    if sampled_ms := _sum(ms, stacks):
        for stack in stacks:
            ms[stack] *= wanted_ms / sampled_ms
