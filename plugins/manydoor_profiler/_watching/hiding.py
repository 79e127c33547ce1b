"""Takes the secrets out of watched values: by their names, by their looks, and as known values."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from manydoor import REDACTED, Redactor
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._privacy.words import words_of
from manydoor_profiler._recording.recording import Recording
from manydoor_profiler._watching.decoding import decodings

#: How much of a text is searched. It is well past the cut, because half a secret is not recognised.
SEARCHED = 8000

# Any entry of these may be a credential, under a name that no rule knows.
_HEADER_WORDS = frozenset({"cookie", "cookies", "environ", "headers"})
_PASSWORD_WORDS = frozenset({"passphrase", "passwd", "password", "pw", "pwd"})
_OTHER_SECRET_WORDS = frozenset({"cvc", "cvv", "jwt", "otp", "pin"})
_DIGEST_WORDS = frozenset({"digest", "hash", "hashpw", "hexdigest", "hmac", "pbkdf", "scrypt"})
_HARMLESS_AFTER_PASSWORD = frozenset({"at", "count", "field", "form", "len", "length", "url", "validators"})
_SHORTEST_SECRET = 4
# Keeps a name at the end of one reading from announcing the next as its value.
_BETWEEN_READINGS = "\n\0\n"


class Text(NamedTuple):
    """A string of the app's, which is redacted first and cut to `room` afterwards."""

    value: str
    #: The length of the whole string, of which `value` may be only the start.
    length: int
    room: int
    prefix: str = ""


#: A value's description, of which only the `str` pieces are safe as they stand.
Pieces = list[str | Text]


class Secrets:
    """Knows which names and values are secret in one project."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._urls = UrlSecrets(redactor)
        self.is_secret_name = lru_cache(4096)(self._is_secret_name)
        # This loads the rules, which a hit in the middle of one of the app's imports could not do safely.
        redactor.text("password = 'a first use'")

    def _is_secret_name(self, name: str) -> bool:
        words = words_of(name) or [""]
        is_password = not _PASSWORD_WORDS.isdisjoint(words) and words[-1] not in _HARMLESS_AFTER_PASSWORD
        return is_password or words[-1] in _OTHER_SECRET_WORDS or self._redactor.is_secret_key(name)

    def is_secret_class(self, name: str) -> bool:
        """Whether any part of a class's name is that of a secret, as in `TokenPair` or `ApiKeyRow`."""
        words = words_of(name)
        return any(self.is_secret_name("_".join(words[: last + 1])) for last in range(len(words)))

    def is_credential(self, name: str, value: str) -> bool:
        """Whether a text is a credential under a name that may also hold other things, such as `key`."""
        return self._urls.is_secret_parameter(name, value)

    def redaction(self, known: Iterable[str], recording: Recording | None) -> Callable[[Pieces], str]:
        """Return a function that writes pieces out without secrets, among them `known` and the request's."""
        submitted = recording.submitted.secrets() if recording else []
        values = sorted({value for value in (*known, *submitted) if len(value) >= _SHORTEST_SECRET}, key=len)
        redactor = self._redactor.with_values(values)
        urls = recording.urls if recording else self._urls

        def without_plain_secrets(text: str) -> str:
            if recording:
                text = recording.without_secrets(text)
            return redactor.text(urls.mask_paths(text))[0]

        def encodes_secret(text: str, cleaned: str) -> bool:
            # The redactor undoes only some percent-encodings, so what it has left is read again.
            unquoted = {unquote(cleaned), unquote_plus(cleaned)} - {cleaned}
            readings = [*decodings(text), *unquoted]
            if not set(values).isdisjoint(readings):
                return True
            joined = _BETWEEN_READINGS.join(readings)
            return without_plain_secrets(joined) != joined

        def clean(text: str) -> str:
            if text in values:
                return REDACTED
            cleaned = without_plain_secrets(text)
            return REDACTED if encodes_secret(text, cleaned) else cleaned

        def redacted(pieces: Pieces) -> str:
            # The second pass is for numbers, names and paths, which are written without quotes.
            whole = "".join(_quoted(piece, clean) if isinstance(piece, Text) else piece for piece in pieces)
            whole = recording.without_secrets(whole) if recording else whole
            return redactor.known_only.text(whole)[0]

        return redacted


@lru_cache(4096)
def holds_headers(name: str) -> bool:
    """Whether a name is that of a request's headers or cookies, or of the environment."""
    return name == "META" or not _HEADER_WORDS.isdisjoint(words_of(name)[-1:])


def makes_digest(function: str) -> bool:
    """Whether a function's name says that it hashes what it is given."""
    return not _DIGEST_WORDS.isdisjoint(words_of(function))


def plain_text(pieces: Pieces) -> str:
    """Write pieces out with their secrets, to compare them in memory."""
    return "".join(_quoted(piece, str) if isinstance(piece, Text) else piece for piece in pieces)


def _quoted(text: Text, clean: Callable[[str], str]) -> str:
    value = clean(text.value)
    if value == REDACTED:
        return REDACTED
    if len(value) <= text.room and text.length == len(text.value):
        return f"{text.prefix}{value!r}"
    return f"{text.prefix}{value[: text.room]!r}… ({text.length} long)"
