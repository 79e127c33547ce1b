"""The names of the variables that the server needs from a client that strips its environment."""

import os
import re
from collections.abc import Iterable, Set

from manydoor.doors import Host, PluginInfo, credential_variable
from manydoor.toolkit import variables_in

TOOLING = frozenset(
    {
        *("DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "FLASK_APP", "FLASK_DEBUG", "PYTHONPATH"),
        *("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "XDG_CACHE_HOME"),
    }
)
"""What says which app, interpreter and cache are meant."""

_PASSED_BY_EVERY_CLIENT = {"HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "TERM", "TMPDIR"}
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_REFERENCE = re.compile(r"\$[A-Za-z_{]")


def needed_variables(app: Host, plugins: Iterable[PluginInfo]) -> frozenset[str]:
    """The variables that the config or a credential names, that hold a secret, or that `.env` has.

    Only their names are ever written to a file. Raises `OSError` if a `.env` file cannot be read.
    """
    config, redactor = app.config, app.redactor
    names = variables_in([config.plugins, config.mounts, [door.settings for door in config.doors.values()]])
    names |= {token.env for token in config.access.tokens.values() if token.env}
    specs = [spec for info in plugins for spec in info.specs]
    names |= {credential_variable(header) for spec in specs for header in spec.credentials}
    if not _is_ci():
        names |= {name for name, value in os.environ.items() if _holds_secret(app, value)}
        names |= {name for name in _dotenv_names(app) if name in os.environ or redactor.is_secret_key(name)}
    return frozenset(filter(_NAME.fullmatch, names - _PASSED_BY_EVERY_CLIENT))


def holding_references(names: Set[str]) -> list[str]:
    """Those variables whose values hold what looks like `$OTHER`, which Gemini replaces."""
    if _is_ci():
        return []
    return sorted(name for name in names if _REFERENCE.search(os.environ.get(name, "")))


def _is_ci() -> bool:
    """No agent starts the server in CI, and the runner's own secrets would be drift for ever."""
    return bool(os.environ.get("CI"))


def _holds_secret(app: Host, value: str) -> bool:
    _, secrets_found = app.redactor.known_only.text(value)
    return secrets_found > 0


def _dotenv_names(app: Host) -> set[str]:
    from dotenv.parser import parse_stream

    names: set[str] = set()
    for file in [app.config.root / ".env", *app.config.root.glob(".env.*")]:
        if file.is_file() and os.access(file, os.R_OK):
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                names.update(line.key for line in parse_stream(stream) if line.key and line.value is not None)
    return names
