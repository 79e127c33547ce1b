"""Picking, renaming and re-marking a mount's tools, and its `cwd` and `timeout`."""

import pytest

from manydoor import App, Caller, Spec, load_config
from manydoor_mounts._adjusting import adjust, pick_tools
from manydoor_mounts._config import read_mount
from tests.adapters.mounts.projects import events, mount, project, refusal

READING = Spec("tool", "get", read_only=True)
WRITING = Spec("tool", "get")
DESTROYING = Spec("tool", "get", destructive=True)


def table(folder, keys):
    return read_mount(load_config(project(folder, mount() + keys)), "up")


@pytest.mark.parametrize(
    ("keys", "picked"),
    [
        ("", {"a.b": "a_b", "get": "get", "get[1]": "get_1_"}),
        ("include = []", {}),
        ("include = ['get[1]']", {"get[1]": "get_1_"}),
        ("include = ['g*', 'a.b']\nexclude = ['*]']", {"a.b": "a_b", "get": "get"}),
        ("exclude = ['g*']\ntools.'a.b'.name = 'get'", {"a.b": "get"}),
    ],
)
def test_tools_are_picked_by_their_names_on_the_server(tmp_path, keys, picked):
    assert pick_tools("up", table(tmp_path, keys), ["a.b", "get", "get[1]"]) == picked


def test_a_tool_cannot_take_the_name_that_the_config_gives_another(tmp_path):
    renaming = table(tmp_path, "tools.checked.name = 'get'")
    assert pick_tools("up", renaming, ["get", "checked"])["checked"] == "get"
    assert pick_tools("up", renaming, ["get"])["get"].startswith("get_")


@pytest.mark.parametrize(
    ("before", "keys", "after"),
    [
        (DESTROYING, "tools.get.read_only = true", READING),
        (DESTROYING, "tools.get.destructive = false", WRITING),
        (READING, "tools.get.destructive = true", DESTROYING),
        (READING, "tools.get.destructive = false", READING),
        (READING, "tools.get.read_only = false", DESTROYING),
        (READING, "tools.get = { read_only = false, destructive = false }", WRITING),
        (WRITING, "tools.get.read_only = false", WRITING),
        (WRITING, "tools.get.destructive = true\ntools.'*'.read_only = true", DESTROYING),
        (WRITING, "tools.other.read_only = true", WRITING),
    ],
)
def test_marks_never_contradict_each_other(tmp_path, before, keys, after):
    assert adjust(table(tmp_path, keys), before, "get") == after


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("timeout = nan", "mounts.up.timeout must be above 0"),
        ("tools.a.timeout = 0", "tools.a.timeout must be above 0"),
        ("tools.a.readonly = true", "Did you mean read_only?"),
        ("tools.a = { read_only = true, destructive = true }", "cannot be both"),
        ("tools.'a*'.name = 'b'", "is a pattern"),
        ("tools.a.name = 'b c'", "1 to 61 letters"),
        ("tools.a.name = 'c'\ntools.b.name = 'c'", "name of another tool"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, keys, words):
    assert words in refusal("invalid_argument", table, tmp_path, keys)


@pytest.mark.slow
def test_a_server_is_offered_as_its_table_says(tmp_path):
    (tmp_path / "inner").mkdir()
    keys = """
        cwd = "inner"
        timeout = 60
        tags = ["outside"]
        include = ["whereabouts", "hang", "unmarked", "gr*", "sayy"]
        exclude = ["nothing_*"]
        tools.unmarked = { name = "look", description = "Costs ${PRICE}.", read_only = true, tags = ["safe"] }
        tools.hang.timeout = 0.1
        tools.grown.title = "Late"
    """
    with App(project(tmp_path, mount() + keys)) as app:
        served = {spec.name: spec for spec in app.gateway().served(Caller("local"))}
        tools = {name for name, spec in served.items() if spec.kind == "tool" and spec.plugin == "up"}
        assert tools == {"up_whereabouts", "up_hang", "up_look", "up_grow"}
        look = served["up_look"]
        assert (look.description, look.timeout, look.tags) == ("Costs ${PRICE}.", 60, ("outside", "safe"))
        assert served["up_greet"].tags == ("outside",)
        assert app.call("up_look") == {"tool": "unmarked"}
        assert app.call("up_whereabouts")["cwd"] == str(tmp_path / "inner")
        refusal("timeout", app.call, "up_hang")
        refusal("not_found", app.call, "up_say", {"text": "hi"})
        assert "say" not in events(tmp_path / "inner", "call")
        problems = str([info.problems for info in app.gateway().plugins(Caller("local"))])
    assert "mounts.up.include names 'sayy', which matches no tool. Did you mean say?" in problems
    assert "mounts.up.exclude names 'nothing_*'" in problems
    assert "mounts.up.tools names 'grown'" in problems


def test_a_missing_folder_is_named(tmp_path):
    with App(project(tmp_path, mount() + "cwd = 'gone'")) as app:
        assert "Its cwd, gone, is not a folder." in refusal("unavailable", app.call, "up_say")
