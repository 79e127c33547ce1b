"""Find the credentials in URLs: by a parameter's name, by the app's routes and by a token's shape."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import lru_cache, partial
from urllib.parse import unquote, unquote_plus

from manydoor import REDACTED, Redactor
from manydoor_profiler._privacy.harmless import HarmlessTexts
from manydoor_profiler._privacy.patterns import lazy_pattern
from manydoor_profiler._privacy.words import UUID, is_readable, words_of

# Harmless as the name of a field, but a credential in a URL.
_SECRET_WORDS = frozenset({"hmac", "jwt", "nonce", "otp", "sig", "signature", "signed"})
# A credential in an OAuth or sign-in link, but `?state=draft&code=DE` elsewhere.
_DOUBTFUL_QUERY_WORDS = frozenset({"auth", "code", "key", "state", "ticket"})
_PLAIN_QUERY_VALUE = lazy_pattern(r"[a-z_-]+|[A-Z]{1,3}")
# The words that make `..._key` an identifier, and those that make `..._code` a credential.
_IDENTIFIER_KEYS = frozenset(
    {"cache", "foreign", "issue", "object", "partition", "primary", "project", "public", "sort", "unique"}
)
_ONE_TIME_LINK = r"activat|confirm|invit|magic|password|recover|reset|token|unsubscribe|verif"
# Django's password reset moves the token to the session, and puts this in its place.
_DJANGO_TOKEN_STAND_IN = "set-password"
_MAX_NESTED_URLS = 3

_SEGMENT = r"""[^/\s?#&"'<>\[\]\\]"""
_PARAMETER = lazy_pattern(
    r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)"  # A named group in one of Django's regular expressions.
    r"|<(?:[^<>]*:)?(\w+)>"  # Django and Flask.
    r"|\{(\w+)(?::[^{}]*)?\}"  # Starlette.
)
_REGEX_SYNTAX = lazy_pattern(r"[\\^$?]")
_SIGNED_TOKEN = lazy_pattern(
    r"""/(?P<secret>
        [0-9a-z]{5,7}-[0-9a-f]{32}                                        # Django's password reset
      | [\w.@+%:=-]{1,4000}?(?:[.:]|%3A)(?=[\w-]*[A-Z])(?=[\w-]*[a-z])    # django.core.signing, itsdangerous
        (?P<signature>[\w-]{86}|[\w-]{43}|[\w-]{27})
    )(?![\w-]|\.\w)""",
    re.VERBOSE | re.ASCII,
)
_LINK_WORD = rf"(?P<word>{_ONE_TIME_LINK})[a-z_-]{{0,30}}/"
_LONG_SEGMENT = rf"(?P<secret>{_SEGMENT}{{16,}}+)"
_AFTER_LINK_WORD = (
    lazy_pattern(rf"{_LINK_WORD}{_SEGMENT}{{1,60}}/{_LONG_SEGMENT}"),  # /activate/USER/TOKEN
    lazy_pattern(rf"{_LINK_WORD}{_LONG_SEGMENT}(?!/{re.escape(REDACTED)})"),  # /reset-password/TOKEN
)


class _Secrecy(Enum):
    """What the name of a path parameter says of its value."""

    ORDINARY = auto()
    DOUBTFUL = auto()
    SECRET = auto()


