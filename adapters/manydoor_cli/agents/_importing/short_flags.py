"""Finds a secret after a flag of one letter, as in `-p hunter2`, where no name tells what it is."""

import re
from collections.abc import Iterator

# For a password, and then for an authentication, a key, a secret, a token and LDAP's password.
_PASSWORD_LETTERS = "pP"
_FLAG = re.compile(r"(?<![^\s\0])-(?P<letter>[pPakstw])(?P<gap>[\s\0=]*)")
_ARGUMENT = re.compile(r"(?P<value>[^\0]+)")
_WORD = re.compile(r"""(?P<quote>["'])(?P<quoted>[^\0]*?)(?P=quote)|(?P<value>[^\s\0;&|]+)""")
# What these flags stand for in other programs.
_HARMLESS = re.compile(
    r"""(?:[\w.]+:)?(?:\d{1,5}:)?(?:\d{1,4}|[1-5]\d{4}|6[0-5]\d{3})(?:/tcp|/udp)?   # A port.
    | (?:python|pypy)?\d+(?:\.\d+)+                                                 # A version or an address.
    | (?:[~.]{0,2}/|[A-Za-z]:[/\\]|https?://).* | \.\.?                             # A path or a URL.
    | -.* | \$\{?[A-Za-z_]\w*\}?(?:/.*)?                                             # A flag or a variable.
    """,
    re.VERBOSE,
)
# Their `-p` names a package or a folder, and comes before any other argument.
_TAKES_NO_PASSWORD = re.compile(r"\b(?:npx|bunx|pnpx|uvx|mkdir)(?:\.\w+)?(?: -p \S+| -[^p\s]\S*)* $")
_LONGEST_LAUNCHER = 200
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s/:.]+")
# What follows `-p` in a long flag with a single dash.
_LONG_FLAG = re.compile(r"[a-z][a-z.-]*(=.*)?")
_COMMON_LONG_FLAG = re.compile(r"(wd?|ass|asswd|assword|ort|ath|rofile|roject|roxy|refix|rotocol)(=.*)?")
_USER_FLAG = re.compile(r" -u(?!ser|rl\b)")


def after_short_flags(words: list[str]) -> Iterator[tuple[int, int, int, str]]:
    """For each secret, yield its word's number, where in that word it starts and ends, and a label."""
    line = "\0".join(word.replace("\0", " ") for word in words)
    for flag in _FLAG.finditer(line):
        is_whole_argument = flag["gap"] == "\0" or (not flag["gap"] and line[flag.start() - 1] == "\0")
        found = (_ARGUMENT if is_whole_argument else _WORD).match(line, flag.end())
        if found is None:
            continue
        start, end = found.span("value" if found["value"] else "quoted")
        if label := _label(flag, line[start:end]):
            word_start = line.rfind("\0", 0, start) + 1
            yield line.count("\0", 0, start), start - word_start, end - word_start, label


def _label(flag: re.Match[str], value: str) -> str | None:
    """What to call the secret, or None if the value is none."""
    if not value or _HARMLESS.fullmatch(value):
        return None
    if flag["letter"] not in _PASSWORD_LETTERS:
        return "secret" if flag["gap"] and _LETTERS_AND_DIGITS.fullmatch(value) else None
    before = flag.string[max(flag.start() - _LONGEST_LAUNCHER, 0) : flag.start()].replace("\0", " ")
    if _TAKES_NO_PASSWORD.search(before):
        return None
    # MySQL's way is `-uroot -psecret`.
    long_flag = _COMMON_LONG_FLAG if _USER_FLAG.search(before) else _LONG_FLAG
    return "password" if flag["gap"] or not long_flag.fullmatch(value) else None
