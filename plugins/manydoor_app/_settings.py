"""The `[plugins.app]` table."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from manydoor import Failure, load_config
from manydoor.toolkit import expand_variables

_KEYS_OF_EVERY_PLUGIN = ("enabled", "isolate")


class Settings(BaseModel):
    """How the app is booted."""

    boot: str | dict[str, str] = Field(
        {}, description="`module:app`, `module:factory()` or a Django settings module; or these by app name."
    )
    python: str | None = Field(None, description="The interpreter or environment that boots the app.")
    env: dict[str, str] = Field({}, description="Variables that the app needs in order to boot.")
    timeout: float = Field(30, gt=0, le=3600, description="Seconds that a boot may take.")


def read_settings(root: Path) -> Settings:
    """Read the table for another plugin of this package, to which the core gives only its own.

    Raises:
        Failure: The table has an unknown key or a wrong value, or names a variable that is not set.
    """
    config = load_config(root)
    table = {
        key: value for key, value in config.plugins.get("app", {}).items() if key not in _KEYS_OF_EVERY_PLUGIN
    }
    try:
        return Settings.model_validate(expand_variables(table, templates=True), extra="forbid")
    except ValidationError as error:
        problem = error.errors()[0]
        message = f"{config.file}, [plugins.app]: {problem['loc'][0]}: {problem['msg']}."
        raise Failure(message, "unavailable") from None
