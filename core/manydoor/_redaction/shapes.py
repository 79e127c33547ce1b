"""Secrets that their own form or place gives away, whatever they are called."""

import re

from manydoor._redaction.examples import is_example, is_form
from manydoor._redaction.names import LETTERS_AND_DIGITS, vocabulary
from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import (
    ALWAYS,
    FAIR,
    IF_GENERATED,
    UNLESS_PLAIN,
    is_secret,
    password_likeness,
)
from manydoor._redaction.work import TooCostly
from manydoor._redaction.wrapping import key_above, key_below

_WORD_START = r"(?a)(?<![\w-])"

# Prefixes, and what follows them. A tail that can fail after a long scan is bounded, to keep time linear.
_TOKENS = {
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"\w{20,}",
    "glpat- glrt- gldt- glptt- dckr_pat_ pypi-AgE sk-ant- sk-proj- GOCSPX- ya29. hvs. hvb.": r"[\w-]{16,}",
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[^\W_]{10,}",
    "sk-": r"(?:[a-z\d]{1,10}-){0,2}(?=[\w-]{0,60}[A-Z\d])\w{20}[\w-]*",
    "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-": r"\d[\w-]{9,}",
    "AKIA ASIA": r"[A-Z\d]{16}\b",
    "AIza": r"[\w-]{30,}",
    "npm_ hf_ gsk_ xai- pplx- shpat_ shpss_ shpca_ dop_v1_ doo_v1_ lin_api_ sbp_ dapi": r"[^\W_]{30,}",
    "sqp_ squ_ sqa_ nfp_ rubygems_ r8_ ntn_ pul- bkua_ dp.st. dp.pt. NRAK- AKCp": r"[^\W_]{27,}",
    "glsa_ glc_ sntrys_ sntryu_ sq0atp- sq0csp- PMAK- ATATT3 sb_secret_ tskey- figd_": r"[\w+/=-]{20,}",
    "xkeysib- pscale_pw_ pscale_tkn_ lsv2_ tvly- CFPAT- fo1_": r"[\w-]{24,}",
    "AGE-SECRET-KEY-1": r"[A-Z\d]{40,}",
    "SG.": r"[\w-]{16,32}\.[\w-]{16,}",
    "eyJ": r"[\w-]{8,8192}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+){0,2}",
    # The first line of a private key, in base64.
    "LS0tLS1CRUdJTiB": r"(?:QUklWQVRF|SU0EgUFJJ|FQyBQUklW|PUEVOU1NI)[\w+/=]+",
}
PREFIXES = {
    prefix: f"{_WORD_START}(?P<secret>{prefix.replace('.', '[.]')}{tail})"
    for prefixes, tail in _TOKENS.items()
    for prefix in prefixes.split()
}

_BORDER_REACH = 24
_PEM_GAP = r"(?:\s|\\{1,8}[nr]){0,64}+"
_PEM = rf"""(?x) -----BEGIN[ ][A-Z\d ]{{0,30}}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- {_PEM_GAP} (?P<key>
    (?:[^-]|-(?!----)){{16,16384}}? (?={_PEM_GAP}-----END)
    # Without its last line, a key runs for as long as the text looks like its body.
  | [\w+/=]{{16,}} (?:(?:[ \t]*[\r\n]\s*|(?:\\{{1,8}}[nr])+)[\w+/=]{{16,}})* )"""
# The modular crypt format, and Django's and Werkzeug's forms of it.
_HASH_STARTS = vocabulary(
    """$2a$ $2b$ $2y$ $argon2 $1$ $5$ $6$ $y$ $apr1$ $pbkdf2 $scrypt$
    pbkdf2_sha pbkdf2:sha scrypt: SCRAM-SHA-256$"""
)
_HASH = r"(?P<secret>[\w$:-]{2,32}\$(?:[\w./+=,:-]{1,64}\$){1,3}[\w./+=-]{22,}(?:(?<==):[\w+/=]{44})?)"

