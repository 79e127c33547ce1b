"""Skips the words after a name that plainly are no credential, which in a log is nearly all of them.

`nearby` would reject each of them too, but one at a time.
"""

from manydoor._redaction.candidates import WORD, candidate_in
from manydoor._redaction.spans import compiled, line_start

NEUTRAL_LABELS = ("value", "default", "body", "text", "content", "data", "with", "string", "input", "new")
"""A value with such a label may belong to a name before it. With any other, it belongs to its label."""
OWNING_WORDS = ("for", "by", "in", "from", "on", "at", "account", "client", "commit", "request", "extends")
"""What follows one of these is a user, a place or an id."""

# A little more than `nearby` reads on either side of a name.
_REACH_BEFORE = 140
_REACH_AFTER = 200
_LONG_LINE = 400
_STRETCH = 8192
_DIGITS_AS_SEVENS = str.maketrans("0123456789", "7" * 10)

_BETWEEN_WORDS = r"""[\s"'`,()\[\]{}<>|]"""
_GAP = rf"(?: {_BETWEEN_WORDS}++ | ;(?=\s) | &(?=\w{{1,32}}+=) )++"
_VALUE = r"[\w.:/@+%*-]*+"
_NEUTRAL_ENDINGS = "|".join(label[-3:] for label in NEUTRAL_LABELS)
_LABEL = rf"[A-Za-z_]{{1,32}}+ (?<=[A-Za-z]) (?<!(?i:{_NEUTRAL_ENDINGS}))"
_BYSTANDER = rf"""(?:
    (?<=[ ]) (?:{"|".join(OWNING_WORDS)}|user)[ ] (?:user[ ])? {_VALUE}
  | (?<=,[ ]) {_LABEL} :[ ] {_VALUE}                                # another item
  | [A-Za-z_.:/-]{{1,14}}+ (?![=\d]|["']:)                          # a short word
  | (?:\d{{4}}-\d\d-\d\dT[\d:.+-]++Z? | [\d.:/+-]++)                 # a time, a number or an address
  | {_LABEL} =["']? {_VALUE}                                      # another field
  | (?:(?<=[,{{]["'])|(?<=,[ ]["'])) {_LABEL} ["']:[ ]?["']? {_VALUE}  # another entry
  | (?<=[(\[]) [\w.:-]++                                           # a thread's or a logger's name
  | [\w.:-]{{1,6}}+                                                # too short for a credential
  | (?:[A-Za-z]{{0,9}}+[_.:/-])++ [A-Za-z]{{0,9}}+                    # short words that are joined
)"""
_BYSTANDERS = rf"(?x) (?:=(?=[\w {{]))? (?:{_GAP})?+ (?: {_BYSTANDER} {_GAP} )*+"


def skip_bystanders(text: str, start: int, limit: int) -> int:
    """Where the first word begins that may be a credential. It may be one that `limit` cuts."""
    skipped = compiled(_BYSTANDERS).match(text, start, limit)
    return skipped.end() if skipped else start


class Bystanders:
    """Tells where only bystanders surround a name. Each stretch of the text is read once for many names."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._last = -1
        self._next_reading = 0

    def surround(self, position: int) -> bool:
        """Whether no word near a name may be a credential, unless the name is its label. Ask in order."""
        if position > self._last and position >= self._next_reading:
            start = line_start(self._text, max(0, position - _REACH_BEFORE), _LONG_LINE)
            end = self._first_candidate(start, position + _STRETCH)
            self._last = end - _REACH_AFTER
            was_stopped_by_a_word = end < position + _STRETCH - _REACH_AFTER
            # No name is surrounded until that word's line is out of reach.
            self._next_reading = self._end_of_line(end) + _REACH_BEFORE if was_stopped_by_a_word else 0
        return position <= self._last

    def _first_candidate(self, start: int, limit: int) -> int:
        """As `skip_bystanders`, but each word that stops it gets a closer look."""
        next_word = compiled(WORD).search
        while word := next_word(self._text, skip_bystanders(self._text, start, limit), limit):
            # With all digits alike, a word has mostly been judged before. No digit looks more like a secret.
            if candidate_in(word[0].translate(_DIGITS_AS_SEVENS)):
                return word.start()
            start = word.end()
        return limit

    def _end_of_line(self, position: int) -> int:
        return self._text.find("\n", position, position + _LONG_LINE) + 1 or position + _LONG_LINE
