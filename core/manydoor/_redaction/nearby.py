"""Finds a secret that stands near a credential word in no known syntax: in a sentence, a command or a call.

With so little to go on, the value itself must look like a credential. The further off it is, and the
vaguer the word, the more it must look like one.
"""

from collections.abc import Iterator
from functools import lru_cache
from re import VERBOSE, Match

from manydoor._redaction.bystanders import NEUTRAL_LABELS, OWNING_WORDS, has_other_label, skip_bystanders
from manydoor._redaction.candidates import GENERATED, SHORTEST_VALUE, WORD, Candidate, candidate_in
from manydoor._redaction.mentions import NAME_CHARACTERS, Mention
from manydoor._redaction.names import LETTERS, describes, is_password, words
from manydoor._redaction.spans import REDACTED, Span, compiled, line_start
from manydoor._redaction.values import (
    ALWAYS,
    FAIR,
    IF_GENERATED,
    STRONG,
    UNLESS_PLAIN,
    WEAK,
    is_plainly_random,
    is_secret,
    looks_generated,
)
from manydoor._redaction.work import spend

# What a name says of the values near it.
_NOTHING = 0
_HINT = 1  # `passwordField`, `authenticate`: the line has to do with credentials
_KEY = 2  # `token`, `secret`: a generated value may follow
_LOGIN = 3  # `login`, `sqlplus`: a user and a password may follow
_PASSWORD = 4

_REACH_AFTER = 120
_REACH_BEFORE = 60
_REACH_BEFORE_COMMENT = 120
_MARGIN = 16  # lets the cheap tests see into a word that the reach cuts
_LONGEST_CUT_WORD = 48
_STEPS_FOR_A_NAME = 12
_STEPS_FOR_A_WORD = 6
_MOST_LINES = 3
_LONGEST_PASSWORD = 64
_LONGEST_VALUE = 8192
# These two are for a name in small letters.
_HINT_WORD = r"""(?x) pass(?![eiap]) | pwd | secret | cred(?!it) | (?<!pre)auth(?!or) | login | client$
  | crypt | cipher | hmac | jwt | aes | sign\b | (?:^|[ ])key$"""
_LOGIN_WORD = r"""(?x) (?:
    log_?[io]n | sign_?in | connect(?:ion)? | auth(?:enticate)? | credentials? | creds | bind
  | identif(?:y|ied) | user(?:name|list\S*|add|mod)? | wifi(?:\.begin)? | ssid | community | securestring
    # Programs, drivers and files that take a login.
  | sqlplus | smbclient | htpasswd | chpasswd | sshpass | alias | pgpass | netrc
  | mysqli? | sequelize | jdbc | thin | dbname | ftp | smtp | imap
) $"""
# The value that such a name is given is the account, and the password comes after it.
_ACCOUNT_WORD = r"(?i)(?:user(?:name)?|ssid|login|dbname)$"
_FLAG_FOR_USER = r"""(?:-[uU]|--user(?:name)?)(?=[ ="']+$)"""
_ARN = r"arn:\S*$"
_SIGN_ONLY = r"""[ ="':]+"""

# Two cheap tests that most text fails. A credential has a digit or a symbol inside a word...
_DIGIT_IN_A_WORD = r"""(?x) [0-9!@\#] (?:
    (?<=[A-Za-z].) [A-Za-z\d!@\#] | (?<=[A-Za-z]{3}[A-Za-z_.$-]\d) | (?<=\d) (?:[A-Za-z]{2}|[!@\#$]) )"""
# ...or else letters in an order of cases that names seldom have. Each letter stands for its case.
_LETTER_CASES = bytes.maketrans(f"{LETTERS}{LETTERS.upper()}".encode(), b"a" * 26 + b"A" * 26)
_ODD_CASES = (b"AaA", b"aAAaA", b"AAaaAA", b"aAAAaA", b"a" * 16, b"A" * 16)
# On a later line only a strong password counts, which has a capital and a digit in one word.
_CAPITAL_AND_DIGIT = r"""(?x) [A-Z] (?<![A-Z].)
    (?<!-\d\dT) (?<![:.]\d\dZ) (?<!\.\d{3}Z)  # but no time has one
    (?: (?<=[\w!\#$%&*@^?~+.;-].) | (?=[A-Za-z_!\#$%&*@^?~+.;-]*+\d) ) [\w!\#$%&*@^?~+.;-]*+"""
