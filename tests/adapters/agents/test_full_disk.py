"""A write that fails leaves every file as it was, and the next run finishes the job."""

import os
import subprocess
from pathlib import Path

import pytest

from manydoor import Failure
from manydoor.testing import Stage
from manydoor_cli import agents

resource = pytest.importorskip("resource")
LIMIT = 4096
LONG = "x" * 2 * LIMIT


@pytest.mark.parametrize("big", ["docs/real.md", "CLAUDE.md", ".mcp.json", "manydoor.lock", "skill"])
@pytest.mark.slow
def test_a_failed_write_keeps_the_old_file(project, big):
    project.configure('[doors.cli]\nallow = ["shop_*"]')
    project.skill("shipped/a")
    agents.install(project.gateway())
    for path in ("docs/real.md", "CLAUDE.md", ".claude/rules/manydoor.md", ".mcp.json"):
        project.write(path, f'{{"mine": "{LONG if path == big else ""}"}}\n').chmod(0o640)
    (project.root / "AGENTS.md").symlink_to("docs/real.md")
    if big == "manydoor.lock":
        project.write(big, project.read(big).replace('"disabled": []', f'"disabled": ["{LONG}"]'))
    project.skill("shipped/a", body=LONG if big == "skill" else "New.")
    path = ".agents/skills/a/SKILL.md" if big == "skill" else big
    before = project.tree()

    stage = Stage(project.root)
    failed = subprocess.run(
        [*stage.command, "init", "--mcp", "claude"],
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, LIMIT)),
        capture_output=True,
        text=True,
    )
    assert (failed.returncode, "File too large" in failed.stderr) == (1, True)
    assert project.tree()[path] == before[path]
    assert project.tree().keys() == before.keys()

    assert agents.init(project.gateway(), ["claude"])[1:] == ([], [])
    assert project.tree()[path] != before[path]
    assert project.tree()["AGENTS.md"] == "docs/real.md"
    assert (project.root / "docs/real.md").stat().st_mode & 0o777 == 0o640


def test_a_skill_is_put_back_if_the_new_one_cannot_take_its_place(project, monkeypatch):
    project.skill("shipped/a")
    agents.install(project.gateway())
    project.skill("shipped/a", body="New.")
    before, rename = project.tree(), Path.rename

    def no_room_for_drafts(path, target):
        if path.name == "new":
            raise OSError("No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", no_room_for_drafts)
    with pytest.raises(Failure, match="No space"):
        agents.install(project.gateway())
    assert project.tree() == before
