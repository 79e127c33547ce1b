"""The redactor and its rules."""

import json
import os
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from manydoor._redaction.environment import Environment
from manydoor._redaction.known import KnownValues
from manydoor._redaction.names import Names
from manydoor._redaction.records import MARKERS
from manydoor._redaction.scanner import JSON_STRING, Scanner
from manydoor._redaction.shapes import PROGRAMS
from manydoor._redaction.spans import REDACTED, compiled
from manydoor._redaction.structure import Walk
from manydoor._redaction.values import IF_KEYLIKE, IF_UNGUESSABLE, NEVER, UNLESS_PLAIN

_LONG_VALUE_OF_KEY = r'"(?:key|Key|KEY)": ?"[\w+/=-]{28,}"'
_PATH_OF_SECRET = r"(?i)/secrets?/\w"
_LONGEST_NAME = 128
_FEW_NAMES = 8
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Rules(NamedTuple):
    """What a project or a hook adds to the built-in rules."""

    keys: Sequence[str] = ()
    """More names of keys that hold secrets. They match in any case style, also at the end of a name."""
    patterns: Sequence[str] = ()
    """Regular expressions. The group named `secret` is replaced, or else the whole match."""
    values: Sequence[str] = ()
    """Literal secrets."""
    keep: Sequence[str] = ()
    """Names of keys that do not hold secrets, whatever they sound like."""
    known_only: Sequence[str] = ()
    """Name patterns of capabilities whose results lose only values known from the environment and config."""
    reveal: Sequence[str] = ()
    """Name patterns of capabilities whose results are not redacted, as with `reveals_secrets=True`."""
    accept: Sequence[str] = ()
    """Name patterns of writing tools that may be given the marker `[redacted]`."""


class _Token(Protocol):
    @property
    def env(self) -> str | None: ...


class _Access(Protocol):
    @property
    def tokens(self) -> Mapping[str, _Token]: ...


class Project(Protocol):
    """What a redactor needs to know of a project. A `Config` has it."""

    @property
    def root(self) -> Path:
        """The folder that holds the `.env` files."""

    @property
    def redaction(self) -> Rules:
        """The project's own rules."""

    @property
    def access(self) -> _Access:
        """The callers' tokens, each with the variable that holds it."""


