import os
import shutil

import pytest

from manydoor import Failure, Spec
from manydoor.skills import search_tools
from manydoor.toolkit import cache_dir


def found(project, words):
    return [skill.name for skill in project.library().search(words)]


def test_names_outrank_descriptions_and_those_bodies(project):
    project.skill("shipped/z-refunds")
    project.skill("shipped/y", "Use when refunding.")
    project.skill("shipped/x", body="One step is a refund. Refund it.")
    project.skill("shipped/w", "Use for the café.")
    assert found(project, "how to refund") == ["z-refunds", "y", "x"]
    assert found(project, "CAFE") == ["w"]
    assert found(project, "refu")[0] == "z-refunds"
    assert found(project, "zebra") == []


@pytest.mark.parametrize("words", ['"refund', "refund AND", "name:refund*", "NEAR(refund)", "-refund'; --\0"])
def test_query_syntax_stays_text(project, words):
    project.skill("shipped/refunds")
    assert found(project, words) == ["refunds"]


@pytest.mark.parametrize("words", [" ", " ".join(map(str, range(65)))], ids=["none", "many"])
def test_the_number_of_words_is_bounded(project, words):
    with pytest.raises(Failure, match="1 to 64 words"):
        found(project, words)


def test_the_index_is_never_stale(project):
    file = project.skill("shipped/a", "Use for apples.")
    project.skill("shipped/b", "Use for apples.")
    assert found(project, "apple") == ["a", "b"]
    was = file.stat()
    project.skill("shipped/a", "Use for grapes.")
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    shutil.rmtree(project.root / "shipped/b")
    project.skill("shipped/c", "Use for apples.")
    assert (found(project, "apple"), found(project, "grape")) == (["c"], ["a"])


@pytest.mark.parametrize("damage", ["garbage", "truncated", "unwritable"])
def test_a_bad_cache_changes_no_answer(project, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project.skill("shipped/a", "Use for apples.")
    assert found(project, "apple") == ["a"]
    [index] = (cache_dir() / "skills").iterdir()
    if damage == "unwritable":
        shutil.rmtree(index.parent)
        index.parent.write_text("A file stands where the folder would be.")
    else:
        index.write_bytes(b"x" * 9000 if damage == "garbage" else index.read_bytes()[:5000])
    library = project.library()
    assert [skill.name for skill in library.search("apple")] == ["a"]
    project.skill("shipped/b", "Use for apples.")
    assert [skill.name for skill in library.search("apple")] == ["a", "b"]


def test_tools_are_ranked_with_stemming():
    specs = [
        Spec("tool", "shop_refund", "Pay back an order."),
        Spec("tool", "shop_search_orders"),
        Spec("tool", "crm_listOpenTickets"),
        Spec(
            "tool", "x_y", input_schema={"properties": {"zone": {"description": "A timezone."}, "any": True}}
        ),
    ]
    assert search_tools(specs, "order") == [specs[1], specs[0]]
    assert search_tools(specs, "ticket") == [specs[2]]
    assert search_tools(specs, "timezones") == [specs[3]]
    assert search_tools(specs, "?") == search_tools([], "order") == []
