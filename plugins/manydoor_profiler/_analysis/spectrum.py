"""Which lines set a run's failed tests apart from those that passed."""

import math
from collections import Counter
from collections.abc import Sequence

from manydoor_profiler._analysis.profiles import Profile, has_whole_trail, is_test_file

#: By file and line, a number up to 1 for a line that every failed test ran and no other.
Spectrum = dict[str, dict[int, float]]


def spectrum_of(failed: Profile, run: Sequence[Profile]) -> Spectrum:
    """Give each line that a failed test ran its Ochiai coefficient, as a part of the highest."""
    tests = [test for test in run if test.row["kind"] == "test" and has_whole_trail(test)]
    failures = [test for test in tests if test.row["state"] == "failed"]
    if failed.row["kind"] != "test" or not failures or len(tests) < 2:
        return {}
    in_failures = Counter(line for test in failures for line in _lines(test))
    in_all = Counter(line for test in tests for line in _lines(test))
    scores = {
        line: in_failures[line] / math.sqrt(len(failures) * in_all[line])
        for line in _lines(failed)
        if in_failures[line] and not is_test_file(line[0])
    }
    highest = max(scores.values(), default=1)
    spectrum: Spectrum = {}
    for (file, number), score in scores.items():
        spectrum.setdefault(file, {})[number] = score / highest
    return spectrum


def _lines(profile: Profile) -> list[tuple[str, int]]:
    files = profile.parts.get("trail", {}).get("lines", {})
    return [(file, number) for file, numbers in files.items() for number in numbers]
