"""How much each line bears on a symptom, by its distance from the lines that are clues to it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.passages import Line

_FAINTEST = 0.1
_MAX_OPERATIONS = 2


def suspicions(clues: Iterable[tuple[float, list[Line]]]) -> dict[Line, float]:
    """Weigh each line. Each clue, a weight with some lines, adds to all that those depend on."""
    bearings: dict[Line, float] = defaultdict(float)
    for weight, lines in clues:
        for line, strength in _reach(lines).items():
            bearings[line] += weight * strength**2
    return {line: bearing * _prior(line) for line, bearing in bearings.items()}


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
