"""Tells whether a word, taken by itself, could be a credential."""

from functools import lru_cache
from typing import NamedTuple

from manydoor._redaction.spans import compiled
from manydoor._redaction.values import IF_UNGUESSABLE, is_placeholder, is_public, is_secret, password_likeness

SHORTEST_VALUE = 7
_LONGEST_LOGIN = 120

# A word may have a semicolon or an ampersand inside it, and base64's padding at its end.
WORD = r"""(?x) (?: [^\s"'`,;&()\[\]{}<>|\\=\x1b]++ | ;(?=[^\s=]{2,16}(?:\s|$)) | &(?!\#?\w+[;=])
    | =++(?=["']?(?:[\s,;)}\]]|$)) )++"""
_NOT_ONLY_WORDS = r"[A-Za-z][_.-]?[\d!@#]|\d[A-Za-z]|[A-Za-z]{12}"
GENERATED = r"(?:\w{1,4}\.|\d+:)?[\w+/~-]{15,}(?:\.[\w+/~-]{6,}){0,3}=*"
# `ann:password`, `ann/password@host`, `ann%password` and the last field of `host:port:ann:password`.
_AFTER_USER = r"""(?x) (?:[\w.@*-]*:){0,4}? (?:[\w.-]*(?:/|%(?![2-7][\dA-F]))|[\w.@*-]*:)
    (?P<password>[^:/]+?) (?:@(?://)?[a-z\d][\w./:-]*)?"""


class Candidate(NamedTuple):
    """What may be a credential in a word."""

    value: str
    offset: int
    """Where it begins in its word."""
    is_generated: bool
    likeness: int
    """How much it looks like a chosen password, if it is not generated."""


@lru_cache(2048)  # names that stand close together meet the same words
def candidate_in(word: str) -> Candidate | None:
    """The part of a word that could be a credential, if there is one."""
    value, offset = word.rstrip(".:"), 0
    if len(value) < SHORTEST_VALUE or not compiled(_NOT_ONLY_WORDS).search(value):
        return None
    if compiled(GENERATED).fullmatch(value) and is_secret(value, IF_UNGUESSABLE):
        return Candidate(value, offset, is_generated=True, likeness=0)
    if len(value) > _LONGEST_LOGIN:
        return None
    login = None if value.isalnum() else compiled(_AFTER_USER).fullmatch(value)
    if login and not (is_public(value) or is_placeholder(value) or compiled(r"sha\d+:").search(value)):
        value, offset = login["password"], login.start("password")
    likeness = password_likeness(value)
    return Candidate(value, offset, is_generated=False, likeness=likeness) if likeness else None
