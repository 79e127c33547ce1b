"""Judges a value by its looks, given how surely its name announces a secret."""

import re
from functools import cache, lru_cache

from manydoor._redaction.spans import REDACTED, compiled

# How surely a name announces a secret. Plain numbers, since an Enum class slows every start-up.
NEVER = 0
IF_KEYLIKE = 1  # `stripe_key`: only a long generated value that is no hash
IF_GENERATED = 2  # `session`, `signature`: only a generated value, or an unmistakable password
IF_UNGUESSABLE = 3  # `session_id`: a UUID too
UNLESS_PLAIN = 4  # `token`, `auth`: anything but words, identifiers, numbers and paths
ALWAYS = 5  # `password`, `api_key`

# How much a value looks like a password that a person chose.
WEAK = 1  # bluebicycle55
FAIR = 2  # Harbour2024
STRONG = 3  # H4rbour, Harbour#24

# Beyond this length, a value's beginning settles what it is.
WINDOW = 256

# What comes before the credential in an Authorization header.
SCHEMES = r"bearer|basic|token|digest|negotiate|ntlm|api-?key|bot|jwt|oauth|dpop|sso?ws|key|aws4-[\w-]{1,20}"
SCHEME = rf"(?i)(?:{SCHEMES})(?: +|$)"

_MASK = r"\s*|\W{1,2}|[*•.?#: _-]+|[xX.:-]{3,}"
_STATE = r"""(?ix) (?:[\[<(]|[_*]{1,3})?
    (?: true|false|null|none|nil|undefined|yes|no|on|off|ok|n/a|include|omit|same-origin
      | redacted|filtered|hidden|masked|omitted|unset|empty|required|optional|missing|expired
      | passed|failed|present|absent|unknown|not_available|(?:in)?valid|(?:en|dis)abled
      | (?:not[ ])?(?:set|configured|provided) )
    (?:[\]>)]|[_*]{1,3})?"""
_INSTRUCTION = r"""(?ix) replace[_ -]?me
  | (?:[a-z]{2,4}-)? (?:your|insert|replace|some|example) [a-z\d_' -]* (?:key|token|secret|password|here)"""
_ELIDED_EXAMPLE = r"\.\.\. .* \.\.\.|[a-z]{2,4}[-_](?:xxx+|\.\.\.\w{1,8})"
_ELISION = r"[\w-]{0,12}(?:\.\.\.|…|\*{4,}|x{6,}|X{6,})[\w-]{0,4}"
_TEMPLATE = r"\$?\{\{.*\}\}|\{%.*%\}|<%.*%>|<\?(?:=|php).*|&lt;.*&gt;|\$\(.*\)|[$#]\{.*\}"
_VARIABLE = (
    r"%[A-Z_]+%|__[A-Z_]+__|\?\d|\$(?:\d{1,3}|[A-Z_]+|[A-Za-z_]*(?i:pass|pw|token|key|secret)[A-Za-z_]*)"
)
_REFERENCE = r"(?:op|vault|ref\+\w+|file|env)://.*|(?:arn|urn):[a-z]+:.*"
_VERSION = r"[\^~<>=v ]{0,3}\d\d?\.(?:\d\d?|x)\.[\dx]{1,3}(?:-[a-z]+[.\d]*)?(?: .*)?"
_VERSION_RANGE = r"(?:[\^~]|npm:[\^~]?)\d+(?:\.[\d*x]+){1,2}(?: ?\|\|? ?[\^~]?[\d.*x]+)*"
_PACKAGE_AT_VERSION = r"[a-z@][\w./-]*@\d+\.\d+\.\d+"
_ROUTE_TO_ACTION = r"[a-z_/]+#[a-z]+_[a-z_]+"
_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-][\d:]+)?)?"
_OBJECT_IDENTIFIER = r"[012](?:\.\d+){3,}"
_WALLET_ADDRESS = r"0x[\da-fA-F]{40}"
_TYPE = r"[A-Za-z.]+\[[A-Za-z\[\], .|]+\]|[A-Za-z]+(?: \| [A-Za-z]+)+"
_VALIDATION_RULES = r"(?:required|nullable|sometimes)\|.*"
_SELECTOR = r"(?:[#.]?[a-z-]+ )*[a-z]*\[[a-z-]+=[\w'\"-]+\]|\.[a-z-]+"
_MEDIA_TYPE = r"(?:application|text|image|audio|video)/[a-z][\w.+-]*"
_ESCAPED_SEPARATOR = r"(?:\\[0nrt])+|\\u[\da-f]{4}"
_COLOUR = r"#(?:[\da-fA-F]{3}){1,2}"
_RATE = r"\d+/(?:\d*[smhd]|sec\w*|min\w*|hour|day)(?:[/,].*)?"
_CLASS_PATH = r"(?:[a-z_]+\d?[.\\]){2,}[A-Z][A-Za-z\d]+|(?:[A-Z][A-Za-z]+\\+){2,}[A-Z][A-Za-z]+"
_SMTP_PROMPT = r"(?:334 )?(?:VXNlcm5hbWU6|UGFzc3dvcmQ6)"  # "Username:" and "Password:" in base64
_PLACEHOLDERS = (_MASK, _ELISION, _ELIDED_EXAMPLE, _TEMPLATE, _VARIABLE, _REFERENCE)
_FACTS = (
    _MEDIA_TYPE,
    _SMTP_PROMPT,
    _ESCAPED_SEPARATOR,
    _SELECTOR,
    _COLOUR,
    _RATE,
    _VERSION,
    _VERSION_RANGE,
    _PACKAGE_AT_VERSION,
    _ROUTE_TO_ACTION,
    _DATE,
    _OBJECT_IDENTIFIER,
    _WALLET_ADDRESS,
    _TYPE,
    _CLASS_PATH,
    _VALIDATION_RULES,
)
_PLACEHOLDER = "|".join((*_PLACEHOLDERS, *_FACTS))
# The holes of a format string, in the usual languages.
_FIELD = r"""(?x)
    <[A-Za-z][A-Za-z_ .-]*> | %(?:\(\w+\))?[srdvqw](?![a-z]) | \$[A-Z][A-Z_]*(?:_[A-Z\d_]*)?(?![a-z\d])
  | \$[a-z]+\[\w+\] | [$\#]?\{ (?:(?:\$|\d\.)?[A-Za-z_][\w.>-]*(?:\[[^\]]*\]|\([^)]*\))?|\d?)
    (?:![rs]|:?[-?])? \}"""

