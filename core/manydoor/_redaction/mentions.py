"""Reads the name that a trigger is part of."""

from typing import NamedTuple

from manydoor._redaction.spans import compiled

REACH = 64
NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_NAME = r"""(?x) [\w.-]{1,96}+
    # A few names have two words.
    (?: [ ] (?i: id (?<=session[ ]id) | content (?<=key[ ]content)
      | key (?:(?<=api[ ]key)|(?<=access[ ]key)|(?<=license[ ]key)|(?<=unseal[ ]key)) ) \b )?+"""
# The rest of an escape or a colour code that stands right before a name, by the character that begins it.
_ESCAPE_TAILS = {"\\": r"[nrt]|u[\da-fA-F]{4}", "[": r"\d+m", "%": r"[\dA-F]{2}"}
# Most words before "token" are only part of a sentence. These change what it means.
KINDS_OF_TOKEN = ("page", "continuation", "per", "unexpected")


class Mention(NamedTuple):
    """A name in a text."""

    lead: str
    """What stands just before it."""
    name: str
    end: int


def mention_at(text: str, position: int) -> Mention:
    """The name around `position`. It is empty if there is none."""
    before = text[position - REACH : position] if position > REACH else text[:position]
    lead = before.rstrip(NAME_CHARACTERS)
    match = compiled(_NAME).match(text, position - len(before) + len(lead))
    if not match:
        return Mention(lead, "", position)
    name, last = match[0], lead[-1:]
    if last in _ESCAPE_TAILS:
        tail = compiled(_ESCAPE_TAILS[last]).match(name)
        name = name[tail.end() :] if tail else name
    elif last == " " and name.lower() in ("key", "phrase", "token"):
        earlier = lead[:-1].rstrip(NAME_CHARACTERS)
        kind = lead[len(earlier) : -1]
        if kind.isalpha() and (name.lower() != "token" or kind.lower() in KINDS_OF_TOKEN):
            lead, name = earlier, f"{kind} {name}"
    return Mention(lead, name, match.end())
