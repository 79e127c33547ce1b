"""Spares what only looks like a secret in source code.

The rules for names read one line, and serve logs, settings and prose too. These look at the text around what
those rules found, so they run seldom. In a program a literal is quoted, and many literals are only names.
"""

from manydoor._redaction.literals import is_word_of_programs
from manydoor._redaction.names import CHOSEN_START, words
from manydoor._redaction.programs import (
    CODE,
    COMMENT,
    STRING,
    is_in_program,
    is_minified,
    is_packed_data,
    is_used_as_identifier,
    part_at,
)
from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import (
    WINDOW,
    has_odd_digit,
    is_plainly_random,
    looks_generated,
    password_likeness,
)

_REACH = 80

# The forms of names in programs.
_REFERENCE = r"[A-Za-z_$][\w$]*+(?:(?:\.|::|->)[A-Za-z_$][\w$]*+)*+"
_NAME_OR_TYPE = r"[*&]*[A-Za-z_][\w$.:/+-]*[*&]*"
_CAPITALISED_NAME = r"[A-Z][A-Za-z\d]*(?:[-+_./][A-Z\d][A-Za-z\d]*)+"
_SNAKE_CASE = r"[a-z]+\d?(?:[_.](?:[a-z]{1,16}\d{0,2}|\d{1,3}))+[_.][a-z]{2,16}"  # of three words or more
# Its digits end a word, as in `x121Address`. In a password they tend to stand for letters.
_CAMEL_CASE = r"""(?x) [a-z][A-Za-z-]* \d+ (?:[A-Z][a-z]{2,})+
  | [a-z][A-Za-z-]*? (?:[A-Z][a-z]{2,}){2,6} \d"""
_TYPE_IN_BACKTICKS = r"`(?:[A-Z][a-z]+){2,8}`"
_PUNCTUATION_OF_CODE = r"[(){}\[\]+]"

# What programs have in strings.
_NAME_OR_MESSAGE = r"[\w.:$@/-]+|[\w.:-]+(?: [\w.:-]+){2,}"
_CREDENTIAL_WORD = r"""(?x) \bpass(?:w|phrase|code|\b) | pwd | secret | token | credential | \bo?auth
  | \b(?:api|public|private)?key\b"""
_STAND_IN = r"""(?ix)
    (.)\1* | -[a-z]  # an option's letter, or one character again and again
  | [a-z_]+=\??      # a field without its value
  | (?-i: [A-Z]{2,5} | [a-z]+(?:\.[a-z]+)+\.(?:[a-z]+|\d) )  # an acronym, or a dotted path
  | (?:foo|bar|baz|qux|xyz|abc|value)+\d? | some_?[a-z]{3,8} | tiger | example | dummy"""
_OPERATOR_OR_VARIABLE = r"""(?x) [ ] (?:=|[=!]==?|&&|\|\||[?+.]) [ ]
  | ^(?:\\\w|\W)* \$[a-z_>-]{4,} $    # "$secret"
  | ^["']\..*\.["']$                 # a string that PHP joins
  | ^(?:0x)? %[\d.]*[A-Za-z]{1,3} $  # a format's field"""
_PLAIN_WORD = r"[A-Za-z][a-z]{1,11}(?:-\d)?"
_ALPHABET = r"0123456789|abcdefghij|ABCDEFGHIJ"

# What people choose, though it looks like a name.
_DISGUISED_WORD = r"(?:^[A-Z]|[a-z])[013457]{1,2}[a-z]"  # Harb0ur
_SCATTERED_DIGITS = r"(?:\D++\d++){3}"
_WEAK_SECRET = rf"""{CHOSEN_START}|admin|root|secure|strong|password\d|(?x-i:
    [a-z -]*secret[a-z -]*$                     # jwt-secret-key
  | [a-z_-]+(?:pass(?:word|wd)?|pwd?|-key)$     # shop_password, mailpass
)"""

# What stands before a value.
_ENVIRONMENT_VARIABLE = r"\b[A-Z][A-Z\d_]*=$"  # it is one even in a program's string of many lines
_FIELD_OF_QUERY_OR_HEADER = r"[?&;][\w-]+=$|: $"
_SPACED_SIGN = r"(?:[=:]|=>) +$"
_INTRODUCES_A_VALUE = r"(?i)(?:(?:pass\w*|pwd?|secret|token|key)(?: to)?| is|:)[* ]+`?$"
_TOKEN_OR_KEY = r"(?i)(?:token|(?<!secret)(?<!secret_)key)\W+$"
_WHOLE_SECRET_NAME = r"(?i)password|secret|token|key"  # too long to occur by chance, as `pw` does
_SMALL_WORD = r" (?:the|an?|of|for|to|and|with|in) "
_OPEN_LIST = r"""[:=>] ?\[\s*(?:["']\w+["'],\s*)*["']$"""
_ROLE = r":\w+:`$"  # of reStructuredText

