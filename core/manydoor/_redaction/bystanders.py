"""Skips the words after a name that plainly are no credential, which in a log is nearly all of them.

`nearby` would reject each of them too, but one at a time.
"""

from manydoor._redaction.spans import compiled

NEUTRAL_LABELS = ("value", "default", "body", "text", "content", "data", "with", "string", "input", "new")
"""A value with such a label may belong to a name before it. With any other, it belongs to its label."""
OWNING_WORDS = ("for", "by", "in", "from", "on", "at", "account", "client", "commit", "request", "extends")
"""What follows one of these is a user, a place or an id."""

_BETWEEN_WORDS = r"""[\s"'`,()\[\]{}<>|]"""
_GAP = rf"(?: {_BETWEEN_WORDS}++ | ;(?=\s) | &(?=\w{{1,32}}+=) )"
_VALUE = r"[\w.:/@+%*-]*+"
_NEUTRAL_ENDINGS = "|".join(label[-3:] for label in NEUTRAL_LABELS)
_LABEL = rf"[A-Za-z_]{{1,32}}+ (?<=[A-Za-z]) (?<!(?i:{_NEUTRAL_ENDINGS}))"
_BYSTANDER = rf"""(?:
    (?<=[ ]) (?:{"|".join(OWNING_WORDS)}|user)[ ] (?:user[ ])? {_VALUE}
  | [A-Za-z_.:/-]{{1,14}}+ (?![=\d]|["']:)                          # a short word
  | [\d.:/+-]++                                                   # a number, a time or an address
  | {_LABEL} =["']? {_VALUE}                                      # another field
  | (?:(?<=[,{{]["'])|(?<=,[ ]["'])) {_LABEL} ["']:[ ]?["']? {_VALUE}  # another entry
  | [\w.:-]{{1,6}}+                                                # too short for a credential
  | (?:[A-Za-z]{{0,9}}+[_.:/-])++ [A-Za-z]{{0,9}}+                    # short words that are joined
)"""
_BYSTANDERS = rf"(?x) (?:=(?=[\w ]))? {_GAP}?+ (?: {_BYSTANDER} {_GAP} )*+"


def skip_bystanders(text: str, start: int, limit: int) -> int:
    """Where the first word begins that may be a credential. It may be one that `limit` cuts."""
    skipped = compiled(_BYSTANDERS).match(text, start, limit)
    return skipped.end() if skipped else start
