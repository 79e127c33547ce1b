"""`skills_search` and `skills_read`, as a door calls them."""

from base64 import b64decode

import pytest

from manydoor import Failure
from manydoor.doors import Unknown


def call(project, tool, **arguments):
    gateway = project.gateway()
    return gateway.app.wait(gateway.request("tool", tool, arguments))


def test_search_leaves_out_a_skill_that_does_not_load(project):
    project.skill("skills/a", "Use when picking apples.")
    project.write("skills/b/SKILL.md", "No header, and apples.")
    assert [skill["name"] for skill in call(project, "skills_search", query="apple").value] == ["a"]


def test_a_binary_file_is_read_whole(project):
    project.skill("skills/a")
    project.write("skills/a/logo.png", b"\x89PNG\xff")
    block = call(project, "skills_read", name="a", file="logo.png").value
    assert (b64decode(block["data"]), block["mime_type"]) == (b"\x89PNG\xff", "image/png")


def test_an_unknown_skill_is_not_an_unknown_tool(project):
    with pytest.raises(Failure, match="no skill called nothing") as raised:
        call(project, "skills_read", name="nothing")
    assert not isinstance(raised.value, Unknown)
