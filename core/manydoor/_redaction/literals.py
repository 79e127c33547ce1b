"""Tells a literal from code and from prose.

`password: swordfish` gives a secret away. `password: str`, `password = form.password` and
`password: must be longer` do not, though all four have the same form.
"""

from functools import lru_cache
from typing import NamedTuple

from manydoor._redaction.names import CHOSEN_START, has_words_of, is_caption, is_password, words
from manydoor._redaction.shapes import PREFIXES
from manydoor._redaction.spans import compiled
from manydoor._redaction.values import (
    IF_GENERATED,
    STRONG,
    has_odd_digit,
    is_secret,
    is_term,
    looks_generated,
    password_likeness,
)

_IDENTIFIER = r"[A-Za-z_][\w$]*+"
_ATTRIBUTES = rf"{_IDENTIFIER}(?:(?:[?!&]?\.|::|\??->|\\)[$#]?{_IDENTIFIER})*+"
_OPERATORS = r"(?:[$@&*!\\:(\[+~-]|\.\.\.){0,4}"
_CALL_OR_INDEX = rf"""{_OPERATORS}(?P<callee>{_ATTRIBUTES})!?(?:::|\?\.)?[(\[<{{]"""
_REFERENCE = rf"{_OPERATORS}{_ATTRIBUTES}(?:[!?*&]|\+\+|--)?(?:[,;:)\]}}|/=+].*)?"
# How a value that is no literal can begin.
_NO_LITERAL_START = r"""(?x)
    [$\#]?\{ (?:[{%$]|[\w.]*(?:$|[:,(\[}])) | \$\( | <[%?]   # a template or a mapping
  | \{[A-Za-z_][\w.]*[?!]\.[A-Za-z_]                         # an expression in JSX
  | <[A-Za-z] | &(?:lt|\#x3C);                               # a placeholder or a repr
  | [&*]?[\[(]+ (?:$|[\]\[()^?"'.*$&!]|\d\w*(?:[;,<)]|$))    # a list, a tuple or a group
  | /[*/]                                                    # a comment
  | /[\^\[(\\] | \\[wdsS] | \.[*+] | \)                      # a regular expression
  | \d?\*[(<a-z] | \d\*[A-Z]+$                               # a repetition in a grammar
  | [!%]\d\b | -\d+$ | \d+<<                                 # a minified boolean, a group or a number
  | --?[a-z] | \?\w*$                                        # the next option, or a parameter of SQL
  | (?:\d|NULL|null|true|false),\*?\w+[:=]                   # a constant, and then the next field
  | (?:process|import\.meta)\.env\.                          # a variable that JavaScript reads
  | \w{1,3}\}[(),;]                                          # the end of a minified object
  | [:`]\w+:`                                                # a role in reStructuredText
"""
_GROUP_OF_A_PATTERN = r"\^?\((?:\[\^|\.[*+]\??\)|\?:|\\[wdS][*+])"
_NUMBER = r"\d[\d._]*[LlUuf]*|0(?:[xX][\da-fA-F_]+|b[01_]+|o[0-7_]+)[LlUu]*"

# What only a program has before a name, and after a value.
_DECLARATION = r"""(?x) (?:
    \b(?:const|let|var|val|final|static|pub|mut|type|def|fn|func|return|private|public|protected|local)\b.*
  | \b(?:String|string|int|char|auto)[ *]+  # a type
  | [\w)\]]-> | [$@]                        # a member, or a variable's sigil
  | \?[ ].*                                 # the first branch of a conditional expression
) $"""
_RECEIVERS = ("self.", "this.", "cls.", "exports.")
_OPERATOR_AFTER = r" (?:[-+*/%^|&?=<]|\|\||&&|\?\?|[=!]==?|<<|if|or|and|as|unless|instanceof) | ?\{$| ?\("
_END_OF_STATEMENT = r"[)\]}]*[;,{:](?:$| +(?://|/\*|#))"

_CREDENTIAL_WORD = r"(?i)pass|pwd?(?![a-z])|secret|token|key|cred|auth|hash"
_VARIABLE_WORDS = r"""(?ix) (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|creds?|credentials?|auth)\d?
  | [a-z]{1,2}\d? | value|val|data|text|raw|body|hash(?:ed)?|encoded|result|args?|input|default|other"""
_TYPE_WORDS = r"""(?ix) \w*(?:str|string|bytes|type|types|field|input|callback|provider|error|exception)
  | int|bool|boolean|number|text|any|object|dict|list|varchar|buffer|optional|callable|array|mixed|void"""
_COMMON_WORDS = r"""(?ix)
    an?|the|this|that|it|its|is|was|are|be|has|if|in|for|to|of|or|and|not|no|on|see|use|your|you|by|only
  | must|should|can|cannot|could|may|will|please|too|at|as|from|with|when|which|via|instead|here
  | nor|but|does|requires|needs|takes|implies|expects|specifies|overrides|without
  | new|await|lambda|function|yield|async|typeof|self|incorrect|wrong|error|failure|success|read|write
  | inherit|files|compat|flags?|options?|arguments?|parameters?"""
