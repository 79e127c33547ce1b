"""Links passages to each other: by the calls that were seen, and by the names that they share."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from manydoor_profiler._analysis.profiles import Profile, trail_entries
from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.passages import Line

#: A name that more lines define tells nothing of where a value came from.
_MAX_DEFINITIONS = 12


def link_calls(lines: Mapping[str, Line], profiles: Sequence[Profile]) -> None:
    """Link each line that called a function to that function's `def`. `lines` are by their places."""
    for step in trail_entries(profiles, "steps"):
        site, ending = lines.get(step.get("from", "")), lines.get(step["at"])
        if site and ending and (callee := ending.passage.head):
            site.link(callee, weights.TO_CALLEE)
            callee.link(site, weights.TO_CALLER)
            for user in callee.passage.parameter_users:
                user.link(site, weights.TO_ARGUMENT)


def link_names(lines: Mapping[str, Line]) -> None:
    """Link each use of a name and the lines that define it. The more passages do, the weaker each link is."""
    ran = [line for line in lines.values() if line.has_run]
    definitions: dict[str, list[Line]] = defaultdict(list)
    for line in ran:
        for name in line.defines:
            definitions[name].append(line)
    telling = {name: found for name, found in definitions.items() if len(found) <= _MAX_DEFINITIONS}
    for line in ran:
        for name in line.uses & telling.keys():
            passages = {definition.passage for definition in telling[name]}
            ambiguity = math.sqrt(len(passages))
            for definition in telling[name]:
                is_function = definition is definition.passage.head
                strength = weights.TO_CALLEE if is_function else weights.TO_NAMESAKE
                line.link(definition, strength / ambiguity)
                definition.link(line, weights.TO_USE / ambiguity)
