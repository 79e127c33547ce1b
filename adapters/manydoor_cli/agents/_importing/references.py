"""Respells a client's variables, such as `${env:HOME}`, as those of a mount."""

import os
import re
from pathlib import Path

from manydoor import Redactor
from manydoor_cli.agents._importing.client_file import ClientFile

_BRACED = r"\$\{(?P<inside>[^{}]*)\}"
_BARE = r"\$(?P<bare>[A-Za-z_]\w*)"
_VARIABLE = re.compile(r"(env[:.])?(?P<name>[A-Za-z_]\w*)(:-(?P<default>.*))?", re.ASCII | re.DOTALL)
_PROJECT_FOLDER = ("workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR")
_ONLY_THE_CLIENT_KNOWS = re.compile(
    r"(command|config|workspaceFolder):.+|CLAUDE_PLUGIN_\w+|extensionPath|(relativeF|f)ile([A-Z]\w*)?"
)
_SECRET_NAME = re.compile(
    r"(?i)(.*[_.-])?(key|auth|pass|pwd|pw|pat|token|secret|cookie|session|credentials?|sig)"
)
_COMMON_WORDS = ("MCP", "SERVER")
_PATH_OR_OPTION = re.compile(r"(-[\w-]+=)?\$\{[^{}]*\}([/\\][^:]*)?")


class Unmountable(Exception):
    """A server cannot be made a mount. The message completes "It is left out: …"."""


def variable_name(mount: str, label: str) -> str:
    """A variable for a mount's value. It holds a word of the mount's name, so it is no other service's."""
    own_words, words = (re.findall(r"[A-Z0-9]+", text.upper()) for text in (mount, label))
    own_words = [word for word in own_words if word not in _COMMON_WORDS] or own_words
    name = "_".join(words if own_words[0] in words[:-1] else [*own_words, *(words or ["SECRET"])])
    return f"MCP_{name}" if name[0].isdigit() else name


def is_secret_name(name: str, redactor: Redactor) -> bool:
    """Whether a value under this name may be a secret. A bare `key` counts, unlike for the redactor."""
    return bool(name) and (redactor.is_secret_key(name) or _SECRET_NAME.fullmatch(name) is not None)


class References:
    """Translates the texts of one server.

    Args:
        mount: The name that it gets.
        source: The file that it is from.
        root: The project's folder.
        redactor: Knows the names of secrets.
    """

    def __init__(self, mount: str, source: ClientFile, root: Path, redactor: Redactor) -> None:
        self.notes: list[str] = []
        self._runs_in_workspace = True
        """Whether a relative path will start at the client's project folder."""
        self._mount = mount
        self._source = source
        self._root = root
        self._redactor = redactor

    def translate(self, text: str) -> str:
        """The text as a mount spells it.

        Raises:
            Unmountable: It needs a value that only the client has.
        """
        pattern = f"{_BRACED}|{_BARE}" if self._source.dialect == "gemini" else _BRACED
        return re.sub(pattern, self._replacement, text)

    def folder(self, text: str) -> str:
        """A working directory, from the project's folder. Fails as `translate` does."""
        self._runs_in_workspace = True
        folder = self.translate(text)
        if not (folder.startswith(("~", "$")) or os.path.isabs(folder) or re.match(r"\w:", folder)):
            folder = Path(os.path.relpath(self._source.workspace / folder, self._root)).as_posix()
        self._runs_in_workspace = self._root / folder == self._source.workspace or text == "."
        return folder

    def _replacement(self, match: re.Match[str]) -> str:
        inside = match["inside"]
        if inside is None:
            name = match["bare"]
            # Gemini leaves alone what is not set, such as the end of the password `pa$sWord`.
            starts_word = not match.string[: match.start()][-1:].isalnum()
            return f"${{{name}}}" if name in os.environ or (starts_word and name.isupper()) else match[0]
        if inside.partition(":-")[0] in _PROJECT_FOLDER:
            return self._project_folder(match.string)
        if inside in ("/", "pathSeparator"):
            return "/"
        if inside == "userHome":
            return "${USERPROFILE}" if os.name == "nt" else "${HOME}"
        if inside == "workspaceFolderBasename":
            return self._source.workspace.name
        if inside.startswith("input:"):
            name = variable_name(self._mount, inside.removeprefix("input:"))
            self.notes.append(f"Set {name} to what the client asked you for as {inside}.")
            return f"${{{name}}}"
        if _ONLY_THE_CLIENT_KNOWS.fullmatch(inside):
            raise Unmountable(f"only the client knows the value of {match[0]}")
        variable = _VARIABLE.fullmatch(inside)
        if variable is None:
            return match[0]  # It is a shell's, such as `${1}`, and a mount leaves it alone too.
        name, default = variable["name"], variable["default"]
        if default is None:
            return f"${{{name}}}"
        # A mount's variables have no defaults, so this takes what the client would take now.
        if os.environ.get(name) or is_secret_name(name, self._redactor):
            self.notes.append(f"{name} must be set, since its default is left out.")
            return f"${{{name}}}"
        self.notes.append(
            f"{name} is not set, so its default is written in. Put ${{{name}}} there to use it."
        )
        return default

    def _project_folder(self, text: str) -> str:
        """A relative path suits every clone, but not a URL, a Docker volume or a script."""
        if self._runs_in_workspace and _PATH_OR_OPTION.fullmatch(text):
            return "."
        self.notes.append("The project's full path is written in, and holds only for this machine.")
        return str(self._source.workspace)