_OPTION_WORDS = r"""(?ix) hide|show|ask|prompt|always|never|auto|plain|basic|bearer|digest|search|name|header
  | query|body|cookie|file|env|stdin|pem|der|hex|hash(?:ed)?|bcrypt|scrypt|reset|update|create|delete"""
_HEADER_WORDS = r"(?i)[a-z_-]*(?:token|key|auth|credential|string)[a-z_-]*|scheme|header|realm"
_PARTICIPLE = r"[A-Za-z][a-z]+(?:ed|ing)"


class Setting(NamedTuple):
    """A name that is given an unquoted value, with the rest of their line."""

    before: str
    name: str
    is_name_quoted: bool
    sign: str
    is_spaced: bool
    """Whether a space follows the sign."""
    value: str
    after: str

    @property
    def begins_line(self) -> bool:
        """Whether the name comes first, as it does in a file of settings."""
        return self.before.strip(" \t+-\ufeff") in ("", "export")

    @property
    def ends_line(self) -> bool:
        """Whether nothing but a comment follows the value."""
        return not self.after or self.after.lstrip().startswith("#")

    @property
    def is_argument(self) -> bool:
        """Whether a comma or a bracket follows the value, as in a call."""
        return self.after.startswith((",", ")"))

    @property
    def is_statement(self) -> bool:
        """Whether it has the form `name = value` of programs and INI files."""
        return self.sign in ("=", "||=") and self.is_spaced

    @property
    def is_compact(self) -> bool:
        """Whether it has the form `name=value` of shells, URLs and logs."""
        return self.sign in ("=", ":-") and not self.is_spaced


def is_literal(setting: Setting) -> bool:
    """Whether an unquoted value is itself the secret, and neither code nor a word of a sentence."""
    value = setting.value
    if _begins_as_code(value) or _is_call(setting):
        return False
    if compiled(_NUMBER).fullmatch(value):
        return _is_literal_number(setting)
    if value.lower().endswith("." + setting.name.lower()):  # password: options.password
        return False
    if looks_generated(value):
        return True
    is_words = compiled(r"[A-Za-z_'()/.:*`-]+").fullmatch(value) or not has_odd_digit(value)
    if is_words and not compiled(r"[!#$%&@^]").search(value) and not _is_literal_word(setting):
        return False
    is_reference = compiled(_REFERENCE).fullmatch(value)
    return not (is_reference and (_is_in_program(setting) or _is_variable(setting)))


def is_word_about_header(value: str) -> bool:
    """Whether the word after a scheme, as in "Bearer token", belongs to a sentence."""
    return is_word_of_programs(value) or bool(compiled(_HEADER_WORDS).fullmatch(value))


def is_word_of_programs(value: str) -> bool:
    """Whether it is a small word, a type, an option or a technical term."""
    if compiled(_COMMON_WORDS).fullmatch(value) or compiled(_OPTION_WORDS).fullmatch(value):
        return True
    if compiled(_TYPE_WORDS).fullmatch(value):
        # `TextField` is a type, and `Springfield` is not.
        return len(value) <= len("boolean") or len(words(value)) > 1
    return is_term(value)


def is_quoted_code(value: str, name: str, prefix: str) -> bool:
    """Whether a string is a template, a regular expression, another option, a token's prefix or its name."""
    is_constant = bool(
        compiled(r"[A-Z]+(?:_[A-Z]+)+").fullmatch(value) and compiled(_CREDENTIAL_WORD).search(value)
    )
    if name.startswith("-"):
        return is_constant or value.startswith("--") or bool(compiled(r"-[A-Za-z]").fullmatch(value))
    is_template = prefix == "f" and "{" in value
    is_expression = prefix == "r" and value.startswith(("[", "(", "^", "\\"))
    is_pattern = bool(compiled(_GROUP_OF_A_PATTERN).match(value))
    is_own_name = has_words_of(value, name) and not has_odd_digit(value) and not value[-1:].isdigit()
    is_setting_name = value.lower().endswith("." + name.lower()) and not has_odd_digit(value)
    is_a_name = is_constant or is_own_name or is_setting_name or value in PREFIXES
    return is_template or is_expression or is_pattern or is_a_name or is_caption(value, name)


@lru_cache(1024)
def _begins_as_code(value: str) -> bool:
    is_generated_with_symbol = value[0] in "-*?" and is_secret(value[1:], IF_GENERATED)
    return bool(compiled(_NO_LITERAL_START).match(value)) and not is_generated_with_symbol


def _is_call(setting: Setting) -> bool:
    """Whether the value calls or indexes something. A generated password can have a bracket too."""
    call = compiled(_CALL_OR_INDEX).match(setting.value)
    if not call:
        return False
    is_environment = setting.is_compact and setting.name.isupper() and setting.begins_line
    if is_environment and has_odd_digit(setting.value):
        return False
    opens_a_block = "." in call["callee"] and call.end() == len(setting.value) and not setting.after
    return setting.is_statement or opens_a_block or password_likeness(call["callee"]) != STRONG


