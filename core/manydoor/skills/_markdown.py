"""Tells a Markdown file's prose from the code that it quotes."""

import re

_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)")
# Claude Code runs !`command`, and a block that opens with ```!, as it loads a skill.
# After a letter or digit, as in `#REF!`, the mark only ends a word.
_INLINE_COMMAND = re.compile(r"(?<![A-Za-z0-9_])!(?=`)|(?<=```)!")


def without_code(text: str, *, inline: bool = False) -> str:
    """Put spaces for fenced blocks, and with `inline` for code spans too. Every position stays."""
    lines, opening, start = text.split("\n"), "", 0
    for at, line in enumerate(lines):
        if not (fence := _FENCE.match(line)):
            continue
        if not opening:
            opening, start = fence[1], at
        elif fence[1].startswith(opening) and not fence[2].strip():
            lines[start : at + 1] = [" " * len(one) for one in lines[start : at + 1]]
            opening = ""
    text = "\n".join(lines)
    return re.sub(r"`[^`\n]+`", lambda span: " " * len(span[0]), text) if inline else text


def without_inline_commands(text: str) -> str:
    """Put spaces round the `!` of each command that an agent would run on loading the text."""
    return _INLINE_COMMAND.sub(" ! ", text)
