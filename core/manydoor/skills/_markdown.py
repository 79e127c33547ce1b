"""Reads Markdown apart from the code that it quotes, and makes text harmless to put into it."""

import re

_FENCE = re.compile(r"[ \t]*(?P<marks>`{3,}(?=[^`]*$)|~{3,})(?P<language>.*)")
_CODE_SPAN = re.compile(r"`[^`\n]+`")
# Claude Code runs !`command`, and a block that opens with ```!, as it loads a skill.
# After a letter or digit, as in `#REF!`, the mark only ends a word.
_INLINE_COMMAND = re.compile(r"(?<![A-Za-z0-9_])!(?=`)|(?<=```)!")


def without_code(text: str, *, inline: bool = False) -> str:
    """Put spaces for fenced blocks, and with `inline` for code spans too. Every position stays.

    A fence that is never closed starts no block.
    """
    lines = text.split("\n")
    opening_marks, start = "", 0
    for index, line in enumerate(lines):
        fence = _FENCE.match(line)
        if fence is None:
            continue
        if not opening_marks:
            opening_marks, start = fence["marks"], index
        elif fence["marks"].startswith(opening_marks) and not fence["language"].strip():
            block = slice(start, index + 1)
            lines[block] = [" " * len(code) for code in lines[block]]
            opening_marks = ""
    text = "\n".join(lines)
    if inline:
        text = _CODE_SPAN.sub(lambda span: " " * len(span[0]), text)
    return text


def without_inline_commands(text: str) -> str:
    """Put spaces round the `!` of each command that an agent would run on loading the text."""
    return _INLINE_COMMAND.sub(" ! ", text)


def clip(text: str, longest: int) -> str:
    """Make `text` one printable line of at most `longest` characters, which a YAML header can hold."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