_FIELD_STARTS = frozenset("<%${")

_MESSAGE = r"""(?ix)\b(?:
    (?:is|are|was)[ ](?:required|invalid|incorrect|missing|not|too) | must[ ](?:be|not|contain|have|match)
  | (?:may|do|does|did|could)[ ]not | cannot[ ] | has[ ]expired | (?:enter|confirm|forgot)[ ](?:your|an?|the)
)\b"""
_SENTENCE = r"[A-Z][A-Za-z]*(?:,? [A-Za-z'/()-]+){2,}[.?:] ?|[^\W\da-z]\S*+(?: \S++){4,}(?<=[.。।])"
_SHORT_SENTENCE = r"[^\W\da-z][^\W\d]*+(?: [^\W\d]++){2,}\."
# Several words without a Latin letter or a digit, or a sentence in a script that has no spaces.
_PHRASE_IN_ANOTHER_SCRIPT = r"[^\sA-Za-z\d]++(?: [^\sA-Za-z\d]++)+|[^A-Za-z]{12,}"
_ABOUT_A_SECRET = (
    r"(?=[A-Z])[A-Za-z' ,/()-]*\b(?i:pass(?:word|phrase)|token|secret|key)s?\b[A-Za-z' ,/().:?!-]*"
)

_PATH = r"""(?x) (?:~|\.\.?|[A-Za-z]:)? (?:[/\\]+[\w.@ -]+)+ [/\\]?
  | [\w./-]+ \. (?:json|pem|key|txt|ya?ml|p12|pfx|jks|crt|html?|php|py|[jt]s|go|rb|java|conf) (?::\d+){0,2}"""
_PLACE_IN_A_PAGE = r"[\w./-]+\.(?:html?|md)#[\w.-]+"
_LOCATION = r"(?:https?:/|~|\.\.?)?(?:/[A-Za-z.][\w.-]*){2,}/?|[\w./-]+\.(?:pem|json|p12|pfx|jks)"
_EMAIL = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}"
_DIGEST = r"(?i:sha\d+|md5|h1)[:-][\w+/=]{20,}"
_UUID = r"[\da-fA-F]{8}-[\da-fA-F]{4}-[\da-fA-F]{4}-[\da-fA-F]{4}-[\da-fA-F]{12}"
_UUID_LENGTH = 36
_NUMBER = r"""(?x) 0[xX][\da-fA-F]{1,16}[uUlL]* | \d+\.[a-z]+ | \d{4}_[a-z\d_]+
  | [\d.,:%/_-]{1,20} (?:[a-z]{1,2}|[LU]{1,3}|[^\x00-\x7f]{1,3})?  # with a unit in any script"""
