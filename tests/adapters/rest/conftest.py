"""One server for all the REST tests."""

import shutil
from pathlib import Path

import httpx
import pytest

from manydoor.testing import Stage
from tests.doors.projects import copy_project

RULES = 'allow = ["kinds_*", "guarded_*", "desk_*", "ledger_*", "skills_*"]\ndeny = ["ledger_die"]'
CONFIG = f"""
load = ["kinds.py", "guarded.py", "ledger.py", "desk.py"]
audit = "audit.jsonl"

[access]
origins = ["https://app.example"]
tokens.ann = {{ env = "ANN_TOKEN", allow = ["desk_*"] }}

[doors.cli]
{RULES}
reply_bytes = 20_000

[doors.rest]
{RULES}
reply_bytes = 20_000
"""


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("rest"), CONFIG)
    shutil.copy(Path(__file__).with_name("desk.py"), project)
    (project / "ledger_skills/closing/seal.bin").write_bytes(b"\xff\x00")
    (project / "ledger_skills/closing/loud.md").write_text("\x1b[2Jread")
    return Stage(project, {"ANN_TOKEN": "the-token-of-ann"})


@pytest.fixture(scope="session")
def url(stage):
    with stage.serve("rest=127.0.0.1:0") as server:
        yield f"http://{server.addresses['rest']}"


@pytest.fixture(scope="session")
def token(stage):
    return stage.env["MANYDOOR_TOKEN"]


@pytest.fixture(scope="session")
def web(url, token):
    headers = {"authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
        yield client
