"""The `[plugins.profiler]` table."""

from collections.abc import Sequence

from manydoor import Config
from manydoor.toolkit import expand_variables


class Settings:
    """What is recorded, and how much of it is kept.

    The plugin makes a dataclass of it. The recorder does not, which spares each recorded process the import.
    """

    max_megabytes: float = 100
    """Past this size the oldest profiles are dropped."""
    ignore: Sequence[str] = ("/favicon.ico",)
    """Globs of URL paths that are not recorded."""

    def __post_init__(self) -> None:
        if self.max_megabytes < 1:
            raise ValueError("max_megabytes must be at least 1")
        if isinstance(self.ignore, str):
            raise ValueError("ignore must be a list")

    @classmethod
    def of(cls, config: Config) -> "Settings":
        """Read the settings inside an app, where pydantic may be missing. Raises `ValueError`."""
        table = expand_variables(config.plugins.get("profiler", {}), templates=True)
        settings = cls()
        settings.max_megabytes = float(table.get("max_megabytes", cls.max_megabytes))
        settings.ignore = table.get("ignore", cls.ignore)
        settings.__post_init__()
        return settings
