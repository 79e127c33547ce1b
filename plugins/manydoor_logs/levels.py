"""The levels of log entries: their order, and the words, letters, signs and numbers that stand for them."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple

from manydoor_logs.tracebacks import TRACEBACK

RANKS = {
    "TRACE": 5,
    "DEBUG": 10,
    "INFO": 20,
    "NOTICE": 25,
    "SUCCESS": 25,
    "WARNING": 30,
    "ERROR": 40,
    "CRITICAL": 50,
    "ALERT": 60,
    "EMERGENCY": 70,
}


def _by_spelling(**spellings: str) -> dict[str, str]:
    return {spelling: level for level, text in spellings.items() for spelling in text.split()}


#: Words that are a level wherever a layout may have one. `%(levelname)-5.5s` writes the five-letter ones.
CLEAR_WORDS = {level: level for level in RANKS} | _by_spelling(
    TRACE="TRC TRCE VRB",
    DEBUG="DBG DBUG DEBU",
    INFO="INF",
    WARNING="WARN WARNI WRN",
    ERROR="ERR ERRO EROR SEVERE",
    CRITICAL="CRIT CRITI FATAL FATA FTL PANIC",
    EMERGENCY="EMERG",
)
#: These add words with other uses, which are a level only in the field where a file keeps its levels.
WORDS = CLEAR_WORDS | _by_spelling(
    TRACE="FINER FINEST VERBOSE",
    DEBUG="FINE",
    INFO="INFORMATION LOG NOTE SYSTEM",
    ERROR="FAIL",
    CRITICAL="DPANIC",
)
_LETTERS = _by_spelling(TRACE="T V", DEBUG="D", INFO="I", NOTICE="N", WARNING="W", ERROR="E", CRITICAL="C F")
_SYSLOG = ("EMERGENCY", "ALERT", "CRITICAL", "ERROR", "WARNING", "NOTICE", "INFO", "DEBUG")
_SYSLOG_NUMBERS = {str(number): level for number, level in enumerate(_SYSLOG)}
_SYSLOG_PRIORITIES = {str(number): _SYSLOG[number % len(_SYSLOG)] for number in range(192)}
_PYTHON_NUMBERS = _by_spelling(DEBUG="10", INFO="20", WARNING="30", ERROR="40", CRITICAL="50")
_PINO_NUMBERS = _by_spelling(TRACE="10", DEBUG="20", INFO="30", WARNING="40", ERROR="50", CRITICAL="60")
_MONOLOG_NUMBERS = dict(zip(("600", "550", "500", "400", "300", "250", "200", "100"), _SYSLOG, strict=True))
#: The statuses of failed requests, by the phrases with which Django reports them.
STATUS_BY_PHRASE = {status.phrase: str(status.value) for status in HTTPStatus if status >= 400}

# The patterns for raw bytes are in the syntax of `needles.Pattern`, with {0} for some spellings. One that
# begins with a few literal texts runs ten times faster than any other.
_RAW_WHOLE_WORD = r"(?-u:\b)(?:{0})(?-u:\b)|(?:{0})(?:\x1b|\\u001b|\\t)"
_RAW_AFTER_ESCAPE = r"(?:m|\\t)(?:{0})(?-u:\b)"
_RAW_NUMBER = r"(?:(?m:^)|[^0-9.:]|(?:[^0-9]|[0-9]{{3}}):)(?:{0})(?-u:\b)"
_RAW_FIELD = r'(?:level|lvl|severity|PRIORITY)(?:no)?[\\"]*[:=][ \\"]*(?i:{0})(?-u:\b)'
_RAW_STATUS = r'" [{0}][0-9][0-9]|"\xa0[{0}]|" \x1b|" \\u001b'


class Alphabet(NamedTuple):
    """One way to write levels."""

    levels: Mapping[str, str]
    #: A pattern, with {0} for the spellings, that a level matches where it stands in a line.
    in_line: str
    #: Patterns that find a level in raw bytes. Words need none, since they are always looked for.
    in_bytes: tuple[str, ...] = ()
    #: A field holds this alphabet only if one of these levels is seen in it.
    expected: tuple[str, ...] = ("INFO", "DEBUG")


WORD_ALPHABET = Alphabet(WORDS, r"(?ai:{0})(?![\w'])")
LETTER_ALPHABET = Alphabet(
    _LETTERS,
    r"(?:{0})(?![\w'.\x00-])",
    (_RAW_WHOLE_WORD, _RAW_AFTER_ESCAPE),
    expected=("DEBUG", "INFO", "WARNING", "ERROR"),  # T and F alone are more likely true and false.
)
NUMBER_ALPHABET = Alphabet(_PYTHON_NUMBERS, r"(?<!:)(?:{0})(?![\w.])", (_RAW_NUMBER,))
ALPHABETS = (
    WORD_ALPHABET,
    LETTER_ALPHABET,
    # glog joins its letter to the date.
    Alphabet(_LETTERS, r"^(?:{0})(?=\x00)", (r"(?:{0})[0-9]{{4,8}}[ \xa0][0-9]",), tuple(RANKS)),
    NUMBER_ALPHABET,
    # Redis's signs. A dash alone is more often a separator.
    Alphabet(_by_spelling(TRACE=".", DEBUG="-", INFO="*", WARNING="#"), r"(?:{0})(?= )", ("{0}",), ("INFO",)),
)


def level_of(written: str | None, message: str) -> str | None:
    """Return the usual name of an entry's level. With no level, an entry that has a traceback is an error."""
    if written:
        return WORDS.get(written.upper(), written.upper())
    return "ERROR" if TRACEBACK in message else None