# What stands after a value.
_EXPRESSION_GOES_ON = r"[,;)(\[]| (?:[-+*/|&?]|\|\||&&|\?\?) | ?\}|\n\s+[?.|&]|(?<=[*&]) \w+[,;)]"
_SENTENCE_GOES_ON = r" [a-z]+ "


def is_assigned_code(text: str, span: Span) -> bool:
    """Whether a secret name's value is an expression, or a string that only names something.

    That is only ever so in a program or in packed data.
    """
    start, end = span
    value = text[start:end][:WINDOW]
    names_by_their_place = (_is_word_for_a_token, _repeats_its_name, _is_listed_field)
    if _is_name_or_stand_in(value) or any(test(text, span) for test in names_by_their_place):
        return not _is_environment_variable(text, start) and is_in_program(text, start)
    if _is_quoted(text, span):
        return False
    if compiled(_TYPE_IN_BACKTICKS).match(text, start - 1) and _lead(text, start).endswith(": `"):
        return is_in_program(text, start)
    if is_packed_data(text, start):
        return not compiled(_WHOLE_SECRET_NAME).search(_lead(text, start))
    if is_minified(text, start):
        is_inside_string = compiled(_FIELD_OF_QUERY_OR_HEADER).search(_lead(text, start))
        return not is_inside_string and not looks_generated(value)
    if part_at(text, start) == STRING or _is_environment_variable(text, start):
        return False
    return (_is_operand(text, span) or _is_remark(text, span)) and is_in_program(text, start)


def is_nearby_code(text: str, span: Span) -> bool:
    """Whether a value that only stands near a credential word is a part of a program."""
    start, end = span
    value = text[start:end][:WINDOW]
    if is_packed_data(text, start) or (text[start - 1] == "`" and compiled(_ROLE).search(_lead(text, start))):
        return True
    if compiled(_SNAKE_CASE).fullmatch(value) and not _is_introduced(text, start):
        return True
    if is_minified(text, start):
        return not (_is_quoted(text, span) and looks_generated(value))
    if value.isidentifier() and not value.islower() and is_used_as_identifier(text, span):
        return True
    if _is_quoted(text, span):
        is_name = compiled(_ALPHABET).search(value) or _is_numbered_name(text, span)
        return bool(is_name or _repeats_its_name(text, span)) and is_in_program(text, start)
    if not compiled(_NAME_OR_TYPE).fullmatch(value):
        return False
    if compiled(_CAMEL_CASE).fullmatch(value) and not _is_introduced(text, start):
        return not looks_generated(value)
    return _is_word_of_program(text, span) and is_in_program(text, start)


def is_column_of_code(text: str, span: Span) -> bool:
    """Whether a cell under a secret heading is a name in aligned declarations or in a list of arguments."""
    value = text[span[0] : span[1]][:WINDOW]
    if _is_quoted(text, span) or not compiled(_REFERENCE).fullmatch(value) or looks_generated(value):
        return False
    # A program's own lines are indented and have no bars. A table pasted into it is still a table.
    lead = _lead(text, span[0])
    return lead.startswith((" ", "\t")) and "|" not in lead and is_in_program(text, span[0])


def is_plainly_a_literal(text: str, span: Span) -> bool:
    """Whether it stands as in `a=b c=d`, or is quoted and random. A log can have thousands of either."""
    start, end = span
    value = text[start:end][:WINDOW]
    if text[start - 1] in "=\"'" and is_plainly_random(value):
        return True
    if not value.isalnum():
        return False
    if _is_quoted(text, span):
        return bool(compiled(_SCATTERED_DIGITS).match(text, start, min(end, start + WINDOW)))
    return text[start - 1] == "=" and text[end : end + 1] in " \n"


def _is_operand(text: str, span: Span) -> bool:
    """Whether an unquoted value is an expression, or stands where a program has a variable."""
    start, end = span
    value = text[start:end][:WINDOW]
    if text[start - 1] == ">":  # the content of an element
        return False
    if not (value.isdigit() or compiled(_REFERENCE).fullmatch(value)):
        is_expression = compiled(_PUNCTUATION_OF_CODE).search(value)
        return bool(is_expression) and not has_odd_digit(value) and not looks_generated(value)
    if value[0].isalpha() and is_used_as_identifier(text, span):
        return True
    if compiled(_DISGUISED_WORD).search(value) or part_at(text, start) != CODE:
        return False
    if not compiled(_SPACED_SIGN).search(_lead(text, start)):
        return False
    return bool(compiled(_SNAKE_CASE).fullmatch(value) or compiled(_EXPRESSION_GOES_ON).match(text, end))


