"""The lock and the installed skills that the first release wrote for a small project with a mount."""

import json
from pathlib import Path

import pytest

from manydoor import App
from manydoor_cli import agents
from tests.adapters.mounts.projects import mount

WRITTEN = json.loads(Path(__file__).with_name("installed_by_first_release.json").read_text())


@pytest.fixture
def gateway(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project.configure(mount("up", "skills") + '[doors.cli]\nallow = ["up_*", "shop_*", "project_*"]')
    for folder in ("shipped/team/plain", "skills/owned", "skills/off"):
        project.skill(folder)
    project.write("shipped/team/plain/run.sh", "echo\r\n").chmod(0o755)
    for path, text in WRITTEN.items():
        project.write(path, text)
    (project.root / ".agents/skills/plain/run.sh").chmod(0o755)
    (project.root / ".claude/skills").mkdir(parents=True)
    for name in ("plain", "owned", "sound"):
        (project.root / ".claude/skills" / name).symlink_to(f"../../.agents/skills/{name}")
    with App(project.root) as app:
        yield app.gateway("cli")


def test_it_opens_whole_with_no_drift(project, gateway):
    before = project.tree()
    report = agents.sync(gateway)
    assert (report.changes, report.conflicts) == ([], [])
    assert {path: project.tree()[path] for path in before} == before
    assert [skill.name for skill in gateway.skills.listing()[0]] == ["owned", "plain", "sound", "up-forged"]
    assert any(note.startswith("sound of up") and "no mark of its origin" in note for note in report.notes)


def test_its_mounted_skill_keeps_its_name_when_it_is_approved_again(project, gateway):
    assert agents.enable(gateway, "sound").changes == ["update .agents/skills/sound", "update manydoor.lock"]
    assert "From the MCP server up" in project.read(".claude/skills/sound/SKILL.md")
    assert gateway.skills.get("up-sound").name == "sound"
    assert agents.drift(gateway) == []
