"""How the running Manydoor was installed."""

import sys
from pathlib import Path
from typing import Literal

Installation = Literal["environment", "tool", "uvx", "pipx run"]


def installation() -> Installation:
    """Say what kind of environment Manydoor runs in.

    It is `tool` after `uv tool install` or `pipx install`, and `uvx` or `pipx run` in one of their throwaway
    environments. None of those holds the project's packages. Any other is `environment`.
    """
    prefix = Path(sys.prefix)
    if (prefix / "uv-receipt.toml").is_file():
        return "tool"
    if (prefix / "pipx_metadata.json").is_file():
        return "tool" if prefix.parent.name == "venvs" else "pipx run"
    # uv keeps its throwaway environments in a folder of its cache, such as `archive-v0`.
    is_in_uv_cache = prefix.resolve().parent.name.startswith(("archive-v", "environments-v", "builds-v"))
    return "uvx" if is_in_uv_cache else "environment"
