"""Tells which names in a text full of them are worth a look by `nearby`. In a log, few are.

`nearby` takes a word of one letter case only right after its name, as an argument, after a flag for the user,
or before a comment. All else that it takes has both cases. Such words, arguments, flags and comments are the
landmarks. A name that is far from all of them, and that nothing follows directly, has no secret nearby.
"""

from functools import lru_cache

from manydoor._redaction.bystanders import has_other_label
from manydoor._redaction.candidates import SHORTEST_VALUE
from manydoor._redaction.names import LETTERS
from manydoor._redaction.nearby import DIRECTLY, MAY_ANNOUNCE, NAMED_AFTERWARDS
from manydoor._redaction.spans import Span, compiled, line_end, line_start
from manydoor._redaction.values import WINDOW, is_plainly_random, looks_generated

_REACH = 240  # from any part of a name, as far as `nearby` reads
_NEAR = b"\1"  # the flag of a position that is near a landmark

# Each character stands for its kind, so that the words of a text have few shapes, and each is judged once.
_KINDS_OF_CHARACTERS = {
    "a": LETTERS,
    "A": LETTERS.upper(),
    "0": "0123456789",
    "!": "!@#+",
    "_": "_.-",
    " ": " \t\r\n\"'`,()[]{}<>|\\=",
}
_KINDS = bytes.maketrans(
    "".join(_KINDS_OF_CHARACTERS.values()).encode(),
    "".join(kind * len(characters) for kind, characters in _KINDS_OF_CHARACTERS.items()).encode(),
)
_NOT_ONLY_WORDS = rb"[aA]_?[0!]|0[aA]|[aA]{12}"  # as in `candidates`
_SYMBOL = r"[!#$%&*@]"
_PART_OF_A_WORD = r"[\w-]{10,}"
_ARGUMENT = r"""\((?=[^\n"'`]{0,120}+["'`])"""
_FLAG_FOR_USER = r"""-(?:[uU]|-user(?:name)?)[ ="']"""

_IN_A_WORD = r"""[^\s"'`,()\[\]{}<>|\\=]"""
_SHORT_WORD_OR_NUMBER = rf"(?:[A-Za-z_.:/-]{{1,11}}+|[\d.:/+-]++) (?!{_IN_A_WORD})"
_FOLLOWS_DIRECTLY = rf"""(?x) [\w.-]*+ (?:[ ](?i:id|key|content)\b)?
    (?: {MAY_ANNOUNCE} | (?:{DIRECTLY}) (?={_IN_A_WORD}{{{SHORTEST_VALUE}}}) (?!{_SHORT_WORD_OR_NUMBER}) )"""


class Landmarks:
    """The places from `first` to `last` that are near a landmark. A `known` secret is no landmark."""

    def __init__(self, text: str, first: int, last: int, known: set[Span]) -> None:
        self._text, self._known = text, known
        self._start, end = max(0, first - 2 * _REACH), last + 2 * _REACH
        self._is_near = bytearray(end - self._start)
        self._match_follower = compiled(_FOLLOWS_DIRECTLY).match
        stretch = text[self._start : end]
        self._mark_words(stretch)
        for pattern in (_ARGUMENT, _FLAG_FOR_USER):
            for match in compiled(pattern).finditer(text, self._start, end):
                self._mark(line_start(text, match.start(), _REACH), match.end())
        if "# " in stretch or "// " in stretch or ':@"' in stretch:
            for match in compiled(NAMED_AFTERWARDS).finditer(text, self._start, end):
                self._mark(match.start(), match.end() + _REACH)

    def may_have_secret(self, position: int) -> bool:
        """Whether the name at `position` is near a landmark, or a credential may follow it directly."""
        is_near = self._is_near[position - self._start]
        return bool(is_near or self._match_follower(self._text, position, position + 2 * _REACH))

    def _mark_words(self, stretch: str) -> None:
        # One byte for each character, of which `?` stands only for those outside ASCII.
        encoded = stretch.replace("?", ":").encode("ascii", "replace")
        kinds = b" " + encoded.translate(_KINDS) + b" "
        shapes = kinds.split(b" ")
        telling = set(filter(_may_have_both_cases, set(shapes)))
        end = 0
        for shape in filter(telling.__contains__, shapes):
            start = kinds.index(b" " + shape + b" ", end)
            end = start + len(shape)
            self._mark_word(self._start + start, self._start + end, shape)

    def _mark_word(self, start: int, end: int, shape: bytes) -> None:
        text = self._text
        if (start, end) in self._known and not text.startswith("=", end):  # base64's padding may follow
            return
        word = text[start:end]
        is_only_letters = b"0" not in shape and b"!" not in shape and len(word) <= WINDOW
        if is_only_letters and not _has_generated_part(word):
            return
        if compiled(_SYMBOL).search(word) and text[start - 1] != "=":
            self._mark(start, line_end(text, end, _REACH))  # It may come before its name.
        if has_other_label(text, start, end):
            return
        if is_only_letters or is_plainly_random(word[:WINDOW]):
            self._mark(line_start(text, start, _REACH), end)
        else:
            self._mark(start - _REACH, end)  # A strong password counts on a later line too.

    def _mark(self, start: int, end: int) -> None:
        first, last = max(0, start - self._start), min(len(self._is_near), end - self._start)
        self._is_near[first:last] = _NEAR * (last - first)


@lru_cache(1024)  # Most such words are the names of classes and keys, which a log repeats.
def _has_generated_part(word: str) -> bool:
    return any(map(looks_generated, compiled(_PART_OF_A_WORD).findall(word)))


def _may_have_both_cases(shape: bytes) -> bool:
    """Whether a word of this shape may be a candidate with both cases. `?` may be a letter of either."""
    if len(shape) < SHORTEST_VALUE:
        return False
    has_both_cases = shape.lower() != shape != shape.upper() or b"?" in shape
    return has_both_cases and bool(compiled(_NOT_ONLY_WORDS).search(shape))
