"""`python -m tests.soak.openapi [OPTION...]`: schemathesis against the REST door, on loopback.

It needs the `schemathesis` command, which is given any options. Each reply must fit the OpenAPI document.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from manydoor.testing import Stage
from tests.doors.projects import copy_project

# The tools that are denied make results of any size, write where they are told to, or end the process.
CONFIG = """
load = ["kinds.py", "guarded.py", "ledger.py"]
[doors.rest]
allow = ["kinds_*", "guarded_*", "ledger_*", "skills_*"]
deny = ["kinds_count", "guarded_purge", "guarded_greet", "ledger_die"]
"""
CHECKS = [
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "ignored_auth",
]

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Stage(copy_project(Path(folder), CONFIG)).serve("rest=127.0.0.1:0") as server,
    ):
        url = f"http://{server.addresses['rest']}/openapi.json"
        options = ["--header", f"Authorization: Bearer {server.token}", "--checks", ",".join(CHECKS)]
        status = subprocess.call(
            ["schemathesis", "run", url, *options, "--seed", "1", *sys.argv[1:]], cwd=folder
        )
        assert "Exception in ASGI application" not in server.log.read_text()
    sys.exit(status)
