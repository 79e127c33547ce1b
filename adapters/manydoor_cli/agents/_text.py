"""Adds to a text file with the line ends that it already has."""


def newline(text: str) -> str:
    """The line end that `text` uses, going by its first line."""
    first_line = text.partition("\n")[0]
    return "\r\n" if first_line.endswith("\r") else "\n"


def appended(text: str, paragraph: str) -> str:
    """Add a paragraph after a blank line."""
    line_end = newline(text)
    if not text or text.endswith(line_end * 2):
        gap = ""
    elif text.endswith("\n"):
        gap = line_end
    else:
        gap = line_end * 2
    return text + gap + f"{paragraph}\n".replace("\n", line_end)