class Redactor:
    """Replaces secrets in text and in JSON values by `[redacted]`. Safe to share between threads.

    Raises:
        ValueError: A rule's pattern is not a regular expression.
    """

    def __init__(self, *rules: Rules) -> None:
        self._names = Names(
            [key for rule in rules for key in rule.keys], [key for rule in rules for key in rule.keep]
        )
        self._patterns = [_compile(pattern) for rule in rules for pattern in rule.patterns]
        self._known = KnownValues(value for rule in rules for value in rule.values)
        self._scanner: Scanner | None = None
        self._is_known_only = False
        self._known_only: Redactor | None = None
        self._with_handles: dict[frozenset[str], Redactor] = {}

    @classmethod
    def for_project(cls, config: Project, *more: Rules) -> Self:
        """A redactor with a project's rules and the secret values of its environment and `.env` files."""
        tokens = [os.environ.get(token.env or "", "").strip() for token in config.access.tokens.values()]
        redactor = cls(config.redaction, Rules(values=tokens), *more)
        redactor._known.environment = Environment(config.root, redactor._names)
        return redactor

    @property
    def known_only(self) -> "Redactor":
        """A redactor that hides only the values known from the environment, `.env` files and config."""
        if self._is_known_only:
            return self
        if self._known_only is None:
            variant = self._variant(self._names)
            variant._is_known_only = True
            self._known_only = variant
        return self._known_only

    def with_handles(self, names: frozenset[str]) -> "Redactor":
        """A redactor for which the ambiguous ones among `names`, such as `session_id`, announce no secret.

        A handle is a value that a caller must send back. Known values and well-known shapes are still
        hidden under these names. A name such as `password` is ignored; if all are, the result is `self`.
        """
        if names not in self._with_handles:
            handles = frozenset(filter(self._names.may_be_handle, names))
            if not handles or self._is_known_only:
                variant = self
            else:
                # Plugins with the same handles share one variant, and so one search automaton.
                variant = self._with_handles.setdefault(handles, self._variant(self._names.without(handles)))
            self._with_handles[names] = variant
        return self._with_handles[names]

    def _variant(self, names: Names) -> "Redactor":
        variant = Redactor()
        variant._names, variant._patterns, variant._known = names, self._patterns, self._known
        return variant

    def is_secret_key(self, name: str) -> bool:
        """Whether a key of this name announces a secret."""
        return self._certainty(name) >= IF_UNGUESSABLE

    def text(self, text: str) -> tuple[str, int]:
        """The text without its secrets, and how many were replaced."""
        count = 0
        if text[:1] in "{[" and text.rstrip().endswith(("}", "]")):
            text, count = self._json_text(text)
        text, more = self._current().redact(text)
        return text, count + more

    def data(self, value: Any, *, keep: Container[str] = (), encoded: str | None = None) -> tuple[Any, int]:
        """A JSON value without its secrets, and how many were replaced.

        Only strings change. The input is left as it is, and is itself returned if it holds no secret.

        Args:
            value: Dicts, lists, strings, numbers, booleans and None.
            keep: Strings that must pass unchanged, such as a schema's enum values.
            encoded: The value's JSON text, if it is at hand.

        Raises:
            TypeError: The value holds something that is not JSON, and so cannot be examined.
        """
        if isinstance(value, str):
            return (value, 0) if value in keep else self.text(value)
        # Visiting every item in Python is slow, so the JSON text first tells which strings matter.
        scanner, encoded = self._current(), encoded or _encode(value)
        if not (suspects := scanner.suspects(encoded)):
            return value, 0
        named = self._named(suspects, encoded)
        if _are_all_redacted(named, encoded):
            named = {}
        changed = {text: change for text in suspects if text not in keep and (change := self.text(text))[1]}
        if not named and not changed:
            return value, 0
        walk = Walk(None if self._is_known_only else self._names, named, changed, keep, scanner.spans)
        return walk.visit(value), walk.count

    def _json_text(self, text: str) -> tuple[str, int]:
        """Applies the rules for structure to a JSON document, keeping its layout."""
        scanner = self._current()
        try:
            value = json.loads(text)
            if not (named := self._named(scanner.suspects(text), text)):
                return text, 0
            clean = _encode(Walk(self._names, named, {}, (), scanner.spans).visit(value))
        except (ValueError, RecursionError):
            return text, 0  # only the rules for text apply
        pieces, strings = compiled(JSON_STRING).split(text), compiled(JSON_STRING).findall(clean)
        if len(strings) != len(pieces) // 2:  # a key occurs twice
            return text, 0
        places = [2 * i + 1 for i, string in enumerate(strings) if string == REDACTED != pieces[2 * i + 1]]
        for place in places:
            pieces[place] = REDACTED
        return '"'.join(pieces), len(places)

    def _named(self, strings: set[str], encoded: str) -> dict[str, int]:
        """The strings that call for a walk of the value, each with its certainty as a name."""
        if self._is_known_only:
            return {}
        named = {}
        for text in strings:
            certainty = self._certainty(text)
            if certainty == IF_KEYLIKE and text.lower() == "key":
                # Countless records have a `key`, and walking them all would be slow.
                if '"ssid"' in encoded or compiled(_LONG_VALUE_OF_KEY).search(encoded):
                    named[text] = certainty
            elif certainty or text in MARKERS or text in PROGRAMS:
                named[text] = certainty
            elif "/" in text and len(text) <= _LONGEST_NAME and compiled(_PATH_OF_SECRET).search(text):
                named[text] = UNLESS_PLAIN
        return named

    def _certainty(self, name: str) -> int:
        return self._names.certainty(name) if len(name) <= _LONGEST_NAME else NEVER

    def _current(self) -> Scanner:
        values, scanner = self._known.current(), self._scanner
        if scanner is None or scanner.known is not values:
            # Two threads may each build one. Either serves, since a scanner holds no state.
            if self._is_known_only:
                scanner = Scanner(None, (), values)
            else:
                scanner = Scanner(self._names, self._patterns, values)
            self._scanner = scanner
        return scanner


def _are_all_redacted(named: dict[str, int], encoded: str) -> bool:
    """Whether these names occur only as keys of the marker, so that a walk would find nothing for them."""
    if len(named) > _FEW_NAMES or not all(named.values()):
        return False
    for name in named:
        redacted = encoded.count(f'"{name}":"{REDACTED}"')
        if not redacted or redacted != encoded.count(f'"{name}"'):
            return False
    return True


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"The redaction pattern '{pattern}' is not a regular expression: {error}.") from None
