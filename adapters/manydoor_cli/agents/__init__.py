"""Makes a project ready for coding agents: installed skills, instructions, and MCP client entries.

    report = init(gateway, clients=["claude"])
    report = sync(gateway, dry_run=True)

Each function returns a `Report`, and changes only what Manydoor itself wrote. A kill at any moment, or two
runs at once, leaves nothing half-written. They raise `Failure` if `manydoor.lock` is damaged or newer, or
if the project cannot be written to.
"""

from manydoor_cli.agents._clients import CLIENTS
from manydoor_cli.agents._commands import disable, drift, enable, init, install, override, reset, sync
from manydoor_cli.agents._workspace import Report

__all__ = ["CLIENTS", "Report", "disable", "drift", "enable", "init", "install", "override", "reset", "sync"]
