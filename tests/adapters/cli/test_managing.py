"""`plugins`, `doctor` and `export`."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from manydoor import Config, Spec
from manydoor._model.config import DoorConfig
from manydoor_cli import scaffold
from manydoor_cli.linting import lint

SOUND = '''
from manydoor import Plugin
plugin = Plugin("shop", instructions="Use for orders.")

@plugin.tool(read_only=True)
def find(limit: int = 1) -> int:
    """Find orders.

    Args:
        limit: How many.
    """
'''


def plugins(stage):
    return {
        one["name"]: one
        for one in json.loads(stage.run("plugins", "list", "--format", "json").stdout)["plugins"]
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("manydoor.toml", None),
        ("manydoor.toml", "# mine\r\n[plugins.logs]\r\npaths = ['a.log']\r\n"),
        ("manydoor.toml", "# mine\nplugins.logs.paths = ['a.log']\n"),
        ("pyproject.toml", "# mine\n[tool.manydoor]\nskills = []\n\n[tool.other]\nx = 1\n"),
    ],
)
def test_disable_and_enable_keep_the_rest_of_the_file(stage, file, text):
    if text:
        (stage.project / file).write_bytes(text.encode())
    assert stage.run("plugins", "disable", "env").returncode == 0
    refused = stage.run("tools", "call", "env_info")
    assert refused.returncode == 3
    assert "plugins enable env" in refused.stderr
    stage.run("plugins", "enable", "env")
    assert plugins(stage)["env"]["status"] == "enabled"
    kept = (stage.project / file).read_bytes().decode().splitlines(keepends=True)
    assert set((text or "").splitlines(keepends=True)) <= set(kept)


def test_a_mistyped_plugin_is_not_switched(stage):
    assert "Did you mean logs?" in stage.run("plugins", "disable", "lgos").stderr
    assert not list(stage.project.iterdir())


@pytest.mark.slow
def test_a_broken_plugin_is_named_with_its_cause(stage):
    (stage.project / "bad.py").write_text("import not_installed\n")
    (stage.project / "manydoor.toml").write_text('load = ["bad.py"]')
    (problem,) = (problem for one in plugins(stage).values() for problem in one["problems"])
    assert "No module named 'not_installed'" in problem
    assert "bad.py:1" in problem
    doctor = stage.run("doctor")
    assert doctor.returncode == 1
    assert f"error: {problem}" in doctor.stdout
    assert stage.run("export", "json").returncode == 7


@pytest.mark.slow
def test_doctor_passes_what_ships_and_lints_the_rest(stage):
    (stage.project / "shop.py").write_text(SOUND)
    report = json.loads(stage.run("--load", "shop.py", "--format", "json", "doctor", "--strict").stdout)
    assert (report["ok"], report["warnings"]) == (True, [])
    assert 20 < report["context_tokens"]["shop"] < 60
    (stage.project / "shop.py").write_text(f"{SOUND}\n@plugin.tool\ndef vague(x: int | None): ...")
    (stage.project / "manydoor.toml").write_text('doors.grpc.deny = ["shop_fnd"]')
    done = stage.run("--load", "shop.py", "doctor", "--strict")
    assert done.returncode == 1
    for finding in ("no description", "does not describe x", "nullable union", "Did you mean shop_find?"):
        assert finding in done.stdout


@pytest.mark.slow
def test_many_tools_get_advice_and_a_bounded_search(stage):
    many = (
        "\nfor number in range(120):\n    plugin.tool(name=f'zeppelin{number}', tags=['airship'])(lambda: 1)"
    )
    (stage.project / "shop.py").write_text(SOUND + many)
    config = "load = ['shop.py']\ndoors.mcp.search = true\ndoors.mcp-http = {}\ndoors.rest.search = true"
    (stage.project / "manydoor.toml").write_text(config)
    report = stage.run("doctor").stdout
    assert "note: With `search`, the mcp door lists its tools in about" in report
    assert "Set `search = true` in [doors.mcp-http]" in report
    assert "warning: [doors.rest] search has no effect" in report
    done = stage.run("tools", "search", "airship")
    assert (done.stdout.count("shop_zeppelin"), "110 more matched" in done.stderr) == (10, True)
    assert len(json.loads(stage.run("--format", "json", "tools", "search", "airship").stdout)["tools"]) == 120


def test_export_fails_on_a_breaking_change(stage):
    export = ["--load", "shop.py", "export", "json", "--plugin", "shop"]
    (stage.project / "shop.py").write_text(SOUND)
    (stage.project / "old.json").write_text(stage.run(*export).stdout, encoding="utf-16")
    assert stage.run(*export, "--against", "old.json").returncode == 0
    (stage.project / "shop.py").write_text(SOUND.replace(" = 1", ""))
    done = stage.run(*export, "--against", "old.json")
    assert (done.returncode, done.stdout) == (1, "tool shop_find: limit is now required\n")


@pytest.mark.slow
def test_a_new_package_never_overwrites(stage):
    assert "no public index" in stage.run("plugins", "new", "my-shop").stdout
    module = stage.project / "manydoor-my-shop/src/manydoor_my_shop/__init__.py"
    assert (
        stage.run("--load", str(module), "tools", "call", "my-shop_greet", "--person", "Ada").stdout
        == "Hello, Ada!\n"
    )
    assert stage.run("--load", str(module), "doctor", "--strict").returncode == 0
    module.write_text("mine")
    for name in ("my-shop", "Shop", "logs"):
        assert stage.run("plugins", "new", name).returncode == 2
    assert module.read_text() == "mine"


def test_a_package_that_cannot_be_written_leaves_nothing(tmp_path, monkeypatch):
    def write_all_but_tests(file, data):
        if file.name == "test_plugin.py":
            raise OSError("No space left on device")
        file.write_bytes(data)

    monkeypatch.setattr(scaffold, "replace_file", write_all_but_tests)
    with pytest.raises(OSError, match="No space"):
        scaffold.write_package("my-shop", tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_list_of_plugins_counts_what_each_has(stage):
    (stage.project / "shop.py").write_text(SOUND)
    listing = stage.run("--load", "shop.py", "plugins", "list").stdout
    assert "): enabled, 1 tool\n  Use for orders.\n" in listing


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("serve grpc grpc", "Name each door once"),
        ("serve grpc --yes", "--yes does not reach served doors"),
        ("export proto --plugin env", "go with `export json`"),
        ("export json --plugin lgos", "Did you mean logs?"),
    ],
)
def test_options_that_do_not_fit_are_refused(stage, line, words):
    assert words in stage.run(*line.split()).stderr


@pytest.mark.parametrize(
    ("name", "schema", "finding"),
    [
        ("größe", {"type": "string"}, "Keep it to ASCII"),
        ("x", {"$ref": "#/$defs/Tree"}, "takes a recursive type"),
        ("x", {"type": "array", "prefixItems": [{"type": "string"}]}, "takes a tuple"),
        ("x", {}, "takes a value of any type"),
        ("x", {"enum": list(range(2000))}, "tokens of context"),
    ],
)
def test_parameters_that_serve_an_agent_badly(name, schema, finding):
    parameters = {"type": "object", "properties": {name: schema | {"description": "Anything."}}}
    [found] = linted(Spec("tool", "shop_find", description="Find.", input_schema=parameters))
    assert finding in found


def test_templates_that_differ_only_in_their_variables_names():
    specs = [Spec("resource", f"shop_{name}", description="One.", uri=f"shop://{{{name}}}") for name in "ab"]
    assert linted(*specs) == ["shop_b and shop_a share the URI shop://{b}, so one is never read."]


def test_a_mount_gets_only_advice_that_its_table_can_follow():
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    specs = [Spec("tool", f"shop_{name}", input_schema=schema) for name in "abc"]
    assert linted(*specs, mounts={"shop": {}}) == [
        "shop_a has no description. The mount has 2 more like it. See `tools` in [mounts.shop]."
    ]


def test_a_denial_that_a_new_name_escapes():
    specs = [
        Spec("tool", f"shop_{name}", "One.", input_schema={"type": "object"}) for name in ("a", "drop-b")
    ]
    renamed = {"drop.a": {"name": "a"}, "drop.b": {"name": "drop-b"}}
    doors = {"mcp": DoorConfig(deny=("shop_drop*",))}
    assert linted(*specs, mounts={"shop": {"tools": renamed}}, doors=doors) == [
        "[doors.mcp] deny matches shop_drop_a, but not shop_a, which is its new name."
    ]


def linted(*specs, **config):
    plugin = SimpleNamespace(name="shop", instructions="Use for orders.", specs=specs)
    return lint([plugin], Config(Path(), **config))
