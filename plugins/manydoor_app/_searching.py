"""Find a snapshot's entries by words, by a URL path, or by a part of an id."""

import re
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum, auto
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from manydoor import REDACTED, Redactor

Entry = dict[str, Any]

# A regular expression's named group, or a parameter of Django, Flask or Starlette.
_ROUTE_PARAMETER = re.compile(r"\(\?P<[^()]*\)|<[^>]*>|\{[^}]*\}")
_PARAMETER_WITH_SLASHES = re.compile(r"<path:|:path\}|>\.[*+]")
# Django joins routes of both styles into one path, so a regular expression may hold its parameters.
_DJANGO_PARAMETER = re.compile(r"(?<!\?P)<(\w+:)?\w+>")
_PLAIN_WORD = re.compile(r"[\w.:-]+")
_REGEX_SYNTAX = re.compile(r"[(\[\\*+?]")


class _Closeness(IntEnum):
    """How an entry matches a query, best first."""

    SERVES_URL = auto()
    SERVES_URL_BUT_FOR_SLASH = auto()
    IN_ID = auto()
    IN_DETAIL = auto()


class _Rank(NamedTuple):
    """Sorts the best match first."""

    closeness: _Closeness
    is_default: bool = False
    is_library: bool = False


def best_matches(entries: list[Entry], query: str, redactor: Redactor) -> list[Entry]:
    """Return the entries that match a query, redacted and best first. Those of one rank keep their order."""
    words = query.lower().split()
    # An entry's `repr` is far quicker to make than its searchable text, and spells a plain word alike.
    for word in filter(_PLAIN_WORD.fullmatch, words):
        entries = [entry for entry in entries if word in repr(entry).lower()]
    candidates = [entry for entry in entries if _rank(entry, words) is not None]
    # Matched again after redaction, so that a search cannot confirm a secret that the writer did not know.
    redacted = redactor.data(candidates)[0]
    ranked = [(rank, entry) for entry in redacted if (rank := _rank(entry, words)) is not None]
    ranked.sort(key=lambda pair: pair[0])
    return [entry for _, entry in ranked]


def similar_ids(typed: str, ids: Iterable[str]) -> list[str]:
    """Return the ids that a text spells in any letter case, with or without the kind; else those it ends."""
    typed = typed.strip().lower()
    lower_by_id = {id: id.lower() for id in ids}
    whole = [id for id, lower in lower_by_id.items() if typed in (lower, lower.partition(":")[2])]
    return whole or [id for id, lower in lower_by_id.items() if lower.endswith((f".{typed}", f" {typed}"))]


def _rank(entry: Entry, words: list[str]) -> _Rank | None:
    if len(words) == 1 and words[0].startswith("/"):
        path = words[0].partition("?")[0]
        if _serves(entry, path):
            return _Rank(_Closeness.SERVES_URL)
        # A slash too many or too few at the end is the commonest 404.
        if _serves(entry, path[:-1] if path.endswith("/") else f"{path}/"):
            return _Rank(_Closeness.SERVES_URL_BUT_FOR_SLASH)
    # A word that was copied from a reply may have the marker where the snapshot has other text.
    words = [piece for word in words for piece in word.split(REDACTED) if piece] or words
    id = entry["id"].lower()
    if all(word in id for word in words):
        closeness = _Closeness.IN_ID
    else:
        text = _searchable_text(entry).lower()
        if not all(word in text for word in words):
            return None
        closeness = _Closeness.IN_DETAIL
    # Django's admin alone fills a page. Middleware keeps its order, which is what a reader asks about.
    is_library = "source" not in entry and not id.startswith("middleware:")
    return _Rank(closeness, bool(entry.get("default")), is_library)


def _searchable_text(value: Any, with_keys: bool = False) -> str:
    """Return an entry's values, and the keys within a setting, but not the names of our own fields."""
    if isinstance(value, list):
        return " ".join(_searchable_text(item, with_keys) for item in value)
    if not isinstance(value, dict):
        return str(value)
    texts = list(value) if with_keys else []
    texts += [_searchable_text(item, with_keys or key == "value") for key, item in value.items()]
    return " ".join(texts)


def _serves(entry: Entry, path: str) -> bool:
    """Whether a path has the shape of a route. The types of its parameters are not checked."""
    template = entry.get("path")
    if not template:
        return False
    is_prefix = entry.get("matches_longer_paths")
    if is_prefix or _REGEX_SYNTAX.search(template):
        regex = _DJANGO_PARAMETER.sub(lambda found: ".+" if found[1] == "path:" else "[^/]+", template)
        with suppress(re.error):  # It is not one, or two of its parts name the same group.
            if (re.match if is_prefix else re.fullmatch)(regex, path, re.IGNORECASE):
                return True
    glob = _ROUTE_PARAMETER.sub("?*", template).replace("\\", "").lower()
    if not fnmatchcase(path, glob):
        return False
    return bool(_PARAMETER_WITH_SLASHES.search(template)) or path.count("/") == glob.count("/")
