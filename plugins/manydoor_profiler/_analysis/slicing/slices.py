"""The code that an outcome depends on, from a recording and the words of the symptom to a listing."""

from collections.abc import Sequence

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Profile, Run, has_whole_trail, lines_run_by, trail_entries
from manydoor_profiler._analysis.slicing import linking, listing, weights
from manydoor_profiler._analysis.slicing.clues import clues_in
from manydoor_profiler._analysis.slicing.gathering import Code
from manydoor_profiler._analysis.slicing.matching import matches
from manydoor_profiler._analysis.slicing.passages import Line
from manydoor_profiler._analysis.slicing.suspicion import spread
from manydoor_profiler._analysis.topic import words_of_command, words_of_verdict, words_searched_for
from manydoor_profiler._analysis.wording import byte_size, one_line

_HEADLINE = "The code behind it, likeliest cause first (in a function, - marks a line that did not run):"
_HEADLINE_OF_GUESS = "The code that may be behind it, likeliest cause first (what ran was not all followed):"
_MORE = "For more of it, add --symptom 'WHAT IS WRONG'."
_NO_MORE = "Less likely lines are left out."
_VALUES = "For values: manydoor run --watch FILE:LINE -- COMMAND"


def code_behind(
    profiles: Sequence[Profile], points: Sequence[Point], run: Run, functions: Functions, room: int
) -> list[str]:
    """Quote the code that most likely made the outcome of some of a run's profiles, in about `room` bytes.

    Args:
        profiles: The work, with the profile that the reply is about first.
        points: What the verdict says about it.
        run: All that was recorded, and what was asked.
        functions: The project's source.
        room: The size to fill.
    """
    try:
        suspicions = _suspect_lines(profiles, points, run, functions)
    except RecursionError:
        return ["The code behind it is left out, since some of it is nested too deeply to follow."]
    ending = _unread(profiles, functions)
    if not suspicions:
        return ending
    headline = _HEADLINE if all(map(has_whole_trail, profiles)) else _HEADLINE_OF_GUESS
    chosen = listing.choose(suspicions, room - byte_size(headline, *ending, _MORE, _VALUES))
    hint = _VALUES
    if any(line not in chosen.get(line.passage, ()) for line in suspicions):
        left_out = _NO_MORE if run.symptom else _MORE
        hint = f"{left_out} {hint}"
    return [headline, *listing.written(chosen), *ending, hint]


def _suspect_lines(
    profiles: Sequence[Profile], points: Sequence[Point], run: Run, functions: Functions
) -> dict[Line, float]:
    """Return the suspicion of each line that had a part in the work: how likely it is to be the cause."""
    clues = clues_in(profiles, points, run.profiles, functions)
    code = Code(profiles, (place for clue in clues for place in clue.places), functions)
    linking.link_calls(code.lines, profiles)
    linking.link_names(code.lines)
    texts = [
        (weights.WORD_OF_SYMPTOM, run.symptom),
        (weights.WORD_OF_VERDICT, words_of_verdict(points)),
        (weights.WORD_SEARCHED_FOR, words_searched_for(run)),
        (weights.WORD_OF_COMMAND, words_of_command(run)),
    ]
    starts = matches(code.passages, texts)
    for clue in clues:
        starts.append((clue.weight, [code.lines[place] for place in clue.places if place in code.lines]))
        for place in clue.remarks.keys() & code.lines.keys():
            code.lines[place].remark = clue.remarks[place]
    in_functions = [line for line in code.lines.values() if line.passage.kind == "function"]
    return spread([*starts, (weights.HAVING_RUN, in_functions)])


def _unread(profiles: Sequence[Profile], functions: Functions) -> list[str]:
    """Name the files that had a part in the work and cannot be quoted."""
    modules = lines_run_by(profiles)
    others = [*trail_entries(profiles, "templates"), *functions.modules.settings_files]
    unread = [file for file in modules if not functions.modules.tree(file).body]
    unread += [file for file in (*modules, *others) if not functions.source(file)]
    names = one_line(", ".join(dict.fromkeys(unread)))
    return [f"Left out, as changed since or not readable: {names}."] if unread else []
