"""Each test stops a real process dead before its Nth change to the file system, for every N."""

import itertools
import os
import shutil
import sys

import pytest

from manydoor_cli import agents
from tests.core.skills.projects import Project

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.symlink"}


def start(work, die_at=None):
    if pid := os.fork():
        return pid
    count = itertools.count()

    def watch(event, arguments):
        writes = event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and next(count) == die_at:
            os._exit(9)

    try:
        sys.addaudithook(watch)
        work()
        os._exit(0)
    finally:
        os._exit(1)


def status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def release(project, version, names):
    shutil.rmtree(project.root / "shipped")
    for name in names:
        project.skill(f"shipped/{name}", body=version)
        project.write(f"shipped/{name}/more.md", version)


def test_a_kill_leaves_whole_skills_that_the_next_run_still_owns(tmp_path):
    start_state = Project(tmp_path / "start")
    start_state.write("AGENTS.md", "Mine.\n")
    release(start_state, "one", "ab")
    agents.install(start_state.gateway())
    release(start_state, "two", "ac")

    def copy(name):
        return Project(shutil.copytree(start_state.root, tmp_path / name, symlinks=True))

    expected = copy("expected")
    release(expected, "three", "ad")
    agents.init(expected.gateway())

    for moment in itertools.count():
        project = copy(str(moment))
        gateway = project.gateway()
        if (ended := status(start(lambda gateway=gateway: agents.init(gateway), moment))) == 0:
            break
        assert ended == 9
        for folder in (project.root / ".agents/skills").iterdir():
            assert (folder / "SKILL.md").read_text().endswith((folder / "more.md").read_text() or "?")
        assert project.read("AGENTS.md") == "Mine.\n" or project.read("AGENTS.md").endswith("end -->\n")
        release(project, "three", "ad")
        assert agents.init(gateway)[1:] == ([], [])
        assert project.tree() == expected.tree()
    assert moment > 30


def test_runs_at_once_take_turns(tmp_path):
    together, alone = Project(tmp_path / "together"), Project(tmp_path / "alone")
    for project in (together, alone):
        release(project, "one", "abcdefghijklmnop")
    for name in "ab":
        agents.disable(alone.gateway(), name)
    agents.init(alone.gateway())
    gateway = together.gateway()
    runs = [
        lambda: agents.init(gateway),
        lambda: agents.disable(gateway, "a"),
        lambda: agents.disable(gateway, "b"),
    ]
    assert [status(pid) for pid in [start(run) for run in runs * 2]] == [0] * 6
    assert together.tree() == alone.tree()
