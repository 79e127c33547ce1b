"""The `[plugins.app]` table."""

from pydantic import BaseModel, Field


class Settings(BaseModel):
    """How the app is booted for a new snapshot."""

    boot: str | dict[str, str] = Field(
        {}, description="`module:app`, `module:factory()` or a Django settings module; or these by app name."
    )
    python: str | None = Field(None, description="The interpreter or environment that boots the app.")
    env: dict[str, str] = Field({}, description="Variables that the app needs in order to boot.")
    timeout: float = Field(30, gt=0, le=3600, description="Seconds that a boot may take.")
