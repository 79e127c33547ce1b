"""Each thing in a skill's folder is either served and installed, or named."""

import os

import pytest

from manydoor.doors import Unknown
from manydoor.skills import findings, omissions
from manydoor.testing import Stage
from manydoor_cli import agents
from tests.core.skills.test_library import assert_verifies

SHIPPED = [".gitignore", "templates/.editorconfig", "templates/.env.example", "templates/.github/ci.yml"]
WITHHELD = [".env", ".env.local", ".git", ".npmrc", ".api-token", "prod.env", "keys/id_rsa", "a\\b", "a\nb"]
WITHHELD.append(os.fsdecode(b"caf\xe9"))
OTHERS = ["empty", "pipe", "outside", "dangling", "linked-folder", "linked-secret"]


@pytest.fixture
def folder(project):
    folder = project.skill("shipped/a").parent
    for path in [*SHIPPED, *WITHHELD, "__pycache__/x.pyc", ".DS_Store"]:
        project.write(f"shipped/a/{path}", "text")
    (folder / "empty").mkdir()
    os.mkfifo(folder / "pipe")
    (folder / "outside").symlink_to("../../shop.py")
    (folder / "dangling").symlink_to("nothing")
    (folder / "linked-folder").symlink_to("templates")
    (folder / "linked-secret").symlink_to(".env")
    return folder


def named(messages):
    return [path for path in [*WITHHELD, *OTHERS] if any(f"out {path!r}:" in text for text in messages)]


def test_serving_and_validating_name_what_is_left_out(project, folder, caplog):
    library = project.library()
    assert sorted(assert_verifies(library, "a")) == sorted(["SKILL.md", *SHIPPED])
    assert named(caplog.messages) == named(omissions(project.gateway())) == [*WITHHELD, *OTHERS]
    assert len(caplog.messages) == len([*WITHHELD, *OTHERS])
    assert findings(project.gateway()) == []
    with pytest.raises(Unknown, match="may hold secrets"):
        library.read("a", path=".git/config")


def test_installing_names_what_is_left_out(project, folder):
    assert named(agents.install(project.gateway()).notes) == [*WITHHELD, *OTHERS]
    installed = [
        path.removeprefix(".agents/skills/a/") for path in project.tree() if path.startswith(".agents")
    ]
    assert sorted(installed) == sorted(["SKILL.md", *SHIPPED])
    assert agents.drift(project.gateway()) == []


@pytest.mark.parametrize("command", ["skills validate a", "skills show a", "doctor", "sync --check"])
@pytest.mark.slow
def test_commands_name_what_is_left_out(project, folder, command):
    done = Stage(project.root).run(*command.split())
    assert named([done.stdout + done.stderr]) == [*WITHHELD, *OTHERS]


def test_skills_that_are_not_offered_are_named(project):
    for path in ("skills/.drafts/x", "elsewhere/y", "skills/outer", "skills/outer/inner"):
        project.skill(path)
    (project.root / "skills/team").symlink_to("../elsewhere")
    (project.root / "skills/gone").symlink_to("../nothing")
    found = omissions(project.gateway())
    for name, text in zip([".drafts", "gone", "team", "inner"], found, strict=True):
        assert name in text
    project.configure(skills='["skills", "skills/outer/inner"]')
    assert omissions(project.gateway()) == found[:3]
    assert project.library().get("inner").valid


def test_a_change_of_mode_is_drift(project):
    project.skill("shipped/a")
    script = project.write("shipped/a/go", "#!/bin/sh\n")
    agents.install(project.gateway())
    for mode in (0o755, 0o644):
        script.chmod(mode)
        assert agents.drift(project.gateway()) == [
            "Out of date: `manydoor sync` would update .agents/skills/a."
        ]
        agents.sync(project.gateway())
        assert (project.root / ".agents/skills/a/go").stat().st_mode & 0o100 == mode & 0o100
    for path in ("SKILL.md", "go"):  # As a file system without modes shows them.
        (project.root / ".agents/skills/a" / path).chmod(0o777)
    assert agents.drift(project.gateway()) == []