# A command is a line for a shell, or the repr of a list of arguments.
_GAP = r"""(?:["'],)? ["']?"""
_OTHER_ARGUMENTS = rf"[^\n|;&]{{0,200}}?{_GAP}"
_SHELL_WORD = r"""(?x: (?:["'](?=[^\s,]))? (?P<secret>
    (?<=["']) (?![-,]) [^"'\n]*[^"'\n\\]   # quoted
  | (?![<-]|\[(?!redacted)) [^\s"'`\\]+    # or bare, and neither an option nor a usage's <password>
))"""
_READS_SECRET = "(?:--password-stdin|--with-token|chpasswd|sudo -S|passwd --stdin|secrets? (?:create|set))"
_ECHO = rf"echo (?=[^\n|]{{1,256}}\|[^\n|]{{1,200}}{_READS_SECRET})(?:-n )?(?:[\"']?\w+:)?+{_SHELL_WORD}"
# Programs that take a password after a flag that does not say so.
_PASSWORD_FLAGS = {
    "mysql mariadb": r"-p(?!\d+:\d|assword|ort)",
    "sshpass": f"-p(?:{_GAP})?",
    "redis-cli valkey-cli": f"-a{_GAP}",
    "mongosh mongodump mongorestore login twine": f"-p{_GAP}",
    "sqlcmd mosquitto_ ipmitool unzip": f"-P{_GAP}",
    "snmpwalk snmpget snmpset": f"-c{_GAP}(?!public)",
    "ldapsearch ldapadd ldapmodify": f"-w{_GAP}",
    "curl": rf"(?:-u|--user|-U|--proxy-user)(?:{_GAP}|=)?[^\s:\"']{{0,64}}:",
}
PROGRAMS = tuple(program for programs in _PASSWORD_FLAGS for program in programs.split())
_COMMANDS = {
    program: rf"{program}\w{{0,8}}(?=['\" ]){_OTHER_ARGUMENTS}{flag}{_SHELL_WORD}"
    for programs, flag in _PASSWORD_FLAGS.items()
    for program in programs.split()
}
_COMMAND_SHAPES = frozenset(_COMMANDS.values())
_OPTION = r"""-(?<=[ "']-)[-A-Za-z]"""
_LONGEST_COMMAND = 2000
# With any other program, what follows such a flag must look like a password.
_SHORT_FLAGS = (" -p", " -pw ", " /p ", " /p:", " -w ", " -a ", " -k ", " -x ", " -n ", " -u ")
_AFTER_SHORT_FLAG = (
    r""" (?:-[ua] [\w.@-]+[:%]|-[pP](?=[A-Z\d])|[-/](?:[pPwaAkxXN]|pw)[ :])["']?(?P<chosen>[^\s"']{7,64})"""
)

_NO_EMAIL = r"""(?![\w.+-]{1,64}@[a-z-]{1,64}\.[a-z]{2,8}["'])"""
_STRING_ARGUMENT = rf"""["']{_NO_EMAIL}(?P<secret>[^"'\n]{{0,256}}[^"'\n\\])["']"""
_OTHER_ARGUMENT = r"[^,()\n]{1,128}, ?"
# Functions, by how many arguments come before the secret.
_CALLS = {
    0: "set_password( withPassword( setPassword( check_password( make_password( Fernet( SafeSerializer(",
    1: "auth=( BasicAuth( DigestAuth( NetworkCredential( PasswordCredentials(",
    2: "create_user( create_superuser(",
}
_CALL_SHAPES = {
    call: rf"\w+=?\((?!\d)(?:{_OTHER_ARGUMENT}){{{before}}}b?{_STRING_ARGUMENT}"
    for before, calls in _CALLS.items()
    for call in calls.split()
}

