"""The redactor and its rules. Most commands redact little or nothing, so the rest loads at first use."""

import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from manydoor._redaction.known import KnownValues, findable
from manydoor._redaction.loading import loading
from manydoor._redaction.spans import REDACTED
from manydoor._redaction.work import TooCostly

if TYPE_CHECKING:
    from manydoor._redaction.cleaner import Cleaner
    from manydoor._redaction.handles import Handles
    from manydoor._redaction.names import Names
    from manydoor._redaction.scanner import Scanner

_NOTICE = f"{REDACTED} (all of it, since it is too costly to check)"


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
    def root(self) -> os.PathLike[str]:
        """The folder that holds the `.env` files."""

    @property
    def redaction(self) -> Rules:
        """The project's own rules."""

    @property
    def access(self) -> _Access:
        """The callers' tokens, each with the variable that holds it."""


class _Shared:
    """What a redactor shares with its variants."""

    def __init__(self, rules: Sequence[Rules]) -> None:
        self._keys = [key for rule in rules for key in rule.keys]
        self._keep = [key for rule in rules for key in rule.keep]
        self._patterns = [_compile(pattern) for rule in rules for pattern in rule.patterns]
        self.known = KnownValues(value for rule in rules for value in rule.values)
        self._scanners: dict[bool, Scanner] = {}

    @cached_property
    def names(self) -> "Names":
        with loading():
            from manydoor._redaction.names import Names

        return Names(self._keys, self._keep)

    def scanner(self, is_known_only: bool) -> "Scanner":
        from manydoor._redaction.scanner import Scanner

        values, scanner = self.known.current(), self._scanners.get(is_known_only)
        if scanner is None or scanner.known is not values:
            # Two threads may each build one. Either serves, since a scanner holds no state.
            if is_known_only:
                scanner = Scanner(None, (), values)
            else:
                scanner = Scanner(self.names, self._patterns, values)
            self._scanners[is_known_only] = scanner
        return scanner


