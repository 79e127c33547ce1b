import json
import os
import shutil
import subprocess

import pytest

from manydoor import App, Failure, Plugin, hookimpl
from manydoor.doors import Unknown
from manydoor_cli import agents
from tests.core.skills.projects import SHOP

A = ".agents/skills/a"
NOTHING = ([], [], [])


@pytest.fixture
def project(project):
    project.skill("shipped/a")
    project.write("shipped/a/scripts/run.sh", "echo\n").chmod(0o755)
    project.skill("skills/b")
    return project


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError("A required privilege is not held.")

    monkeypatch.setattr(os, "symlink", refuse)


def install(project, **options):
    return agents.install(project.gateway(), **options)


def test_install_copies_mirrors_updates_and_prunes(project):
    project.gateway().plugins()  # Importing the plugin leaves its __pycache__.
    before = sorted(project.root.rglob("*"))
    planned = install(project, dry_run=True)
    assert sorted(project.root.rglob("*")) == before
    assert install(project) == planned
    assert project.tree()[".claude/skills/a"] == "../../.agents/skills/a"
    assert project.read(".claude/skills/a/SKILL.md") == project.read("shipped/a/SKILL.md")
    assert os.access(project.root / A / "scripts/run.sh", os.X_OK)
    assert str(project.root) not in project.read("manydoor.lock")
    assert json.loads(project.read("manydoor.lock"))["skills"]["a"]["source"] == "shop"
    assert install(project) == NOTHING

    shutil.rmtree(project.root / "shipped/a/scripts")
    shutil.rmtree(project.root / "skills/b")
    project.write(f"{A}/scripts/__pycache__/x.pyc", "")
    assert install(project).changes == [
        f"update {A}",
        "remove .claude/skills/b",
        "remove .agents/skills/b",
        "update manydoor.lock",
    ]
    assert {path for path in project.tree() if path[0] == "."} == {f"{A}/SKILL.md", ".claude/skills/a"}


@pytest.mark.parametrize("folder", [A, ".claude/skills/a"])
def test_a_foreign_folder_is_never_touched_even_if_equal(project, folder):
    shutil.copytree(project.root / "shipped/a", project.root / folder)
    theirs = {path: data for path, data in project.tree().items() if path.startswith(folder)}
    assert folder in install(project).notes[0]
    project.skill("shipped/a", body="New.")
    install(project)
    agents.reset(project.gateway(), "a")
    shutil.rmtree(project.root / "shipped/a")
    install(project)
    assert {path: data for path, data in project.tree().items() if path.startswith(folder)} == theirs


@pytest.mark.parametrize("edit", ["SKILL.md", "mine.md", ".notes"])
def test_an_edit_survives_update_prune_and_disable(project, edit):
    install(project)
    project.write(f"{A}/{edit}", "Mine.")
    project.skill("shipped/a", body="New.")
    [conflict] = install(project).conflicts
    assert edit in conflict
    assert "skills override a" in conflict
    assert agents.drift(project.gateway()) == [conflict]
    assert agents.disable(project.gateway(), "a").conflicts == [conflict]
    shutil.rmtree(project.root / "shipped/a")
    assert install(project).conflicts == [conflict]
    assert project.read(f"{A}/{edit}") == "Mine."


def test_override_is_served_on_every_door_until_reset(project):
    project.configure('[doors.python]\ndeny = ["shop_*"]')
    install(project)
    running = project.library()
    project.skill(A, body="Mine.")
    agents.override(project.gateway(), "a")
    project.skill("shipped/a", body="New.")
    assert install(project) == NOTHING
    assert running.read("a").text.endswith("Mine.")
    assert [skill.name for skill in running.search("mine")] == ["a"]
    with pytest.raises(Failure, match="denied"):
        project.library("python").get("a")

    [note] = agents.reset(project.gateway(), "a").notes
    assert running.read("a").text == project.read(f"{A}/SKILL.md") == project.read("shipped/a/SKILL.md")
    assert project.read(f"{note.split()[-1].rstrip('.')}/SKILL.md").endswith("Mine.")
    assert install(project) == NOTHING