_SMALL_LETTER_AND_DIGIT = r"(?=\D*+\d)[^a-z]*+[a-z]"
_PASSWORD_CHARACTERS = NAME_CHARACTERS + "!#$%&*@^?~+;"
# Before a name, a credential has a symbol, or a comment stands between them.
_SYMBOL_OR_COMMENT = r"[!#$%&*@]|//"
# What may stand between a name and a value that is plainly its own.
DIRECTLY = r"""
    [\s"'`|│,*>:=(\\-]*+ (?:\d:[ ]|(?i:is|was|to|now|set|reset|changed|be|as|of)[ :]++)* ["'`*]*+
  | [ ] (?: [\w@.'" -]++: | [\w@.'" -]+[ ](?:[iI][sS]|[tT][oO]) ) [ ]++ ["'`]?  # "password for ann is"
"""
# The value belongs to another name, or to a preposition.
_LABEL = r"""(?x) (?<![\w.-])
    (?: (?P<name>[\w.-]++)["']?[ ]?(?:=>?|:)[ ]? | --?(?P<flag>[\w-]++)[ ] | (?P<word>\w++)[ ] ) ["']?$"""
_ALONE_BELOW = rf"""(?m)(?:[ ][^\n]{{0,100}}:|:)?[ ]?\r?\n\s{{0,40}}["']?({GENERATED})["']?\r?$"""
_INTRODUCTION = r" (?:is|to|for|below)\b[^\n]{0,100}:"  # "Use this password to proceed:"
# A server announces a password of its own making, with any symbols, at the end of a line.
_ISSUED_PASSWORD = r"""(?mx) [ ](?:is|was|has[ ]been)[ ](?:generated|reset|set)\b [^\n:]{0,60} :[ ]
    (?=\S*[a-z]) (?=\S*[A-Z]) (?=\S*[!#%&*;<>?^~]) (\S{8,32}) \r?$"""
# How `_ALONE_BELOW`, `_ISSUED_PASSWORD` and `_LIST_ITEM` begin.
MAY_ANNOUNCE = r""":?[ ]?\r?\n | :\s{1,80}- | [ ](?:is|was|has)[ ]
  | [ ][^\n]{0,104}+ (?:(?<=:)|(?<=:[ \r])|(?<=:[ ]\r)) \n"""
_NAME_OR_ATTRIBUTE = r"[A-Za-z_]\w*(?:[.#+&]+\w+)*:?"
_SIGN_OF_A_PROGRAM = r"\w\([^)]*$|\) *(?:->|[;{])|\w (?:=|:=) \w+ |# *define|\* \w+,|@see|@link|instanceof $"
# From the end of a string to its name: in a comment, or in the next argument of a message in Objective-C.
NAMED_AFTERWARDS = r"""["'](?:[,;)\] ]*(?://|#) [\w' ]{0,40}| for\w+:@")"""
_ESCAPED_BYTE = r"x[0-7][\da-f]"
_MORE_WORDS = r" [A-Za-z]{2,}\b"
_LIST_ITEM = r"""(?::(?=\r?\n))?\s{1,80}- ["']?([^\s"']{1,4096})["']?"""


def nearby(text: str, mention: Mention, certainty: int) -> list[Span]:
    """The secrets near a name: on its line or the next, or each in a YAML list under it."""
    cue = cue_of(mention.name, certainty)
    if not cue:
        return []
    line_end = text.find("\n", mention.end, mention.end + _REACH_AFTER)
    # Two quick tests rule out most names. On a short line, skipping its words is the quicker.
    if line_end < 0 and not _may_have_credential(text, mention, certainty):
        return []
    first_word, limit = _words_after(text, mention.end, line_end, cue)
    if first_word >= limit and not _may_be_announced(text, mention, cue, certainty):
        return []
    spend(_STEPS_FOR_A_NAME)
    if line_end >= 0 and not _may_have_credential(text, mention, certainty):
        return []
    if text.startswith(":", mention.end) and compiled(_ARN).search(mention.lead):
        return []
    return _later(text, mention, cue, certainty, (first_word, limit)) + _earlier(
        text, mention, cue, certainty
    )


