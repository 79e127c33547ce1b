"""Finds and reads the YAML header of a SKILL.md."""

import re

from manydoor.skills._skill import Flaw, Header, Unusable

_MOST_CHARACTERS = 65_536
_OPENING = re.compile(r"\ufeff?(?P<blank>\s*)---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
_DISPUTED_CHARACTER = re.compile(r"\r(?!\n)|[\x85\u2028\u2029\ufeff]")
_PLAIN_FIELD = re.compile(r"([a-z][a-z_-]{0,63}): ([A-Za-z].*)")
_WORDS_THAT_ARE_NOT_TEXT = ("null", "true", "false")


def parse(content: bytes) -> Header:
    """Read the header of a SKILL.md.

    Raises:
        Unusable: The file is not UTF-8, or its header is missing, too long, or beyond repair.
    """
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Unusable(line, "not UTF-8; save it as UTF-8") from None
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    if opening is None or closing is None:
        raise Unusable(1, "the file must start with a YAML header between two '---' lines (LF or CRLF ends)")
    if closing.start() - opening.end("blank") > _MOST_CHARACTERS:
        raise Unusable(1, f"the header is over {_MOST_CHARACTERS} characters; move text to the body")

    source = text[opening.end() : closing.start()]
    lines_before = opening[0].count("\n")
    if not opening["blank"] and (plain := _plain_header(source, lines_before + 1)):
        return plain

    from manydoor.skills._yaml import read_leniently  # PyYAML is slow to import.

    flaws = []
    if opening["blank"]:
        flaws.append(Flaw(1, "remove the blank space before the first '---'"))
    if disputed := _DISPUTED_CHARACTER.search(source):
        flaws.append(Flaw(1, f"remove {disputed[0]!a} from the header: YAML parsers disagree about it"))
    padding = "\n" * lines_before  # So that YAML's line numbers are the file's.
    return read_leniently(padding + source.replace("\r\n", "\n"), flaws)


def body_of(content: bytes) -> str:
    """The Markdown after the header of a SKILL.md, or all of it if it has no header.

    Raises `UnicodeDecodeError` unless it is UTF-8, as that of every local skill that loads is.
    """
    text = content.decode()
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    return text[closing.end() :].removeprefix("\n") if closing else text


def _plain_header(source: str, first_line: int) -> Header | None:
    """The header, if each line is a key and plain words. Most are, and need no YAML parser."""
    header = Header({}, {}, [])
    for number, line in enumerate(source.split("\n")[:-1], first_line):
        field = _PLAIN_FIELD.fullmatch(line)
        if field is None or not line.isprintable():
            return None
        key, text = field.groups()
        ends_early = ": " in text or " #" in text or text.endswith((":", " "))
        if ends_early or key in header.fields or text.lower() in _WORDS_THAT_ARE_NOT_TEXT:
            return None
        header.fields[key] = text
        header.lines[key] = number
    return header if header.fields else None
