"""Tells from a key's name, in any case style, how surely it holds a secret."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from manydoor._redaction.literals import (
    ALWAYS,
    IF_KEYLIKE,
    IF_RANDOM,
    NEVER,
    REDACTED,
    UNLESS_PLAIN,
    compiled,
)


def vocabulary(text: str) -> tuple[str, ...]:
    return tuple(text.split())


LETTERS = "abcdefghijklmnopqrstuvwxyz"
PASSWORDS = ("password", "passwd", "passphrase", "passcode")
_KEY_KINDS = """api secret private priv access signing encryption encrypt crypto master license licence app
    application client auth account subscription shared session service ssh deploy hmac jwt aes fernet
    consumer admin developer unseal webhook recovery tls ssl security role"""
# These count at the end of a name even when it is written as one word, as in PGPASSWORD.
_ENDINGS = (
    *PASSWORDS,
    *vocabulary("secret token credential authorization cookie sessionid sessid mnemonic seedphrase"),
    *vocabulary("recoverycode backupcode masterauth keymaterial cardnumber codeverifier securityanswer"),
    *(kind + "key" for kind in _KEY_KINDS.split()),
)
# These count only as a whole word: `bypass` and `design` are innocent.
_LAST_WORDS = {
    **dict.fromkeys(("creds", "jwt", "otp", "totp", "cvv", "cvc", "psk"), ALWAYS),
    **dict.fromkeys(
        vocabulary("dbpass dbpwd userpass sshpass storepass keypass requirepass rootpw bindpw"), ALWAYS
    ),
    **dict.fromkeys(("pass", "pwd", "pw", "auth", "csrf", "xsrf", "bearer"), UNLESS_PLAIN),
    **dict.fromkeys(("session", "sid", "sig", "signature", "salt", "tokens", "sessions", "pat"), IF_RANDOM),
}
_PASS_OWNERS = vocabulary(
    "db database user admin root smtp mail email ftp ssh proxy auth mysql pg postgres redis mongo default key"
)
_NOT_IN_NAMES = frozenset("=;,(){}<>")
_QUESTIONS = vocabulary(
    "has is existing use uses require requires need needs show hide allow num max min no total"
)
_OTHER_TOKENS = vocabulary(
    """page paging pagination next prev previous continuation cursor sync resume delta change idempotency
    cancel cancellation progress eos bos pad unk sep cls mask stop start end first last per design
    unexpected skip sequence forward backward from to"""
)
_HANDLE_KINDS = vocabulary(
    """upload download job task run lock lease confirm confirmation transaction search query scroll batch
    export import preview draft undo poll result request state cart checkout order"""
)
_OTHER_KEYS = vocabulary(
    """public pub publishable site primary foreign sort partition cache idempotency object row hash range
    routing unique lookup dedup group index storage s gpg file"""
)
# After a secret's name, these mean the secret still: `password_confirmation`, `SECRET_KEY_BASE`.
_SAME_THING = vocabulary(
    """value values confirmation confirm again repeat hash digest plain plaintext raw b base hex pem json
    string str data header old new prod production staging dev test live fallbacks v"""
)
# These mean a fact about the secret: `token_type`, `password_file`, or `user` beside a password.
_FACTS = vocabulary(
    """id ids name names type kind file path dir url uri endpoint arn ref count length len size limit ttl age
    at expires expiry expiration timeout policy hashers validators field label hint prompt title description
    format algorithm method scheme scope scopes version prefix fingerprint status state error message usage
    domain samesite user username login email host port provider backend region source sock address sha
    encryption required enabled mode owner issuer audience pattern database"""
)

# Every built-in secret name has one of these in it.
_LONG_STEMS = ("password", "secret", "token", "apikey", "api_key", "privatekey", "accesskey", "secretkey")
STEMS = (
    *_LONG_STEMS,
    *PASSWORDS[1:],
    *vocabulary("recovery_code recoverycode backup_code backupcode keymaterial card_number cardnumber"),
    *vocabulary("key credential authorization cookie sessionid sessid mnemonic phrase"),
    *vocabulary("creds jwt otp totp cvv cvc psk pass pwd pw auth csrf xsrf bearer"),
    *vocabulary("session sid sig signature salt _pat"),
    *vocabulary("code_verifier codeverifier security_answer securityanswer"),
)


def words(name: str) -> list[str]:
    spaced = compiled(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").sub(" ", name)
    return compiled(r"[^\W\d_]+").findall(spaced.lower())


def is_password(name: str) -> bool:
    """Whether it names a secret that a person chooses, which may be any word."""
    return bool(compiled(r"(?i)pass(?:wd|word|phrase|code)|(?:pass|pwd?)$").search(name))


def is_caption(value: str, name: str) -> bool:
    """Whether a value only spells its name, as a form's label or a constant does."""
    if len(value) > len(name) or not value.replace("_", "").replace(" ", "").isalpha():
        return False
    parts = words(value)
    return parts == words(name) and (len(parts) > 1 or value.istitle())


