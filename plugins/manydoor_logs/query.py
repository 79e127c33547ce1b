"""What a caller asked for, and whether a redacted record answers it."""

import math
import re
from datetime import tzinfo
from unicodedata import normalize

import regex as timed_regex

from manydoor import REDACTED, Failure, parse_time
from manydoor_logs import needles
from manydoor_logs.layouts import ALIASES, RANKS
from manydoor_logs.records import TRACEBACK, Record

REGEX_SECONDS = 1.0
_MAX_REPEATS = 100_000
_MAX_HIDDEN = 1000  # Characters that one `[redacted]` in a filter may stand for.
# Text that every entry of a level holds, and the same for the loggers that do not name themselves.
_LEVEL_MARKS = {"warn": 30, '" 4': 30, "error": 40, '" 5': 40, TRACEBACK: 40, "crit": 50, "fatal": 50}
_LEVEL_MARKS |= {"notice": 25, "success": 25, "alert": 60, "emergency": 70}
_LOGGER_MARKS = {"django.server": '] "', "access": '] "', "gunicorn.error": "] ["}
_LOGGER_MARKS |= {"uvicorn.access": ' - "', "uvicorn.error": ""}


class Query:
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
        errors: bool = False,
    ) -> None:
        """With `errors`, an entry with a traceback passes whatever its level."""
        self.since = parse_time(since, zone) if since else -math.inf
        self.until = parse_time(until, zone, name="until", end=True) if until else math.inf
        if self.since > self.until:
            raise _invalid(
                "`since` is later than `until`; swap them. An age such as 15m counts back from now."
            )
        if value is not None and not field:
            raise _invalid("`value` needs `field`, the name of the field that holds it. Or use `term`.")
        self._rank = _rank(level) if level else 0
        self._errors, self._field, self._value = errors, field, value
        self._logger = logger.lower() if logger else None
        self.has_marker = any(_literal_pieces(text) for text in (term, value, regex))
        self._term = _fold(term) if term else None
        self._term_pattern = _marker_as_wildcard(term)
        self._value_pattern = _marker_as_wildcard(value, whole=True)
        # Every match holds each piece around a marker. The longest is the best one to look for.
        term = max(_literal_pieces(term), key=len, default=term)
        value = max(_literal_pieces(value), key=len, default=value)
        if regex:  # As a pattern, the marker would be a set of single letters.
            regex = regex.replace(REDACTED, "(?:.+?)" if _literal_pieces(regex) else re.escape(REDACTED))
        self._regex = _compiled(regex) if regex else None
        literals = needles.literals(regex) if regex else []
        self._texts = [[_fold(text) for text in any_of] for any_of in (term and [term], literals) if any_of]
        implied = [mark for name, mark in _LOGGER_MARKS.items() if logger and _below(name, logger.lower())]
        wanted = [
            term and needles.for_texts(term),
            regex and needles.for_texts(*literals),
            value and needles.for_texts(value),
            logger and needles.for_texts(logger, *implied),
            self._rank > RANKS["INFO"]
            and needles.for_texts(*(mark for mark, rank in _LEVEL_MARKS.items() if rank >= self._rank)),
        ]
        self.needles = [needle for needle in wanted if needle]

    def admits(self, record: Record) -> bool:
        """Every filter but the regex and the times.

        This repeats on redacted text all that the needles saw in raw bytes, the regex's literals too.
        Otherwise a regex that timed out would tell that a secret holds its literal.
        """
        rank = RANKS.get(record.level or "", RANKS["INFO"])
        if rank < self._rank and not (self._errors and TRACEBACK in record.message):
            return False
        if self._logger and not _below((record.logger or "").lower(), self._logger):
            return False
        if self._field and not any(
            path.endswith(f".{self._field}") and self._is_wanted_value(text) for path, text in record.values()
        ):
            return False
        texts = [_fold(text) for text in record.texts()] if self._texts else []
        if self._term_pattern and not any(map(self._term_pattern.search, texts)):
            return False
        return all(any(wanted in text for wanted in any_of for text in texts) for any_of in self._texts)

    def _is_wanted_value(self, text: str) -> bool:
        if self._value_pattern:
            return bool(self._value_pattern.match(_fold(text)))
        return self._value is None or _fold(text) == _fold(self._value)

    def passes_regex(self, record: Record) -> bool:
        return not self._regex or any(_search(self._regex, text) is not None for text in record.texts())

    def find(self, text: str) -> int | None:
        """About where the term or the regex matches in a text."""
        if self._term_pattern:
            found = self._term_pattern.search(_fold(text))
            return found.start() if found else None
        if self._term:
            return place if (place := _fold(text).find(self._term)) >= 0 else None
        return _search(self._regex, text) if self._regex else None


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


def _search(pattern: timed_regex.Pattern[str], text: str) -> int | None:
    try:
        found = pattern.search(text, timeout=REGEX_SECONDS)
    except TimeoutError:
        raise Failure(
            f"`regex` took over {REGEX_SECONDS:g} s on one entry. Avoid nested or adjacent repeats "
            "such as (a+)+ and .*.*, or use `term`.",
            code="timeout",
        ) from None
    return found.start() if found else None


def _fold(text: str) -> str:
    return normalize("NFC", text).lower().replace("ς", "σ")  # noqa: RUF001


def _below(name: str, parent: str) -> bool:
    return f"{name}.".startswith(f"{parent}.")


def _rank(level: str) -> int:
    name = level.strip().upper()
    if rank := RANKS.get(ALIASES.get(name, name)):
        return rank
    raise _invalid(f"`level` is {level!r}; use one of {', '.join(RANKS).lower()}.")


def _compiled(pattern: str) -> timed_regex.Pattern[str]:
    # The library unrolls counted repeats as it compiles, where no time limit applies.
    counts = re.findall(r"(\))?\s*\{\s*(\d{1,20})", pattern[:1000])
    repeats = math.prod(int(n) or 1 for group, n in counts if group)
    repeats *= max((int(n) or 1 for group, n in counts if not group), default=1)
    if len(pattern) > 1000 or repeats > _MAX_REPEATS:
        raise _invalid("`regex` is too large: keep it under 1,000 characters, and use + for a long repeat.")
    if re.search(r"(?<!\\)(?:\\\\)*\(\?(?:R|[+-]?\d|&|P[>&])", pattern):
        raise _invalid("`regex` may not call itself or its groups, which can use memory without bound.")
    try:
        return timed_regex.compile(pattern, timed_regex.IGNORECASE | timed_regex.MULTILINE)
    except (timed_regex.error, ValueError, RecursionError) as error:
        raise _invalid(f"`regex` is not valid: {error}. Use `term` to look for plain text.") from None


def _invalid(message: str) -> Failure:
    return Failure(message, code="invalid_argument")
