"""A project whose lock was deleted, on the machine that wrote it and in a fresh clone."""

import json
import shutil

import pytest

from manydoor_cli import agents

A = ".agents/skills/a"


@pytest.fixture
def project(project):
    project.skill("shipped/a")
    project.skill("shipped/b")
    return project


def lose_lock(project, *folders):
    (project.root / "manydoor.lock").unlink()
    for folder in folders:
        shutil.rmtree(project.root / folder)


@pytest.mark.parametrize("also_lost", [[], [".manydoor"], [".manydoor", ".claude"]], ids=str)
def test_sync_restores_the_same_project(project, also_lost):
    agents.init(project.gateway(), ["claude", "codex"])
    project.write(".mcp.json", project.read(".mcp.json").replace('"serve"', '"--load", "x.py", "serve"'))
    project.skill(".agents/skills/theirs")
    before = project.tree()
    lose_lock(project, *also_lost)
    assert "Out of date: `manydoor sync` would create manydoor.lock." in agents.drift(project.gateway())
    assert agents.sync(project.gateway()).conflicts == []
    assert project.tree() == before
    project.skill("shipped/a", body="New.")
    assert f"update {A}" in agents.sync(project.gateway()).changes


def test_the_local_copy_restores_choices_and_tells_old_from_edited(project):
    project.skill("shipped/off")
    agents.install(project.gateway())
    agents.disable(project.gateway(), "off")
    lose_lock(project)
    project.skill("shipped/a", body="New.")
    shutil.rmtree(project.root / "shipped/b")
    assert agents.sync(project.gateway()).conflicts == []
    assert [path for path in project.tree() if path.startswith((".agents", "AGENTS"))] == [f"{A}/SKILL.md"]
    assert project.read(f"{A}/SKILL.md").endswith("New.")


@pytest.mark.parametrize("mend", [agents.override, agents.reset])
def test_a_copy_that_differs_is_drift_until_a_person_decides(project, mend):
    agents.install(project.gateway())
    project.skill(A, body="Mine.")
    lose_lock(project, ".manydoor")
    [conflict] = agents.sync(project.gateway()).conflicts
    assert "may have been edited" in conflict
    assert agents.drift(project.gateway()) == [conflict]
    assert project.read(f"{A}/SKILL.md").endswith("Mine.")
    assert not (project.root / "AGENTS.md").exists()
    mend(project.gateway(), "a")
    assert agents.drift(project.gateway()) == []
    assert any(file.read_text().endswith("Mine.") for file in project.root.rglob("SKILL.md"))


def test_a_record_that_a_merge_dropped_is_restored(project):
    agents.install(project.gateway())
    before = project.tree()
    lock = json.loads(project.read("manydoor.lock"))
    del lock["skills"]["a"]
    project.write("manydoor.lock", json.dumps(lock))
    assert agents.sync(project.gateway()).changes == ["update manydoor.lock"]
    assert project.tree() == before


def test_other_peoples_skills_are_no_trace_of_a_lock(project):
    project.skill(A)
    project.skill(".agents/skills/theirs")
    (project.root / ".claude/skills").mkdir(parents=True)
    (project.root / ".claude/skills/theirs").symlink_to("../../.agents/skills/theirs")
    assert agents.drift(project.gateway()) == []
    agents.sync(project.gateway())
    assert json.loads(project.read("manydoor.lock"))["skills"].keys() == {"b"}
