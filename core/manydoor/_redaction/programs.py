"""Tells whether a place in a text is in a program, and whether it is in its code, a string or a comment."""

from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.work import spend

CODE, STRING, COMMENT = "code", "string", "comment"

_REACH = 1500
_REACH_IN_LINE = 300
_REACH_OF_A_NAME = 30_000
_STRETCH = 8192
_MOST_USES = 12
_FEWEST_SIGNS = 3
_STEPS_TO_READ_AROUND = 150
_STEPS_TO_FIND_USES = 30
# Braces and semicolons are no sign: files of settings have them too, around unquoted passwords.
_SIGN_OF_A_PROGRAM = r"""(?mx) ^[ \t]*+ (?:
    (?: def|class|module|func|fn|function|impl|struct|interface|enum|typedef|namespace|package|import|use
      | const|let|var|pub|public|private|protected|static|extern|return|raise|throw|assert|end ) (?:[ ]|$)
  | export[ ][a-z]+[ ] | from[ ][\w.]+[ ]import[ ] | \#[ ]*(?:include|define|ifn?def|endif)\b
  | (?:\}[ ]else[ ])? (?:if|elif|for|while) [ ] (?:\(|.{1,160}[:{]$)
  | (?:self|\$?this) (?:\.|->) | \w+(?:,[ ]\w+)?[ ]:=[ ] | [\w.$]+[ ]=[ ][\w.:]+\(
  | .{1,160}+ (?<=\);) $
    # Documentation in a program.
  | /\*\* | \*/ | //[/!] | "{3} | >>>[ ] | :(?:param|type|returns?)\b | [*\#][ ]@\w )"""
_SIGN_OF_MINIFYING = r"function\(|\breturn\b|\bvar \w\w?[=,;]|[\w)](?:&&|\|\||=>|[=!]==)[\w(!{\"]|\bthis\."
# The last group that matches says what is still open where the text ends.
_STRING_OR_COMMENT = r"""(?x)
    "(?:[^"\\]|\\.)*+" | (?<![A-Za-z]{2})'(?:[^'\\]|\\.)*+' | `[^`]*+` | /\*.*?\*/
  | (?P<comment> (?<!\S)(?://|\#(?![a-z\[])|--[ ]) | /\* | ^\s*\*[ ] )
  | (?P<string> ["`] | (?<![A-Za-z]{2})' )"""
_DECLARES = r"""(?x) (?:
    \b(?:def|class|func|fn|function|struct|interface|enum|type|const|let|var|import|new|define|extends)[ ]
  | \w(?:\.|::|->) ) $"""
_USES = r"\(|\.\w+\(|::\w| :?= "
_IMPORTS = ("import {", "use ")
_PACKED_REACH = 120
_BINARY_BYTE = r"\\x(?!1b|[2-7])[\da-f]{2}|[\x01-\x08\x0e-\x1a]"
_FEWEST_BINARY_BYTES = 4
_FEWEST_SYMBOLS_OF_PACKED_DATA = 14
_THREE_WORDS = r"(?>.*?[a-z]{4,}+){3}"


class Programs:
    """Tells where a text plainly is no program. Each stretch of it is read once for many places."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._stretch = range(0)
        self._has_signs = False

    def are_far_from(self, position: int) -> bool:
        """Whether it is known that `position` is in no program, minified or not, and in no packed data."""
        text = self._text
        if position not in self._stretch:
            self._stretch = range(position, position + _STRETCH)
            signs = compiled(_SIGN_OF_A_PROGRAM).findall(text, position - _REACH, self._stretch.stop + _REACH)
            # A shorter stretch may have one more, in the line that its end cuts.
            self._has_signs = len(signs) + 1 >= _FEWEST_SIGNS
        return not (self._has_signs or is_minified(text, position) or is_packed_data(text, position))


def is_in_program(text: str, position: int) -> bool:
    """Whether several lines around `position` begin as only those of a program do."""
    spend(_STEPS_TO_READ_AROUND)
    start = max(0, position - _REACH)
    signs = compiled(_SIGN_OF_A_PROGRAM).findall(text, start, position + _REACH)
    return len(signs) >= _FEWEST_SIGNS or is_minified(text, position)


def is_minified(text: str, position: int) -> bool:
    """Whether `position` is in a long line of code without spaces."""
    before = text[max(0, position - _REACH_IN_LINE) : position].rpartition("\n")[2]
    line = before + text[position : position + _REACH_IN_LINE].partition("\n")[0]
    if len(line) < _REACH_IN_LINE or line.count(" ") * 12 > len(line):
        return False
    return len(compiled(_SIGN_OF_MINIFYING).findall(line)) >= _FEWEST_SIGNS


def is_packed_data(text: str, position: int) -> bool:
    """Whether binary data, or a long jumble of letters and symbols, leads up to `position`."""
    before = text[max(0, position - _PACKED_REACH) : position]
    if len(compiled(_BINARY_BYTE).findall(before)) >= _FEWEST_BINARY_BYTES:
        return True
    if len(before) < _PACKED_REACH or "\n" in before:
        return False
    if compiled(_THREE_WORDS).match(before):
        return False
    return len(set(compiled(r"[^\w\s]").findall(before))) >= _FEWEST_SYMBOLS_OF_PACKED_DATA


def part_at(text: str, position: int) -> str:
    """CODE, STRING or COMMENT, as far as the line itself tells."""
    lead = text[line_start(text, position, _REACH_IN_LINE) : position]
    for piece in compiled(_STRING_OR_COMMENT).finditer(lead):
        if piece.lastgroup:
            return piece.lastgroup
    return CODE


def is_used_as_identifier(text: str, span: Span) -> bool:
    """Whether the word at `span` is declared, imported, assigned, called or taken as a member nearby."""
    spend(_STEPS_TO_FIND_USES)
    word = text[span[0] : span[1]]
    position, limit = max(0, span[0] - _REACH_OF_A_NAME), span[1] + _REACH_OF_A_NAME
    for _ in range(_MOST_USES):
        start = text.find(word, position, limit)
        if start < 0:
            break
        position = start + len(word)
        before, after = text[max(0, start - 12) : start], text[position : position + 40]
        if before[-1:].isalnum() or after[:1].isalnum():
            continue
        is_declared = start != span[0] and compiled(_DECLARES).search(before)
        is_imported = text.startswith(_IMPORTS, line_start(text, start, _REACH)) and start != span[0]
        if is_declared or is_imported or compiled(_USES).match(after):
            return True
    return False