# Digits that belong to a technical term, and so say nothing about a secret. Each term begins with a letter.
_TERMS_IN_ANY_CASE = r"""
    sha-?(?:224|256|384|512|[123]) md[245] base(?:16|32|58|64|85) b64 utf-?(?:8|16|32) x\.?509
    oauth[012](?:\.0)?a? auth[012](?:\.0)?a? saml2 ed(?:25519|448) x(?:25519|448) curve(?:25519|448) pbkdf2
    i18n l10n sqlite3 psycopg2 urllib[23] boto3 prime\d+v\d cookie2 p(?:256|384|521) aws4j? web3 select2
    b2[bcmp](?![a-z]) m2[bcmp](?![a-z]) p2[bcmp](?![a-z]) password\d(?!\d)"""
_TERMS_WITH_A_NUMBER = {
    r"v\d+(?:\.\d)?": "ip sig tls ssl",
    r"\d+": "tls ssl http ssh socks krb pop fido argon jinja",
    r"[\#_-]?\d+": "pkcs rfc iso cp aes rsa des crc int float win asn latin ripemd blake chacha poly secp",
}
_OTHER_TERMS = r"""[A-Za-z][A-Za-z][A-Za-z]4[jJ] | [234][xX][234]
  | (?<![A-Za-z\d]) (?:k8s|[vV]\d+|[uif](?:8|16|32|64)|[sS]3|[eE][cC]2|2[fF][aA]|[HRE]S\d{3}) (?![a-z\d])
  | (?=[\d$_VUS]) (?: (?<=[a-z]) (?:V\d|U8|S3|2FA) (?![a-z\d])
      # As in the module `httpx2.Auth`, and in a name that a bundler made unique.
    | (?<=[a-z]{2}) (?:_?\d(?=\.[A-Za-z]{3})|\$\d(?!\w)) )"""
_TERM_REACH = 8  # from its first digit, in either direction
_CREDENTIAL_CHARACTERS = r"[\w.~+/=:|%!@#$^&*?-]+"
# A constant, or a name with several dots, as Java prints an object.
_NAME_IN_A_PROGRAM = r"[A-Z]+\d?(?:_[A-Z\d]+)+|(?:[a-z]{2,}\.){2,}[A-Za-z]+(?:[@/:][\da-f]+)?"
_WORD_WITH_SYMBOL = r"[^\W\d]{3,}[!@][^\W\d]*|[\w.-]+=\S+"
_KEYLIKE = r"(?=.*[g-z])(?=.*[G-Z])(?:[\w-]{28,}|[\w+/-]{27,}==?)"
_WORD_OF_A_NAME = r"""(?x) Key
  | ^ (?![a-z]*[^\Waeiouy\dA-Z]{4}) [a-z]{4,}                            # the first, in small letters
  | (?=.{0,2}[aeiouyAEIOU]) [A-Z] (?![a-z]*[^\Waeiouy\dA-Z]{4}) [a-z]{3,}  # a capitalised one"""
_UNPRONOUNCEABLE = r"(?i)[^\Waeiouy\d]{7}|(?:[^\Waeiouy\d]{4}.*){3}"
_PASSWORD_CHARACTERS = r"(?!.*%[2-7][\dA-F])[!#$@]?[^\W_][\w!#$%&*@^?~+.;-]{6,62}"
_NUMBERED_NAME = r"(?:[a-z]+-)+\d[a-z]?"  # eu-west-1
_SYMBOL_BETWEEN_WORDS = r"[a-z](?:[!@][A-Za-z]|#[A-Z][a-z]+$)"  # but not `Class#method`
_PASSWORD_SYMBOL = r"[!#$%&*@^?~]"
_DIGIT_FOR_A_LETTER = r"[A-Za-z][013457]{1,2}[a-z]|[a-z][013457][A-Z_-]"

