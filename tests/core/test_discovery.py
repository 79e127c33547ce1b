"""Entry points, what each command imports, and the cached catalog, through real processes."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from manydoor.testing import Stage
from tests.core.installing import install, plugin_source
from tests.measuring import SQLITE


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def stage(tmp_path, site):
    (tmp_path / "project").mkdir()
    install(site, "one", plugin_source("one"))
    env = {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    return Stage(tmp_path / "project", env | {"PYTHONVERBOSE": "1"})


def imported(done):
    return set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))


def tools(stage, **options):
    done = stage.run("--format", "json", "tools", "list", **options)
    return {tool["name"]: tool for tool in json.loads(done.stdout)["tools"]}


def warm(stage):
    tools(stage)
    assert "pkg_one" not in imported(stage.run("tools", "list"))


def test_a_call_imports_only_its_plugin_and_the_hooks(stage, site):
    install(site, "two", plugin_source("two"))
    install(site, "guard", "", group="hooks")
    done = stage.run("tools", "call", "one_ping")
    assert done.stdout == "pong\n"
    modules = imported(done)
    assert {"pkg_one", "pkg_guard", "pydantic"} < modules
    assert not modules & {"pkg_two", "manydoor_logs", "mcp", "grpc", "uvloop", "psutil", "jsonschema_rs"}
    assert not modules & {"manydoor.skills", "yaml", *SQLITE, "opentelemetry", "tomlkit", "platformdirs"}


def test_warm_lists_help_and_completion_import_no_plugin(stage):
    warm(stage)
    shell = {"_MANYDOOR_COMPLETE": "bash_complete", "COMP_WORDS": "manydoor tools call on", "COMP_CWORD": "3"}
    for done in (
        stage.run("tools", "list"),
        stage.run("tools", "call", "one_ping", "--help"),
        stage.run(env=stage.env | shell),
    ):
        assert "one_ping" in done.stdout
        assert "click" in imported(done)
        assert not imported(done) & {"pkg_one", "pydantic", "asyncio", "mcp", "grpc", "manydoor.skills"}


def test_broken_and_doubly_named_plugins_spare_the_rest(stage, site):
    install(site, "bad", "raise OSError('no database')")
    install(site, "misnamed", plugin_source("other"))
    install(site, "twin", plugin_source("twin"))
    install(site, "twin-again", plugin_source("twin"), entry="twin")
    (stage.project / "mine.py").write_text(plugin_source("one", "def mine() -> None: ..."))
    listed = json.loads(stage.run("--load", "mine.py", "--format", "json", "plugins", "list").stdout)[
        "plugins"
    ]
    problems = {one["name"]: " ".join(one["problems"]) for one in listed if one["problems"]}
    assert problems.keys() == {"bad", "misnamed", "twin", "one"}
    assert "OSError: no database" in problems["bad"]
    assert "give its entry point that name" in problems["misnamed"]
    assert "pkg_twin_again:plugin" in problems["twin"]
    assert "mine.py is left out" in problems["one"]
    assert stage.run("tools", "call", "twin_ping").returncode == 7
    assert stage.run("--load", "mine.py", "tools", "call", "one_ping").stdout == "pong\n"


@pytest.mark.slow
def test_a_broken_hook_stops_everything_until_disabled(stage, site):
    install(site, "guard", "import not_installed", group="hooks")
    assert "plugins disable guard" in stage.run("tools", "call", "one_ping").stderr
    stage.run("plugins", "disable", "guard")
    assert stage.run("tools", "call", "one_ping").stdout == "pong\n"
    assert stage.run("doctor").returncode == 0


@pytest.mark.slow
def test_the_cache_is_never_stale(stage, site):
    source = """
        import os, pathlib
        from manydoor import Plugin
        from pkg_one.words import WORD
        plugin = Plugin("one")
        data = pathlib.Path(__file__).with_name("data.txt").read_text()
        @plugin.tool(description=f"{WORD} {data} {os.environ.get('FLAVOUR')}")
        def ping(api_key: str = os.environ["SHOP_API_KEY"]) -> None: ...
    """
    package = install(site, "one", source)
    (package / "words.py").write_text("WORD = 'a'")
    (package / "data.txt").write_text("a")
    stage.env["SHOP_API_KEY"] = "c81f0a7e55d2b94c"

    warm(stage)
    (package / "words.py").write_text("WORD = 'b'")
    assert described(stage) == "b a None"
    (package / "data.txt").write_text("b")
    assert described(stage) == "b b None"
    stage.env["FLAVOUR"] = "lime"
    assert described(stage) == "b b lime"
    install(site, "two", plugin_source("two"))
    assert "two_ping" in tools(stage)
    shutil.rmtree(site / "pkg_two-1.dist-info")
    assert "two_ping" not in tools(stage)
    (stage.project / "manydoor.toml").write_text("plugins.one.enabled = false")
    assert "one_ping" not in tools(stage)
    stored = [file.read_text() for file in (site.parent / "cache").rglob("*") if file.is_file()]
    assert stored
    assert not any("c81f0a7e55d2b94c" in text for text in stored)


def test_what_is_made_at_run_time_is_never_cached(stage, site):
    source = """
        from manydoor import Plugin, hookimpl
        @hookimpl
        def manydoor_plugins(app):
            plugin = Plugin("live")
            plugin.tool(name=(app.config.root / "name").read_text())(lambda: None)
            return {"live": lambda: plugin}
    """
    install(site, "maker", source, group="hooks")
    for name in ("a", "b"):
        (stage.project / "name").write_text(name)
        assert [one for one in tools(stage) if one.startswith("live")] == [f"live_{name}"]


@pytest.mark.slow
def test_a_corrupt_or_unusable_cache_changes_nothing(stage, site):
    before = tools(stage)
    (file,) = (site.parent / "cache/manydoor/catalog").iterdir()
    for junk in ('{"stamps": {}, "plugins": {"pkg_one:plugin": [[1]]}}', "[\0"):
        file.write_text(junk)
        assert tools(stage) == before
    assert tools(stage, env=stage.env | {"XDG_CACHE_HOME": str(file)}) == before


@pytest.mark.slow
def test_the_cache_follows_whatever_an_import_reads(stage, site):
    source = """
        import contextlib, pathlib, sqlite3
        from manydoor import Plugin
        plugin = Plugin("one")
        with contextlib.closing(sqlite3.connect("names.db")) as database:
            names = [name for (name,) in database.execute("select name from sqlite_master")]
        for name in names + [file.read_text() for file in pathlib.Path("deep/er").glob("*.name")]:
            plugin.tool(name=name)(lambda: None)
    """
    install(site, "one", source)
    (stage.project / "deep/er").mkdir(parents=True)
    (stage.project / "names.db").touch()
    warm(stage)
    for name in ("a", "b"):
        (stage.project / "deep/er/first.name").write_text(name)
        assert f"one_{name}" in tools(stage)
    warm(stage)
    with closing(sqlite3.connect(stage.project / "names.db")) as database:
        database.execute("create table c (x)")
    assert "one_c" in tools(stage)


def test_what_a_server_had_a_say_in_is_never_cached(stage, site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        asking = f"import socket\nsocket.create_connection({server.getsockname()}).close()\n"
        install(site, "one", asking + plugin_source("one"))
        tools(stage)
        assert "pkg_one" in imported(stage.run("tools", "list"))


def declaring_by(expression, imports=""):
    """A plugin whose description is the value that `expression` had at import."""
    return f"""
        import glob, os, shutil, sqlite3, subprocess, sys
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        from manydoor import Plugin
        {imports}
        plugin = Plugin("one")
        @plugin.tool(description=str({expression}))
        def ping() -> None: ...
    """


def described(stage, **options):
    return tools(stage, **options)["one_ping"]["description"]


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("Path('flags/beta').exists()", "touch flags/beta"),
        ("os.path.isfile('flags/old')", "rm flags/old; mkdir flags/old"),
        ("os.path.getmtime('flags/old')", "touch -d 2001-01-01 flags/old"),
        ("Path('flags').stat().st_mtime", "touch -d 2001-01-01 flags"),
        ("glob.glob('flags/.*')", "touch flags/.hidden"),
        ("shutil.which('flags/old')", "chmod +x flags/old"),
        ("Path('flags/link').resolve()", "ln -sfn other flags/link"),
        ("ThreadPoolExecutor().submit(os.access, 'flags/beta', os.F_OK).result()", "touch flags/beta"),
    ],
)
@pytest.mark.slow
def test_the_cache_follows_what_an_import_looks_at(stage, site, expression, change):
    install(site, "one", declaring_by(expression))
    subprocess.run("mkdir flags; touch flags/old; ln -s old flags/link", shell=True, cwd=stage.project)
    before = described(stage)
    assert "pkg_one" not in imported(stage.run("tools", "list"))
    subprocess.run(change, shell=True, cwd=stage.project, check=True)
    assert described(stage) != before


def test_the_cache_follows_the_working_directory_but_not_the_trace(stage, site):
    install(site, "one", declaring_by("Path.cwd().name"))
    warm(stage)
    assert "pkg_one" not in imported(stage.run("tools", "list", env=stage.env | {"TRACEPARENT": "00-1"}))
    assert described(stage, cwd=site) == "site"


@pytest.mark.parametrize(
    ("expression", "imports"),
    [("subprocess.run('true')", ""), ("os.system('true')", ""), ("psycopg.connect()", "import psycopg")],
)
@pytest.mark.slow
def test_what_cannot_be_watched_is_never_cached(stage, site, expression, imports):
    (site / "psycopg.py").write_text("def connect(): return 'a stand-in for a connection made in C'")
    install(site, "one", declaring_by(expression, imports))
    assert described(stage)
    assert "pkg_one" in imported(stage.run("tools", "list"))


def test_a_plugin_that_a_hook_imported_is_never_stale(stage, site):
    install(site, "guard", "import pkg_one", group="hooks")
    (stage.project / ".flags").mkdir()
    install(site, "one", declaring_by("Path('.flags/beta').exists()"))
    assert described(stage) == "False"
    (stage.project / ".flags/beta").touch()
    assert described(stage) == "True"


def test_a_folder_is_not_taken_for_installed_by_its_name(stage, tmp_path):
    site = tmp_path / "python-packages"
    package = install(site, "two", declaring_by("(Path(__file__).parent / 'word').read_text()"))
    (package / "__init__.py").write_text((package / "__init__.py").read_text().replace('"one"', '"two"'))
    stage.env["PYTHONPATH"] = str(site)
    for word in ("a", "b"):
        (package / "word").write_text(word)
        assert tools(stage)["two_ping"]["description"] == word