def test_an_override_outlives_its_source(project):
    agents.override(project.gateway(), "a")
    shutil.rmtree(project.root / "shipped/a")
    install(project)
    assert project.library().read("a", path="scripts/run.sh").text == "echo\n"


def test_disable_and_enable(project):
    running = project.library()
    agents.disable(project.gateway(), "a")
    assert not (project.root / ".agents").exists()
    assert agents.drift(project.gateway()) == []
    assert (
        [skill.name for skill in running.page().skills]
        == [skill.name for skill in running.search("test")]
        == ["b"]
    )
    with pytest.raises(Unknown, match="skills enable a"):
        running.read("skill://a/scripts/run.sh")
    install(project)
    without = project.tree()
    agents.enable(project.gateway(), "a")
    assert running.read("a").text == project.read(".claude/skills/a/SKILL.md")
    agents.disable(project.gateway(), "a")
    assert project.tree() == without
    for command in (agents.enable, agents.disable, agents.override, agents.reset):
        with pytest.raises(Unknown):
            command(project.gateway(), "../shipped")


@pytest.mark.parametrize("home", [".agents/skills", ".claude/skills"])
@pytest.mark.parametrize("setting", ["HOME", '.agents/skills", ".claude/skills'])
def test_the_source_may_be_the_target(project, home, setting):
    project.skill(f"{home}/own")
    (project.root / ".claude/skills").mkdir(parents=True, exist_ok=True)
    project.configure(skills=f'["{setting.replace("HOME", home)}"]')
    install(project)
    project.skill(f"{home}/own", body="Edited.")
    project.skill("shipped/a", body="New.")
    assert install(project)[1:] == ([], [])
    for folder in (".agents/skills", ".claude/skills"):
        assert project.read(f"{folder}/own/SKILL.md").endswith("Edited.")
        assert project.read(f"{folder}/a/SKILL.md").endswith("New.")
    agents.reset(project.gateway(), "own")
    agents.disable(project.gateway(), "own")
    project.configure()
    install(project)
    assert project.read(f"{home}/own/SKILL.md").endswith("Edited.")


def test_a_copy_that_became_the_source_is_not_removed(project):
    install(project)
    shutil.rmtree(project.root / "skills")
    project.configure(skills='[".agents/skills"]')
    agents.disable(project.gateway(), "b")
    assert (project.root / ".agents/skills/b/SKILL.md").is_file()


@pytest.mark.parametrize(("link", "real"), [(".claude", ".agents"), (".agents", ".claude")])
def test_one_folder_of_skills_may_link_to_the_other(project, link, real):
    (project.root / real / "skills").mkdir(parents=True)
    (project.root / link).mkdir()
    (project.root / link / "skills").symlink_to(f"../{real}/skills")
    assert install(project)[1:] == ([], [])
    assert project.read(f"{link}/skills/a/SKILL.md") == project.read("shipped/a/SKILL.md")
    assert install(project) == NOTHING


