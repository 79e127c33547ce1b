"""Tell names and plain words, which explain a failure, from values that may be private."""

import re

from manydoor_profiler._privacy.patterns import lazy_pattern

UUID = lazy_pattern(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_CAMEL_CASE_JOINT = lazy_pattern(r"(?<=[a-z])(?=[A-Z][a-z])")
_SEPARATORS = lazy_pattern(r"[_./-]+|(?<=\.py):")
_WORD_OR_SMALL_NUMBER = lazy_pattern(r"(?:[A-Za-z][a-z]{0,15}|[A-Z]{1,16})\d?|\d{1,4}")
# Random letters give themselves away by a run of consonants, or by having no vowel.
_UNPRONOUNCEABLE = lazy_pattern(r"[b-df-hj-np-tv-xz]{5}|^[^aeiouy\d]{4,}$", re.IGNORECASE)


def is_distinctive(value: str) -> bool:
    """Whether a value is unlikely to occur in innocent text, as a cookie's "dark" would."""
    return len(value) >= 12 or (len(value) >= 6 and not value.isalpha())


def is_readable(value: str) -> bool:
    """Whether a value is made of words, as an identifier, a dotted name or a slug is."""
    pieces = _SEPARATORS.split(_CAMEL_CASE_JOINT.sub("_", value).strip("_-"))
    if len(value) > 100 or not any(piece.isalpha() for piece in pieces):
        return False
    return all(
        _WORD_OR_SMALL_NUMBER.fullmatch(piece) and not _UNPRONOUNCEABLE.search(piece) for piece in pieces
    )


def words_of(name: str) -> list[str]:
    """Return the words of a field's or parameter's name in lower case, whatever its case style."""
    return re.findall(r"[a-z]+", _CAMEL_CASE_JOINT.sub("_", name).lower())
