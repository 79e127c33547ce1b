"""`Library` is a protocol of plain data, so one in another process can stand in for the local one."""

import pickle

import pytest

from manydoor import Failure
from manydoor._model.cursors import make_cursor
from manydoor.skills import Library


def test_answers_survive_being_sent_and_are_accepted_back(project):
    project.skill("skills/a")
    project.write("skills/a/notes.md", "Notes.")
    project.write("skills/a/.env", "KEY=1")
    library = project.library()
    answers = [library.page(), library.read("a"), library.directory("skill://a"), library.search("testing")]
    assert pickle.loads(pickle.dumps(answers)) == answers

    skill = pickle.loads(pickle.dumps(library.get("a")))
    other = project.library()
    assert [file.path for file in other.manifest(skill)] == other.paths(skill) == ["SKILL.md", "notes.md"]
    assert other.revision(skill) == library.revision(library.get("a"))
    [omission] = other.omissions(skill)
    assert "'.env'" in omission


def test_library_of_a_gateway_is_its_skills_and_a_subclass_is_itself(project):
    class Forwarder(Library):
        def __init__(self, address, *, timeout):
            self.settings = address, timeout

    gateway = project.gateway()
    assert Library(gateway) is gateway.skills
    assert Forwarder("far", timeout=1).settings == ("far", 1)


def test_the_page_cursor_is_of_the_shared_scheme(project):
    for name in "ab":
        project.skill(f"skills/{name}")
    library = project.library()
    assert library.page(cursor=make_cursor("skills", "a")).skills[0].name == "b"
    with pytest.raises(Failure, match="not one of this list's"):
        library.page(cursor=make_cursor("tools", "a"))
