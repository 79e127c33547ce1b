"""How suspect each line is, by its distance from the lines that are clues."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.passages import Line

_FAINTEST = 0.1
_MAX_OPERATIONS = 2


def spread(clues: Iterable[tuple[float, list[Line]]]) -> dict[Line, float]:
    """Return the suspicion of each line. A clue adds its weight to all that its lines depend on."""
    totals: dict[Line, float] = defaultdict(float)
    for weight, lines in clues:
        for line, strength in _reach(lines).items():
            totals[line] += weight * strength**2
    return {line: total * _prior(line) for line, total in totals.items()}


def _prior(line: Line) -> float:
    """Return how likely a line is to hold a mistake, whatever the symptom."""
    passage = line.passage
    prior = passage.prior * (1 + weights.PER_OPERATION * min(line.operations, _MAX_OPERATIONS))
    if not line.has_run:
        prior *= weights.NOT_RUN
    # Every link to a function or a class leads to its first line, which itself does little.
    is_name = line is passage.head and passage.kind != "statement"
    return prior * weights.HEAD if is_name else prior


def _reach(starts: list[Line]) -> dict[Line, float]:
    """Return the strength of the strongest chain of links from any of some lines to each other line."""
    strengths: dict[Line, float] = {}
    arrivals = count()  # Lines have no order by which to break a tie.
    queue = [(-1.0, next(arrivals), line) for line in starts]
    while queue:
        negated, _, line = heapq.heappop(queue)
        if line in strengths:
            continue
        strengths[line] = -negated
        for other, link in line.links.items():
            onward = strengths[line] * link
            if other not in strengths and onward >= _FAINTEST:
                heapq.heappush(queue, (-onward, next(arrivals), other))
    return strengths
