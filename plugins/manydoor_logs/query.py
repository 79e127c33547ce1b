"""What a caller asked for, and whether a redacted record answers it."""

import math
import re
from datetime import tzinfo
from unicodedata import normalize

from manydoor import REDACTED, Failure
from manydoor.toolkit import parse_time
from manydoor_logs import needles, patterns
from manydoor_logs.cleaning import with_plain_spaces
from manydoor_logs.levels import CLEAR_WORDS, RANKS
from manydoor_logs.literals import required_literals
from manydoor_logs.records import Record
from manydoor_logs.tracebacks import TRACEBACK

_MAX_HIDDEN = 1000  # Characters that one `[redacted]` in a filter may stand for.
# These loggers do not name themselves, but each of their entries holds this text.
_UNNAMED_LOGGER_TEXTS = {
    "access": '] "',
    "django.request": ": /",
    "django.server": '] "',
    "gunicorn.error": "] [",
    "uvicorn.access": ' - "',
    "uvicorn.error": "",
}


class Query:
    """The filters of one call. With `with_tracebacks`, an entry with a traceback passes at any level.

    Raises:
        Failure: A filter is not valid.
    """

    def __init__(
        self,
        zone: tzinfo | None,
        *,
        term: str | None = None,
        regex: str | None = None,
        level: str | None = None,
        logger: str | None = None,
        since: str | None = None,
        until: str | None = None,
        field: str | None = None,
        value: str | None = None,
        with_tracebacks: bool = False,
    ) -> None:
        self.since = parse_time(since, zone) if since else -math.inf
        self.until = parse_time(until, zone, name="until", end=True) if until else math.inf
        if self.since > self.until:
            message = "`since` is later than `until`; swap them. An age such as 15m counts back from now."
            raise Failure(message, code="invalid_argument")
        if value is not None and not field:
            message = "`value` needs `field`, the name of the field that holds it. Or use `term`."
            raise Failure(message, code="invalid_argument")
        self.min_rank = _rank(level) if level else 0
        self._with_tracebacks = with_tracebacks
        self._logger = logger.lower() if logger else None
        self._field, self._value = field, value
        self._term = _fold(term) if term else None
        self._term_pattern = _marker_as_wildcard(term)
        self._value_pattern = _marker_as_wildcard(value, whole=True)
        self._regex = patterns.compile_limited(_without_marker(regex)) if regex else None
        #: Whether `[redacted]` stands for other text in a filter.
        self.has_marker = any(_literal_pieces(text) for text in (term, value, regex))

        # A matching entry holds at least one text from each of these lists.
        required = []
        if term:
            required.append([with_plain_spaces(_longest_literal(term))])
        if self._regex:
            required.append(required_literals(self._regex.pattern))
        self._required_texts = [[_fold(text) for text in alternatives] for alternatives in required]
        if value:
            required.append([with_plain_spaces(_longest_literal(value))])
        if logger:
            required.append(_logger_texts(logger))
        #: Each of these has a hit in the raw bytes of every matching entry. None of them is for the level.
        self.needles = [needle for texts in required if (needle := needles.for_texts(*texts))]

    @property
    def has_time_range(self) -> bool:
        """Whether `since` or `until` was given."""
        return (self.since, self.until) != (-math.inf, math.inf)

    @property
    def needs_levels(self) -> bool:
        """Whether an entry is left out when its level is not understood."""
        return self.min_rank > RANKS["INFO"]

    def passes_level(self, record: Record) -> bool:
        """Whether a record's level is high enough. One that is not understood ranks as INFO."""
        rank = RANKS.get(record.level or "", RANKS["INFO"])
        return rank >= self.min_rank or (self._with_tracebacks and TRACEBACK in record.message)

    def passes_simple_filters(self, record: Record) -> bool:
        """Whether a record passes every filter but the level, the regex and the times.

        This repeats on redacted text all that the needles saw in raw bytes, the regex's literals too.
        Otherwise a regex that timed out would tell that a secret holds its literal.
        """
        if self._logger and not _is_within((record.logger or "").lower(), self._logger):
            return False
        if self._field and not self._has_field(record):
            return False
        if not self._required_texts:
            return True
        texts = [_fold(text) for text in record.texts()]
        if self._term_pattern and not any(map(self._term_pattern.search, texts)):
            return False
        return all(
            any(wanted in text for wanted in alternatives for text in texts)
            for alternatives in self._required_texts
        )

    def passes_regex(self, record: Record) -> bool:
        """Whether a record matches the regex, if there is one.

        Raises:
            Failure: The regex took too long.
        """
        if not self._regex:
            return True
        return any(patterns.search_limited(self._regex, text) is not None for text in record.texts())

    def find(self, text: str) -> int | None:
        """Return about where the term or else the regex matches in a text, or None.

        Raises:
            Failure: The regex took too long.
        """
        if self._term_pattern:
            found = self._term_pattern.search(_fold(text))
            return found.start() if found else None
        if self._term:
            position = _fold(text).find(self._term)
            return position if position >= 0 else None
        return patterns.search_limited(self._regex, text) if self._regex else None

    def _has_field(self, record: Record) -> bool:
        return any(
            path.endswith(f".{self._field}") and self._is_wanted_value(text) for path, text in record.values()
        )

    def _is_wanted_value(self, text: str) -> bool:
        if self._value_pattern:
            return bool(self._value_pattern.match(_fold(text)))
        return self._value is None or _fold(text) == _fold(self._value)


def _literal_pieces(text: str | None) -> list[str]:
    """Return the text around each `[redacted]`; nothing if there is no marker, or only markers."""
    pieces = (text or "").split(REDACTED)
    return pieces if len(pieces) > 1 and any(pieces) else []


def _marker_as_wildcard(text: str | None, *, whole: bool = False) -> re.Pattern[str] | None:
    """Return a pattern in which each `[redacted]` stands for some text, or None if there is no marker.

    Another tool may have hidden what the log shows, as the profiler does with a key in a path.
    """
    pieces = [re.escape(_fold(piece)) for piece in _literal_pieces(text)]
    if not pieces:
        return None
    if whole:
        pieces[-1] += r"\Z"
    # Atomic groups, so that the time does not multiply with each marker.
    return re.compile(pieces[0] + "".join(f"(?>.{{1,{_MAX_HIDDEN}}}?{piece})" for piece in pieces[1:]))


def _longest_literal(text: str) -> str:
    """Every match holds each piece around a marker, and the longest is the best one to look for."""
    return max(_literal_pieces(text), key=len, default=text)


def _without_marker(regex: str) -> str:
    """As part of a pattern, `[redacted]` would be a set of single letters."""
    return regex.replace(REDACTED, "(?:.+?)" if _literal_pieces(regex) else re.escape(REDACTED))


def _logger_texts(logger: str) -> list[str]:
    unnamed = [text for name, text in _UNNAMED_LOGGER_TEXTS.items() if _is_within(name, logger.lower())]
    return [logger, *unnamed]


def _fold(text: str) -> str:
    """Return text in a form that ignores letter case, the kind of space and how accents are encoded."""
    return with_plain_spaces(normalize("NFC", text)).lower().replace("ς", "σ")  # noqa: RUF001


def _is_within(logger: str, parent: str) -> bool:
    return f"{logger}.".startswith(f"{parent}.")


def _rank(level: str) -> int:
    name = level.strip().upper()
    if rank := RANKS.get(CLEAR_WORDS.get(name, name)):
        return rank
    raise Failure(f"`level` is {level!r}; use one of {', '.join(RANKS).lower()}.", code="invalid_argument")
