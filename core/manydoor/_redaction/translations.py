"""Recognises a catalogue of messages, where the key `password` holds a caption in some language."""

from collections.abc import Iterable
from itertools import islice

from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import FAIR, WINDOW, looks_generated, password_likeness
from manydoor._redaction.work import spend

_REACH = 1200
_MOST_ENTRIES = 60
_STEPS_FOR_AN_ENTRY = 3
_FEWEST_CAPTIONS = 8
_SHARE_OF_CAPTIONS = 0.7
_FEWEST_SENTENCES = 2
_FEWEST_SENTENCES_BESIDE_PLAIN_WORDS = 4
_FEWEST_TERMS = 16
_SHARE_OF_TERMS = 0.9
_SHARE_OF_PHRASES_AMONG_TERMS = 0.15
_ENTRY = r"""(?m)^[ \t]*["']?(?P<key>[\w .-]{1,80}+)["']? *(?:=>|[:=]) *["'](?P<value>.*)["'][,;]?\r?$"""
# Words in any script, of which the first is not in small Latin letters.
_CAPTION = r"(?![a-z\d])(?:[^\d_@=#$]|\b\d{1,3}\b)+"
# Words in any script and case, with no digit and only the punctuation of prose.
_WORDS = r"(?:[A-Za-z ,'()\\-]|[^\x00-\x7f]|[.:?!](?![A-Za-z]))+"
_PASSPHRASE = r"[a-z -]+"
_WORD_IN_SMALL_LETTERS = r"\S [^\W\dA-Z]{2}"  # which "Ann Lee" and "New York" lack
_SHORTEST_CASELESS_SENTENCE = 6
# A record with one of these says where to log in, so its password is a real one.
_KEY_OF_A_LOGIN = r"(?i)(?:user(?:_?name)?|login|e?mail|host|server|url|ssid|account|name)$"


def is_translation(name: str, value: str, entries: Iterable[tuple[object, object]]) -> bool:
    """Whether the value of `name` reads as a caption, and so do the entries around it."""
    value = value[:WINDOW]
    if "=" in value or not _may_be_caption(value):
        return False
    is_variable = name.isupper()
    if is_variable and compiled(_PASSPHRASE).fullmatch(value):
        return False
    # Records repeat their keys, so a list of people counts as only a few entries.
    record = {str(key): _beginning(item) for key, item in islice(entries, _MOST_ENTRIES)}
    spend(len(record) * _STEPS_FOR_AN_ENTRY)
    if _is_among_captions(value, record):
        return True
    return not is_variable and (_is_among_terms(value, record) or _is_among_sentences(value, record))


def is_in_catalogue(text: str, span: Span) -> bool:
    """As `is_translation`, for a span in a text that has one entry on each line."""
    start, end = span
    own = compiled(_ENTRY).match(text, line_start(text, start, _REACH), end + _REACH)
    if not own:
        return False
    entries = compiled(_ENTRY).finditer(text, max(0, start - _REACH), end + _REACH)
    return is_translation(own["key"], own["value"], (entry.group("key", "value") for entry in entries))


def _is_among_captions(value: str, record: dict[str, str]) -> bool:
    """Whether most of many entries begin as captions do: "Save", "New password"."""
    if " " not in value and not compiled(_CAPTION).fullmatch(value):
        return False
    captions = [item for item in record.values() if compiled(_CAPTION).fullmatch(item)]
    return len(captions) >= max(_FEWEST_CAPTIONS, len(record) * _SHARE_OF_CAPTIONS)


def _is_among_terms(value: str, record: dict[str, str]) -> bool:
    """Whether it is in a glossary: a long list of nothing but words, such as the names of a form's fields."""
    if len(record) < _FEWEST_TERMS or not _is_words(value):
        return False
    terms = [item for item in record.values() if _is_words(item)]
    if len(terms) < len(record) * _SHARE_OF_TERMS:
        return False
    # Among capitalised captions, a value in small letters stands out as a password.
    small_terms = [term for term in terms if term[0].islower()]
    if compiled(_PASSPHRASE).fullmatch(value) and len(small_terms) * 2 < len(terms):
        return False
    phrases = [term for term in terms if " " in term or not term.isascii()]
    return len(phrases) >= len(terms) * _SHARE_OF_PHRASES_AMONG_TERMS


def _is_among_sentences(value: str, record: dict[str, str]) -> bool:
    """Whether it is a phrase in a group of messages, which may be as few as three."""
    is_phrase = _is_words(value) and (" " in value or _is_caseless(value))
    if not is_phrase or value.islower():
        return False
    others = {key: item for key, item in record.items() if item != value}
    if any(compiled(_KEY_OF_A_LOGIN).search(key) and not _is_sentence(item) for key, item in others.items()):
        return False
    # A passphrase may have a capital, and stand beside a title and a description.
    is_plain = value.isascii() and not value.endswith(".")
    fewest = _FEWEST_SENTENCES_BESIDE_PLAIN_WORDS if is_plain else _FEWEST_SENTENCES
    return sum(map(_is_sentence, others.values())) >= max(fewest, len(others) / 2)


def _is_sentence(text: str) -> bool:
    if _is_caseless(text):
        return len(text) >= _SHORTEST_CASELESS_SENTENCE
    return bool(compiled(_WORD_IN_SMALL_LETTERS).search(text))


def _is_caseless(text: str) -> bool:
    """Whether it begins in a script without capitals, in which words may have no spaces between them."""
    first = text[:1]
    return first.isalpha() and first.lower() == first.upper()


def _is_words(text: str) -> bool:
    return bool(compiled(_WORDS).fullmatch(text))


def _beginning(item: object) -> str:
    return item[:WINDOW] if isinstance(item, str) else ""


def _may_be_caption(value: str) -> bool:
    """Whether it has several words or no digit or symbol, and no word looks like a credential."""
    if " " not in value and not compiled(_CAPTION).fullmatch(value) and not _is_words(value):
        return False
    return not any(password_likeness(word) >= FAIR or looks_generated(word) for word in value.split())
