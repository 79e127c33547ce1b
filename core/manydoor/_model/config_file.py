"""Finds and reads `manydoor.toml`, or `[tool.manydoor]` in `pyproject.toml`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manydoor._model.config import VERSION, Access, Config, Switches
from manydoor._model.config_tables import to_record
from manydoor._model.errors import Failure
from manydoor._model.patterns import is_misspelt_tag
from manydoor._model.variables import secrets_in

_OWN_FILE = "manydoor.toml"
_SHARED_FILE = "pyproject.toml"
_LEAST_REPLY_BYTES = 1000  # A cut reply needs room to say how to read on.


def load_config(start: str | Path | None = None) -> Config:
    """Find and read the project's config, from the folder `start` (or the working directory) upward.

    With no config, the root is `start` if that is given, and otherwise the nearest folder that has a
    `pyproject.toml` or `.git`.

    Raises:
        Failure: With `invalid_argument`, if `start` is no folder, or the file is unreadable or wrong. The
            message names the file.
    """
    here = Path(start or ".").resolve()
    if not here.is_dir():
        raise Failure(f"The project folder {here} does not exist.", "invalid_argument")
    folders = (here, *here.parents)
    for folder in folders:
        config = _read_config(folder / _OWN_FILE) or _read_config(folder / _SHARED_FILE)
        if config is not None:
            return config
    return Config(here if start else _nearest_project(folders))


def _nearest_project(folders: Sequence[Path]) -> Path:
    for folder in folders:
        if (folder / _SHARED_FILE).exists() or (folder / ".git").exists():
            return folder
    return folders[0]


def _read_config(file: Path) -> Config | None:
    """Return the config that a file holds, or None if it is missing or holds none.

    Raises:
        Failure: It is unreadable or wrong.
    """
    try:
        table = _parse(file)
        return None if table is None else _to_config(table, file)
    except (ValueError, OSError) as error:
        raise Failure(f"{file}: {error}", "invalid_argument") from None


def _parse(file: Path) -> Any:
    if not file.is_file():
        return None
    is_shared = file.name == _SHARED_FILE
    content = file.read_bytes()
    if is_shared and b"manydoor" not in content:
        return None  # This spares most commands the import of the parser.
    import tomllib

    table = tomllib.loads(content.decode("utf-8-sig"))
    return table.get("tool", {}).get("manydoor") if is_shared else table


def _to_config(table: Any, file: Path) -> Config:
    # The version comes first, because a later format may have keys that this release does not know.
    version = table.get("version") if isinstance(table, dict) else None
    if isinstance(version, int) and version != VERSION:
        raise ValueError(f"this release reads version {VERSION}, not {version}. Upgrade manydoor.")

    config = to_record(Config, table, (), root=file.parent, file=file)
    for name, settings in config.plugins.items():
        switches = {key: settings[key] for key in Switches._fields if key in settings}
        to_record(Switches, switches, ("plugins", name))
    for table_name, bounds in (("limits", config.limits), ("tasks", config.tasks)):
        for name, bound in bounds._asdict().items():
            # `not bound > 0` refuses TOML's `nan` too, which `bound <= 0` would let through.
            if isinstance(bound, (int, float)) and not bound > 0:
                raise ValueError(f"{table_name}.{name} must be above 0.")
    for name, door in config.doors.items():
        if door.reply_bytes is not None and door.reply_bytes < _LEAST_REPLY_BYTES:
            raise ValueError(f"doors.{name}.reply_bytes must be at least {_LEAST_REPLY_BYTES}.")
    for place, patterns in config.pattern_lists().items():
        if pattern := next(filter(is_misspelt_tag, patterns), None):
            raise ValueError(f"{pattern!r} in {place} would match nothing. Write tag:NAME, with no space.")
    if config.access != Access():
        from manydoor._model.access_rules import faults_in

        if fault := next(faults_in(config.access), None):
            raise ValueError(f"access.{fault}")
    return _with_secret_settings(config)


def _with_secret_settings(config: Config) -> Config:
    """Add the secrets in plugins' and doors' settings to the rules, so that each redactor knows them."""
    rules = config.redaction
    doors_settings = [door.settings for door in config.doors.values()]
    secrets = secrets_in([*config.plugins.values(), *doors_settings, config.tasks.url], rules)
    if not secrets:
        return config
    return config._replace(redaction=rules._replace(values=(*rules.values, *secrets)))
