"""Makes the table of a mount from one server's entry, whichever client's keys it has."""

import json
import os
import re
import shlex
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

from manydoor_cli.agents._importing.references import References, Unmountable
from manydoor_cli.agents._importing.secret_values import looks_random

Table = dict[str, Any]

_TRANSPORTS = ("", "stdio", "local", "http", "remote", "streamablehttp")
_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell")
_CONTAINER_PROGRAMS = ("docker", "podman")
# They say nothing of how the server is reached.
_LABELS = ("name", "description", "note", "comment", "version", "gallery", "icon", "required")
_SHORTEST_MILLISECONDS = 1000  # Some clients count in seconds, and Claude Code ignores less than this.
_LONGEST_ENTRY = 64 * 1024
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_OAUTH_KEYS = {"clientid": "client_id", "clientsecret": "client_secret"}
_SSE = "it uses the old SSE transport, and a mount needs Streamable HTTP. Many servers offer that at /mcp"


class Entry:
    """One server's entry. Each key is read once, so that those left over can be named.

    Args:
        fields: As the client's file has them.
        references: Translates its texts.
        has_variables: Whether the client replaces variables, and leaves none for a shell.

    Raises:
        Unmountable: It is no table, or too large.
    """

    def __init__(self, fields: object, references: References, has_variables: bool) -> None:
        if not isinstance(fields, dict):
            raise Unmountable("its entry is not a table")
        if len(json.dumps(fields, default=str)) > _LONGEST_ENTRY:
            raise Unmountable(f"its entry is over {_LONGEST_ENTRY // 1024} KiB")
        self._fields = {key: value for key, value in fields.items() if value not in (None, "", [], {})}
        self._has_empty_tool_list = [] in (fields.get("includeTools"), fields.get("enabled_tools"))
        self._references = references
        self._has_variables = has_variables

    def table(self) -> Table:
        """The mount's table, with any secrets still in it.

        Raises:
            Unmountable: The server is off, or cannot be reached as a mount, or its entry is malformed.
        """
        is_disabled, is_enabled = self._take(bool, "disabled"), self._take(bool, "enabled")
        if is_disabled or is_enabled is False:
            raise Unmountable("it is disabled")
        transport = re.sub(r"[_-]", "", self._take(str, "type", "transport") or "").lower()
        if transport == "sse":
            raise Unmountable(_SSE)
        if transport not in _TRANSPORTS:
            raise Unmountable("its transport is neither stdio nor Streamable HTTP")
        is_http = "httpUrl" in self._fields or transport in ("http", "streamablehttp")
        is_program = "command" in self._fields and not is_http
        table = self._program() if is_program else self._address(is_http)
        table |= self._timeouts() | self._tools()
        return {key: value for key, value in table.items() if value or (key, value) == ("include", [])}

    def unread_keys(self) -> list[str]:
        """After `table`, the keys that it had no use for."""
        return [key for key in self._fields if key not in _LABELS and not key.startswith(("_", "/", "$"))]

    def _program(self) -> Table:
        translate = self._references.translate
        cwd = self._references.folder(self._take(str, "cwd") or ".")
        words = [*_words_of(self._take(str, "command")), *map(_as_text, self._take(list, "args") or ())]
        program = PureWindowsPath(words[0]).stem.lower()
        if program in _SHELLS and not self._has_variables:
            command = [re.sub(r"(\$+)(?=\{[A-Za-z_]\w*\})", r"\1\1", word) for word in words]
        else:
            command = [translate(word) for word in words]
        passed = [
            name.get("name") if isinstance(name, dict) else name
            for name in self._take(list, "env_vars") or ()
        ]
        if program in _CONTAINER_PROGRAMS:  # `-e NAME` reads a variable that the client would have inherited.
            passed += [name for flag, name in pairwise(words) if flag in ("-e", "--env")]
        env = {name: f"${{{name}}}" for name in passed if _VARIABLE_NAME.fullmatch(str(name or ""))}
        return {"command": command, "cwd": None if cwd == "." else cwd, "env": env | self._texts("env")}

    def _address(self, is_http: bool) -> Table:
        given = self._take(str, "httpUrl", "url", "serverUrl")
        if not given:
            raise Unmountable("it has neither a command nor a URL")
        url = self._references.translate(given.strip())
        if not url.lower().startswith(("http://", "https://", "${")):
            raise Unmountable("its URL is not http:// or https://")
        if not is_http and re.split(r"[?#]", url)[0].rstrip("/").endswith("/sse"):
            raise Unmountable(_SSE)
        headers = self._texts("headers") | self._texts("http_headers")
        for header, variable in (self._take(dict, "env_http_headers") or {}).items():
            headers[header] = _reference_to(variable)
        if variable := self._take(str, "bearer_token_env_var"):
            headers["Authorization"] = f"Bearer {_reference_to(variable)}"
        return {"url": url, "headers": headers, "oauth": self._oauth()}

    def _oauth(self) -> Table:
        key = next((key for key in ("oauth", "auth") if isinstance(self._fields.get(key), dict)), "")
        given = {"scopes": self._take(list, "scopes")} | self._fields.pop(key, {})
        oauth: Table = {}
        for name, value in given.items():
            plain = name.replace("_", "").lower()
            if not value or plain == "enabled":
                continue
            if plain in _OAUTH_KEYS:
                oauth[_OAUTH_KEYS[plain]] = self._references.translate(_as_text(value))
            elif plain == "scopes" and isinstance(value, str | list):
                oauth["scopes"] = value.split() if isinstance(value, str) else list(map(_as_text, value))
            else:
                self._fields[f"{key}.{name}"] = value
        if "client_id" in oauth:
            self._references.notes.append(
                "To sign in, it needs oauth.issuer, and perhaps oauth.redirect_uri."
            )
        elif oauth.pop("client_secret", None):
            self._fields[f"{key}.clientSecret"] = True
        return oauth

    def _timeouts(self) -> Table:
        return {
            "timeout": self._seconds("tool_timeout_sec") or self._milliseconds("timeout"),
            "start_seconds": self._seconds("startup_timeout_sec") or self._milliseconds("startup_timeout_ms"),
        }

    def _seconds(self, key: str, least: float = 1e-3) -> float | None:
        value = self._fields.get(key)
        is_usable = type(value) in (int, float) and least <= self._fields[key] < 2**53
        return self._fields.pop(key) if is_usable else None

    def _milliseconds(self, key: str) -> float | None:
        value = self._seconds(key, _SHORTEST_MILLISECONDS)
        return value and (value / 1000 if value % 1000 else int(value // 1000))

    def _tools(self) -> Table:
        include = self._take(list, "includeTools", "enabled_tools")
        if include is None and isinstance(self._fields.get("tools"), list):  # Codex's `tools` is a table.
            include = self._take(list, "tools")
        exclude = self._take(list, "excludeTools", "disabled_tools", "disabledTools") or ()
        tools: Table = {}
        if self._has_empty_tool_list or (include and include != ["*"]):
            tools["include"] = list(map(_as_text, include or ()))
        return tools | {"exclude": list(map(_as_text, exclude))}

    def _texts(self, key: str) -> dict[str, str]:
        given = self._take(dict, key) or {}
        texts = {name: _as_text(value) for name, value in given.items() if value is not None}
        return {name: self._references.translate(text) for name, text in texts.items()}

    def _take(self, kind: type, *keys: str) -> Any:
        """Read the first of `keys` that is there.

        Raises:
            Unmountable: Its value is of another type.
        """
        for key in keys:
            if key in self._fields:
                if not isinstance(self._fields[key], kind):
                    raise Unmountable(f"its `{key}` has the wrong type")
                return self._fields.pop(key)
        return None


def _words_of(command: str) -> list[str]:
    """Some clients take a whole line for the program, whose path may also hold a space.

    Raises:
        Unmountable: It is blank, or has an unclosed quote.
    """
    try:
        first, *_ = command.split()
        is_path = re.search(r"[/\\]", first) and not os.path.isfile(first)
        return [command.strip()] if is_path else shlex.split(command.replace("\\", "\\\\"))
    except ValueError:
        raise Unmountable("its `command` is blank, or has an unclosed quote") from None


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, int | float):
        raise Unmountable("it has a list or a table where text belongs")
    return json.dumps(value)


def _reference_to(variable: object) -> str:
    """`${NAME}` for a name.

    Raises:
        Unmountable: It is no name. People put the secret itself there.
    """
    is_name = isinstance(variable, str) and _VARIABLE_NAME.fullmatch(variable) and not looks_random(variable)
    if not is_name:
        raise Unmountable("it has something else where the name of a variable belongs")
    return f"${{{variable}}}"