def _later(text: str, mention: Mention, cue: int, certainty: int, stretch: Span) -> list[Span]:
    if certainty >= IF_GENERATED and (spans := _below(text, mention.end, certainty)):
        return spans
    if cue == _PASSWORD and (issued := compiled(_ISSUED_PASSWORD).match(text, mention.end)):
        return [issued.span(1)]
    return _after(text, mention, cue, certainty, stretch)


def _earlier(text: str, mention: Mention, cue: int, certainty: int) -> list[Span]:
    start = mention.end - len(mention.name)
    if certainty == ALWAYS and ("// " in mention.lead or "# " in mention.lead or ':@"' in mention.lead):
        return _before(text, line_start(text, start, _REACH_BEFORE_COMMENT), start)
    return _before(text, line_start(text, start, _REACH_BEFORE), start) if cue == _PASSWORD else []


def _words_after(text: str, name_end: int, line_end: int, cue: int) -> Span:
    """The stretch after a name that may have its credential. It is empty for most names."""
    limit = name_end + _REACH_AFTER
    if line_end >= 0 and not (cue >= _LOGIN and _may_have_password_below(text, line_end, limit)):
        return skip_bystanders(text, name_end, line_end + 1), line_end + 1
    return skip_bystanders(text, name_end, limit + _LONGEST_CUT_WORD), limit


def _may_have_password_below(text: str, line_end: int, limit: int) -> bool:
    return any(not has_other_label(text, *span) for span in _possible_passwords(text, line_end, limit))


def _possible_passwords(text: str, start: int, limit: int) -> Iterator[Span]:
    """The words that begin before `limit` and may be strong passwords, as both cases and a digit tell."""
    if not text[start : limit + _LONGEST_PASSWORD].isascii():
        yield start, limit  # The patterns below know only the letters of ASCII.
        return
    find_capital = compiled(_CAPITAL_AND_DIGIT).search
    while capital := find_capital(text, start, limit + _LONGEST_PASSWORD):
        word_start = start + len(text[start : capital.start()].rstrip(_PASSWORD_CHARACTERS))
        if word_start >= limit:
            return
        start = capital.end()
        word = text[word_start:start]
        follows_user = text[word_start - 1] in ":/"
        if compiled(_SMALL_LETTER_AND_DIGIT).match(word) and (follows_user or not is_plainly_random(word)):
            yield word_start, start


def _may_be_announced(text: str, mention: Mention, cue: int, certainty: int) -> bool:
    """Whether a secret may stand before a name, below it, or where a server prints one that it has made."""
    _, name, end = mention
    if cue == _PASSWORD or certainty == ALWAYS:
        reach = _REACH_BEFORE_COMMENT if certainty == ALWAYS else _REACH_BEFORE
        start = end - len(name)
        if compiled(_SYMBOL_OR_COMMENT).search(text, line_start(text, start, reach), start):
            return True
    return certainty >= IF_GENERATED and bool(compiled(MAY_ANNOUNCE, VERBOSE).match(text, end))


def _may_have_credential(text: str, mention: Mention, certainty: int) -> bool:
    _, name, end = mention
    may_come_first = certainty == ALWAYS or is_password(name)
    first = max(0, end - len(name) - _REACH_BEFORE) if may_come_first else end
    around = text[first : end + _REACH_AFTER + _MARGIN]
    if compiled(_DIGIT_IN_A_WORD).search(around):
        return True
    cases = around.encode("ascii", "replace").translate(_LETTER_CASES)
    return any(map(cases.__contains__, _ODD_CASES))


@lru_cache(4096)
def cue_of(name: str, certainty: int) -> int:
    """What a name says of the values near it. That is 0 if it says nothing."""
    if name.endswith(("KEY-----", "SIGNATURE-----")):  # the border of a PEM block
        return _NOTHING
    if certainty >= UNLESS_PLAIN and is_password(name) and name != "pass":  # mostly the verb
        return _PASSWORD
    if compiled(_LOGIN_WORD).search(name.lower()):
        return _LOGIN
    if certainty >= IF_GENERATED:
        return _KEY
    return _HINT if compiled(_HINT_WORD).search(name.lower()) and not describes(name) else _NOTHING