_URL_PARAMETER = r"[?&]\w+=(?P<generated>[\w%./+~-]{16,})"
# With the value's first character, so that a JSON key of the same name costs nothing.
PARAMETERS = {f"&{name}={first}": name for name in ("key", "code") for first in LETTERS_AND_DIGITS}
# Links that are themselves the credential, by what stands before their generated part.
_SECRET_LINKS = vocabulary(
    """/reset/ reset-password/ password-reset/ reset_password/ /invite/ /activate/ /confirm/ /verify/
    /magic-link/ /IncomingWebhook/ infura.io/v3/ alchemy.com/v2/"""
)
_REST_OF_LINK = r"(?:\w{1,8}/)?(?P<generated>[\w-]{20,})"
# Its data stands before its kind when kubectl prints it, and after when people write it.
_KUBERNETES_SECRET = r"""(?x) apiVersion:[ ]v1\r?\n
    (?: [ ]{0,8}kind:[ ]Secret\r?\n (?:(?!.*apiVersion).{0,400}\n){0,30}?
      | (?=([ ]{0,8})data:\r?\n (?:\1[ ].*\n){1,200}+ \1kind:[ ]Secret\b) )
    ([ ]{0,8})(?:data|stringData):\r?\n (?P<block>(?:\2[ ].*\n?)+)
"""
_YAML_VALUE = r"(?m)^ +(?:[\w.-]+: )?+(?![|>])(\S[^\r\n]*)"
# In small letters it is SQL only after a quoted user. Otherwise it is English.
_IDENTIFIED_BY = r"""(?x) (?:IDENTIFIED|(?<=['"`][ ])identified) (?i:[ ]with[ ]\w+)? (?i:[ ]by[ ])
    ['"](?![ ])(?P<secret>[^'"\n]*[^'"\n\\])"""
_DISCORD_TOKEN = r"(?s).(?P<secret>MT[\w-]{21,26}\.[\w-]{6}\.[\w-]{27,})"
_KEY_OF_A_CLIENT = r"""\.\w+\(["'](?P<generated>[A-Za-z\d]{32,64})["']"""  # tracker.init("key")
_STREAM_KEY = r"rtmps?://[\w.:-]{1,128}/\w{1,20}/(?P<generated>[\w-]{16,})"
_MAILCHIMP_KEY = r"(?<=\b(?P<start>)[\da-f]{32})(?P<suffix>-us\d\d?)\b"
_CODE = r"(?=[A-Za-z-]{0,12}\d)[A-Za-z\d]{4,12}(?:-[A-Za-z\d]{4,6}){0,3}\b"
_LIST_OF_CODES = rf"\w+ codes[a-z ]{{0,60}}:(?P<codes>(?:[\s,*-]{{1,12}}{_CODE}){{2,}})"
_ONE_TIME_CODE = r"[\w-]+ code(?: is:?|:) (?P<secret>\d{4,8})\b"
_DIRECTIVES = ("requirepass ", "masterauth ", "rootpw ", "bindpw ")

