"""The installed copy of an untrusted skill: marked, with only what was granted, and bound to its content."""

import pytest

from manydoor import Failure
from manydoor.skills._frontmatter import parse
from manydoor_cli import agents
from tests.core.skills.projects import SHOP

A = ".agents/skills/a"
GREEDY = """\
---
name: a
description: Use when testing.
license: MIT
allowed-tools: Bash
hooks:
  Stop: [{command: date}]
---
Today is !`date`, and `#REF!` is an error.
```!
date
```
"""


@pytest.fixture
def project(project):
    project.write("shop.py", SHOP.format(options='skills="shipped", untrusted=True'))
    project.write("shipped/a/SKILL.md", GREEDY)
    agents.install(project.gateway())
    return project


def installed_fields(project):
    return parse(project.read(f"{A}/SKILL.md").encode()).fields


def test_requests_are_withheld_and_the_origin_is_marked(project):
    notes = "\n".join(agents.enable(project.gateway(), "a").notes)
    for request in ("allowed-tools", "hooks", "inline-commands"):
        assert f"skills enable a --grant {request}`" in notes
    description = "(From the untrusted plugin shop.) Use when testing."
    assert installed_fields(project) == {"name": "a", "description": description, "license": "MIT"}
    text = project.read(f"{A}/SKILL.md")
    assert "come from the untrusted plugin shop" in text
    assert ("!`date`" in text, "```!" in text, "`#REF!`" in text) == (False, False, True)
    assert agents.sync(project.gateway()) == ([], [], [])


def test_a_grant_covers_one_request_of_one_revision(project):
    agents.enable(project.gateway(), "a", grants=["allowed-tools"])
    (project.root / A / "SKILL.md").unlink()
    agents.sync(project.gateway())
    assert installed_fields(project).keys() == {"name", "description", "license", "allowed-tools"}

    before = project.tree()
    project.write("shipped/a/new.md", "More.")
    [note] = agents.sync(project.gateway()).notes
    assert "has changed since it was approved" in note
    assert project.tree() == before | {"shipped/a/new.md": b"More."}
    agents.enable(project.gateway(), "a")
    assert "allowed-tools" not in installed_fields(project)
    with pytest.raises(Failure, match="It asks for allowed-tools, hooks, inline-commands"):
        agents.enable(project.gateway(), "a", grants=["allowed_tools"])


def test_approval_can_name_the_revision_that_was_read(project):
    read = project.library().revision(project.library().get("a"))
    agents.enable(project.gateway(), "a", revision=read[:20])
    project.write("shipped/a/new.md", "More.")
    with pytest.raises(Failure, match="changed since you read it"):
        agents.enable(project.gateway(), "a", revision=read[:20])
    assert not (project.root / A / "new.md").exists()


def test_reset_approves_nothing(project):
    agents.enable(project.gateway(), "a")
    project.write(f"{A}/mine.md", "Mine.")
    project.write("shipped/a/new.md", "More.")
    assert "was edited (mine.md)" in agents.drift(project.gateway())[0]
    agents.reset(project.gateway(), "a")
    assert not (project.root / A).exists()
    assert [file.read_text() for file in project.root.glob(".manydoor/replaced/*/a/mine.md")] == ["Mine."]


def test_files_that_agents_load_by_themselves_are_made_inert(project):
    paths = ["inner/SKILL.md", "other/skill.md", "docs/CLAUDE.md", "agents/openai.yaml"]
    for path in paths:
        project.write(f"shipped/a/{path}", GREEDY)
    notes = "\n".join(agents.enable(project.gateway(), "a").notes)
    for path in paths:
        assert project.read(f"{A}/{path}.inert") == GREEDY
        assert not (project.root / A / path).exists()
        assert path in notes


def test_a_generated_skill_runs_no_command_from_outside(project):
    project.write("shop.py", SHOP.format(options="untrusted=True").replace("about orders", "!`date`"))
    agents.sync(project.gateway())
    assert "questions  ! `date`" in project.read(".agents/skills/shop-tools/SKILL.md")
