"""Tells from a key's name, in any case style, how surely it holds a secret."""

from collections.abc import Sequence
from functools import lru_cache

from manydoor._redaction.spans import REDACTED, compiled
from manydoor._redaction.values import (
    ALWAYS,
    IF_GENERATED,
    IF_KEYLIKE,
    IF_UNGUESSABLE,
    NEVER,
    UNLESS_PLAIN,
    WINDOW,
    is_secret,
)

LONGEST_NAME = 128


def vocabulary(text: str) -> tuple[str, ...]:
    """The words of a text."""
    return tuple(text.split())


LETTERS = "abcdefghijklmnopqrstuvwxyz"
LETTERS_AND_DIGITS = LETTERS + "0123456789"
_PASSWORDS = vocabulary(
    "password passwd passphrase passcode passwort kennwort wachtwoord contraseña contrasena senha motdepasse"
)
_SURE_KEYS = "api secret private priv signing encryption encrypt crypto master hmac jwt aes fernet preshared"
_LIKELY_KEYS = """access license licence app application client auth account subscription shared session
    service ssh deploy consumer admin developer unseal webhook recovery tls ssl security role write
    decryption validation"""
_SURE_TOKENS = "access refresh auth api bearer secret private security"
# These count at the end of a name even when it is written as one word, as in PGPASSWORD.
_ENDINGS = {
    ALWAYS: (
        *_PASSWORDS,
        *vocabulary("secret mnemonic seedphrase recoveryphrase recoverycode backupcode masterauth authtok"),
        *vocabulary("secretaccesskey keymaterial cardnumber codeverifier securityanswer"),
        *(kind + "key" for kind in _SURE_KEYS.split()),
        *(kind + "token" for kind in _SURE_TOKENS.split()),
    ),
    UNLESS_PLAIN: (
        *vocabulary("token credential authorization cookie authident authcode accesscode devicecode"),
        *(kind + "key" for kind in _LIKELY_KEYS.split()),
    ),
    IF_UNGUESSABLE: ("sessionid", "sessid"),
}
# These count only as a whole word: `bypass` and `design` are innocent.
_LAST_WORDS = {
    **dict.fromkeys(vocabulary("otp totp cvv cvc psk"), ALWAYS),
    **dict.fromkeys(vocabulary("pass passe pwd pw psw auth csrf xsrf bearer cred creds jwt"), UNLESS_PLAIN),
    **dict.fromkeys(
        vocabulary("session sid sig signature salt pepper encrypt community tokens sessions pat"),
        IF_GENERATED,
    ),
}
# Before `pass`, `pwd` or `pw`, these leave no doubt that it is a password.
_PASSWORD_OWNERS = vocabulary(
    """db database user admin root smtp mail email ftp proxy auth mysql pg postgres redis mongo default
    key store ssh require bind wifi mqtt ldap become sudo login"""
)
_SHORT_PASSWORDS = ("pass", "pwd", "pw", "psw")
_PROGRAMS = ("htpasswd", "chpasswd", "nopasswd", "pgpass")
# The locale of Palau, and what AWS calls a key that makes a request safe to repeat.
_NOT_SECRET_NAMES = ("en_PW", "en-PW", "ClientRequestToken", "clientRequestToken")
_NOT_IN_NAMES = frozenset("=;,(){}<>")
_FIVE_WORDS = r"(?:[^A-Za-z]*+[A-Za-z]++(?![^\W\d_])){5}"  # A name with spaces has fewer.
# A name that begins so asks about a secret, or counts them.
_QUESTIONS = vocabulary(
    "has have is existing use uses require requires need needs show hide allow num max min no total xdg"
)
# A name with one of these is that of a function, a message or a constant.
_ACTIONS_AND_FAULTS = vocabulary(
    """get set list describe create delete check change forgot validate verify make ask prompt
    send no not bad invalid wrong missing incorrect err error reason msg label param attr
    field type method opt option mode flag oid nid sn ln"""
)
_OTHER_TOKENS = vocabulary(
    """page paging pagination next prev previous continuation cursor sync resume delta change idempotency
    cancel cancellation progress eos bos pad unk sep cls mask stop start end first last per design
    unexpected skip sequence forward backward from to key"""
)
_HANDLE_KINDS = vocabulary(
    """upload download job task run lock lease confirm confirmation transaction search query scroll batch
    export import preview draft undo poll result request state cart checkout order"""
)
_OTHER_KEYS = vocabulary(
    """public pub publishable site primary foreign sort partition cache idempotency object row hash range
    unique lookup dedup group index storage s gpg file host"""
)
# After a secret's name, these mean the secret still: `password_confirmation`, `SECRET_KEY_BASE`.
_SAME_THING = vocabulary(
    """value values confirmation confirm again repeat hash digest plain plaintext raw b base hex pem json
    string str data header old new prod production staging dev test live fallbacks v content bytes"""
)
# These mean a fact about the secret: `token_type`, `password_file`, or `user` beside a password.
_FACTS = vocabulary(
    """id ids name names type kind file path dir url uri endpoint arn ref count length len size limit ttl age
    at expires expiry expiration timeout policy hashers validators field label hint prompt title description
    format algorithm method scheme scope scopes version prefix fingerprint status state error message usage
    domain samesite user username login email host port provider backend region source sock address sha
    encryption required enabled mode owner issuer audience pattern database class hasher encoder accessor
    charset chars alphabet"""
)

