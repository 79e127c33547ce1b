"""Which lines set a run's failed tests apart from those that passed."""

import math
from collections import Counter
from collections.abc import Sequence

from manydoor_profiler._analysis.profiles import (
    Profile,
    file_and_line,
    has_whole_trail,
    is_test_file,
    places_run_by,
)


def spectrum_of(failed: Profile, run: Sequence[Profile]) -> dict[str, float]:
    """Give each place that a failed test ran its Ochiai coefficient, as a part of the highest.

    A place that every test ran sets nothing apart, and is left out.
    """
    tests = [test for test in run if test.row["kind"] == "test" and has_whole_trail(test)]
    failures = [test for test in tests if test.row["state"] == "failed"]
    if failed.row["kind"] != "test" or len(failures) in (0, len(tests)):
        return {}
    in_failures = Counter(place for test in failures for place in _places(test))
    in_all = Counter(place for test in tests for place in _places(test))
    scores = {
        place: in_failures[place] / math.sqrt(len(failures) * in_all[place])
        for place in _places(failed)
        if in_failures[place] and in_all[place] < len(tests)
    }
    highest = max(scores.values(), default=1)
    return {place: score / highest for place, score in scores.items()}


def _places(test: Profile) -> list[str]:
    return [place for place in places_run_by([test]) if not is_test_file(file_and_line(place)[0])]