class Redactor:
    """Replaces secrets in text and in JSON values by `[redacted]`. Safe to share between threads.

    Raises:
        ValueError: A rule's pattern is not a regular expression.
    """

    def __init__(self, *rules: Rules) -> None:
        self._shared = _Shared(rules)
        self._is_known_only = False
        self._is_refusing = False
        self._handles: Handles | None = None
        self._extra_values: frozenset[str] = frozenset()
        self._cleaner: Cleaner | None = None
        self._known_only: Redactor | None = None
        self._refusing: Redactor | None = None
        self._with_handles: dict[frozenset[str], Redactor] = {}

    @classmethod
    def for_project(cls, config: Project, *more: Rules) -> Self:
        """A redactor with a project's rules and the secret values of its environment and `.env` files."""
        tokens = [os.environ.get(token.env or "", "").strip() for token in config.access.tokens.values()]
        redactor = cls(config.redaction, Rules(values=tokens), *more)
        shared = redactor._shared
        shared.known.watch(config.root, lambda: shared.names)
        return redactor

    @property
    def known_only(self) -> "Redactor":
        """A redactor that hides only the values known from the environment, `.env` files and config."""
        if self._is_known_only:
            return self
        if self._known_only is None:
            variant = self._variant()
            variant._is_known_only = True
            self._known_only = variant
        return self._known_only

    def with_handles(self, names: frozenset[str]) -> "Redactor":
        """A redactor that spares what the ambiguous ones among `names`, such as `session_id`, hold.

        A handle is a value that a caller must send back. It is spared as a field of data or of a text that
        is one JSON document, and in a text that is one short line. Known values and well-known shapes are
        still hidden there. A name such as `password` is ignored; if all are, the result is `self`.
        """
        if names not in self._with_handles:
            with loading():
                from manydoor._redaction.handles import Handles

            handles, variant = Handles(names, self._shared.names), self
            if handles.names and not self._is_known_only:
                variant = self._variant()
                variant._handles = handles
            self._with_handles[names] = variant
        return self._with_handles[names]

    def with_values(self, values: Iterable[str]) -> "Redactor":
        """A redactor that hides `values` too, while this one learns nothing. With none, it is `self`.

        A value of under 8 characters is hidden only as a whole word. One of under 4, or a stock password
        such as `postgres`, is ignored, because hiding it would spoil ordinary text.
        """
        extra_values = findable(values)
        if not extra_values:
            return self
        variant = self._variant()
        variant._extra_values |= extra_values
        return variant

    def learn(self, values: Iterable[str]) -> None:
        """Hide `values` from here on, in every variant too. Short ones count as for `with_values`."""
        self._shared.known.add(findable(values))

    def is_secret_key(self, name: str) -> bool:
        """Whether a key of this name announces a secret."""
        return self._shared.names.is_secret_key(name)

    def text(self, text: str) -> tuple[str, int]:
        """The text without its secrets, and how many were replaced.

        A text that would take more than the work limit to check is replaced whole, by a notice that says so.
        """
        try:
            return self._current().text(text) if text else (text, 0)
        except TooCostly as error:
            self._pass_on_if_refusing(error)
            return (f"{_NOTICE}\n" if text.endswith("\n") else _NOTICE), 1

    def data(self, value: Any, *, keep: Container[str] = (), encoded: str | None = None) -> tuple[Any, int]:
        """A JSON value without its secrets, and how many were replaced.

        Only strings change. The input is left as it is, and is itself returned if it holds no secret. If the
        value would take more than the work limit to check, each string is replaced by a notice that says so.

        Args:
            value: Dicts, lists, strings, numbers, booleans and None.
            keep: Strings that must pass unchanged, such as a schema's enum values.
            encoded: The value's JSON text, if it is at hand.

        Raises:
            TypeError: The value holds something that is not JSON, and so cannot be examined.
        """
        if isinstance(value, str):
            return (value, 0) if value in keep else self.text(value)
        try:
            return self._current().data(value, keep, encoded)
        except TooCostly as error:
            self._pass_on_if_refusing(error)
            return self._current().withheld(value, _NOTICE, keep), 1

    def pieces(self, pieces: list[str], separator: str = "") -> tuple[list[str], int]:
        """Redact the pieces of one text, which `separator` joins. A secret may run across several of them.

        Returns as many pieces, and how many secrets were replaced. Past the work limit, each is a notice.
        """
        try:
            return self._current().pieces(pieces, separator)
        except TooCostly as error:
            self._pass_on_if_refusing(error)
            return [_NOTICE] * len(pieces), 1

    def _variant(self) -> "Redactor":
        variant = Redactor()
        variant._shared = self._shared
        variant._is_known_only = self._is_known_only
        variant._is_refusing = self._is_refusing
        variant._handles = self._handles
        variant._extra_values = self._extra_values
        return variant

    def _pass_on_if_refusing(self, error: TooCostly) -> None:
        if self._is_refusing:
            raise error

    def _current(self) -> "Cleaner":
        cleaner = self._cleaner
        if cleaner is None or cleaner.known is not self._shared.known.current():
            with loading():
                cleaner = self._cleaner = self._new_cleaner()
        return cleaner

    def _new_cleaner(self) -> "Cleaner":
        from manydoor._redaction.cleaner import Cleaner
        from manydoor._redaction.scanner import Scanner

        names = None if self._is_known_only else self._shared.names
        # A small scanner of their own spares each call with such values the building of the large one.
        extra = Scanner(None, (), self._extra_values) if self._extra_values else None
        return Cleaner(self._shared.scanner(self._is_known_only), names, self._handles, extra)


def refusing(redactor: Redactor) -> Redactor:
    """A redactor that raises `TooCostly` where `redactor` would put a notice in place of everything."""
    if redactor._refusing is None:
        variant = redactor._variant()
        variant._is_refusing = True
        redactor._refusing = variant
    return redactor._refusing


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"The redaction pattern '{pattern}' is not a regular expression: {error}.") from None