class UrlSecrets:
    """Knows where the URLs of one app hold credentials."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._secrecy = lru_cache(1024)(self._secrecy_of)
        # A pattern for each place where a route has a secret, and whether that secret may be a UUID.
        self._places: dict[re.Pattern[str], bool] = {}
        self._harmless = HarmlessTexts()

    def learn_routes(self, templates: Iterable[str]) -> None:
        """Note where routes such as `/ping/<ping_key>/<slug>` have their secret parameters.

        The router tells of the request's own parameters only, and not even of those when a middleware
        answers first. With the routes, a secret is also found in a redirect, a log line or a 404.
        """
        places = {}
        for template in templates:
            before, end = "", 0
            for parameter in _PARAMETER.finditer(template):
                before += re.escape(_REGEX_SYNTAX.sub("", template[end : parameter.start()]))
                end = parameter.end()
                secrecy = self._secrecy(parameter[parameter.lastindex or 0])
                # With no word before it, the parameter would match a part of every path.
                has_word_before = any(map(str.isalpha, _PARAMETER.sub("", template[: parameter.start()])))
                if secrecy is not _Secrecy.ORDINARY and has_word_before:
                    character = r"[\w-]" if template.startswith(".", end) else _SEGMENT
                    pattern = re.compile(f"{before}(?P<secret>{character}+)")
                    places[pattern] = secrecy is _Secrecy.SECRET or "uuid" in parameter[0]
                before += f"{_SEGMENT}+"
        self._places = places
        self._harmless = HarmlessTexts()

    def is_secret_parameter(self, name: str, value: str) -> bool:
        """Whether the value of a path parameter is a credential, rather than an id or a slug."""
        secrecy = self._secrecy(name)
        if secrecy is _Secrecy.DOUBTFUL:
            return _looks_generated(value)
        return secrecy is _Secrecy.SECRET and value != _DJANGO_TOKEN_STAND_IN

    def mask_paths(self, text: str, hide: Callable[[str], object] | None = None) -> str:
        """Return a text without the credentials in its URL paths. Each is also given to `hide`."""
        harmless = self._harmless
        if "/" not in text or text in harmless:
            return text
        masked = self._mask_paths(text, hide)
        harmless.note(text, masked)
        return masked

    def _mask_paths(self, text: str, hide: Callable[[str], object] | None) -> str:
        def mask(match: re.Match[str], *, may_be_uuid: bool) -> str:
            # The sentence around a URL may put punctuation after it.
            secret = match["secret"].rstrip(".,;:)")
            if not _looks_generated(secret) or (UUID.fullmatch(secret) and not may_be_uuid):
                return match[0]
            if hide:
                hide(secret)
                hide(unquote(secret))
            start = match.start("secret") - match.start()
            return match[0][:start] + REDACTED + match[0][start + len(secret) :]

        def mask_signed(match: re.Match[str]) -> str:
            is_dotted_name = is_readable(match["signature"] or "")
            return match[0] if is_dotted_name else mask(match, may_be_uuid=False)

        def mask_after_link_word(match: re.Match[str]) -> str:
            # In /orders/confirm/UUID, the UUID is the order's id.
            return mask(match, may_be_uuid="password" in match[0] or match["word"] == "magic")

        for pattern, may_be_uuid in self._places.items():
            text = pattern.sub(partial(mask, may_be_uuid=may_be_uuid), text)
        text = _SIGNED_TOKEN.sub(mask_signed, text)
        for pattern in _AFTER_LINK_WORD:
            text = pattern.sub(mask_after_link_word, text)
        return text

    def mask_url(self, path: str, query: str, hide: Callable[[str], object]) -> str:
        """Return a path and its query without their credentials, each of which is given to `hide`.

        The query is decoded, so that a URL within it is masked too.
        """
        url = f"{path}?{self._mask_query(query, hide, _MAX_NESTED_URLS)}" if query else path
        return self.mask_paths(url, hide)

    def _mask_query(self, query: str, hide: Callable[[str], object], depth: int) -> str:
        pairs = []
        for pair in query.split("&"):
            encoded_name, equals, encoded_value = pair.partition("=")
            name, value = unquote_plus(encoded_name), unquote_plus(encoded_value)
            if value and self._is_secret_in_query(name, value):
                hide(value)
                hide(encoded_value)
                value = REDACTED
            elif "?" in value and depth > 0:  # Such as a login page's `next`.
                inner_path, _, inner_query = value.partition("?")
                value = f"{inner_path}?{self._mask_query(inner_query, hide, depth - 1)}"
            pairs.append(name + equals + value)
        return "&".join(pairs)

    def _is_secret_in_query(self, name: str, value: str) -> bool:
        if name.lower().rpartition("-")[2] in _DOUBTFUL_QUERY_WORDS:
            return not (_PLAIN_QUERY_VALUE.fullmatch(value) and is_readable(value))
        return self.is_secret_parameter(name, value)

    def _secrecy_of(self, name: str) -> _Secrecy:
        words = words_of(name)
        if self._redactor.is_secret_key(name):
            return _Secrecy.SECRET
        if not words:
            return _Secrecy.ORDINARY
        if words[0] == "signed" or words[-1] in _SECRET_WORDS:
            return _Secrecy.SECRET
        if words[-1] in ("code", "hash", "key") and re.search(_ONE_TIME_LINK, name.lower()):
            return _Secrecy.SECRET
        if words[-1] == "key" and _IDENTIFIER_KEYS.isdisjoint(words):
            return _Secrecy.DOUBTFUL
        return _Secrecy.ORDINARY


def _looks_generated(value: str) -> bool:
    is_record_number = value.isdigit() and len(value) < 12
    return len(value) >= 6 and not is_record_number and not is_readable(value)