def test_nothing_is_written_through_a_link_out_of_the_project(project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (project.root / ".claude").symlink_to(outside)
    assert "outside the project" in install(project).notes[0]
    shutil.rmtree(project.root / ".agents")
    (project.root / ".agents").symlink_to(outside)
    with pytest.raises(Failure, match="outside the project"):
        install(project)
    assert list(outside.iterdir()) == []


@pytest.mark.usefixtures("no_links")
def test_mirrors_are_copies_where_links_fail(project):
    project.write(".claude/skills/b", "../../.agents/skills/b")
    install(project)
    assert install(project) == NOTHING
    project.write(".claude/skills/b/SKILL.md", "Mine.")
    project.skill("shipped/a", body="New.")
    project.skill("skills/b", body="New.")
    assert "mirror .claude/skills/a" in install(project, dry_run=True).changes
    assert ".claude/skills/b was made or edited" in install(project).notes[0]
    assert project.read(".claude/skills/a/SKILL.md").endswith("New.")
    agents.disable(project.gateway(), "a")
    agents.disable(project.gateway(), "b")
    assert {
        path: data for path, data in project.tree().items() if "b/SKILL.md" in path and path[0] == "."
    } == {".claude/skills/b/SKILL.md": b"Mine."}
    assert not (project.root / ".claude/skills/a").exists()


@pytest.mark.parametrize(
    ("lock", "cause"),
    [
        ('{"version": 2, "skills": 7}', "Upgrade manydoor"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("[]", "damaged"),
        ('{"version": 1, "skills": {"a": {"source": "shop", "files": [1]}}}', "damaged"),
        *(
            (
                json.dumps({"version": 1, "skills": {name: {"source": "x", "files": {"a": "b"}}}}),
                "not the name",
            )
            for name in ("../../skills", "..", "", "a/b", "..\\x", "C:x")
        ),
    ],
)
def test_a_bad_lock_is_refused_and_nothing_changes(project, lock, cause):
    project.write("manydoor.lock", lock)
    before = project.tree()
    for attempt in (
        install,
        lambda place: place.library().page(),
        lambda place: agents.init(place.gateway()),
    ):
        with pytest.raises(Failure, match=cause):
            attempt(project)
    assert cause in agents.drift(project.gateway())[0]
    assert project.tree() == before


def test_a_lock_cannot_claim_other_files(project):
    install(project)
    project.skill(".agents/skills/theirs")
    lock = json.loads(project.read("manydoor.lock"))
    lock["skills"]["theirs"] = {"source": "gone", "files": {"../../../shop.py": "sha256:0"}}
    project.write("manydoor.lock", json.dumps(lock))
    before = project.tree()
    install(project)
    assert project.tree().keys() == before.keys()


@pytest.mark.parametrize("broken", ["shop.py", "shipped/a/SKILL.md", "shipped"])
def test_what_is_broken_for_now_is_not_pruned(project, broken):
    agents.init(project.gateway())
    before = project.tree()
    if broken == "shipped":
        shutil.rmtree(project.root / broken)
    else:
        project.write(broken, "raise RuntimeError")
    report = agents.sync(project.gateway())
    assert all(change.endswith(("shop-tools", ".lock")) for change in report.changes)
    assert any("is kept as it is" in note for note in report.notes)
    assert project.tree()[f"{A}/SKILL.md"] == before[f"{A}/SKILL.md"]


def test_an_unreachable_plugin_keeps_its_skill_and_a_disabled_one_does_not(project):
    class Mount:
        up = True

        @hookimpl
        def manydoor_plugins(self):
            return {"away": lambda: Plugin("away", instructions="Far.", untrusted=True) if self.up else 1 / 0}

    def sync():
        return agents.sync(App(project.root, hooks=[Mount()], installed=False).gateway()).changes

    assert "install .agents/skills/away-tools" in sync()
    Mount.up = False
    assert sync() == []
    project.configure("[plugins.away]\nenabled = false")
    assert "remove .agents/skills/away-tools" in sync()


def test_an_untrusted_skill_is_installed_only_by_name(project):
    project.write("shop.py", SHOP.format(options='skills="shipped", untrusted=True'))
    assert "skills enable a" in install(project).notes[0]
    assert not (project.root / A).exists()
    agents.enable(project.gateway(), "a")
    assert install(project) == NOTHING
    project.skill("shipped/a", body="New.")
    assert install(project).changes == []


@pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")
@pytest.mark.parametrize("ignored", ["", ".agents\n.claude"], ids=["committed", "ignored"])
def test_a_fresh_clone_with_crlf_has_no_false_drift(project, tmp_path, ignored):
    project.write(".gitignore", ignored)
    agents.init(project.gateway(), agents.CLIENTS)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "x"],
        ["clone", "-ccore.autocrlf=true", ".", "../clone"],
    ):
        subprocess.run([*git, *words], cwd=project.root, check=True, capture_output=True)
    project.root = tmp_path / "clone"
    assert "\r\n" in project.read("manydoor.lock")
    report = agents.sync(project.gateway())
    assert (len(report.changes), report.conflicts, report.notes) == (5 if ignored else 0, [], [])
    project.skill("shipped/a", body="New.")
    assert install(project) == ([f"update {A}", "update manydoor.lock"], [], [])
