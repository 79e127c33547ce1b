"""For a program that owns its process, as the `manydoor` command does: signals, streams and serving."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    from manydoor.hosting._process import run as run
    from manydoor.hosting._exiting import exit_within as exit_within
    from manydoor.hosting._serving import serve as serve
    from manydoor.hosting._supervisor import serve_workers as serve_workers
    from manydoor.hosting._working import work as work
    from manydoor.doors._stdio import claim_stdio as claim_stdio
    from manydoor.doors._stdio import redact_stderr as redact_stderr
    from manydoor.hosting._logging import configure_logging as configure_logging
    from manydoor._local_gateway import LocalGateway as LocalGateway
    from manydoor.hosting._shell_app import ShellApp as ShellApp
    from manydoor.hosting._resident import Resident as Resident
    from manydoor.hosting._warm_process import WarmProcess as WarmProcess
    from manydoor.hosting._warm_process import WarmListener as WarmListener

export_lazily(__name__)
