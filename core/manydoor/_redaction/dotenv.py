"""Reads a `.env` file as python-dotenv does, which an app's environment may not have."""

from collections.abc import Iterator

from manydoor._redaction.spans import compiled

# A statement that is not `complete` is malformed, and the rest of its line is skipped.
_STATEMENT = r"""(?sx) \s*+ (?:export[^\S\n]++)?+
    (?: (?: '(?P<quoted_name>[^']++)' | (?P<name>[^=\#\s'][^=\#\s]*+) | (?=\#) ) [^\S\n]*+
        (?: = (?: [^\S\n]++ (?=\#)
                | [^\S\n]*+ (?: '(?P<single>(?:[^'\\]|\\.)*+)'
                              | "(?P<double>(?:[^"\\]|\\.)*+)"
                              | (?P<bare>[^'"\n][^\n]*+) )? ) )?
        (?P<complete> [^\S\n]*+ (?=[\#\n]|\Z) )? )?
    [^\n]*+"""
_COMMENT = r"\s#"
_ESCAPE_IN_SINGLE_QUOTES = r"\\([\\'])"
_ESCAPE_IN_DOUBLE_QUOTES = r"""\\([\\'"abfnrtv])"""
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def read_variables(path: str) -> Iterator[tuple[str, str]]:
    """The name and value of each variable that has a value. References such as `${HOME}` stay as they are.

    Raises:
        OSError: The file cannot be read.
    """
    with open(path, encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read()
    for statement in compiled(_STATEMENT).finditer(text):
        if statement["complete"] is None:
            continue
        if statement["single"]:
            value = _unescaped(statement["single"], _ESCAPE_IN_SINGLE_QUOTES)
        elif statement["double"]:
            value = _unescaped(statement["double"], _ESCAPE_IN_DOUBLE_QUOTES)
        else:
            value = compiled(_COMMENT).split(statement["bare"] or "", maxsplit=1)[0].rstrip()
        if value:
            yield statement["quoted_name"] or statement["name"], value


def _unescaped(value: str, escape: str) -> str:
    pieces: list[str] = compiled(escape).split(value)
    pieces[1::2] = [_CONTROLS.get(escaped, escaped) for escaped in pieces[1::2]]
    return "".join(pieces)