def _is_in_program(setting: Setting) -> bool:
    """Whether the line is source code, where a literal would be quoted."""
    if setting.is_name_quoted or setting.sign == ":=" or setting.name.startswith(_RECEIVERS):
        return True
    if setting.is_compact or not setting.sign:
        return False
    if setting.sign == "=>" and not setting.before.endswith("["):
        return True
    if password_likeness(setting.value) == STRONG:
        return False
    is_continued = compiled(_OPERATOR_AFTER).match(setting.after)
    is_ended = compiled(_END_OF_STATEMENT).match(setting.after)
    return bool(is_continued or is_ended or compiled(_DECLARATION).search(setting.before))


def _is_variable(setting: Setting) -> bool:
    """Whether a value that has the form of a reference also reads as one."""
    value = setting.value
    if password_likeness(value) == STRONG:
        return False
    if not value[0].isalpha():  # $password, &key, *secret, :password
        return value[0] in "$&_\\" or not has_odd_digit(value)
    is_about_secret = bool(compiled(_CREDENTIAL_WORD).search(value))
    if compiled(r"\.|::|->").search(value):
        return not has_odd_digit(value) and (setting.is_spaced or setting.is_argument or is_about_secret)
    if setting.name.isupper() and not setting.is_statement:
        return False  # a variable of the environment
    if has_words_of(value, setting.name.rpartition(".")[2]) and not compiled(r"\d\d").search(value):
        return True
    if _is_plain_setting(setting):
        return False
    if compiled(_VARIABLE_WORDS).fullmatch(value):
        return True
    if len(words(value)) < 2 or compiled(r"\d\d").search(value):
        return False
    if is_about_secret:
        return not compiled(CHOSEN_START).match(value)
    return not has_odd_digit(value) and (setting.is_argument or setting.is_statement)


def _is_plain_setting(setting: Setting) -> bool:
    """Whether it stands as in a URL, a log or a file of settings, where `secret` is a weak password."""
    if setting.is_compact:
        is_last_argument = "_" in setting.value and setting.before.endswith((", ", "(", "    "))
        return not (setting.is_argument or is_last_argument)
    if setting.is_statement:
        return not setting.before and setting.value.isalpha() and setting.value.islower()
    return setting.ends_line and setting.value.islower()


def _is_literal_number(setting: Setting) -> bool:
    is_chosen = is_password(setting.name) or setting.name.lower().endswith(("cvv", "cvc", "otp"))
    shortest = 3 if is_chosen else 6
    return setting.value.isdigit() and len(setting.value) >= shortest and not _is_in_program(setting)


def _is_literal_word(setting: Setting) -> bool:
    """Whether a plain word is the secret. Only its place on the line can tell."""
    value = setting.value.strip("()*`")
    if _is_common_word_or_type(value):
        return False
    if setting.name.startswith("-"):
        is_usage = value.isupper() or "=" in value or setting.before.endswith("[") or setting.sign == ":"
        is_prose = _goes_on_as_sentence(setting) or setting.after.startswith(".")
        return not is_usage and (setting.is_compact or not is_prose)
    if not setting.sign:  # ENV DB_PASSWORD swordfish
        return bool(compiled(r"(?i)(?:env|param|set)\w* $").search(setting.before))
    if setting.is_compact:
        is_last_on_line = compiled(_END_OF_STATEMENT).match(setting.after) and setting.after[0] != ";"
        return not setting.is_argument or (is_password(setting.name) and not is_last_on_line)
    if setting.sign == "=":
        # Source code is indented, and a file of settings seldom is.
        is_unindented = not setting.before or setting.before.strip(" ") in ("#", ";")
        return is_unindented and not _goes_on_as_sentence(setting)
    if compiled(_PARTICIPLE).fullmatch(value) and not setting.name.isupper():
        return False
    if setting.ends_line:
        return (
            setting.begins_line or setting.name.isupper() or (is_password(setting.name) and value.islower())
        )
    if not setting.is_spaced:
        return is_password(setting.name) and setting.after.startswith((" ", "]", "}")) and value.islower()
    is_passphrase = setting.begins_line and is_password(setting.name) and value.islower()
    return is_passphrase and setting.after.startswith(" ") and not _goes_on_as_sentence(setting)


@lru_cache(1024)
def _is_common_word_or_type(value: str) -> bool:
    return bool(compiled(_COMMON_WORDS).fullmatch(value) or compiled(_TYPE_WORDS).fullmatch(value))


def _goes_on_as_sentence(setting: Setting) -> bool:
    if setting.ends_line:
        return False
    following = [word.strip(".,") for word in setting.after.split()[:6]]
    return any(compiled(_COMMON_WORDS).fullmatch(word) or is_password(word) for word in following)
