"""Skips the words after a name that plainly are no credential, which in a log is nearly all of them.

`nearby` would reject each of them too, but one at a time.
"""

from manydoor._redaction.spans import compiled

NEUTRAL_LABELS = ("value", "default", "body", "text", "content", "data", "with", "string", "input", "new")
"""A value with such a label may belong to a name before it. With any other, it belongs to its label."""
OWNING_WORDS = ("for", "by", "in", "from", "on", "at", "account", "client", "commit", "request", "extends")
"""What follows one of these is a user, a place or an id."""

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
# A word right after another field's name. It may run on into the next name, as in a query.
_LABELLED_WORD = rf"""(?x)
    (?: (?<=[A-Za-z]=) (?<!(?i:{_NEUTRAL_ENDINGS})=)
      | (?<=[A-Za-z]=["']) (?<!(?i:{_NEUTRAL_ENDINGS})..)
      | (?<=[A-Za-z]["']:["']) (?<!(?i:{_NEUTRAL_ENDINGS})...)
      | (?<=[A-Za-z]["'](?::[ ]|=>)["']) (?<!(?i:{_NEUTRAL_ENDINGS})....) )
    [!-%(-:<-~]++ (?:[;&][a-z_]*+)?"""


def has_other_label(text: str, start: int, end: int) -> bool:
    """Whether a word is the value of a field, and so no secret of any name but the field's."""
    return bool(compiled(_LABELLED_WORD).fullmatch(text, start, end))


def skip_bystanders(text: str, start: int, limit: int) -> int:
    """Where the first word begins that may be a credential. It may be one that `limit` cuts."""
    skipped = compiled(_BYSTANDERS).match(text, start, limit)
    return skipped.end() if skipped else start
