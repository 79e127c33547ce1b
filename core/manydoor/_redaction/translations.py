"""Recognises a catalogue of messages, where the key `password` holds a caption in some language."""

from collections.abc import Iterable
from itertools import islice

from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import FAIR, WINDOW, looks_generated, password_likeness

_REACH = 1200
_MOST_ENTRIES = 60
_FEWEST_ENTRIES = 8
_SHARE_OF_CAPTIONS = 0.7
_ENTRY = r"""(?m)^[ \t]*["']?(?P<key>[\w .-]{1,80}+)["']? *(?:=>|[:=]) *["'](?P<value>.*)["'][,;]?\r?$"""
# Words in any script, of which the first is not in small Latin letters.
_CAPTION = r"(?![a-z\d])(?:[^\d_@=#$]|\b\d{1,3}\b)+"


def is_translation(value: str, entries: Iterable[tuple[object, object]]) -> bool:
    """Whether a value reads as a caption, and so do most of the entries around it."""
    if "=" in value or not _may_be_caption(value[:WINDOW]):
        return False
    # Records repeat their keys, so a list of people counts as only a few entries.
    neighbours = dict(islice(entries, _MOST_ENTRIES)).values()
    captions = [item for item in neighbours if compiled(_CAPTION).fullmatch(_beginning(item))]
    return len(captions) >= max(_FEWEST_ENTRIES, len(neighbours) * _SHARE_OF_CAPTIONS)


def is_in_catalogue(text: str, span: Span) -> bool:
    """As `is_translation`, for a span in a text that has one entry on each line."""
    start, end = span
    own = compiled(_ENTRY).match(text, line_start(text, start, _REACH), end + _REACH)
    if not own:
        return False
    entries = compiled(_ENTRY).finditer(text, max(0, start - _REACH), end + _REACH)
    return is_translation(own["value"], (entry.group("key", "value") for entry in entries))


def _beginning(item: object) -> str:
    return item[:WINDOW] if isinstance(item, str) else ""


def _may_be_caption(value: str) -> bool:
    """Whether it has several words or begins as a caption does, and no word looks like a credential."""
    if " " not in value and not compiled(_CAPTION).fullmatch(value):
        return False
    return not any(password_likeness(word) >= FAIR or looks_generated(word) for word in value.split())