def describes(name: str) -> bool:
    """Whether a field inside a secret container only tells about the secret."""
    parts = words(name)
    return bool(parts) and parts[-1] in _FACTS


class Names:
    """The built-in secret names, with a project's additions and exceptions."""

    def __init__(self, extra: Sequence[str], keep: Sequence[str]) -> None:
        self._given = extra, keep
        self._extra = {"".join(words(name)) for name in extra} - {""}
        self._keep = {"".join(words(name)) for name in keep}
        self._stems = (*STEMS, *(word for name in extra for word in words(name)[-1:]))
        self.certainty = lru_cache(4096)(self._certainty)

    def triggers(self) -> list[str]:
        """Literals of which one occurs wherever a secret name has a value; `:` stands for any delimiter.

        Most include what follows the name, so that the same words in prose cost nothing.
        """
        ends = (":", "_", "-", "0", " :", "  ", " ->")
        return [
            *(stem + after for stem in self._stems for after in ends),
            *(stem + "s" + after for stem in self._stems if stem not in _LONG_STEMS for after in (":", " :")),
            *(stem + letter for stem in _LONG_STEMS for letter in LETTERS),
            *(stem + after for stem in _LONG_STEMS for after in (" ", ",", ";", "|", ")", "<", ".")),
            *(f"-{stem} " for stem in self._stems),
            *("session id", "session.id", "password*", "api key ", "_key ", "unseal key ", "key)", "key<"),
            *("bearer,", "requirepass ", "storepass ", "passwd ", "rootpw ", "bindpw "),
        ]

    def without(self, names: Iterable[str]) -> "Names":
        """The same names, except that these announce no secret."""
        extra, keep = self._given
        return Names(extra, [*keep, *names])

    def may_be_handle(self, name: str) -> bool:
        """Whether a name is as likely to hold something that a caller sends back as a credential."""
        parts = words(name)
        if not parts or any("".join(parts[start:]) in self._extra for start in range(len(parts))):
            return False
        if "".join(parts).endswith(("sessionid", "session")) or parts[-1] in ("sid", "sig", "signature"):
            return True
        return parts[-1] in ("token", "key", "code") and (len(parts) == 1 or parts[-2] in _HANDLE_KINDS)

    def is_kept(self, name: str) -> bool:
        return bool(self._keep) and "".join(words(name)) in self._keep

    def _certainty(self, name: str) -> int:
        lower = name.lower()
        if not any(stem in lower for stem in self._stems) or self.is_kept(name):
            return NEVER
        parts = words(name)
        if any("".join(parts[start:]) in self._extra for start in range(len(parts))):
            return ALWAYS
        if REDACTED in name:
            return NEVER
        if (
            parts[0] in (*_QUESTIONS, "xdg")
            or not _NOT_IN_NAMES.isdisjoint(name)
            or (" " in name and len(parts) > 4)
        ):
            return NEVER
        # A route, a scope, a title or HTML's `accesskey` can end in such a word too.
        is_doubtful = "/" in name or ":" in name or name.count(" ") > 1 or name == "accesskey"
        ceiling = UNLESS_PLAIN if is_doubtful else ALWAYS
        while len(parts) > 1 and parts[-1] in _SAME_THING:
            parts.pop()
        if certainty := _by_ending(parts):
            return min(certainty, ceiling)
        if parts[-1] == "key" and len(parts) > 1 and parts[-2] not in _OTHER_KEYS:
            # STRIPE_KEY is a credential far more often than `stripe_key` in a row of data is.
            return IF_RANDOM if name.isupper() else IF_KEYLIKE
        if parts[-1] in _FACTS or " " in name:
            return NEVER
        # A secret's name, then a word that may say whose it is: API_KEY_OPENAI, DB_PASSWORD_REPLICA.
        if len(parts) > 1 and _by_ending(parts[:-1]) == ALWAYS:
            return UNLESS_PLAIN if parts[-2].endswith(PASSWORDS) else IF_RANDOM
        return NEVER


def _by_ending(parts: list[str]) -> int:
    last, joined = parts[-1], "".join(parts)
    if last in ("htpasswd", "chpasswd", "nopasswd"):  # programs and a sudo tag, all followed by a colon
        return NEVER
    if last in _LAST_WORDS:
        owned = last in ("pass", "pwd", "pw") and len(parts) > 1 and parts[-2] in _PASS_OWNERS
        return ALWAYS if owned else _LAST_WORDS[last]
    if last.endswith("token"):
        kind = last.removesuffix("token") or "".join(parts[-2:-1])
        return NEVER if kind in _OTHER_TOKENS or kind.endswith("page") else ALWAYS
    return ALWAYS if joined.removesuffix("s").endswith(_ENDINGS) and not last.endswith("tokens") else NEVER
