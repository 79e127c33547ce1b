"""The words of a query, and the other words by which a tool may say the same."""

import re

from manydoor._model.errors import Failure

_MOST_WORDS = 64
_WORD = re.compile(r"[^\W_]+")
_CHANGE_OF_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = re.compile("an?|and|are|do|for|how|i|in|is|it|my|of|on|or|the|to|what|when|why|with", re.IGNORECASE)
# Each group has the verbs that APIs use for one operation, or a word with its usual abbreviation.
_ALIKE = (
    "get read fetch retrieve show view describe",
    "list show get",
    "search find query lookup",
    "create add new make post",
    "update edit change modify patch set replace",
    "delete remove clear drop purge",
    "run start trigger execute",
    "stop cancel",
    "write save store",
    "organization org",
    "repository repo",
    "configuration config settings",
    "directory folder dir",
    "database db",
    "information info details",
)


def query_words(query: str) -> list[str]:
    """The distinct words of a query. Filler words count only if there are no others.

    Raises:
        Failure: There are no words, or too many.
    """
    distinct = list(dict.fromkeys(_WORD.findall(query)))
    if not query.strip() or len(distinct) > _MOST_WORDS:
        raise Failure(f"Search for 1 to {_MOST_WORDS} words.", "invalid_argument")
    return [word for word in distinct if not _FILLER.fullmatch(word)] or distinct


def words_of_name(name: str) -> list[str]:
    """Split a name at its separators and its changes of case: `crm_getURLList` has four words."""
    return _WORD.findall(_CHANGE_OF_CASE.sub(" ", name))


def alike(word: str) -> set[str]:
    """The other words that often mean what `word` does."""
    word = word.lower()
    groups = [group.split() for group in _ALIKE]
    return {other for group in groups if {word, word.removesuffix("s")} & set(group) for other in group} - {
        word
    }
