"""`serve --reload`, seen by one client that stays connected throughout."""

import json
from itertools import count

import pytest

from manydoor._catalog.watched import is_installed
from manydoor.testing import Stage
from tests.core.installing import install, plugin_source
from tests.waiting import eventually

pytestmark = pytest.mark.slow

SHOP = """
from collections.abc import Iterator
from manydoor import Plugin
from lib import words
plugin = Plugin("shop")
class Pool: ...
@plugin.state
def pool() -> Iterator[Pool]:
    yield Pool()
    print("pool closed")
@plugin.tool
def word(pool: Pool) -> str: return words.WORD
"""
EDITABLE = plugin_source("kit", "def word() -> str: return 'a'")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("reloading") / "python-packages"  # Not installed, despite its name.
    root.mkdir()
    (root / "lib").mkdir()  # With no __init__.py, the package itself has no file to watch.
    (root / "lib/words.py").write_text("WORD = 'a'")
    (root / "shop.py").write_text(SHOP)
    (root / "lone.py").write_text(plugin_source("lone", "def word() -> str: return 'a'"))
    (root / "manydoor.toml").write_text(
        'load = ["shop.py", "lone.py"]\nplugins.lone.isolate = true\n'
        + "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))
    )
    package = install(root / "site", "kit", "")
    (package / "tools.py").write_text(EDITABLE)
    (package / "hooks.py").write_text("")
    (root / "site/pkg_kit-1.dist-info/entry_points.txt").write_text(
        "[manydoor.plugins]\nkit = pkg_kit.tools:plugin\n[manydoor.hooks]\nkit = pkg_kit.hooks\n"
    )
    return root


@pytest.fixture(scope="module")
def server(project):
    with Stage(project, {"PYTHONPATH": str(project / "site")}).serve("mcp", "--reload") as server:
        yield server


@pytest.fixture(scope="module")
def call(server):
    ids = count()

    def send(**message):
        server.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.process.stdin.flush()

    def request(method, **params):
        send(id=next(ids), method=method, params=params)
        return next(one for one in map(json.loads, server.process.stdout) if "id" in one)

    client = {"name": "test", "version": "1"}
    request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")

    def call(name):
        reply = request("tools/call", name=name)
        return reply["result"]["content"][0]["text"] if "result" in reply else reply["error"]["message"]

    return call


def test_a_helper_is_reloaded_and_old_state_is_closed(project, server, call):
    assert call("shop_word") == "a"
    (project / "lib/words.py").write_text("WORD = 'b'")
    eventually(lambda: call("shop_word") == "b")
    assert "pool closed" in server.log.read_text()


def test_mistakes_are_named_and_mended(project, call):
    words = project / "lib/words.py"
    words.write_text("WORD = (")
    eventually(lambda: "SyntaxError" in call("shop_word"))
    assert call("kit_word") == "a"
    words.write_text("from unwritten import WORD")
    eventually(lambda: "No module named 'unwritten'" in call("shop_word"))
    (project / "unwritten.py").write_text("WORD = 'c'")
    eventually(lambda: call("shop_word") == "c")


@pytest.mark.parametrize(("name", "file"), [("kit", "site/pkg_kit/tools.py"), ("lone", "lone.py")])
def test_a_package_with_a_hook_and_an_isolated_plugin_are_reloaded(project, call, name, file):
    assert call(f"{name}_word") == "a"
    (project / file).write_text((project / file).read_text().replace("'a'", "'b'"))
    eventually(lambda: call(f"{name}_word") == "b")


def test_what_a_record_lists_is_installed_wherever_it_is(tmp_path, monkeypatch):
    package = install(tmp_path, "vendored", "")
    (tmp_path / "pkg_vendored-1.dist-info/RECORD").write_text("pkg_vendored/__init__.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert is_installed(str(package / "__init__.py"))
    assert is_installed(pytest.__file__)
    assert not is_installed(str(tmp_path / "mine.py"))
