"""Turns the bytes of one stream into plain lines without secrets, however they were split."""

import re

from manydoor import Redactor

MAX_LINE_BYTES = 64 * 1024
_CONTEXT_CHARACTERS = 512
_MAX_KEY_CHARACTERS = 16 * 1024
_CUT_MARK = b" [the rest of this line was not kept]\n"
_ESCAPE_CODE = r"""(?x) \x1b (?:
    \[ [0-?]* [ -/]* [@-~]                      # A colour or a move of the cursor
  | [\]PX^_] [^\x07\x1b\n]* (?:\x07|\x1b\\)?    # A title or a link
  | [ -/]* [0-~]
)"""
_CONTROL_CHARACTERS = bytes({*range(32), 127} - set(b"\t\n\r"))


class Cleaner:
    """Redacts only whole lines, and with the lines before them, since a secret may span reads or lines."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._unfinished = b""
        self._is_skipping_line = False
        self._context = ""

    def feed(self, data: bytes) -> str:
        """Return the lines that `data` completes."""
        if self._is_skipping_line:
            _, newline, data = data.partition(b"\n")
            self._is_skipping_line = not newline
        lines, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        lines += newline
        if len(self._unfinished) > MAX_LINE_BYTES:
            # A progress bar draws one line over and over, and only its last state counts.
            self._unfinished = self._unfinished[self._unfinished.rfind(b"\r", 0, -1) + 1 :]
        if len(self._unfinished) > MAX_LINE_BYTES:
            lines += self._cut_line()
        return self._redacted(_plain(lines)) if lines else ""

    def flush(self) -> str:
        """Return the last line, if it had no end."""
        return self.feed(b"\n") if self._unfinished else ""

    def skip(self) -> None:
        """Note that some of the stream is missing, so that no part of a line is taken for a whole one."""
        self._unfinished = b""
        self._is_skipping_line = True

    def _cut_line(self) -> bytes:
        # The last word may be the start of a secret that could not be recognised alone.
        start = self._unfinished[:MAX_LINE_BYTES]
        end = max(start.rfind(b" "), start.rfind(b","), 0)
        self.skip()
        return start[:end] + _CUT_MARK

    def _redacted(self, lines: str) -> str:
        context = self._context
        self._context = _end_of(context + lines)
        whole, _ = self._redactor.text(context + lines)
        already_given, _ = self._redactor.text(context)
        if whole.startswith(already_given):
            return whole[len(already_given) :]
        # The new lines changed how the old ones read, so they are counted from the end.
        return "\n".join(whole.split("\n")[-lines.count("\n") - 1 :])


def _end_of(text: str) -> str:
    """Return the last few whole lines, or all of a private key that has not ended."""
    start = len(text) - _CONTEXT_CHARACTERS
    key = text.rfind("-----BEGIN ", -_MAX_KEY_CHARACTERS)
    if key >= 0 and "-----END " not in text[key:]:
        start = min(start, key - 1)
    return text if start < 0 else text[text.find("\n", start) + 1 :]


def _plain(lines: bytes) -> str:
    if b"\x1b" in lines:
        lines = re.sub(_ESCAPE_CODE.encode(), b"", lines)
    lines = lines.translate(None, _CONTROL_CHARACTERS)
    if b"\r" in lines:
        lines = b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in lines.split(b"\n"))
    return lines.decode(errors="replace")
