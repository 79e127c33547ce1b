"""Reads many short strings as one text, which for the lines of a log is several times quicker.

Each string must lose all that it would lose alone. So only strings of one line take part, and a gap keeps
them out of each other's reach. A rule that reads further can only spare a value, and then leaves a doubt.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from manydoor._redaction.findings import Findings
from manydoor._redaction.spans import Span, to_replace, with_markers
from manydoor._redaction.work import begin_text, spend_earnings_of

_LONGEST_LINE = 1000
_STRINGS_IN_A_BATCH = 256
_OPEN_ENDS = tuple("=:,;([{ +|>-")
_GAP = "\n" + "\0" * 140 + "\n"  # a little more than `nearby` reads after a name


def _is_plain_line(text: str) -> bool:
    """Whether a string reads the same in a batch as it does alone."""
    if len(text) > _LONGEST_LINE or not text.isprintable() or "\\" in text:
        return False
    may_be_a_name = " " not in text and text.replace("-", "_").isidentifier()
    may_repeat_secrets = "Traceback" in text or text.startswith("E  ")
    # The rules tell the end of a text from the end of a line only after these.
    may_go_on = text.endswith(_OPEN_ENDS) or (text.endswith("}") and ";" in text)
    return not (may_be_a_name or may_repeat_secrets or may_go_on)


def settled_in_batches(strings: list[str], find: Callable[[str], Findings]) -> dict[str, tuple[str, int]]:
    """The strings that one pass settles, each with its clean form and the number of its secrets.

    Raises:
        TooCostly: The work limit is spent.
    """
    lines = list(filter(_is_plain_line, strings))
    settled: dict[str, tuple[str, int]] = {}
    for first in range(0, len(lines), _STRINGS_IN_A_BATCH):
        batch = lines[first : first + _STRINGS_IN_A_BATCH]
        begin_text()
        findings = find(_GAP.join(batch))
        spend_earnings_of(len(_GAP) * (len(batch) - 1))
        results = dict(_settled(batch, findings))
        settled |= results
        if len(results) * 2 < len(set(batch)):
            break  # Most must be read alone, and reading them twice would use up the work limit.
    return settled


def _settled(batch: list[str], findings: Findings) -> Iterator[tuple[str, tuple[str, int]]]:
    starts = [0, *accumulate(len(line) + len(_GAP) for line in batch)]

    def lines_of(span: Span) -> range:
        return range(bisect_right(starts, span[0]) - 1, bisect_right(starts, span[1]))

    doubtful = {index for span in findings.doubts for index in lines_of(span)}
    secrets: dict[int, list[Span]] = {}
    for start, end in findings.secrets:
        index = bisect_right(starts, start) - 1
        if end > starts[index] + len(batch[index]):
            doubtful.update(lines_of((start, end)))
        secrets.setdefault(index, []).append((start - starts[index], end - starts[index]))
    # These matter only once a marker stands in their line.
    doubtful.update(index for span in findings.close_doubts for index in lines_of(span) if index in secrets)
    for index, line in enumerate(batch):
        if index not in doubtful:
            spans = to_replace(line, secrets[index]) if index in secrets else []
            yield line, (with_markers(line, spans), len(spans))