# Each character stands for its kind, so that the changes from one kind to another can be counted.
_KINDS = bytes.maketrans(
    bytes([*range(ord("a"), ord("z") + 1), *range(ord("A"), ord("Z") + 1), *b"0123456789"]),
    b"a" * 26 + b"A" * 26 + b"0" * 10,
)
_CHANGES_OF_KIND = ("aA", "AAa", "a0", "A0", "0a", "0A")
_LONGEST_AVERAGE_OF_RANDOM = 3
# One long word, but no number, digest, scheme, UUID or elided example.
_MAY_BE_RANDOM = r"""(?ax) (?! 0[xX] | \d{4}_ | (?i:sha\d|md5|h1-|aws4) | \w{8}-\w{4}- | [\w-]{0,12}?[xX]{6} )
    (?=[\w-]{0,24}?[A-Za-z\d]{10}) [A-Za-z\d][\w-]{15,}+"""


# Several rules ask about one value in turn, and a log repeats its words.
_remembered = lru_cache(2048)


@_remembered
def is_plainly_random(value: str) -> bool:
    """Whether it is a long word that changes between digits, small letters and capitals as no name does.

    This quick test settles most generated values.
    """
    if not compiled(_MAY_BE_RANDOM).fullmatch(value):
        return False
    kinds = value.encode().translate(_KINDS).decode()  # Counting in a `str` is faster.
    return sum(map(kinds.count, _CHANGES_OF_KIND)) * _LONGEST_AVERAGE_OF_RANDOM >= len(value)


def is_plainly_secret(value: str, certainty: int) -> bool:
    """Whether it is a UUID or a random word that a name of this certainty makes a secret."""
    if certainty >= IF_UNGUESSABLE and is_uuid(value):
        return True
    return certainty >= IF_GENERATED and is_plainly_random(value[:WINDOW])


def is_secret(value: str, certainty: int) -> bool:
    """Whether to hide a value whose name has this certainty."""
    return certainty != NEVER and _is_secret(value[:WINDOW], certainty)


@_remembered
def _is_secret(value: str, certainty: int) -> bool:
    if is_plainly_secret(value, certainty):
        return True
    if certainty == ALWAYS:
        is_location = compiled(_LOCATION).fullmatch(value) and not looks_generated(value)
        return not (is_location or is_placeholder(value) or _is_message(value))
    if certainty == IF_KEYLIKE:
        return bool(compiled(_KEYLIKE).fullmatch(value)) and looks_generated(value) and not is_public(value)
    if (value.isalpha() and len(value) < 10) or compiled(_NUMBER).fullmatch(value):
        return False
    if certainty == UNLESS_PLAIN:
        found = _could_be_credential(value)
    elif is_uuid(value):
        found = False
    else:
        found = " " not in value and (looks_generated(value) or password_likeness(value) == STRONG)
    return found and not is_public(value) and not is_placeholder(value)


@_remembered
def is_placeholder(value: str) -> bool:
    """Whether it stands in for a secret or tells of one: a mask, a state, a template, a date or a type."""
    if value == REDACTED or is_state(value) or compiled(_PLACEHOLDER).fullmatch(value):
        return True
    if compiled(_INSTRUCTION).fullmatch(value):
        return True
    if _FIELD_STARTS.isdisjoint(value):
        return False
    around_fields, fields = compiled(_FIELD).subn("", value)
    return fields > 0 and not has_odd_digit(around_fields)


@_remembered
def is_state(value: str) -> bool:
    """Whether it tells how things stand with a secret, as `missing` and `expired` do."""
    return bool(compiled(_STATE).fullmatch(value))


def looks_generated(value: str) -> bool:
    """Whether some stretch of it changes between digits, small letters and capitals more than words do."""
    if is_plainly_random(value[:WINDOW]):
        return True
    return any(map(_is_generated_run, compiled(r"[A-Za-z\d+]{10,}").findall(value[:WINDOW])))


def password_likeness(value: str) -> int:
    """How much it looks like a password that a person chose: 0, WEAK, FAIR or STRONG."""
    if value.isalpha() or value.upper() == value or not compiled(_PASSWORD_CHARACTERS).fullmatch(value):
        return 0
    return _likeness(value)


