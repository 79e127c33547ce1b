"""Follows a secret over several lines: a string that a formatter has wrapped, and the body of a key."""

from collections.abc import Iterator

from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import looks_generated

# What a diff, a numbered listing, grep or a drawn box puts before a line, and then the line's indentation.
MARGIN = r"""(?:[\w./-]{1,120}?[:-](?=\d+[:-]))? [ \t│|<>+-]{0,16}+
    (?:\d{1,7}+[ \t]{0,8}+[:|│→-]?){0,2}+ [ \t│|+-]{0,200}+"""
LINE_BREAK = rf"[ \t│]{{0,200}}+ (?:(?:\#|//)[^\n]{{0,200}}+)? \r?\n {MARGIN}"

# The text of a string, by its quote.
QUOTED = {
    '"""': r'(?s).*?(?="""|\Z)',
    '"': r'(?:[^"\\\n│]+|\\.|""(?=\w))*',
    "'": r"(?:[^'\\\n│]+|\\.|''(?=\w)|(?<=[a-z])'(?=[a-z]))*",  # an apostrophe does not end it
    "`": r"[^`\n]*",
}
# From the quote that ends one piece of a string to the quote that begins the next.
_JOINT = rf"""(?x) ["'`] (?:
    [ ]?(?P<operator>[+.]) (?:{LINE_BREAK}|[ ]?)
  | [ ]?(?P<backslash>\\) {LINE_BREAK}
  | (?P<end>[;,])? (?P<break>{LINE_BREAK}) (?:\.[ ])?
  | [ ]
) [bru]? (?P<quote>["'`]) (?!["'`])"""
_OPERATOR_BEGINS_LINE = r"""\n.*[ \t][+.] [bru]?["'`]$"""
_ADDED_LINE = r"\n[\d \t]*\+"
_REMOVED_LINE = r"""[\d \t]*-[ \t]+[bru]?["'`]"""
_KEY_ENDS = r"""["'`][ ]?[:=]"""

_LONGEST_LINE = 400
# A line of a key is base64, bare or as a string in a program.
_BASE64_ENDS_LINE = r"""(?x) (?<![\w+/=]) (?P<body>[A-Za-z\d+/=]++)
    (?:\\r)?(?:\\n)? ["'`]? [ ,+.\\│]*+ \r?$"""
_BEFORE_BASE64 = rf"""(?x) {MARGIN} (?:[bru]?["'`])?"""
_LINE_WIDTHS = (64, 70, 76)
_SHORTEST_FULL_LINE = 40


def may_be_joined(text: str, piece: Span) -> bool:
    """Whether another string stands where one that is joined to `piece` would."""
    return bool(compiled(_JOINT).match(text, piece[1]))


def later_pieces(text: str, first: Span, *, is_bracketed: bool) -> Iterator[Span]:
    """The strings that are joined to the one at `first`, or that take its place in a diff."""
    piece = first
    while joint := compiled(_JOINT).match(text, piece[1]):
        string = compiled(QUOTED[joint["quote"]]).match(text, joint.end())
        if not string or not text.startswith(joint["quote"], string.end()):
            return
        if compiled(_KEY_ENDS).match(text, string.end()):
            return
        if joint["end"]:
            is_joined = _is_removed(text, piece) and bool(compiled(_ADDED_LINE).search(joint[0]))
        elif joint["operator"] or is_bracketed or compiled(_OPERATOR_BEGINS_LINE).search(joint[0]):
            is_joined = True
        else:
            # It may as well be a command's next argument, or a docstring.
            is_joined = looks_generated(string[0]) and " " not in string[0]
        if not is_joined:
            return
        piece = string.span()
        yield piece


def _is_removed(text: str, piece: Span) -> bool:
    """Whether a string begins a line that a diff removes."""
    start = piece[0]
    return bool(compiled(_REMOVED_LINE).fullmatch(text, line_start(text, start, _LONGEST_LINE), start))


def key_above(text: str, border: int) -> list[Span]:
    """The lines of a private key that lead up to its END line, in which `border` is."""
    spans: list[Span] = []
    start = line_start(text, border, _LONGEST_LINE)
    while start and text[start - 1] == "\n":
        end = start - 1
        start = line_start(text, end, _LONGEST_LINE)
        span = _base64_of_line(text, start, end)
        if not span:
            break
        # The last line may be too short to judge by its looks, and a diff may show two of them.
        body = text[span[0] : span[1]]
        is_padded = body.endswith("=") and len(body) % 4 == 0
        is_last_line = len(spans) < 2 and (is_padded or _follows_full_line(text, start))
        if not (is_last_line or len(body) >= _SHORTEST_FULL_LINE or looks_generated(body)):
            break
        spans.append(span)
    return spans


def key_below(text: str, border: int) -> list[Span]:
    """The lines of a private key that follow its BEGIN line, in which `border` is."""
    spans = []
    start = text.find("\n", border, border + _LONGEST_LINE) + 1
    while start:
        next_start = text.find("\n", start, start + _LONGEST_LINE) + 1
        end = next_start - 1 if next_start else min(len(text), start + _LONGEST_LINE)
        if not (body := _full_line(text, start, end)):
            break
        spans.append(body)
        start = next_start
    return spans


def _follows_full_line(text: str, start: int) -> bool:
    return start > 0 and bool(_full_line(text, line_start(text, start - 1, _LONGEST_LINE), start - 1))


def _full_line(text: str, start: int, end: int) -> Span | None:
    span = _base64_of_line(text, start, end)
    return span if span and span[1] - span[0] >= _SHORTEST_FULL_LINE else None


def _base64_of_line(text: str, start: int, end: int) -> Span | None:
    """The base64 on a line that holds nothing else, apart from its margin."""
    line = compiled(_BASE64_ENDS_LINE).search(text, start, end)
    if not line or not compiled(_BEFORE_BASE64).fullmatch(text, start, line.start()):
        return None
    body = line["body"]
    is_one_too_long = len(body) % 4 == 1 or len(body) - 1 in _LINE_WIDTHS
    has_sign_of_diff = body.startswith("+") and is_one_too_long
    return (line.start() + 1, line.end("body")) if has_sign_of_diff else line.span("body")