# Each literal, and the pattern to try where it occurs. The group's name tells `shape_at` how to judge it.
SHAPES = {
    **PREFIXES,
    **_COMMANDS,
    **_CALL_SHAPES,
    **dict.fromkeys(_SHORT_FLAGS, _AFTER_SHORT_FLAG),
    **dict.fromkeys((*PARAMETERS, "&appid="), _URL_PARAMETER),
    **dict.fromkeys(_DIRECTIVES, r"""\S+ +["']?(?P<unusual>[^\s"']{1,256})"""),
    **{segment: re.escape(segment) + _REST_OF_LINK for segment in _SECRET_LINKS},
    **dict.fromkeys((":MT", " MT"), _DISCORD_TOKEN),
    **dict.fromkeys((".init(:", ".start(:"), _KEY_OF_A_CLIENT),
    **dict.fromkeys(("rtmp://", "rtmps://"), _STREAM_KEY),
    **{f"-us{digit}": _MAILCHIMP_KEY for digit in "123456789"},
    **dict.fromkeys(("recovery codes", "backup codes", "scratch codes"), _LIST_OF_CODES),
    **dict.fromkeys(("verification code", "one-time code", "login code", "security code"), _ONE_TIME_CODE),
    **dict.fromkeys(_HASH_STARTS, _HASH),
    "echo ": _ECHO,
    "AUTH PLAIN ": r"AUTH PLAIN (?P<generated>[\w+/=]{12,})",
    "apiVersion: v1": _KUBERNETES_SECRET,
    "Debugger PIN: ": r"Debugger PIN: (?P<secret>[\d-]{9,})",
    "-----BEGIN ": _PEM,
    **dict.fromkeys(("PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"), r"(?P<border>PRIVATE KEY)"),
    "Private-Lines: ": r"Private-Lines: \d+\r?\n(?P<key>[\w+/=]{16,}(?:\r?\n[\w+/=]++(?![-:]))*)",
    "bearer ": _WORD_START + r"(?i:bearer) {1,8}(?P<unusual>[\w.~+/|:-]*[\w~+/-](?:=+(?![\w\"']))?)",
    "basic ": _WORD_START + r"(?i:basic) {1,8}(?P<basic>[A-Za-z\d+/]{6,}=*)",
    "hooks.slack.com/": r"hooks\.slack\.com/\w{1,20}/\w{1,20}/\w{1,20}/(?P<secret>\w{16,})",
    "/api/webhooks/": r"/api/webhooks/\d{16,20}/(?P<secret>[\w-]{30,})",
    ".org/bot": r"\.org/bot\d{6,12}:(?P<secret>[\w-]{30,})",
    ".password(": rf"\.password\({_STRING_ARGUMENT}\)",
    " pass:": r" pass:(?<=(?:sin|out|ass|ord) pass:)(?P<secret>[^\s\"']+)",  # OpenSSL's -passin
    "::add-mask::": r"::add-mask::(?P<secret>[^\s\"']+)",
    ":AA": r"(?<=\d{8}):(?P<secret>AA[\w-]{32,})",  # a Telegram bot's token
    ".login(": r"""\.login\([^,()\n]{1,128}, ?["'](?P<secret>[^"'\n]{1,256})["']\)""",
    "machine ": r"machine \S{1,128}\s{1,9}login \S{1,128}\s{1,9}password (?P<secret>\S+)",
    "identified ": _IDENTIFIED_BY,
    ":5432:": r":5432:[\w*-]+:[\w*.@-]+:(?P<secret>[^\s\"'\\]+)",  # a line of .pgpass
    "UGFzc3dvcmQ6": r"UGFzc3dvcmQ6\r?\n(?:C: )?(?P<secret>[A-Za-z\d+/]{6,}=*)(?!\S)",  # SMTP's AUTH LOGIN
    "> AUTH ": r"> (?:AUTH|auth) (?:\S{1,64} (?=\w))?(?P<unusual>\S{1,256})",  # at Redis's prompt
    "wpa_passphrase ": rf"wpa_passphrase [\w-]{{1,32}} {_SHELL_WORD}",
    "{SSHA": r"(?P<secret>\{SSHA\d*\}[\w+/=]{28,})",
    "WIFI:": r"WIFI:(?:[TSH]:[^;\n]{0,64};){1,3}P:(?P<secret>[^;\n]{1,64});",  # a network's QR code
    "@tcp(": r"(?P<dsn>@tcp\()",
}
FAR_REACHING = frozenset(
    (
        *_COMMAND_SHAPES,
        *_CALL_SHAPES.values(),
        *(SHAPES[literal] for literal in ("echo ", "@tcp(", ".login(", "machine ", "apiVersion: v1")),
    )
)
"""The shapes that read past other values for a limited distance, and so may match once those are markers."""
# Words that name no secret, but near which one may stand. `nearby` judges what they mean.
CUES = (
    *("login(", "login ", "login:", "logon(", "signin(", "sign_in(", "connect(", "connection(", "bind("),
    *("auth(", "auth ", "authenticate(", "credential(", "credentials(", "add_user", "adduser", "useradd"),
    *("createuser", "usermod", "wifi", "securestring", "community ", "identified ", "sqlplus", ":thin:"),
    *(
        "smbclient",
        "htpasswd",
        "/user:",
        "--user ",
        "alias set",
        ".sign(",
        "jwt.",
        "hmac(",
        "hmac.",
        "crypt(",
    ),
    *(
        "cipher(",
        "client(",
        "aes.new(",
        "mysqli(",
        "sequelize(",
        "net user ",
        "setuser ",
        "userlist",
        "jdbc:",
        "dbname:",
        "lftp ",
        " key ",
        "ftp(",
        "smtp(",
        "createhmac",
        "cipheriv(",
    ),
)

