"""Tells whether a URI is an expansion of an RFC 6570 template, in time that grows with its length alone."""

import re
from typing import NamedTuple

from manydoor._model.errors import Failure

_LONGEST_URI = 8192
_EXPRESSION = re.compile(r"(\{[^{}]*\})")
# A name, which may hold the hyphen that servers use though the RFC does not, and any `*` or `:LENGTH`.
_VARIABLE = r"[\w%][\w%.-]*(?:\*|:[1-9][0-9]{0,3})?"
_VALID_EXPRESSION = re.compile(rf"\{{(?P<operator>[+#./;?&]?)(?P<variables>{_VARIABLE}(?:,{_VARIABLE})*)\}}")

_SEGMENT = re.compile(r"[^/?#]*")
_PATH = re.compile(r"[^?#]*")
_QUERY = re.compile(r"[^#]*")
_ANYTHING = re.compile(r".*")
_TEXT_BY_OPERATOR = {
    "": _SEGMENT,
    "+": _PATH,
    "#": _ANYTHING,
    ".": _SEGMENT,
    "/": _SEGMENT,
    ";": _SEGMENT,
    "?": _QUERY,
    "&": _QUERY,
}
_SEPARATOR_OF_NAMED = {";": ";", "?": "&", "&": "&"}
_BETWEEN_VALUES = re.compile(r"[,;&=?#]")

Starts = dict[int, int]
"""Each position at which a part of a template can end in a URI, and a position at which it then starts."""


class _Literal(NamedTuple):
    text: str

    def follow(self, uri: str, starts: list[int]) -> Starts:
        """Where this part can end, given where it can start."""
        return {start + len(self.text): start for start in starts if uri.startswith(self.text, start)}


class _Expansion(NamedTuple):
    """What an expression leaves in a URI: `lead` and then `text`, or nothing if no variable is defined."""

    lead: str
    text: re.Pattern[str]

    def follow(self, uri: str, starts: list[int]) -> Starts:
        """Where this part can end, given where it can start, in order."""
        ends: Starts = {}
        furthest = -1
        for start in starts:
            first = start + len(self.lead)
            # A start within the text that was last matched leads to no end that is not known already.
            if first > furthest and uri.startswith(self.lead, start):
                found = self.text.match(uri, first)
                furthest = found.end() if found else first
                ends |= dict.fromkeys(range(first, furthest + 1), start)
        return ends | {start: start for start in starts}


class UriPattern:
    """The URIs that a template can expand to, of up to 8,192 characters. A value may be past its `:LENGTH`.

    Raises:
        ValueError: The template is not valid.
    """

    def __init__(self, template: str) -> None:
        self._parts: list[_Literal | _Expansion] = []
        self._names: set[str] = set()
        self._takes_any_name = False
        for piece in filter(None, _EXPRESSION.split(template)):
            if expression := _VALID_EXPRESSION.fullmatch(piece):
                self._add(expression["operator"], expression["variables"].split(","))
            elif "{" in piece or "}" in piece:
                raise ValueError(f"{template} is not a URI template by RFC 6570, because of {piece}")
            else:
                self._parts.append(_Literal(piece))

    def values_in(self, uri: str) -> list[str] | None:
        """Each text that a reader of `uri` may take for a value, still encoded. None if it does not match.

        Raises:
            Failure: With `invalid_argument`, if it gives a value by a name that the template lacks.
        """
        texts = self._split(uri)
        if texts is None:
            return None
        values = []
        for part, text in zip(self._parts, texts, strict=True):
            if isinstance(part, _Expansion) and text:
                text = text.removeprefix(part.lead)
                self._check_names(part.lead, text)
                values += _BETWEEN_VALUES.split(text)
                if part.lead == "/":
                    values += text.split("/")
        # Neighbours can add up to what neither holds, as `{.x}` does to `..` when x is a dot.
        segments = re.split(r"[/?#]", uri)
        return values + [segment for segment in segments if segment.lower().replace("%2e", ".") == ".."]

    def _add(self, operator: str, variables: list[str]) -> None:
        explodes = any(variable.endswith("*") for variable in variables)
        if operator in _SEPARATOR_OF_NAMED:
            self._names |= {variable.partition(":")[0] for variable in variables}
            self._takes_any_name |= explodes  # An exploded object brings its own keys.
        lead = operator.removeprefix("+")
        if operator != "/":
            self._parts.append(_Expansion(lead, _TEXT_BY_OPERATOR[operator]))
        elif explodes:
            self._parts.append(_Expansion(lead, _PATH))
        else:
            self._parts += [_Expansion(lead, _TEXT_BY_OPERATOR[operator]) for _ in variables]

    def _split(self, uri: str) -> list[str] | None:
        """The text of each part. A regular expression could take very long to find that there is none."""
        if len(uri) > _LONGEST_URI:
            return None
        steps: list[Starts] = []
        positions = [0]
        for part in self._parts:
            steps.append(part.follow(uri, positions))
            positions = sorted(steps[-1])
        end = len(uri)
        if end not in positions:
            return None
        texts = []
        for starts in reversed(steps):
            texts.append(uri[starts[end] : end])
            end = starts[end]
        return texts[::-1]

    def _check_names(self, lead: str, text: str) -> None:
        if lead not in _SEPARATOR_OF_NAMED or self._takes_any_name:
            return
        given = {pair.partition("=")[0] for pair in text.split(_SEPARATOR_OF_NAMED[lead]) if pair}
        if not given <= self._names:
            raise Failure(f"The URI may name only {', '.join(sorted(self._names))}.", "invalid_argument")
