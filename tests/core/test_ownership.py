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
# Each ends as a killed server does, with no exit handlers.
WRITERS = {
    "snapshot": """
from manydoor_app._snapshots import write
write(root, {"app": "shop"})
""",
    "audit log": """
from manydoor import Redactor, load_config
from manydoor._calls.audit import Audit
audit = Audit(load_config(), Redactor())
(root / ".manydoor/audit/calls.jsonl").unlink()
audit.require(capability="tool")
""",
    "subscription": """
from manydoor._model.changes import ResourceWatch
ResourceWatch(root).add(["shop://orders"])
""",
    "tasks": """
from manydoor import load_config
from manydoor._tasks.sealing import Seal
from manydoor._tasks.storage import Storage
Seal(load_config()).close(b"", "label")
storage = Storage(load_config())
storage.space("queue").enqueue(b"task")
""",
}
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


def owners(project):
    return {path.lstat().st_uid for path in project.glob(".manydoor/**/*")}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_root_writes_is_the_owners_at_once(project, writer):
    python(project, WRITERS[writer] + "os._exit(0)")
    assert owners(project) == {NOBODY}


def test_any_other_file_is_the_owners_once_root_exits(project):
    python(project, "from manydoor.toolkit import data_dir\n(data_dir(root) / 'own').touch()")
    assert owners(project) == {NOBODY}


def test_what_a_link_leads_to_is_not_given_away(project, tmp_path):
    (tmp_path / "soft").touch()
    data = data_dir(project)
    (data / "link").symlink_to(tmp_path)
    (data / "hard").hardlink_to(project / "manydoor.toml")
    give_to_owner(project)
    give_to_owner(project, [data / "link/soft"])
    data.rename(project / "old")
    data.symlink_to(tmp_path)
    give_to_owner(project)
    assert {path.stat().st_uid for path in (tmp_path, tmp_path / "soft", project / "manydoor.toml")} == {0}


@pytest.mark.parametrize("closed", [".manydoor", ".manydoor/app/*.json"])
def test_another_users_snapshot_is_an_error_with_its_cure(project, closed):
    python(project, WRITERS["snapshot"])
    (path,) = project.glob(closed)
    os.chown(path, 0, 0)
    reading, writing = python(project, AS_NOBODY).splitlines()
    for line in (reading, writing):
        assert line.startswith("permission_denied")
        assert f"{path} belongs to user 0" in line
        assert line.endswith(f"sudo chown -R {NOBODY} {project}/.manydoor")
