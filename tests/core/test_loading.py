"""A project's own files, laid out as authors lay them out."""

import json

import pytest

from manydoor.testing import Stage
from tests.core.installing import plugin_source

ADDITION = "from {} import plugin\n@plugin.tool\ndef more() -> int: return 1\n"


def project(root, load, files, config=""):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    (root / "manydoor.toml").write_text(f"load = {json.dumps(load)}\n{config}")
    return Stage(root)


@pytest.mark.parametrize(
    ("load", "files"),
    [
        (
            ["server.py"],
            {"server.py": plugin_source("shop") + "import more", "more.py": ADDITION.format("server")},
        ),
        (
            ["server.py", "more.py"],
            {"server.py": plugin_source("shop"), "more.py": ADDITION.format("server")},
        ),
        (
            ["shop/server.py"],
            {
                "shop/__init__.py": "",
                "shop/server.py": plugin_source("shop") + "from . import more",
                "shop/more.py": ADDITION.format(".server"),
            },
        ),
    ],
)
def test_a_plugin_may_span_modules(tmp_path, load, files):
    stage = project(tmp_path, load, files)
    assert stage.run("tools", "call", "shop_more").stdout == "1\n"
    listed = stage.run("tools", "list")
    assert "shop_ping()\nshop_more()" in listed.stdout
    assert listed.stderr == ""


def test_a_project_s_own_db_replaces_the_built_in_one(tmp_path):
    stage = project(tmp_path, ["own.py"], {"own.py": plugin_source("db")})
    assert stage.run("tools", "call", "db_ping").stdout == "pong\n"
    for _ in ("imported", "cached"):
        listed = stage.run("tools", "list")
        assert "db_ping" in listed.stdout
        assert "db_query" not in listed.stdout
        assert listed.stderr == ""
    # A door that allows `db_*` must not come to serve the built-in tools by accident.
    (tmp_path / "own.py").write_text("raise ValueError")
    assert "own.py did not load" in stage.run("tools", "call", "db_query", "--sql", "SELECT 1").stderr


def test_a_file_named_like_a_library_shadows_nothing(tmp_path):
    source = plugin_source("shop", "def ping() -> str: import csv; return csv.excel.delimiter")
    assert project(tmp_path, ["csv.py"], {"csv.py": source}).run("tools", "call", "shop_ping").stdout == ",\n"


def test_a_broken_file_names_the_authors_line_and_spares_other_resources(tmp_path):
    good = plugin_source("shop") + "plugin.resource('config://version', name='version')(lambda: '1')"
    stage = project(
        tmp_path, ["bad.py", "good.py"], {"bad.py": "import json\njson.loads('')", "good.py": good}
    )
    assert stage.run("resources", "read", "config://version").stdout == "1\n"
    assert "bad.py:2)" in stage.run("resources", "read", "bad://version").stderr


def test_a_plugin_may_set_up_its_own_logging(tmp_path):
    source = "import logging\nlogging.basicConfig(level='INFO')\n" + plugin_source(
        "shop", "def ping() -> None: logging.info('at redis://:s3cr3t@db')"
    )
    said = project(tmp_path, ["shop.py"], {"shop.py": source}).run("tools", "call", "shop_ping").stderr
    assert said == "INFO:root:at redis://:[redacted]@db\n"


def test_a_workers_start_is_not_counted_against_the_timeout(tmp_path):
    source = """
import sys, time
from manydoor import Plugin
time.sleep(1.1 * sys.argv[0].endswith("_worker.py"))
plugin = Plugin("shop")
plugin.tool(name="ping", timeout=1)(lambda: "pong")
"""
    stage = project(tmp_path, ["shop.py"], {"shop.py": source}, "plugins.shop.isolate = true")
    assert stage.run("tools", "call", "shop_ping").stdout == "pong\n"


def test_doctor_names_what_is_silently_passed_over(tmp_path):
    source = plugin_source("shop") + "".join(
        f"@plugin.resource('shop://{{{name}}}')\ndef by_{name}({name}: str): ...\n" for name in ("id", "key")
    )
    files = {"shop.py": source, "pyproject.toml": "[tool.manydoor.doors.cli]\nread_only = true"}
    said = project(tmp_path, ["shop.py"], files).run("doctor").stdout
    assert "shop_by_key and shop_by_id share the URI" in said
    assert "pyproject.toml is not read" in said