@_remembered
def _likeness(value: str) -> int:
    if is_public(value) or compiled(_NAME_IN_A_PROGRAM).fullmatch(value):
        return 0
    has_capital = value.lower() != value
    if not has_odd_digit(value):
        return FAIR if has_capital and compiled(_SYMBOL_BETWEEN_WORDS).search(value) else 0
    if compiled(_NUMBER).fullmatch(value) or compiled(_UUID).fullmatch(value) or is_placeholder(value):
        return 0
    if not has_capital:
        return 0 if compiled(_NUMBERED_NAME).fullmatch(value) else WEAK
    rest = _terms().sub(" ", value)
    is_disguised = compiled(_PASSWORD_SYMBOL).search(rest) or compiled(_DIGIT_FOR_A_LETTER).search(rest)
    return STRONG if is_disguised else FAIR


def has_odd_digit(value: str) -> bool:
    """Whether it has a digit that is no part of a term such as sha256 or OAuth2."""
    find_digit = compiled(r"\d").search
    first = find_digit(value)
    if not first:
        return False
    if not _terms().search(value, first.start() - _TERM_REACH, first.end() + _TERM_REACH):
        return True
    return bool(find_digit(_terms().sub("", value)))


@cache
def _terms() -> re.Pattern[str]:
    """The pattern for a technical term."""
    numbered = [word + number for number, words in _TERMS_WITH_A_NUMBER.items() for word in words.split()]
    # Grouped by their first letter, they are found several times faster than by trying each one in turn.
    rests: dict[str, list[str]] = {}
    for term in (*_TERMS_IN_ANY_CASE.split(), *numbered):
        rests.setdefault(term[0], []).append(term[1:])
    groups = [f"[{first}{first.upper()}](?i:{'|'.join(rest)})" for first, rest in rests.items()]
    return re.compile("|".join((*groups, _OTHER_TERMS)), re.VERBOSE)


def is_uuid(value: str) -> bool:
    """Whether it is a UUID, with its hyphens."""
    return len(value) == _UUID_LENGTH and bool(compiled(_UUID).fullmatch(value))


def is_class_path(value: str) -> bool:
    """Whether it is a dotted name of a class."""
    return bool(compiled(_CLASS_PATH).fullmatch(value[:WINDOW]))


def is_term(value: str) -> bool:
    """Whether it is a technical term with a digit, such as md5."""
    return not value.isalpha() and bool(_terms().fullmatch(value))


def is_path(value: str) -> bool:
    """Whether it names a file or a folder. Base64 can begin with a slash too, and is no path."""
    return bool(compiled(_PATH).fullmatch(value)) and not looks_generated(value)


def _could_be_credential(value: str) -> bool:
    if " " in value:
        return False
    if looks_generated(value):
        return True
    if not compiled(_CREDENTIAL_CHARACTERS).fullmatch(value):
        return False
    if compiled(_NAME_IN_A_PROGRAM).fullmatch(value):
        return False
    return has_odd_digit(value) or bool(compiled(_WORD_WITH_SYMBOL).fullmatch(value))


@_remembered
def _is_generated_run(run: str) -> bool:
    if run.isdigit():
        return len(run) > 24
    pieces = len(compiled(r"\d+|[A-Z]?[a-z]+|[A-Z]+").findall(run))
    longest_average = 3.2 if run.isalpha() else 4.5
    if pieces >= 4 and len(run) < pieces * longest_average:
        return not _is_mostly_words(run)
    return len(run) >= 16 and bool(compiled(_UNPRONOUNCEABLE).search(run)) and _is_one_case(run)


def _is_one_case(run: str) -> bool:
    return run.islower() or run.isupper()


def _is_mostly_words(run: str) -> bool:
    """Whether it is a name such as OAuth2Token."""
    without_terms = _terms().sub("", run)
    return len(compiled(_WORD_OF_A_NAME).sub("", without_terms)) * 2 < len(run)


def _is_message(value: str) -> bool:
    if not value.isascii() and compiled(_PHRASE_IN_ANOTHER_SCRIPT).fullmatch(value):
        return True
    if " " not in value:
        return False
    is_sentence = any(
        compiled(form).fullmatch(value) for form in (_SENTENCE, _SHORT_SENTENCE, _ABOUT_A_SECRET)
    )
    return is_sentence or bool(compiled(_MESSAGE).search(value))


def is_public(value: str) -> bool:
    """Whether it is an address or a digest, which may look like anything."""
    if value.isalnum():
        return False
    if "://" in value or is_path(value) or ("#" in value and compiled(_PLACE_IN_A_PAGE).fullmatch(value)):
        return True
    return bool(compiled(_EMAIL).fullmatch(value) or compiled(_DIGEST).fullmatch(value))
