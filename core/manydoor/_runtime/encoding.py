"""Decides where a result is encoded, by its weight."""

from collections.abc import Iterator
from typing import Any

from manydoor._catalog.capability import Capability
from manydoor._model.config import Limits
from manydoor._model.gathering import gather_on_loop
from manydoor._model.pauses import free_gradually
from manydoor._model.weight import HUGE, LARGE, NEEDS_PAUSES, has_neighbours, weight_of
from manydoor._runtime.lanes import slow_lane
from manydoor._runtime.workload import Workload, current_workload
from manydoor._schema.results import Encoded

_NEVER_HEAVY = frozenset({Encoded, int, float, bool, type(None)})


def encode_here(capability: Capability, results: list[Any]) -> Encoded:
    """Encode a result on this thread, in the slow lane's turn if it is huge. Fails as `Encoder` does.

    `results` holds the one result, and is emptied so that a huge one can be freed gradually.
    """
    if type(results[0]) in _NEVER_HEAVY or not has_neighbours.get():
        return capability.encode(results[0])
    weight = weight_of(results[0], NEEDS_PAUSES)
    if weight <= HUGE:
        return capability.encode(results[0])
    if workload := current_workload.get():
        workload.keep(None)  # So that its end undoes what the lane hides from the garbage collector.
    with slow_lane():
        if weight <= NEEDS_PAUSES:
            return capability.encode(results[0])
        encoded = capability.encode(results[0], pauses=True)
        free_gradually(results)
    return encoded


async def encode_from_loop(
    capability: Capability, results: list[Any], workload: Workload, limits: Limits
) -> Encoded:
    """As `encode_here`, for a raw result that the event loop holds. A large one is encoded in a lane."""
    if isinstance(results[0], Iterator):
        results[0] = await gather_on_loop(lambda: results[0], limits)
    weight = weight_of(results[0], HUGE)
    if weight <= LARGE:
        return capability.encode(results[0])
    return await workload.run(weight, encode_here, capability, results)
