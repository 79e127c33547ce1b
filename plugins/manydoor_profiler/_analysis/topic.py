"""What a person is asking about, going by the symptom that they gave, the command and the error."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Run

#: A path, a header or a cookie says where a request goes and who sends it, and not what is wrong.
_NOT_THE_TOPIC = r"""https?://[^\s?'"]*|(?:-H|--header) ['"]?[\w-]+: ?\w*|session\w*=\S+|\S+\.py\b"""
_SEARCH = r"\|\s*(?:e?grep|rg|jq)\s([^|;&]*)"
_COMPUTED_COLUMN = r'\) AS "?(\w+)'
_SLOWNESS = (
    r"(?i)slow|\blag|sluggish|forever|\bhang|\bstall|freez|time[ds]? ?out|queries|n\+1|\bcpu\b|\bwait"
    r"|\b(?:takes?|took|needs?|taking)\b[^.]{0,40}\b(?:long|ages|second|minutes?)\b"
    r"|\bseconds\b|\b\d{1,3}(?:\.\d+)? ?m?s\b"
)


def is_about_value(run: Run) -> bool:
    """Whether the question is about a result, and not about the time that it took."""
    if run.symptom:
        return not re.search(_SLOWNESS, run.symptom)
    return bool(re.search(_SEARCH, run.command))


def words_searched_for(run: Run) -> str:
    """Return what a command looks for in its output, as `curl ... | grep total` does."""
    return " ".join(re.findall(_SEARCH, run.command))


def words_of_command(run: Run) -> str:
    """Return the part of a command that may name a field, such as the data that it sends."""
    return re.sub(_NOT_THE_TOPIC, " ", run.command)


def words_of_verdict(points: Sequence[Point]) -> str:
    """Return why work went wrong, and the library functions and computed columns that were slow."""
    reasons = [point.headline for point in points if point.is_grave]
    libraries = [name for point in points for name in re.findall(r"inside (\S+)", point.headline)]
    statements = [line for point in points if point.is_cause for line in point.proof if isinstance(line, str)]
    computed = [name for statement in statements for name in re.findall(_COMPUTED_COLUMN, statement)]
    return " ".join([*reasons, *libraries, *computed])
