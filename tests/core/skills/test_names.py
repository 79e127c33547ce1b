"""Skills that share a name are all offered, under names that last."""

import shutil

import pytest

from manydoor import App, Failure, Plugin
from manydoor_cli import agents
from tests.core.skills.test_library import assert_verifies, names


def with_plugins(project, *plugin_names):
    plugins = []
    for name in plugin_names:
        project.skill(f"{name}/refunds", body=name)
        plugins.append(Plugin(name, skills=project.root / name))
    return App(project.root, plugins=plugins, installed=False).gateway()


def test_two_skills_of_one_source_are_told_apart(project):
    for team in ("billing", "support"):
        project.skill(f"shipped/{team}/refunds", body=team)
    library = project.library()
    assert names(library) == ["refunds", "shop-support-refunds"]
    assert library.get("shop-support-refunds").uri == "skill://from.shop/support/refunds/SKILL.md"
    for team in ("billing", "support"):
        assert library.read(f"shop-{team}-refunds").text.endswith(team)
        assert assert_verifies(library, f"shop-{team}-refunds") == ["SKILL.md"]
    agents.install(project.gateway())
    assert project.read(".claude/skills/shop-support-refunds/SKILL.md") == (
        '---\nname: "shop-support-refunds"\ndescription: "Use when testing."\n---\nsupport'
    )
    assert agents.drift(project.gateway()) == []


def test_an_installed_name_stays_with_its_skill(project):
    agents.install(with_plugins(project, "sales"))
    for plugins in (["billing", "sales"], ["billing"]):
        gateway = with_plugins(project, *plugins)
        agents.sync(gateway)
        for name, source in {"billing-refunds": "billing", "refunds": "sales"}.items():
            if source in plugins:
                assert gateway.skills.read(name).text.endswith(source)
                assert project.read(f".agents/skills/{name}/SKILL.md").endswith(source)
    assert not (project.root / ".agents/skills/refunds").exists()


def test_a_disabled_skill_stays_disabled_when_its_rival_leaves(project):
    project.skill("skills/a")
    project.skill("shipped/a")
    agents.disable(project.gateway(), "shop-a")
    shutil.rmtree(project.root / "skills/a")
    assert names(project.library()) == []
    agents.enable(project.gateway(), "a")
    assert names(project.library()) == ["a"]


def test_rules_match_a_renamed_skill_by_its_own_name(project):
    project.configure('[doors.python]\ndeny = ["shop_a"]')
    project.skill("skills/a")
    project.skill("shipped/a")
    for _ in ("from its source", "overridden"):
        with pytest.raises(Failure, match="denied"):
            project.library("python").get("shop-a")
        agents.override(project.gateway(), "shop-a")
    assert assert_verifies(project.library(), "shop-a") == ["SKILL.md"]


def test_qualified_names_that_clash_or_are_too_long_stay_valid_and_distinct(project):
    folders = ["0/x", "a/b/x", "a-b/x", "A B/x", f"{'long' * 20}/x", f"{'long' * 21}/x"]
    for folder in folders:
        project.skill(f"shipped/{folder}", body=folder)
    library = project.library()
    bodies = [library.read(skill.uri).text.rpartition("---\n")[2] for skill in library.listing()[0]]
    assert sorted(bodies) == sorted(folders)
    agents.install(project.gateway())
    assert agents.drift(project.gateway()) == []
    project.configure(skills='[".agents/skills"]')
    (project.root / "manydoor.lock").write_text('{"version": 1}')
    copies = [skill for skill in project.library().listing()[0] if skill.source == "project"]
    assert [skill.valid for skill in copies] == [True] * len(folders)
