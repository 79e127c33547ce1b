"""Redacts a generator's text items, which may be the chunks of one text or its lines without their ends.

Nothing says which they are. Read as chunks, `PASSWORD=x` and `HOST=db` are one long password. Read as lines,
half of a token that was cut in two is shown. So they are read as chunks, except where their form says that
one ends a line and the next begins one.
"""

import re
from itertools import pairwise

from manydoor._redaction import REDACTED, Redactor

# No secret goes on like this, and neither does the name before one.
_INDENT = r" {2}|\t"
_BULLET = r"[-*>#$]{1,6} "
_SENTENCE = r"[A-Z][a-z']{1,12}+ [a-z]{1,12}+ "
_SURELY_BEGINS_LINE = re.compile(f"{_INDENT}|{_BULLET}|{_SENTENCE}")

# A name that was cut in two may go on like this, so these count only after an item that is complete.
_WORD = r"(?:[A-Z]{2,16}+|[A-Za-z][a-z]{1,16}+(?:[A-Z][a-z]{2,16}+){0,4}+)"
_PART = rf"(?:{_WORD}|[A-Za-z]\d)\d{{0,2}}+"
_NAME = rf"{_PART}(?:[_.-]{_PART}){{0,8}}+"
_SETTING = rf"{_NAME}(?:=[^=\s;&\"']|=[\"'][\w/]|: |[ \t]++= )|[A-Z][A-Z_]{{3,63}}+=$"
_WORD_AND_MORE = rf"(?=\w{{3}}){_WORD}(?:[_.]{_WORD}){{0,8}}+[ ,:(@\]]."
_FILE_NAME = rf"{_WORD}(?:[_-]{_WORD}){{0,8}}+\.[a-z]{{1,4}}$"
_TIME = r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d"
_IP_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}"
_PATH = r"\.{0,2}/[a-z]{2,12}+/"
_OPENING_MARKS = r"""[-\[{(<"'#]{0,2}"""
_LIKELY_BEGINS_LINE = re.compile(
    f"{_OPENING_MARKS}(?:{_SETTING}|{_WORD_AND_MORE}|{_FILE_NAME}|{_TIME}|{_IP_ADDRESS}|{_PATH})"
)

_LONE_NAME = re.compile(rf"(?=...){_NAME}(?:[_-]?\d{{1,6}})?")
_BEGINS_SETTING = re.compile(rf"(?:export )?(?:{_SETTING})")
_EMPTY_SETTING = re.compile(r"(?:export )?\w{1,64}+[=:]")
_ENDS_WITH_PORT = re.compile(r"://[\w.-]{1,253}+:\d{2,5}\Z")
_UNFINISHED = (" ", "-", "_", "=", ":", '"', "'")


def redact_text_items(items: list[str], redactor: Redactor) -> tuple[list[str], int]:
    """Return as many items, and how many secrets were replaced. Raises as `redactor` does."""
    clean, count = redactor.pieces(items)
    if count and (ends := _line_ends(items, redactor)):
        ended = [f"{item}\n" if index in ends else item for index, item in enumerate(items)]
        clean, count = redactor.pieces(ended)
        clean = [item.removesuffix("\n") if index in ends else item for index, item in enumerate(clean)]
    if any("\n" in item for item in items):
        return clean, count
    clean, more = redactor.pieces(clean, "\n")  # A private key or a table may come line by line.
    return clean, count + more


def _line_ends(items: list[str], redactor: Redactor) -> set[int]:
    """The indexes of the items that are to be read as if a line end followed."""
    neighbours = pairwise(index for index, item in enumerate(items) if item)
    # A generator that yields line ends would have put one here.
    bare = {first: second for first, second in neighbours if "\n" not in items[first] + items[second]}
    if not bare:
        return set()
    as_lines = redactor.pieces(items, "\n")[0]
    by_value = redactor.known_only.pieces(items)[0]
    ends = set()
    for first, second in bare.items():
        cuts_known_value = by_value[first].endswith(REDACTED) and by_value[second].startswith(REDACTED)
        third = items[bare[second]] if second in bare else ""
        ends_with_secret = as_lines[first].endswith(REDACTED)
        if not cuts_known_value and _ends_line(items[first], items[second], third, ends_with_secret):
            ends.add(first)
    return ends


def _ends_line(item: str, second: str, third: str, ends_with_secret: bool) -> bool:
    """Judge by the form of an item and of the two that follow it."""
    if second.startswith(("  ", "\t")) and item.endswith(":"):  # A block of code or YAML opens.
        return True
    if _EMPTY_SETTING.fullmatch(item):
        return bool(_BEGINS_SETTING.match(second))
    if _SURELY_BEGINS_LINE.match(second) and not item.endswith(_UNFINISHED):
        return True
    is_complete = (ends_with_secret and not item.endswith(("-", "_"))) or _ENDS_WITH_PORT.search(item)
    if not is_complete:
        return False
    names_follow = _LONE_NAME.fullmatch(second) and _LONE_NAME.fullmatch(third)
    return bool(names_follow or _LIKELY_BEGINS_LINE.match(second))
