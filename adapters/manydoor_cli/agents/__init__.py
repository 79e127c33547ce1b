"""Makes a project ready for coding agents: installed skills, instructions, and MCP client entries.

    report = init(gateway, clients=["claude"])
    report = sync(gateway, dry_run=True)

Each command returns a `Report`, and changes only what Manydoor itself wrote. A kill at any moment, or two
runs at once, leaves nothing half-written. They raise `Failure` if `manydoor.lock` is damaged or newer, or
if the project cannot be written to.
"""

from manydoor_cli.agents._clients import CLIENTS as CLIENTS
from manydoor_cli.agents._commands import disable as disable
from manydoor_cli.agents._commands import drift as drift
from manydoor_cli.agents._commands import enable as enable
from manydoor_cli.agents._commands import init as init
from manydoor_cli.agents._commands import install as install
from manydoor_cli.agents._commands import override as override
from manydoor_cli.agents._commands import reset as reset
from manydoor_cli.agents._commands import sync as sync
from manydoor_cli.agents._importing.command import ImportReport as ImportReport
from manydoor_cli.agents._importing.command import import_mounts as import_mounts
from manydoor_cli.agents._workspace import Report as Report
