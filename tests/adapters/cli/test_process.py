"""Tools that fork or move, and shells that close or fill a stream."""

import json
import os
import signal
import subprocess
import sys

import pytest

from manydoor.testing import Stage

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These need fork and /dev/full.")

SOURCE = """
import multiprocessing, os, time
from manydoor import Plugin
plugin = Plugin("shop")

@plugin.tool
def terminate() -> int | None:
    forks = multiprocessing.get_context("fork")
    up = forks.Event()
    child = forks.Process(target=lambda: (up.set(), time.sleep(30)))
    child.start()
    up.wait()
    child.terminate()
    child.join(10)
    return child.exitcode

@plugin.tool
def daemon() -> int:
    if pid := os.fork():
        return pid
    time.sleep(60)
    os._exit(0)

@plugin.tool
def move() -> str:
    os.chdir("inner")
    return "moved"
"""


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "shop.py").write_text(SOURCE)
    (tmp_path / "manydoor.toml").write_text('load = ["shop.py"]')
    return Stage(tmp_path)


def in_shell(stage, tool, redirection):
    words = [
        "sh",
        "-c",
        f'exec "$@" {redirection}',
        "sh",
        *stage.command,
        "--format=json",
        "tools",
        "call",
        tool,
    ]
    return subprocess.run(words, cwd=stage.project, capture_output=True, text=True, timeout=20)


def test_a_tools_fork_dies_when_told_to(stage):
    assert stage.run("tools", "call", "shop_terminate").stdout == f"{-signal.SIGTERM}\n"


def test_a_forked_daemon_does_not_hold_the_output_open(stage):
    said = in_shell(stage, "shop_daemon", "2>/dev/null").stdout
    os.kill(json.loads(said)["result"], signal.SIGKILL)  # It raises if the daemon is not there.


def test_output_goes_where_the_command_was_run(stage):
    stage.run("tools", "call", "shop_move", "--output", "saved")
    assert (stage.project / "saved").read_text() == "moved"


def test_closed_and_full_streams(stage):
    assert in_shell(stage, "shop_move", "<&- 2>&-").stdout == '{"result":"moved"}\n'
    assert in_shell(stage, "shop_move", ">&-").returncode == 0
    full = in_shell(stage, "shop_move", ">/dev/full")
    assert full.returncode == 1
    assert "did run, but its result was not written to stdout: No space left on device." in full.stderr


LIST_MODULES = """
import atexit, sys, manydoor_cli
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
manydoor_cli.main()
"""


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"manydoor._app", "manydoor._model.rendering", "manydoor_cli.commands.tools"}),
        ("tools list", {"asyncio", "pydantic", "manydoor_cli.calling", "manydoor_cli.flags"}),
        (
            "--format json tools call shop_move",
            {"grpc", "mcp", "manydoor_cli.completion", "manydoor_cli.details", "manydoor_cli.values"},
        ),
    ],
)
def test_a_warm_command_imports_only_what_it_needs(stage, line, unwanted):
    words = [sys.executable, "-c", LIST_MODULES, *line.split()]
    options = {"cwd": stage.project, "env": stage.env, "capture_output": True, "text": True, "check": True}
    subprocess.run(words, **options)  # It fills the cache.
    done = subprocess.run(words, **options)
    imported = set(done.stderr.split())
    assert "manydoor_cli.root" in imported
    assert not imported & unwanted