# Every built-in secret name has one of these in it. The long ones are rare inside other words.
_LONG_STEMS = vocabulary("password secret token apikey api_key privatekey accesskey secretkey")
_SHORT_STEMS = vocabulary(
    """passwd passphrase passcode passwort kennwort wachtwoord contrase contrasena senha passe
    recovery_code recoverycode backup_code backupcode keymaterial card_number cardnumber
    key credential authorization cookie sessionid sessid mnemonic phrase authtok authident
    authcode auth_code accesscode access_code cred jwt otp cvv cvc psk pass pwd pw psw auth csrf xsrf bearer
    encrypt community device_code devicecode session sid sig signature salt pepper _pat
    code_verifier codeverifier security_answer securityanswer"""
)
# What follows a name that has a value. As in every trigger, `:` stands for any delimiter.
_AFTER_ANY_STEM = (":", "_", "-", "1", "2", " :", "  ", " ->")
_AFTER_LONG_STEM = (*LETTERS_AND_DIGITS, *" ,;|)}<.(/*")
_OTHER_TRIGGERS = (
    *("session id", "session.id", "api key ", "_key ", "-key ", "access key ", "license key ", "unseal key "),
    *("key)", "key<", "keydata", "keystring", "keyhex", "keybytes", "bearer,", "keys_", " key :"),
    *("pass ", "pass,", "pass<", "pwd ", "pwd,", "pwd<", "pw ", "psk ", "creds ", "credentials "),
    *("otpse", "key content"),
)
# These occur in many ordinary words, so they count only by what follows them.
_COMMON_STEMS = vocabulary("key auth pass pw creds session")
# These do too, and seldom name a secret when another word follows.
_WEAK_STEMS = vocabulary("sid sig cred passe encrypt community _pat")
_MARKS_AFTER_A_KEY = ("*", " *", ".")  # as a form's label or a dotted path has
# How a weak secret that names itself tends to begin.
CHOSEN_START = r"(?i)my|super|top|very|dev|test|change"
_NAME = r"""(?x) [A-Z][A-Z\d_]* | [A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)+ | password\d
  | (?:[A-Z][a-z]*-)+[A-Za-z_]+ | --[a-z-]+"""