def level_of_status(status: str) -> str:
    """Return the level of a request that was answered with an HTTP status."""
    return {"5": "ERROR", "4": "WARNING"}.get(status[0], "INFO")


def level_of_priority(priority: str) -> str | None:
    """Return the level in a syslog priority, which also holds a facility."""
    return _SYSLOG_PRIORITIES.get(priority)


def level_of_field(value: object, *, is_pino: bool) -> str:
    """Return the level in a field of a structured entry, or the value as text if it is not a known one.

    The scales of numbers do not overlap, but for Python's and the one that pino and bunyan share.
    """
    text = str(value).strip().upper()
    tens = _PINO_NUMBERS if is_pino else _PYTHON_NUMBERS
    for levels in (_LETTERS, _SYSLOG_NUMBERS, tens, _MONOLOG_NUMBERS):
        if text in levels:
            return levels[text]
    return "ERROR" if text == "EXCEPTION" else WORDS.get(text, text)


def any_of(spellings: Iterable[str]) -> str:
    """Return the alternatives of a pattern for some spellings."""
    return "|".join(map(re.escape, spellings))


def raw_patterns(min_rank: int, alphabets: Iterable[Alphabet]) -> list[str]:
    """Return patterns of which one matches the raw bytes of each entry of at least a rank above INFO."""

    def at_least(*scales: Mapping[str, str]) -> list[str]:
        return [text for levels in scales for text, level in levels.items() if RANKS[level] >= min_rank]

    words = [_raw_words(at_least(WORDS, {"EXCEPTION": "ERROR"}))]
    values = at_least(_LETTERS, _SYSLOG_NUMBERS, _PYTHON_NUMBERS, _PINO_NUMBERS, _MONOLOG_NUMBERS)
    fields = [_RAW_FIELD.format(any_of(values))]
    patterns = [f"<(?:{any_of(at_least(_SYSLOG_PRIORITIES))})>"]
    if min_rank <= RANKS["ERROR"]:
        words.append(re.escape(TRACEBACK))
        fields.append(_RAW_STATUS.format("45" if min_rank <= RANKS["WARNING"] else "5"))
        # Django's line for a failed request. The phrases for 4xx are too many to look for.
        endings = [phrase[-4:] for phrase, status in STATUS_BY_PHRASE.items() if status >= "500"]
        patterns.append(rf"(?:{'' if min_rank <= RANKS['WARNING'] else any_of(endings)}):[ \xa0]/")
    for alphabet in alphabets:
        if spellings := any_of(at_least(alphabet.levels)):
            patterns += [template.format(spellings) for template in alphabet.in_bytes]
    return list(dict.fromkeys(["|".join(words), "|".join(fields), *patterns]))


def _raw_words(words: list[str]) -> str:
    """Return a pattern for words in their three usual cases, which are found far sooner than any case."""
    # In small letters these are parts of other words, such as "stderr" and "failed".
    short = [word for word in words if len(word) == 3 or word == "FAIL"]
    long = [word for word in words if word not in short]
    stems = [word for word in long if not any(other != word and other in word for other in long)]
    patterns = [*short, *(case for stem in stems for case in (stem, stem.lower(), stem.title()))]
    patterns += [_RAW_WHOLE_WORD.format(f"{word.lower()}|{word.title()}") for word in short]
    return "|".join(patterns)