def _is_remark(text: str, span: Span) -> bool:
    """Whether a value in a comment describes the secret. A setting that is commented out does not."""
    start, end = span
    value = text[start:end][:WINDOW]
    if part_at(text, start) != COMMENT or text[start - 1] != " ":
        return False
    if password_likeness(value) or looks_generated(value):
        return False
    return not value.isalnum() or bool(compiled(_SENTENCE_GOES_ON).match(text, end))


def _repeats_its_name(text: str, span: Span) -> bool:
    """Whether a string is made of the name that it is given to, as a constant's is: `X-Site-OTP`."""
    value = text[span[0] : span[1]][:WINDOW]
    if not _is_quoted(text, span):
        return False
    lead = _lead(text, span[0])
    is_spelt_before = _letters_and_digits(value) in _letters_and_digits(lead)
    if not compiled(_CAPITALISED_NAME).fullmatch(value):
        return is_spelt_before and len(words(value)) > 1 and _is_named_after_secret(value)
    if is_spelt_before:
        return True
    last_words = words(lead)[-2:]  # the very last may be a string's prefix
    has_number = compiled(r"\d\d").search(value) or compiled(_DISGUISED_WORD).search(value)
    return not has_number and not set(last_words).isdisjoint(words(value))


def _is_listed_field(text: str, span: Span) -> bool:
    """Whether a string is a name in a list, which tells which fields are secret and holds no secret."""
    value = text[span[0] : span[1]][:WINDOW]
    if not value.isidentifier() or has_odd_digit(value) or looks_generated(value):
        return False
    return bool(compiled(_OPEN_LIST).search(text, max(0, span[0] - WINDOW), span[0]))


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


def _is_word_for_a_token(text: str, span: Span) -> bool:
    """People choose passwords and secrets, but not tokens and keys. A plain word for one is an option."""
    is_plain_word = _is_quoted(text, span) and compiled(_PLAIN_WORD).fullmatch(text, *span)
    return bool(is_plain_word and compiled(_TOKEN_OR_KEY).search(_lead(text, span[0])))


def _is_word_of_program(text: str, span: Span) -> bool:
    """Whether an unquoted word is in an expression, or is a name that a comment mentions in passing."""
    start, end = span
    value = text[start:end][:WINDOW]
    goes_on = compiled(_EXPRESSION_GOES_ON).match(text, end)
    if looks_generated(value) and not goes_on:
        return False
    if compiled(_DISGUISED_WORD).search(value) or _is_introduced(text, start):
        return False
    part = part_at(text, start)
    if part == CODE and goes_on:
        return True
    # A line of a docstring has no mark, but it reads as a sentence and a command does not.
    is_prose = part == COMMENT or compiled(_SMALL_WORD).search(_lead(text, start))
    return bool(is_prose or text[start - 1] == "`") and not looks_generated(value)


def _is_numbered_name(text: str, span: Span) -> bool:
    """Whether a string is another one just above it with a digit added, as `shard2` is after `shard`."""
    start, end = span
    quote = text[start - 1]
    first = quote + text[start : end - 1] + quote
    return text[end - 1].isdigit() and text.find(first, max(0, start - WINDOW), start) >= 0


def _is_name_or_stand_in(value: str) -> bool:
    """Whether a program would use this string as a field's name, an option or an example."""
    if compiled(_STAND_IN).fullmatch(value) or compiled(_OPERATOR_OR_VARIABLE).search(value):
        return True
    if has_odd_digit(value) or compiled(_WEAK_SECRET).match(value):
        return False
    return is_word_of_programs(value) or _is_named_after_secret(value)


def _is_named_after_secret(value: str) -> bool:
    """Whether it is words about a secret, as `userPassword` is."""
    if not compiled(_NAME_OR_MESSAGE).fullmatch(value):
        return False
    return bool(compiled(_CREDENTIAL_WORD).search(" ".join(words(value))))


def _is_introduced(text: str, start: int) -> bool:
    return bool(compiled(_INTRODUCES_A_VALUE).search(_lead(text, start)))


def _is_environment_variable(text: str, start: int) -> bool:
    return bool(compiled(_ENVIRONMENT_VARIABLE).search(_lead(text, start)))


def _is_quoted(text: str, span: Span) -> bool:
    return text[span[0] - 1 : span[0]] in ("'", '"')


def _lead(text: str, start: int) -> str:
    return text[line_start(text, start, _REACH) : start]
