"""The `[plugins.profiler]` table."""

from pydantic import BaseModel, Field


class Settings(BaseModel):
    """What is recorded, and how much of it is kept."""

    max_megabytes: float = Field(100, ge=1, description="Past this size the oldest profiles are dropped.")
    ignore: list[str] = Field(["/favicon.ico"], description="Globs of URL paths that are not recorded.")
