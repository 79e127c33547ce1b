"""What root writes in another user's project, and what a user is told of data that is not theirs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from manydoor.toolkit import data_dir, give_to_owner

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can be two users.")

NOBODY = 65534
SNAPSHOT = """
from manydoor_app._snapshots import write
write(root, {"app": "shop"})
"""
AUDIT_LOG = """
from manydoor import Redactor, load_config
from manydoor._calls.audit import Audit
Audit(load_config(), Redactor())
"""
PROFILE = """
import manydoor_profiler
with manydoor_profiler.record("work"):
    pass
"""
AS_NOBODY = f"""
from manydoor import Failure
from manydoor_app._snapshots import read_all, write
os.setresuid({NOBODY}, {NOBODY}, {NOBODY})
for attempt in (lambda: read_all(root), lambda: write(root, {{"app": "shop"}})):
    try:
        attempt()
    except Failure as failure:
        print(failure.code, failure.message)
"""


@pytest.fixture
def project():
    """A project of nobody's in a folder that every user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        Path(folder, "manydoor.toml").write_text('audit = ".manydoor/audit/calls.jsonl"')
        yield Path(folder)


def python(project, code):
    command = [sys.executable, "-c", f"import os, pathlib\nroot = pathlib.Path.cwd()\n{code}"]
    return subprocess.run(command, cwd=project, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("recording", [SNAPSHOT, PROFILE], ids=["snapshot", "profile"])
def test_what_root_records_is_the_owners_and_its_audit_log_is_not(project, recording):
    python(project, AUDIT_LOG + recording)
    data = project / ".manydoor"
    paths = [data, *data.rglob("*")]
    assert {path.name for path in paths if path.stat().st_uid != NOBODY} == {"audit", "calls.jsonl"}
    assert any(path.suffix in (".json", ".db") for path in paths)


def test_what_a_link_leads_to_is_not_given_away(project, tmp_path):
    (tmp_path / "soft").touch()
    data = data_dir(project)
    (data / "link").symlink_to(tmp_path)
    (data / "hard").hardlink_to(project / "manydoor.toml")
    give_to_owner(project, [data])
    give_to_owner(project, [data / "link/soft"])
    data.rename(project / "old")
    data.symlink_to(tmp_path)
    give_to_owner(project, [data])
    assert {path.stat().st_uid for path in (tmp_path, tmp_path / "soft", project / "manydoor.toml")} == {0}


@pytest.mark.parametrize("closed", [".manydoor", ".manydoor/app/*.json"])
def test_another_users_snapshot_is_an_error_with_its_cure(project, closed):
    python(project, SNAPSHOT)
    (path,) = project.glob(closed)
    os.chown(path, 0, 0)
    reading, writing = python(project, AS_NOBODY).splitlines()
    for line in (reading, writing):
        assert line.startswith("permission_denied")
        assert f"{path} belongs to user 0" in line
        assert line.endswith(f"sudo chown -R {NOBODY} {project}/.manydoor")
