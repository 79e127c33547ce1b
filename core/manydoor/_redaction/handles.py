"""Handles: values such as a `session_id`, which a tool hands out and its plugin wants back."""

from collections.abc import Iterable

from manydoor._redaction.names import Names, words
from manydoor._redaction.spans import Span, compiled

_LONGEST_LINE = 200
_REACH = 96
_QUERY_PARAMETER = r"[?&][\w.-]+="
# What stands just before a handle's value.
_NAME_IN_JSON = r'(?<!\\)"(?P<name>[\w -]+)"\s*:\s*"$'
_NAME_IN_LINE = r"(?i)(?<![\w.-])(?P<name>\w[\w-]*(?: id)?)(?: is)?\W{1,6}$"


class Handles:
    """The ambiguous ones among the names of a plugin's parameters, in any case style."""

    def __init__(self, parameters: Iterable[str], names: Names) -> None:
        self.names = frozenset(_joined(name) for name in parameters if names.may_be_handle(name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _joined(name) in self.names

    def is_field(self, document: str, span: Span) -> bool:
        """Whether a span of a JSON document is the whole value of a field that has a handle's name."""
        return document.startswith('"', span[1]) and self._is_named(document, span, _NAME_IN_JSON)

    def is_handed_out(self, line: str, span: Span) -> bool:
        """Whether a span of a line follows a handle's name."""
        return self._is_named(line, span, _NAME_IN_LINE)

    def _is_named(self, text: str, span: Span, pattern: str) -> bool:
        start = span[0]
        label = compiled(pattern).search(text, max(0, start - _REACH), start)
        return label is not None and label["name"] in self


def may_hand_out(text: str) -> bool:
    """Whether a text is one short line. One with a query string is more likely from a log."""
    is_short_line = len(text) <= _LONGEST_LINE and "\n" not in text.strip()
    return is_short_line and not compiled(_QUERY_PARAMETER).search(text)


def _joined(name: str) -> str:
    return "".join(words(name))
