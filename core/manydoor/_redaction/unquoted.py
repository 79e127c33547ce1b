"""Tells where a value without quotes ends."""

from manydoor._redaction.literals import Setting
from manydoor._redaction.names import is_password
from manydoor._redaction.spans import compiled

# One character of an unquoted value. A delimiter is part of it unless another field or the end follows.
BARE = r"""(?x)(?:
    [^\s"'`&;,\\\x1b<] | [&;,](?![\w.%\[\] -]{1,40}=|\\?["'\s]|$|(?:\#\w{2,3}|quot|apos|amp|lt|gt);)
  | ["'`](?=\w) | \\(?![nrtux"'\\/]|0) | <(?!/|br)
)"""
BARE_IN_URL = r"""[^\s&"'`<>()#\\\x1b]"""
_MORE_WORDS_OF_STRING = r"""(?: \w+){1,8}(?=["'])"""
_MORE_WORDS_OF_FIELD = r"(?: [^\s=;]+)+(?=;)"
_MORE_WORDS_OF_LINE = r"(?: \w[^\s=:]*)+(?=$| +#)"


def rest_of_passphrase(setting: Setting) -> int:
    """A passphrase runs to the end of its line, or of its field in a connection string. How much is left?"""
    more = None
    if is_password(setting.name) and not setting.name.startswith("-"):
        if setting.before.endswith(";"):
            more = compiled(_MORE_WORDS_OF_FIELD).match(setting.after)
        elif setting.name.isupper() and setting.before.endswith(("'", '"')):
            more = compiled(_MORE_WORDS_OF_STRING).match(setting.after)
        elif setting.begins_line and (
            not setting.is_compact or setting.name.endswith(("MNEMONIC", "PHRASE"))
        ):
            more = compiled(_MORE_WORDS_OF_LINE).match(setting.after)
    return more.end() if more else 0


def without_punctuation(value: str) -> str:
    """Without what belongs to the sentence or to the brackets around it."""
    core = value.rstrip(".:)]}>")
    for closer in value[len(core) :]:
        opener = {")": "(", "]": "[", "}": "{", ">": "<"}.get(closer)
        if not opener or core.count(opener) <= core.count(closer):
            break
        core += closer
    return core
