"""Reads the plain fields that fill logs: `name=value`, `name="value"`, `name: value` and `"name": "value"`.

A log has few distinct names and signs, so each is judged once, and one pattern then settles most values.
That is many times faster than `assignments`, which takes all the rest.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from manydoor._redaction.mentions import KINDS_OF_TOKEN, NAME_CHARACTERS, REACH
from manydoor._redaction.names import Names, is_password
from manydoor._redaction.nearby import cue_of
from manydoor._redaction.spans import compiled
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
_END_IN_A_LINE = r"(?:[ \r\n]|\Z|,[ ]\w{1,32}+[=:])"
# In an argument, or in an item of any other list, only a random value is plain.
_RANDOM = r"(?P<random> [A-Za-z\d][\w-]{15,199}+ )"
_END_OF_AN_ITEM = r"(?: \)?[,;](?:\s|\Z) | \)(?:\s|\Z) | [,;]\w{1,32}+= | [ ]\w\w )"
_IN_A_QUERY = rf'(?<!badge\.svg\?token=) {_VALUE} (?=[& \r\n"]|\Z)'  # A badge's token is made to be shown.
_AFTER_KIND_OF_TOKEN = "|".join(f"(?<={kind}[ ])" for kind in KINDS_OF_TOKEN)
# A name of one word, with the character before it and its sign. It matches from that character.
# After `? `, a string is a branch of a conditional expression. After `[1`, a colour code goes on.
_head = re.compile(rf"""(?x) (?P<before> [ \t\n?&(,/:] | ["'] (?<!\?[ ].) | \[(?!\d) | \A )
    # Not the second word of a name, as in "api key" and "page token".
    (?! (?=[kKpPtT]) (?<=[A-Za-z][ ]) (?i: key\b | phrase\b | (?:{_AFTER_KIND_OF_TOKEN}) token\b ) )
    (?P<name> [\w.-]{{1,96}}+ ) (?! [ ](?i:id|key|content)\b )
    (?P<sign> ["'](?::[ ]?|=>)["'] | =["']? | :[ ] | )""").match
# These have parts or words for a value, or a meaning that depends on their neighbours.
_NAMES_WITH_OWN_RULES = ("cookie", "cookies", "mnemonic", "phrase")
_SHORT_NAMES_WITH_OWN_RULES = ("pw", "pwd", "pass")


class Head(NamedTuple):
    """What a name and the characters around it tell, wherever they stand."""

    name: str
    certainty: int
    is_only_a_cue: bool
    """Whether the name is no secret's, but one may stand near it."""
    match_value: Callable[[str, int], re.Match[str] | None] | None
    """Matches the value, if this may be a plain field with a secret name. The last group is the value."""
    may_begin_passphrase: bool


def head_at(text: str, position: int, names: Names) -> tuple[Head, int] | None:
    """The head whose name is around `position`, and its end. A name that is not simple has none."""
    before = text[position - REACH : position] if position > REACH else text[:position]
    name_start = position - len(before) + len(before.rstrip(NAME_CHARACTERS))
    match = _head(text, name_start - 1)
    return match and (_judged(names, match.groups()), match.end())


@lru_cache(1024)
def _judged(names: Names, parts: tuple[str, ...]) -> Head:
    before, name, sign = parts
    certainty = names.certainty(name)
    form = _pattern_of_value(before, sign) if certainty and not _has_own_rules(name) else None
    return Head(
        name,
        certainty,
        is_only_a_cue=not certainty and bool(cue_of(name, certainty)),
        match_value=compiled(f"(?ax){form}").match if form else None,
        may_begin_passphrase=sign == ": " and is_password(name),
    )


def _pattern_of_value(before: str, sign: str) -> str | None:
    """The pattern for a plain value and for what must follow it, if the field has a plain form."""
    if before in ("?", "&"):
        return _IN_A_QUERY if sign == "=" else None
    if before in ('"', "'"):
        is_key = sign.startswith(before) and sign.endswith(before)
        return f"{_VALUE} (?={before}[,}}])" if is_key else None
    is_in_a_line = before in ("", " ", "\t", "\n")
    if sign == ": " and is_in_a_line:
        return f"{_NO_TYPE} {_VALUE} (?={_END_IN_A_LINE})"
    if not sign.startswith("="):
        return None
    quote = sign.removeprefix("=")
    item = f"{_RANDOM} (?={quote}{_END_OF_AN_ITEM})"
    return f"{_VALUE} (?={quote}{_END_IN_A_LINE}) | {item}" if is_in_a_line and quote != "'" else item


def verdict(field: re.Match[str], head: Head) -> str:
    """Whether a plain field's value is SECRET, HIDDEN already or INNOCENT. Otherwise it is UNSETTLED."""
    kind, certainty = field.lastgroup, head.certainty
    if head.may_begin_passphrase:
        return UNSETTLED
    if kind == "hex":
        return SECRET if certainty >= IF_GENERATED else UNSETTLED
    if kind == "long":
        return SECRET if certainty >= IF_GENERATED and _is_generated(field[kind]) else UNSETTLED
    if kind == "random":
        return SECRET if certainty >= IF_GENERATED and is_plainly_random(field[kind]) else UNSETTLED
    if kind == "uuid":
        return SECRET if certainty >= IF_UNGUESSABLE else INNOCENT
    if kind == "chosen":
        return SECRET if certainty == ALWAYS and _is_chosen_password(field[kind]) else UNSETTLED
    if kind == "marker":
        return HIDDEN
    if kind == "mask":
        return INNOCENT
    is_header = field["scheme"] or head.name.lower().endswith("authorization")
    may_be_a_credential = certainty == ALWAYS or is_header
    return UNSETTLED if may_be_a_credential and not is_state(field[kind or 0]) else INNOCENT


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


def _has_own_rules(name: str) -> bool:
    if "." in name or not name.isascii():
        return True
    lower = name.lower()
    return lower.endswith(_NAMES_WITH_OWN_RULES) or lower in _SHORT_NAMES_WITH_OWN_RULES
