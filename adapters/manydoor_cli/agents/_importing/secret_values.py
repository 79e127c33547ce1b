"""Puts a variable in the place of each secret in a mount's table.

A secret in a committed file cannot be taken back, and a needless variable only has to be set. So this goes
further than the redactor: any value under a secret's name counts, and so does any long random word.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from manydoor import REDACTED, Redactor
from manydoor_cli.agents._importing.references import is_secret_name, variable_name
from manydoor_cli.agents._importing.short_flags import after_short_flags

_REFERENCE = re.compile(r"\$\{[A-Za-z_]\w*\}")
_SCHEME_WORD = r"(?i:bearer|basic|token|apikey|bot) +"
_SCHEME = f"(?:{_SCHEME_WORD})?"
_SCHEME_AT_END = re.compile(rf"(?<![\w-]){_SCHEME_WORD}$")
_WHOLE_VALUE = re.compile(rf"\s*{_SCHEME}(?P<value>.*\S)\s*", re.DOTALL)
_NAME = re.compile(r"(?<![\w.-])-{0,2}(?P<name>[A-Za-z_][\w.-]*)\\?[\"']?(?P<separator>\s*[=:]\s*| +)")
_VALUE = re.compile(
    rf"""(?P<quote>\\?["']){_SCHEME}(?P<quoted>.+?)(?P=quote)|{_SCHEME}(?P<bare>[^\s"'&;]+)"""
)
_ADDRESS_PASSWORD = re.compile(
    r"""://[^/:@\s]*:(?!\d+[/?])(?P<password>[^\s"]+)@
    | https?://(?P<token>[^/:@\s]+)@
    | ^\w+/(?P<oracle_password>[^\s/]+)@(?://)?[\w.-]+:\d
    | ^[\w.-]+:(?P<go_password>\S+)@(?:tcp|unix)?\(""",
    re.VERBOSE,
)
# A digest or a commit that pins a version is passed over.
_LONG_WORD = re.compile(r"(?:sha256:|[@#])[0-9a-f]{40,64}\b|(?P<word>[A-Za-z0-9_+-]{20,}=*)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# A switch, the next flag, a shell's variable or a relative path.
_NO_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|none|null|[01]|--.*|\$\w+|%\w+%|[~.]{1,2}/.*")
_USER_FLAGS = ("u", "user")
_USER_AND_PASSWORD = re.compile(r"[A-Za-z][\w.@-]*:(?!//)(?P<password>.+)")
_SCRIPT_FLAGS = ("c", "lc", "ic", "command")
_FILE = re.compile(r"([A-Za-z]:)?[/\\].*\.(json|pem|key|txt|p12|ya?ml)")


class _Secret(NamedTuple):
    start: int
    end: int
    label: str


class SecretRemover:
    """Takes the secrets out of the table of the mount `mount`."""

    def __init__(self, mount: str, redactor: Redactor) -> None:
        self.notes: list[str] = []
        """For each variable, where its value stood. None quotes a value."""
        self._mount = mount
        self._redactor = redactor
        self._variables: dict[str, str] = {}

    def clean(self, table: dict[str, Any]) -> dict[str, Any]:
        """The table with `${VAR}` for each secret."""
        cleaned = dict(table)
        if "command" in table:
            cleaned["command"] = self._clean_command(table["command"])
        if "url" in table:
            cleaned["url"] = self._clean(table["url"], "", "the URL")
        for key in ("env", "headers"):
            if key in table:
                cleaned[key] = {
                    name: self._clean(text, name, f"{key}.{name}") for name, text in table[key].items()
                }
        if secret := table.get("oauth", {}).get("client_secret"):
            secret = self._clean(secret, "client_secret", "the OAuth client")
            cleaned["oauth"] = table["oauth"] | {"client_secret": secret}
        return cleaned

    def _clean_command(self, words: list[str]) -> list[str]:
        flags = ["", *(word if word.startswith("-") and "=" not in word else "" for word in words)]
        known: list[list[_Secret]] = [[] for _ in words]
        for number, start, end, label in after_short_flags(words):
            known[number].append(_Secret(start, end, label))
        return [
            self._clean(word, flags[number].lstrip("-"), f"argument {number}", known[number])
            for number, word in enumerate(words)
        ]

    def _clean(self, text: str, key: str, place: str, known: Iterable[_Secret] = ()) -> str:
        """Replace the `known` secrets and any others in a text, which may stand under the name `key`."""
        pieces, position = [], 0
        for secret in _merged(_outside_references(text, [*known, *self._secrets(text, key)])):
            label = secret.label or (key if len(key) > 2 else "")
            scheme = _SCHEME_AT_END.search(text, 0, secret.start)
            where = f"{place}, after `{scheme[0].strip()}`" if scheme else place
            variable = self._variable_for(text[secret.start : secret.end], label, where)
            pieces += [text[position : secret.start], f"${{{variable}}}"]
            position = secret.end
        return "".join([*pieces, text[position:]])

    def _secrets(self, text: str, key: str) -> Iterator[_Secret]:
        whole = _WHOLE_VALUE.fullmatch(text)
        if whole and self._is_secret(key, whole["value"]):
            yield _Secret(*whole.span("value"), key)
        if key in _USER_FLAGS and (login := _USER_AND_PASSWORD.fullmatch(text)):
            yield _Secret(*login.span("password"), "password")
        yield from self._assigned(text, is_script=key.lower() in _SCRIPT_FLAGS)
        for found in _ADDRESS_PASSWORD.finditer(text):
            yield _Secret(*found.span(found.lastgroup or 0), "password")
        yield from self._redacted(text)
        for found in _LONG_WORD.finditer(text):
            if found["word"] and looks_random(found["word"]):
                yield _Secret(*found.span("word"), "")

    def _assigned(self, text: str, is_script: bool) -> Iterator[_Secret]:
        """Yield what follows a secret's name, as in `--token x`, `?key=x`, `KEY='x'` and `"key": "x"`."""
        for name in _NAME.finditer(text):
            is_prose = name["separator"].isspace() and not name[0].startswith("-")
            value = None if is_prose else _VALUE.match(text, name.end())
            if value is None:
                continue
            start, end = value.span("quoted" if value["quote"] else "bare")
            if name.start() == 0 and not (value["quote"] or is_script):
                end = len(text.rstrip())  # The whole text is one assignment, whose value may hold anything.
            if self._is_secret(name["name"], text[start:end]):
                yield _Secret(start, end, name["name"])

    def _redacted(self, text: str) -> Iterator[_Secret]:
        """Yield what the redactor would hide: well-known shapes, and the values of this environment."""
        redacted, count = self._redactor.text(text)
        if not count:
            return
        found = re.fullmatch("(.+?)".join(map(re.escape, redacted.split(REDACTED))), text, re.DOTALL)
        spans = [found.span(group + 1) for group in range(len(found.groups()))] if found else [(0, len(text))]
        yield from (_Secret(start, end, "") for start, end in spans)

    def _is_secret(self, name: str, value: str) -> bool:
        is_harmless = _NO_SECRET.fullmatch(value) or _FILE.fullmatch(value)
        return is_secret_name(name, self._redactor) and not is_harmless

    def _variable_for(self, value: str, label: str, place: str) -> str:
        if value not in self._variables:
            is_set_already = re.fullmatch(r"[A-Za-z_]\w*", label, re.ASCII) and os.environ.get(label) == value
            name = first = label if is_set_already else variable_name(self._mount, label)
            number = 1
            while name in self._variables.values() or os.environ.get(name, value) != value:
                number += 1
                name = f"{first}_{number}"
            self._variables[value] = name
            self.notes.append(f"Set {name} to the secret in {place}, which is not copied.")
        return self._variables[value]


def looks_random(word: str) -> bool:
    """Whether it mixes its kinds of character more than a name such as `server-gpt4-20250514` does."""
    if _UUID.search(word):
        return True
    longest = max(re.split(r"[_+-]", word), key=len)
    changes = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2}))", word))
    return len(longest) >= 10 and changes >= 4


def _outside_references(text: str, secrets: Iterable[_Secret]) -> Iterator[_Secret]:
    """Yield the secrets. Of one that holds variables, only what is more than punctuation counts."""
    for secret in secrets:
        references = [found for found in _REFERENCE.finditer(text) if _overlap(found, secret)]
        if not references:
            yield secret
            continue
        starts = [secret.start, *(found.end() for found in references)]
        ends = [*(found.start() for found in references), secret.end]
        for start, end in zip(starts, ends, strict=True):
            if sum(map(str.isalnum, text[start:end])) > 3:
                yield secret._replace(start=start, end=end)


def _overlap(found: re.Match[str], secret: _Secret) -> bool:
    return found.start() < secret.end and secret.start < found.end()


def _merged(secrets: Iterator[_Secret]) -> list[_Secret]:
    """In order, with those that overlap or touch made one."""
    merged: list[_Secret] = []
    for secret in sorted(secrets):
        if merged and secret.start <= merged[-1].end:
            last = merged.pop()
            secret = _Secret(last.start, max(last.end, secret.end), last.label or secret.label)
        merged.append(secret)
    return merged
