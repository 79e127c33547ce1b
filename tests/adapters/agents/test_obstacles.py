"""What a person has put in the way of an install is kept, and named."""

import json
import shutil

import pytest

from manydoor import Failure
from manydoor_cli import agents
from manydoor_cli.agents._clients import with_entry
from manydoor_cli.agents._workspace import Unsafe


def test_a_link_added_to_an_installed_skill_is_an_edit(project):
    project.skill("skills/a")
    agents.install(project.gateway())
    link = project.root / ".agents/skills/a/mine"
    link.symlink_to("nowhere")
    project.skill("skills/a", body="Changed.\n")
    [conflict] = agents.install(project.gateway()).conflicts
    assert "was edited (mine)" in conflict
    assert link.is_symlink()


def test_an_overridden_skill_that_is_gone_is_a_conflict_until_reset(project):
    project.skill("skills/a")
    agents.install(project.gateway())
    agents.override(project.gateway(), "a")
    shutil.rmtree(project.root / ".agents/skills/a")
    [conflict] = agents.install(project.gateway()).conflicts
    assert "is overridden but gone" in conflict
    assert "install .agents/skills/a" in agents.reset(project.gateway(), "a").changes


def test_disabling_an_overridden_skill_removes_only_its_mirror(project):
    project.skill("skills/a")
    agents.install(project.gateway())
    agents.override(project.gateway(), "a")
    changes = agents.disable(project.gateway(), "a").changes
    assert changes == ["remove .claude/skills/a", "update manydoor.lock"]
    assert (project.root / ".agents/skills/a/SKILL.md").is_file()


def test_a_skill_whose_source_is_broken_is_not_reset(project):
    project.skill("skills/a")
    agents.install(project.gateway())
    project.write("skills/a/SKILL.md", "No header.")
    with pytest.raises(Failure, match="does not load"):
        agents.reset(project.gateway(), "a")
    assert (project.root / ".agents/skills/a/SKILL.md").is_file()


def test_an_entry_goes_below_a_last_line_that_is_a_comment():
    comment, _, rest = with_entry("// Mine", agents.CLIENTS["claude"], "manydoor").partition("\n")
    assert comment == "// Mine"
    assert json.loads(rest)["mcpServers"]["manydoor"]["command"] == "manydoor"


def test_an_entry_for_a_remote_server_is_kept():
    text = json.dumps({"mcpServers": {"manydoor": {"url": "http://localhost:8000/mcp"}}})
    with pytest.raises(Unsafe, match="starts no command"):
        with_entry(text, agents.CLIENTS["claude"], "manydoor")
