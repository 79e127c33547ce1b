"""Reads the plain fields that fill logs: `name=value`, `name: value` and `"name": "value"`.

One pattern settles most of them, many times faster than `assignments`, which takes all the rest.
"""

from functools import lru_cache
from re import Match

from manydoor._redaction.mentions import Mention
from manydoor._redaction.names import is_password
from manydoor._redaction.spans import compiled
from manydoor._redaction.values import (
    ALWAYS,
    IF_GENERATED,
    IF_UNGUESSABLE,
    SCHEMES,
    is_plainly_random,
    is_secret,
    looks_generated,
)
from manydoor._redaction.work import spend

SECRET, HIDDEN, INNOCENT, UNSETTLED = "secret", "hidden", "innocent", "unsettled"

_STEPS_FOR_A_CLOSER_LOOK = 20
_VALUE = rf"""(?:
    (?P<uuid> [\da-f]{{8}}-[\da-f]{{4}}-[\da-f]{{4}}-[\da-f]{{4}}-[\da-f]{{12}} )
  | (?P<long> [A-Za-z\d][\w-]{{15,199}}+ )
  | (?P<marker> \[redacted\] )
  | (?: (?i:{SCHEMES})[ ] (?=[a-z]{{1,9}}+[ ]) )? (?!(?i:{SCHEMES})(?:[ ]|$))
    (?P<word> [A-Za-z]{{1,9}}+ | \d{{1,15}}+ )
)"""
_NO_TYPE = r"(?![^=\n]{0,44}+(?<=[ ])=)"  # as in `token: str = "x"`
_IN_A_LINE = rf"""(?ax) (?: = | (?P<colon>:[ ]{_NO_TYPE}) ) {_VALUE} (?=[ \r\n]|\Z)"""
_IN_A_QUERY = rf"""(?ax) = {_VALUE} (?=[& \r\n"]|\Z)"""
_IN_A_MAPPING = rf"""(?ax) (?P<quote>["']) :[ ]? (?P=quote) {_VALUE} (?=(?P=quote)[,}}])"""
# Each form, by the character before its name.
_FORMS = {
    **dict.fromkeys(("", " ", "\t", "\n"), _IN_A_LINE),
    **dict.fromkeys("?&", _IN_A_QUERY),
    **dict.fromkeys("\"'", _IN_A_MAPPING),
}
# A badge's token is made to be shown, and a branch of a conditional expression is no key.
_LEADS_TO_NO_FIELD = ("badge.svg?", '? "', "? '")
# These have parts or words for a value, or a meaning that depends on their neighbours.
_NAMES_WITH_OWN_RULES = ("cookie", "cookies", "authorization", "mnemonic", "phrase")
_SHORT_PASSWORDS = ("pw", "pwd", "pass")


def plain_field(text: str, mention: Mention) -> Match[str] | None:
    """The plain field that a name begins, if it does. The match's last group is the value."""
    lead, name, end = mention
    form = _FORMS.get(lead[-1:])
    if not form or lead.endswith(_LEADS_TO_NO_FIELD) or _has_own_rules(name):
        return None
    field: Match[str] | None = compiled(form).match(text, end)
    if field and form is _IN_A_LINE and field["colon"] and is_password(name):
        return None  # It may be the first word of a passphrase.
    return field


def verdict(field: Match[str], certainty: int) -> str:
    """Whether a plain field's value is SECRET, HIDDEN already or INNOCENT. Otherwise it is UNSETTLED."""
    kind = field.lastgroup
    if kind == "long":
        return SECRET if certainty >= IF_GENERATED and _is_generated(field[kind]) else UNSETTLED
    if kind == "uuid":
        return SECRET if certainty >= IF_UNGUESSABLE else INNOCENT
    if kind == "marker":
        return HIDDEN
    return UNSETTLED if certainty == ALWAYS else INNOCENT


def _is_generated(value: str) -> bool:
    if is_plainly_random(value):
        return True
    spend(_STEPS_FOR_A_CLOSER_LOOK)
    # The rest may be a number, a variable or an elided example.
    is_number = value.isdigit() or value.startswith(("0x", "0X"))
    return value.isalnum() and not is_number and looks_generated(value) and is_secret(value, IF_GENERATED)


@lru_cache(1024)
def _has_own_rules(name: str) -> bool:
    lower = name.lower()
    # One with a dot may be a file's, in the output of grep.
    return lower.endswith(_NAMES_WITH_OWN_RULES) or lower in _SHORT_PASSWORDS or "." in name