def _below(text: str, end: int, certainty: int) -> list[Span]:
    alone = compiled(_ALONE_BELOW).match(text, end, end + _LONGEST_VALUE)
    if alone and is_secret(alone[1], IF_GENERATED):
        is_introduced = text.startswith(("\n", "\r", ":"), end) or compiled(_INTRODUCTION).match(text, end)
        is_plainly_its_value = certainty == ALWAYS and is_introduced
        if is_plainly_its_value or _has_both_cases(alone[1]):
            return [alone.span(1)]
    spans: list[Span] = []
    if text.startswith(":", end):
        while (item := compiled(_LIST_ITEM).match(text, end)) and is_secret(item[1], IF_GENERATED):
            spans.append(item.span(1))
            end = item.end()
    return spans


def _after(text: str, mention: Mention, cue: int, certainty: int, stretch: Span) -> list[Span]:
    """The first credential that follows the name, or each one among the arguments of a call."""
    spans: list[Span] = []
    first_word, limit = stretch
    # A marker is the name's own secret, hidden already. Looking past it would hide more at every pass.
    marker = text.find(REDACTED, mention.end, limit + len(REDACTED))
    for word in _words(text, first_word, limit if marker < 0 else min(limit, marker)):
        if word.end() == limit:
            word = _whole(text, word)
        if len(word[0]) < SHORTEST_VALUE:
            continue
        spend(_STEPS_FOR_A_WORD)
        between = text[mention.end : word.start()]
        is_quoted = _is_quoted(text, word)
        if not (_has_both_cases(word[0]) or _may_have_one_case(between, cue, is_quoted=is_quoted)):
            continue  # It is spared the judging, which costs most.
        candidate = candidate_in(word[0])
        if not candidate or _is_code(text, word) or _begins_a_message(text, word, candidate):
            continue
        if between.count("\n") >= _MOST_LINES or "BEGIN CERTIFICATE" in between:
            break
        if candidate.offset:  # the password of `ann:password` has a label of its own
            between = compiled(_FLAG_FOR_USER).sub("", between)
        elif not between or _is_account(mention.name, between):
            continue
        is_credential = _is_credential(candidate, between, cue, certainty, is_quoted=is_quoted)
        if is_credential and not _belongs_elsewhere(between):
            start = word.start() + candidate.offset
            spans.append((start, start + len(candidate.value)))
            if not (is_quoted and text.startswith(",", word.end() + 1) and "(" in between):
                break
    return spans


def _words(text: str, start: int, limit: int) -> Iterator[Match[str]]:
    """The words of a stretch, without most of its bystanders."""
    while word := compiled(WORD).search(text, start, limit):
        yield word
        start = skip_bystanders(text, word.end(), limit)


def _before(text: str, first: int, name_start: int) -> list[Span]:
    """Credentials that come first: in "use X as the password", or before a comment that names it."""
    if REDACTED in text[max(0, first - len(REDACTED)) : name_start]:
        return []
    is_in_comment = compiled(NAMED_AFTERWARDS).search(text, first, name_start)
    if not is_in_comment and not any(_possible_passwords(text, first, name_start)):
        return []
    spans = []
    for word in compiled(WORD).finditer(text, first, name_start):
        is_whole = word.start() == 0 or text[word.start() - 1] in " \n\"'`"
        candidate = candidate_in(word[0]) if is_whole and word.end() < name_start else None
        if not candidate or candidate.offset:
            continue
        if compiled(NAMED_AFTERWARDS).fullmatch(text, word.end(), name_start):
            is_found = is_secret(candidate.value, IF_GENERATED)
        else:
            is_found = candidate.likeness == STRONG and bool(compiled(r"[!#$%&*@]").search(candidate.value))
        if is_found:
            spans.append((word.start(), word.start() + len(candidate.value)))
    return spans


def _whole(text: str, word: Match[str]) -> Match[str]:
    """All of a word that the end of the reach cuts. Only a generated one is read far."""
    longer = compiled(WORD).match(text, word.start(), word.end() + _LONGEST_PASSWORD) or word
    if longer.end() == word.end() + _LONGEST_PASSWORD and compiled(GENERATED).fullmatch(longer[0]):
        return compiled(WORD).match(text, word.start(), word.end() + _LONGEST_VALUE) or longer
    return longer