_LONGEST_SHAPE = 2_000_000
_CERTAINTIES = {"secret": ALWAYS, "unusual": UNLESS_PLAIN, "generated": IF_GENERATED}


def lacks_options(pattern: str, text: str, start: int) -> bool:
    """Whether a shape is a command's, and no option follows on its line. Most are a word, as `login` is."""
    if pattern not in _COMMAND_SHAPES:
        return False
    line_end = text.find("\n", start, start + _LONGEST_COMMAND)
    return not compiled(_OPTION).search(text, start, line_end if line_end >= 0 else start + _LONGEST_COMMAND)


def shape_at(text: str, start: int, pattern: str) -> tuple[list[Span], int]:
    """The secrets that `pattern` finds at `start`, and how far the text has been dealt with.

    Raises:
        TooCostly: The shape goes on for too long.
    """
    match = compiled(pattern).match(text, start, start + _LONGEST_SHAPE)
    if match and match.end() - start > _LONGEST_SHAPE // 2:  # It may have been cut short.
        raise TooCostly(f"it has a key or a token of over {_LONGEST_SHAPE // 2:,} characters")
    if not match or not (kind := match.lastgroup):
        return [], start
    span, value = match.span(kind), match[kind]
    if kind == "block":
        lines = compiled(_YAML_VALUE).finditer(text, *span)
        return [line.span(1) for line in lines if is_secret(line[1].strip("\"'"), ALWAYS)], span[1]
    if kind == "codes":
        return [code.span() for code in compiled(_CODE).finditer(text, *span)], span[1]
    if kind == "suffix":
        return [(match.start("start"), span[1])], span[1]
    if kind == "border":  # The key's other border may be out of view.
        is_end = "-----END " in text[line_start(text, start, _BORDER_REACH) : start]
        return (key_above if is_end else key_below)(text, start), span[1]
    if kind == "dsn":
        return _password_before(text, start), start
    if kind == "key":
        found = bool(compiled(r"[A-Za-z\d+/]{16}").search(value))
    elif kind == "basic":
        found = _is_user_and_password(value)
    elif kind == "chosen":
        found = password_likeness(value) >= FAIR
    else:
        found = is_secret(value, _CERTAINTIES[kind]) and not is_example(text, span)
    return [span] if found else [], span[1]


def _password_before(text: str, end: int) -> list[Span]:
    """The password of Go's `user:password@tcp(host)`."""
    login = compiled(r"""(?<![^\s="'])([\w.-]+):(\S+)$""").search(text, line_start(text, end, 200), end)
    if login and is_secret(login[2], ALWAYS) and not is_form(login[1], login[2]):
        return [login.span(2)]
    return []


def _is_user_and_password(value: str) -> bool:
    from binascii import a2b_base64

    digits = value.rstrip("=")
    if len(digits) % 4 == 1:
        return False
    decoded = a2b_base64(digits + "==").decode(errors="replace")
    return ":" in decoded[1:] and decoded.isprintable() and "\ufffd" not in decoded