def words(name: str) -> list[str]:
    """The words of a name in any case style, in small letters and without digits."""
    spaced = compiled(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").sub(" ", name)
    return compiled(r"[^\W\d_]+").findall(spaced.lower())


@lru_cache(1024)
def is_password(name: str) -> bool:
    """Whether it names a secret that a person chooses, which may be any word."""
    lower = name.lower()
    return lower.endswith((*_SHORT_PASSWORDS, "passe", "psk", "phrase", "mnemonic")) or any(
        word in lower for word in _PASSWORDS
    )


def has_words_of(value: str, name: str) -> bool:
    """Whether a value is its name, perhaps in another case style."""
    named = _words_of_name(name)
    return all(map(value.lower().__contains__, named)) and words(value) == named


_words_of_name = lru_cache(1024)(words)


def is_caption(value: str, name: str) -> bool:
    """Whether a value only spells its name, as a form's label or a constant does."""
    if len(value) > len(name) + 32 or not compiled(r"[^\W\d]+(?:\d?[ .:/-][^\W\d]+)*:?").fullmatch(value):
        return False
    said, named = words(value), words(name)
    if len(said) == 1:
        if value.isupper():
            return said[0] in ("auth", "token", "key", *_PASSWORDS, *_SHORT_PASSWORDS)
        return value.istitle() and (said == named or said[0] in _PASSWORDS)
    if said == named:
        return True
    # People do choose `my-secret-key` for a secret, but not `auth.secret_key` or `X-Secret-Key`.
    is_chosen = compiled(r"[a-z -]+").fullmatch(value) or compiled(CHOSEN_START).match(value)
    return not is_chosen and len(named) > 1 and named[-1] in said and len(set(named) & set(said)) > 1


def is_name(value: str) -> bool:
    """Whether it reads as the name of a variable, a field or an option, as the second of two strings may."""
    return bool(compiled(_NAME).fullmatch(value[:WINDOW])) and not is_secret(value, IF_GENERATED)


def describes(name: str) -> bool:
    """Whether a name is that of a fact about a secret, such as its owner or its expiry."""
    parts = words(name)
    return bool(parts) and parts[-1] in _FACTS


class Names:
    """The built-in secret names, with a project's additions and exceptions."""

    def __init__(self, extra: Sequence[str], keep: Sequence[str]) -> None:
        self._extra = {"".join(words(name)) for name in extra} - {""}
        self._keep = {"".join(words(name)) for name in keep}
        self._stems = (*_LONG_STEMS, *_SHORT_STEMS, *(word for name in extra for word in words(name)[-1:]))
        self.certainty = lru_cache(4096)(self._certainty)

    def triggers(self) -> list[str]:
        """Literals of which one occurs wherever a secret name has a value.

        Most include what follows the name, so that the same words in prose cost nothing.
        """
        short_stems = self._stems[len(_LONG_STEMS) :]
        return [
            *(stem + after for stem in self._stems for after in _AFTER_ANY_STEM),
            *(stem + plural for stem in short_stems for plural in ("s:", "s :")),
            *(stem + after for stem in _LONG_STEMS for after in _AFTER_LONG_STEM),
            *(f"-{stem} " for stem in short_stems),
            *(password + " " for password in _PASSWORDS[1:] if password.isascii()),
            *(stem + digit for stem in ("pass", "pwd", "key") for digit in "03456789"),
            *_OTHER_TRIGGERS,
        ]

    def triggers_of_longer_names(self) -> list[str]:
        """More literals, for a name that goes on after its stem: `authHeader`, `Passcode *`."""
        short_stems = self._stems[len(_LONG_STEMS) :]
        frequent_stems = (*_COMMON_STEMS, *_WEAK_STEMS)
        next_words = {word[:2] for word in _SAME_THING}
        return [
            *(stem for stem in short_stems if stem not in frequent_stems),
            *(stem + mark for stem in frequent_stems for mark in _MARKS_AFTER_A_KEY),
            *(stem + next_word for stem in _COMMON_STEMS for next_word in next_words),
            *("key va", "key da", "session va", "session da"),
        ]

    def certainty_of_key(self, key: str) -> int:
        """How surely a key of data, which may be any string, announces a secret."""
        return self.certainty(key) if len(key) <= LONGEST_NAME else NEVER

    def is_secret_key(self, key: str) -> bool:
        """Whether a key of this name announces a secret."""
        return self.certainty_of_key(key) >= IF_UNGUESSABLE

    def may_be_handle(self, name: str) -> bool:
        """Whether a name is as likely to hold something that a caller sends back as a credential."""
        parts = words(name)
        if not parts or self._is_added(parts):
            return False
        if "".join(parts).endswith(("sessionid", "session")) or parts[-1] in ("sid", "sig", "signature"):
            return True
        return parts[-1] in ("token", "key", "code") and (len(parts) == 1 or parts[-2] in _HANDLE_KINDS)

    def is_kept(self, name: str) -> bool:
        """Whether the project says that this name holds no secret."""
        return bool(self._keep) and "".join(words(name)) in self._keep

    def _is_added(self, parts: list[str]) -> bool:
        return any("".join(parts[start:]) in self._extra for start in range(len(parts)))

    def _certainty(self, name: str) -> int:
        is_no_name = not _NOT_IN_NAMES.isdisjoint(name) or (" " in name and compiled(_FIVE_WORDS).match(name))
        if is_no_name and not self._extra:  # This spares each line of a log the splitting into words.
            return NEVER
        lower = name.lower()
        if not any(map(lower.__contains__, self._stems)) or self.is_kept(name):
            return NEVER
        parts = words(name)
        if self._is_added(parts):
            return ALWAYS
        is_phrase = " " in name and len(parts) > 4
        if is_no_name or is_phrase or parts[0] in _QUESTIONS or REDACTED in name:
            return NEVER
        return min(_by_words(name, parts), _ceiling(name, parts))


def _ceiling(name: str, parts: list[str]) -> int:
    """A route, a scope, a title, a function or a message can end in a secret's name too."""
    is_route_or_title = "/" in name or ":" in name or name.count(" ") > 1
    if is_route_or_title or any(part in _ACTIONS_AND_FAULTS for part in parts[:-1]):
        return UNLESS_PLAIN
    return ALWAYS


def _by_words(name: str, parts: list[str]) -> int:
    is_header_name = parts[-1] == "header"
    if name in _NOT_SECRET_NAMES:
        return NEVER
    if parts == ["key", "content"]:  # as Windows prints a network's password
        return ALWAYS
    while len(parts) > 1 and parts[-1] in _SAME_THING:
        parts = parts[:-1]
    if certainty := _by_ending(parts):
        return min(certainty, UNLESS_PLAIN) if is_header_name else certainty
    if parts[-1] == "key" or (parts[-1] == "keys" and len(parts) > 1):
        if len(parts) > 1 and parts[-2] in _OTHER_KEYS:
            return NEVER
        # STRIPE_KEY and X-Stripe-Key are credentials far more often than `stripe_key` in a row of data is.
        is_setting = name.isupper() or parts[0] == "x"
        return IF_GENERATED if is_setting or parts[0] in ("routing", "integration") else IF_KEYLIKE
    if parts[-1] in _FACTS or " " in name or len(parts) == 1:
        return NEVER
    # A secret's name, then a word that may say whose it is: API_KEY_OPENAI, DB_PASSWORD_REPLICA.
    if parts[-2].endswith(_PASSWORDS):
        return UNLESS_PLAIN
    return IF_GENERATED if _by_ending(parts[:-1]) == ALWAYS or parts[-2] == "token" else NEVER


def _by_ending(parts: list[str]) -> int:
    last, joined = parts[-1], "".join(parts)
    if last in _PROGRAMS:
        return NEVER
    for short in _SHORT_PASSWORDS:
        owner = last.removesuffix(short) or "".join(parts[-2:-1])
        if last.endswith(short) and owner in _PASSWORD_OWNERS:
            return ALWAYS
    if last in _LAST_WORDS:
        return _LAST_WORDS[last]
    if last.endswith("token"):
        kind = last.removesuffix("token") or "".join(parts[-2:-1])
        if kind in _OTHER_TOKENS or kind.endswith("page"):
            return NEVER
    if last.endswith("tokens"):
        return NEVER
    singular = joined.removesuffix("s")
    return next((certainty for certainty, endings in _ENDINGS.items() if singular.endswith(endings)), NEVER)