def _is_account(name: str, between: str) -> bool:
    return bool(compiled(_SIGN_ONLY).fullmatch(between) and compiled(_ACCOUNT_WORD).search(name))


def _is_credential(candidate: Candidate, between: str, cue: int, certainty: int, *, is_quoted: bool) -> bool:
    value, _, is_generated, likeness = candidate
    if "\n" in between:
        return likeness == STRONG and cue in (_LOGIN, _PASSWORD)
    is_direct = certainty >= IF_GENERATED and _is_direct(between)
    is_argument = is_quoted and "(" in between
    if is_generated:
        if is_direct:
            return is_secret(value, certainty)
        # Further off, what has one letter case is a hash or an id, unless a call is given it.
        is_announced = certainty >= UNLESS_PLAIN
        if _has_both_cases(value):
            return is_announced or is_argument
        return is_argument and (is_announced or cue == _HINT) and is_secret(value, IF_GENERATED)
    if cue == _PASSWORD:
        return likeness >= (WEAK if is_direct or is_argument else FAIR)
    if cue == _LOGIN:
        is_later_argument = is_argument and "," in between.rpartition("(")[2]
        return likeness >= (WEAK if is_later_argument else FAIR)
    if cue == _KEY and certainty < UNLESS_PLAIN:
        return is_direct and likeness == STRONG
    return likeness >= (FAIR if is_argument or is_direct else STRONG)


def _may_have_one_case(between: str, cue: int, *, is_quoted: bool) -> bool:
    """Whether `_is_credential` can take a word of one letter case that stands here."""
    if not between:  # the rest of a path, or a user and a password
        return cue == _PASSWORD
    may_follow_flag = "-" in between
    return (is_quoted and "(" in between) or may_follow_flag or _is_direct(between)


@lru_cache(1024)
def _is_direct(between: str) -> bool:
    return bool(compiled(DIRECTLY, VERBOSE).fullmatch(between))


@lru_cache(1024)
def _belongs_elsewhere(between: str) -> bool:
    label = compiled(_LABEL).search(between[-48:])
    if not label:
        return False
    if label["word"]:
        return label["word"].lower() in OWNING_WORDS or describes(label["word"])
    if label["flag"]:
        return label["flag"] in ("u", "U", "h", "n") or describes(label["flag"])
    is_end_of_sentence = _is_direct(between) and not describes(label["name"])
    is_neutral = "".join(words(label["name"])[-1:]) in NEUTRAL_LABELS
    return not (is_neutral or is_end_of_sentence or between.startswith(label[0]))


def _is_quoted(text: str, word: Match[str]) -> bool:
    quote = text[word.start() - 1]
    return quote in "\"'`" and text.startswith(quote, word.end())


def _is_code(text: str, word: Match[str]) -> bool:
    """Whether a word is a key, or is unquoted and belongs to a program."""
    before, after = text[word.start() - 1], text[word.end() : word.end() + 2]
    if before in "\"'":
        return after == before + ":"
    if before == "\\" and compiled(_ESCAPED_BYTE).match(word[0]):
        return True  # what follows the escape is judged once that is decoded
    if before in "([{<" or after.startswith(("(", "[", "<", "{", "=", " =", " {", ";")):
        return True
    if not compiled(_NAME_OR_ATTRIBUTE).fullmatch(word[0]) or looks_generated(word[0]):
        return False
    lead = text[line_start(text, word.start(), _REACH_AFTER) : word.start()]
    return after in (",", ",\n", ",\r") or bool(compiled(_SIGN_OF_A_PROGRAM).search(lead))


def _begins_a_message(text: str, word: Match[str], candidate: Candidate) -> bool:
    """Whether it is the first word of a sentence that a call is given, as in fail("Non-200 status code")."""
    if candidate.is_generated or candidate.likeness == STRONG:
        return False
    is_first = text.endswith(('("', "('", "(`"), 0, word.start())
    return is_first and bool(compiled(_MORE_WORDS).match(text, word.end()))


def _has_both_cases(value: str) -> bool:
    return not value.islower() and not value.isupper()
