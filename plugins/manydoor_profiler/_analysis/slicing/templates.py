"""Fills a passage with the lines of a Django or Jinja template, and links them to each other."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.passages import Line, Passage

_CODE = r"\{[{%](.*?)(?:[%}]\}|$)"
#: A longer line is data, such as a picture or a minified script.
_MAX_CHARACTERS = 2000
_OPENS = r"\{%[-+]?\s*(?:if|for|with|macro|\w*cache)\b"
_BRANCHES = r"\{%[-+]?\s*(?:elif|else|empty)\b"
_CLOSES = r"\{%[-+]?\s*end(?:if|for|with|macro|\w*cache)\b"
_SETS = r"\b(?:for|set|as) (\w+)|(\w+)=(?!=)"
_COMPUTES = r"\b(?:if|elif|for|and|or|not|\w*cache)\b|\||[=!<>]=| [-+*/<>] "
_HTML_TAG = r"<[^<>{}]*>"
_TELLING_ATTRIBUTE = r"\s(?:href|action|method|name|value)="
_KEYWORDS = {"if", "elif", "else", "endif", "for", "endfor", "in", "and", "or", "not", "block", "endblock"}


def fill(passage: Passage, source: Sequence[str]) -> None:
    """Add the lines that hold code, text, a link or a field of a form, and not just layout."""
    open_blocks: list[list[Line]] = []
    setters: dict[str, Line] = {}
    previous = None
    for number, text in enumerate(source, 1):
        is_telling = re.sub(_HTML_TAG, "", text).strip() or re.search(_TELLING_ATTRIBUTE, text)
        if len(text) > _MAX_CHARACTERS or not is_telling:
            continue
        line = passage.add(number, text)
        _note_names(line, setters)
        if previous:
            previous.link(line, weights.TO_NEIGHBOUR if previous.uses else weights.FROM_LABEL)
            line.link(previous, weights.TO_NEIGHBOUR)
        for condition in open_blocks[-1] if open_blocks else ():
            line.link(condition, weights.TO_CONDITION)
            condition.link(line, weights.TO_BRANCH)
            line.context.append(condition)
        _follow_blocks(line, open_blocks)
        previous = line


def _note_names(line: Line, setters: dict[str, Line]) -> None:
    code = " ".join(re.findall(_CODE, line.text))
    assigned = {name for groups in re.findall(_SETS, code) for name in groups if name}
    line.uses = set(re.findall(r"[A-Za-z_]\w*", code)) - _KEYWORDS
    line.operations = len(re.findall(_COMPUTES, code))
    for name in line.uses & setters.keys():
        line.link(setters[name], weights.TO_ASSIGNMENT)
    line.defines = assigned
    setters.update(dict.fromkeys(assigned, line))


def _follow_blocks(line: Line, open_blocks: list[list[Line]]) -> None:
    """Keep, for each block that is open after a line, the line that opened it and its latest branch."""
    depth_change = len(re.findall(_OPENS, line.text)) - len(re.findall(_CLOSES, line.text))
    if depth_change > 0:
        open_blocks += [[line] for _ in range(depth_change)]
    elif depth_change < 0:
        del open_blocks[depth_change:]
    elif open_blocks and re.search(_BRANCHES, line.text) and not re.search(_OPENS, line.text):
        open_blocks[-1] = [open_blocks[-1][0], line]
