"""Reads the plain fields that fill logs: `name=value`, `name="value"`, `name: value` and `"name": "value"`.

One pattern settles most of them, many times faster than `assignments`, which takes all the rest.
"""

import re
from functools import lru_cache

from manydoor._redaction.mentions import KINDS_OF_TOKEN, NAME_CHARACTERS, REACH
from manydoor._redaction.names import is_password
from manydoor._redaction.values import (
    ALWAYS,
    IF_GENERATED,
    IF_UNGUESSABLE,
    SCHEMES,
    has_odd_digit,
    is_plainly_random,
    is_secret,
    is_state,
    looks_generated,
)
from manydoor._redaction.work import spend

SECRET, HIDDEN, INNOCENT, UNSETTLED = "secret", "hidden", "innocent", "unsettled"

_STEPS_FOR_A_CLOSER_LOOK = 20
_NO_TYPE = r"(?![^=\n]{0,44}+(?<=[ ])=)"  # as in `token: str = "x"`
_AFTER_KIND_OF_TOKEN = "|".join(f"(?<={kind}[ ])" for kind in KINDS_OF_TOKEN)
# Each form has its own character before the name, and says what must follow the value.
_NAME_AND_SIGN = rf"""
    (?: (?<![^ \t\n]) (?P<in_line>)
      | (?<=[?&]) (?<!badge\.svg\?) (?P<in_query>)  # A badge's token is made to be shown.
      | (?<=(?P<key_quote>["'])) (?<!\?[ ].) )       # A branch of a conditional expression is no key.
    # Not the second word of a name, as in "api key" and "page token".
    (?! (?<=[A-Za-z][ ]) (?i:key|phrase)[=:] | (?i:{_AFTER_KIND_OF_TOKEN}) (?i:token)[=:] )
    (?P<name> [\w-]{{1,96}}+ )
    (?(in_line) (?: =(?P<quote>")? | (?P<colon>:[ ]{_NO_TYPE}) )
              | (?(in_query) = | (?P=key_quote) :[ ]? (?P=key_quote) ) )
"""
_VALUE = rf"""
    (?: (?P<scheme>Bearer[ ]) (?=[\w\[-]{{10}}) )?
    (?: (?P<uuid> [\da-f]{{8}}-[\da-f]{{4}}-[\da-f]{{4}}-[\da-f]{{4}}-[\da-f]{{12}} )
      | (?P<hex> (?:\d{{0,20}}+[a-f]{{1,9}}+){{4}} [\da-f]{{0,128}}+ (?<=[\da-f]{{16}}) )
      | (?P<long> [A-Za-z\d][\w-]{{15,199}}+ )
      | (?P<marker> \[redacted\] )
      | (?P<mask> \*{{3,32}}+ )
      | (?: (?i:{SCHEMES})[ ] (?=[a-z]{{1,9}}+[ ]) )? (?!(?i:{SCHEMES})(?:[ ]|$))
        (?P<word> [A-Za-z]{{1,9}}+ | \d{{1,15}}+ )
      | (?<=["']) (?P<chosen> [A-Za-z\d][\w!@\#$]{{6,14}}+ )
    )
"""
_END = r"""
    (?= (?(in_line) (?(quote)") (?:[ \r\n]|\Z|,[ ]\w{1,32}+[=:])
                  | (?(in_query) (?:[& \r\n"]|\Z) | (?P=key_quote)[,}] ) ) )
"""
_field = re.compile(f"(?ax) {_NAME_AND_SIGN} {_VALUE} {_END}").match
# These have parts or words for a value, or a meaning that depends on their neighbours.
_NAMES_WITH_OWN_RULES = ("cookie", "cookies", "mnemonic", "phrase")
_SHORT_NAMES_WITH_OWN_RULES = ("pw", "pwd", "pass")


def plain_field(text: str, position: int) -> re.Match[str] | None:
    """The plain field whose name is around `position`, if there is one. The last group is the value."""
    before = text[position - REACH : position] if position > REACH else text[:position]
    return _field(text, position - len(before) + len(before.rstrip(NAME_CHARACTERS)))


def verdict(field: re.Match[str], certainty: int) -> str:
    """Whether a plain field's value is SECRET, HIDDEN already or INNOCENT. Otherwise it is UNSETTLED."""
    name, kind = field["name"], field.lastgroup
    if _has_own_rules(name):
        return UNSETTLED
    if field["colon"] and is_password(name):
        return UNSETTLED  # It may be the first word of a passphrase.
    if kind == "hex":
        return SECRET if certainty >= IF_GENERATED else UNSETTLED
    if kind == "long":
        return SECRET if certainty >= IF_GENERATED and _is_generated(field[kind]) else UNSETTLED
    if kind == "uuid":
        return SECRET if certainty >= IF_UNGUESSABLE else INNOCENT
    if kind == "chosen":
        return SECRET if certainty == ALWAYS and _is_chosen_password(field[kind]) else UNSETTLED
    if kind == "marker":
        return HIDDEN if certainty else UNSETTLED
    if kind == "mask":
        return INNOCENT
    if is_state(field[kind or 0]):
        return INNOCENT
    may_be_a_credential = certainty == ALWAYS or field["scheme"] or name.lower().endswith("authorization")
    return UNSETTLED if may_be_a_credential else INNOCENT


def _is_generated(value: str) -> bool:
    if is_plainly_random(value):
        return True
    spend(_STEPS_FOR_A_CLOSER_LOOK)
    # The rest may be a number, a variable or an elided example.
    is_number = value.isdigit() or value.startswith(("0x", "0X"))
    return value.isalnum() and not is_number and looks_generated(value) and is_secret(value, IF_GENERATED)


def _is_chosen_password(value: str) -> bool:
    has_both_cases = value.lower() != value != value.upper()
    return has_both_cases and has_odd_digit(value) and "xxx" not in value.lower()


@lru_cache(1024)
def _has_own_rules(name: str) -> bool:
    lower = name.lower()
    return lower.endswith(_NAMES_WITH_OWN_RULES) or lower in _SHORT_NAMES_WITH_OWN_RULES
