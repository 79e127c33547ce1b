"""Tells which of a database's values are secrets, for `db_query`, `app_eval` and `app_source` alike.

The app's interpreter has no redactor. So it gets a broad pattern of suspect columns, and reports what it
found in those. The decision is made here.
"""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from manydoor import Context, Redactor, load_config

# Beyond the redactor's own names. These match in `table.column`.
_SECRET_COLUMNS = (
    r"[._](?:session_?(?:key|data)|(?:api|access|secret|private)_?key_readonly|salt)$",
    r"[._](?:(?:password|token|secret|key)_?(?:hash|digest)|(?:otp|totp|mfa)_?(?:key|seed))$",
    # These are secret only where the table's name says so.
    r"(?:token|secret|credential|api_?key|otp|otpdevice)s?\.(?:key|value|code|data|digest)$",
    r"(?:^|_)sessions?\.(?:key|data|sess|sid|payload)$",
    # The catalogs of PostgreSQL and MySQL.
    r"\.(?:authentication_string|umoptions|subconninfo)$",
)
# These hold a name or an address as often as a credential, so the look of each value decides.
_DOUBTFUL_COLUMNS = (
    r"(?:password|secret|token|credential)[^.]*$",
    r"[._](?:api)?keys?(?:_[^.]*)?$",
    r"(?:channel|integration)s?\.value$",
)
_SECRET_COLUMN = re.compile("|".join(_SECRET_COLUMNS))
_DOUBTFUL_COLUMN = re.compile("|".join(_DOUBTFUL_COLUMNS))
_PLAIN_COLUMN = re.compile(
    r"_(?:at|on|id|ur[il]|name|type|date|time|expir\w+|validators|hashers)$"
    r"|[._](?:cache|column|file|foreign|idempotency|meta|natural|object|primary|public|s3|sort|storage"
    r"|translation)_key$"
)
# Each of the redactor's secret names has one of these in it.
_STEMS = (
    "pass|pw|secret|token|key|session|salt|otp|cred|auth(?!ors?(?:_|$))|cookie|jwt|card_?n|phrase|signature"
    "|mnemonic|(?:recovery|backup|access|device)_?code|verifier|security|sessid|bearer|[cx]srf|psk|cv[vc]"
    "|kennwort|wachtwoord|contrase|senha"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONG_WORD = r"""[^\s"'\\]{16,}+"""
_WORDS_OR_PATH = re.compile(r"(?:[-_.:/@]*+(?:[A-Z]?[a-z]{1,14}+|[A-Z]{1,14}+|\d{1,4}+)(?![A-Za-z\d]))++/?")
# A field of JSON or of a printed dict, at any depth of escaping.
_FIELD = re.compile(rf"""["'](\w{{1,64}})\\*["']: ?\\*["']({_LONG_WORD})""")


class SecretColumns:
    """The built-in rules and the project's `[redaction]`, as they apply to one tool's reply."""

    def __init__(self, ctx: Context, tool: str) -> None:
        rules = load_config(ctx.root).redaction
        self._redactor = ctx.redactor
        self._kept = set(map(_letters, rules.keep))
        self._is_revealed = any(fnmatchcase(tool, pattern) for pattern in rules.reveal)
        #: False if the project lets this tool show what its columns hold.
        self.is_on = not self._is_revealed and not any(fnmatchcase(tool, name) for name in rules.known_only)
        added = [r"[\W_]*".join(_letters(key)) for key in rules.keys]
        stems = "|".join(filter(None, (_STEMS, *added)))
        #: A pattern that finds each `table.column` that may turn out to hold secrets.
        self.suspects = "|".join((rf"(?i)\.[^.]*(?:{stems})[^.]*$", *_SECRET_COLUMNS, *_DOUBTFUL_COLUMNS))

    def holds_secrets(self, table: str, column: str) -> bool:
        """Whether the names alone say that every value is a secret. An unknown table is empty."""
        is_secret = self._redactor.is_secret_key(column) or _SECRET_COLUMN.search(_path(table, column))
        return bool(is_secret) and _letters(column) not in self._kept

    def may_hold_secrets(self, table: str, column: str) -> bool:
        """Whether any value could be a secret."""
        path = _path(table, column)
        is_doubtful = _DOUBTFUL_COLUMN.search(path) and not _PLAIN_COLUMN.search(path)
        return self.holds_secrets(table, column) or (bool(is_doubtful) and _letters(column) not in self._kept)

    def is_secret(self, table: str, column: str, value: str) -> bool:
        """Whether one value is a secret, by the names and by its look."""
        looks_random = re.fullmatch(_LONG_WORD, value) and not _WORDS_OR_PATH.fullmatch(value)
        return self.may_hold_secrets(table, column) if looks_random else self.holds_secrets(table, column)

    def redactor(self, base: Redactor, reply: object, found: Iterable[list[str]] = ()) -> Redactor:
        """Return the redactor for a reply.

        Args:
            base: The redactor to add to.
            reply: JSON data. Its fields, and those of any JSON within its texts, are judged as columns are.
            found: The table, column and value of each suspect that the reply may repeat.
        """
        if self._is_revealed:
            return Redactor().known_only  # It knows no values, so it hides nothing.
        if not self.is_on:
            return base.known_only
        shown = json.dumps(reply)
        # There may be thousands, of which few are shown.
        repeated = [suspect for suspect in found if json.dumps(suspect[-1])[1:-1] in shown]
        # The redactor itself judges a field with a secret's name, and spares captions and placeholders.
        fields = [["", *field] for field in _FIELD.findall(shown) if not base.is_secret_key(field[0])]
        suspects = [*repeated, *fields]
        return base.with_values(
            value for table, column, value in suspects if self.is_secret(table, column, value)
        )


def _path(table: str, column: str) -> str:
    return _WORD_BOUNDARY.sub("_", f"{table}.{column}").lower()


def _letters(name: str) -> str:
    """Spell a name so that its case style does not count."""
    return re.sub(r"[\W_]", "", name).lower()
