"""An import that hangs or crashes costs only its own plugin, and its line is named."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from manydoor import App, Failure
from manydoor._catalog import notes
from manydoor._catalog.places import Place, places_of_dump
from manydoor._model.config_file import load_config
from manydoor.testing import Stage, connect
from tests.core.installing import install, plugin_source
from tests.waiting import ends, eventually

slow = pytest.mark.slow

SLEEP = "time.sleep(600)"
SEGFAULT = "ctypes.string_at(0)"
HOLD_THE_GIL = "ctypes.PyDLL(None).sleep(600)"
OVERDUE = "still running after 1 s"


def faulty(fault, name="bad"):
    """A plugin whose second line is `fault`."""
    return f"import ctypes, os, signal, sys, time\n{fault}\n{plugin_source(name)}"


def project(root, fault, config="", seconds=1, entry_points=False):
    """Return a stage with the plugins `bad` and then `good`, and the place of the fault."""
    settings = [f"limits.import_seconds = {seconds}", config]
    settings += [f"plugins.{name}.enabled = false" for name in ("app", "db", "env", "logs", "profiler")]
    if entry_points:
        file = install(root / "site", "bad", faulty(fault)) / "__init__.py"
        install(root / "site", "good", plugin_source("good"))
    else:
        file = root / "bad.py"
        file.write_text(faulty(fault))
        (root / "good.py").write_text(plugin_source("good"))
        settings.append('load = ["bad.py", "good.py"]')
    (root / "manydoor.toml").write_text("\n".join(settings))
    return Stage(root, {"PYTHONPATH": str(root / "site")}), f"({file}:2)"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (SEGFAULT, "Segmentation fault"),
        ("os._exit(0)", "os._exit(0)"),
        pytest.param("while True: pass", OVERDUE, marks=slow),
        pytest.param(HOLD_THE_GIL, OVERDUE, marks=slow),
    ],
)
def test_a_list_names_the_line_and_has_the_other_plugins(tmp_path, fault, cause):
    stage, place = project(tmp_path, fault)
    listed = stage.run("tools", "list")
    assert listed.stdout == "good_ping()\n"
    assert f"{cause} {place}" in listed.stderr


@slow
def test_doctor_tries_an_import_that_the_cache_vouches_for(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    # The cache cannot see C code look at a file.
    stage, place = project(root, "ctypes.CDLL(None).access(b'../down', 0) or os.abort()")
    assert "bad_ping()" in stage.run("tools", "list").stdout
    (tmp_path / "down").touch()
    report = json.loads(stage.run("doctor", "--format", "json").stdout)
    (error,) = report["errors"]
    assert f"Aborted {place}" in error
    assert list(report["context_tokens"]) == ["good"]


@slow
def test_a_list_waits_briefly_for_what_hung_and_sees_it_recover(tmp_path):
    fault = "open('../waits', 'a').write('.'); time.sleep(0.6); open('../waits', 'a').write('x')"
    root = tmp_path / "project"
    root.mkdir()
    stage, place = project(root, f"if not os.path.exists('../up'): {fault}; {SLEEP}", entry_points=True)
    for _ in range(2):
        listed = stage.run("tools", "list")
        assert listed.stdout.startswith("good_ping()")
        assert f"{OVERDUE} {place}" in listed.stderr
    assert (tmp_path / "waits").read_text() == ".x."
    (tmp_path / "up").touch()
    assert "bad_ping()" in stage.run("tools", "list").stdout


def test_the_full_wait_returns_after_an_edit_or_a_while(tmp_path, monkeypatch):
    file = tmp_path / "bad.py"
    file.write_text("")
    noted = notes.Notes(load_config(tmp_path))
    noted.write("bad", "it hung", [str(file)])
    assert noted.hung_lately("bad") == "it hung"
    with monkeypatch.context() as patch:
        patch.setattr(notes, "_SECONDS_UNTIL_FULL_WAIT", 0)
        assert noted.hung_lately("bad") is None
    file.write_text("edited")
    assert noted.hung_lately("bad") is None


def test_a_call_obeys_its_timeout_during_the_import(tmp_path):
    stage, place = project(tmp_path, SLEEP, seconds=600, entry_points=True)
    called = stage.run("tools", "call", "--timeout", "0.3", "bad_ping")
    assert called.stderr.startswith("error (timeout): Plugin bad")
    assert place in called.stderr


def test_a_call_goes_on_past_a_file_that_hangs(tmp_path):
    stage, _ = project(tmp_path, f"print('running'); {SLEEP}", seconds=0.5)
    first, second = (stage.run("tools", "call", "good_ping") for _ in range(2))
    assert (first.stdout, first.stderr) == ("pong\n", "running\n")
    assert (second.stdout, second.stderr) == ("pong\n", "")


def test_a_file_that_crashed_one_call_is_passed_over_by_the_next(tmp_path):
    stage, _ = project(tmp_path, SEGFAULT)
    assert 'bad.py", line 2' in stage.run("tools", "call", "good_ping").stderr
    assert stage.run("tools", "call", "good_ping").stdout == "pong\n"


def test_an_isolated_plugin_cannot_crash_its_caller_at_import(tmp_path):
    stage, place = project(tmp_path, "os.abort()", "plugins.bad.isolate = true", entry_points=True)
    called = stage.run("tools", "call", "bad_ping")
    assert called.stderr.startswith("error (unavailable): Plugin bad")
    assert f"Aborted {place}" in called.stderr


def test_a_plugin_is_imported_on_the_main_thread_and_keeps_its_alarm(tmp_path):
    stage, _ = project(tmp_path, "signal.signal(signal.SIGALRM, print); signal.alarm(500)")
    with (tmp_path / "bad.py").open("a") as file:
        file.write("@plugin.tool\ndef kept() -> bool:\n")
        file.write("    return signal.alarm(0) > 400 and signal.getsignal(signal.SIGALRM) is print\n")
    assert "bad_kept()" in stage.run("tools", "list").stdout
    assert stage.run("tools", "call", "bad_kept").stdout == "true\n"


def test_a_hook_that_hangs_stops_the_command_and_is_named(tmp_path):
    stage, _ = project(tmp_path, "pass", seconds=0.5)
    package = install(tmp_path / "site", "guard", f"import time\n{SLEEP}", group="hooks")
    called = stage.run("tools", "call", "good_ping")
    assert called.stdout == ""
    assert f"still running after 0.5 s ({package / '__init__.py'}:2)" in called.stderr


@slow
def test_a_server_outlives_a_call_and_a_list_of_a_faulty_plugin(tmp_path):
    stage, place = project(tmp_path, SEGFAULT, entry_points=True)
    with connect("mcp", stage) as door:
        with pytest.raises(Failure) as caught:
            door.call("bad_ping")
        assert place in caught.value.message
        assert door.call("good_ping") == "pong"
        assert "good_ping" in [tool["name"] for tool in door.list("tool")]


@slow
def test_a_server_whose_list_waits_is_unready_but_takes_calls_and_stops(tmp_path):
    fault = f"open('pid', 'w').write(str(os.getpid())); {SLEEP}"
    stage, _ = project(tmp_path, fault, "limits.grace_seconds = 0.1", seconds=600, entry_points=True)
    with ThreadPoolExecutor() as pool, stage.serve("mcp-http=127.0.0.1:0", "--no-auth") as server:
        url = f"http://{server.addresses['mcp-http']}"

        def post(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            accept = {"accept": "application/json, text/event-stream"}
            return httpx2.post(f"{url}/mcp", json=message, headers=accept, timeout=60)

        pool.submit(post, "tools/list")
        assert "pong" in post("tools/call", name="good_ping").text
        with httpx2.Client() as client:
            eventually(lambda: client.get(f"{url}/readyz").status_code == 503)
    ends((tmp_path / "pid").read_text())


def test_an_embedding_program_gets_a_plugin_whose_import_ends_late(tmp_path, monkeypatch):
    database_is_up = threading.Event()
    monkeypatch.setattr(threading, "database_is_up", database_is_up, raising=False)
    monkeypatch.setattr("sys.path", [*sys.path])
    file = tmp_path / "late_import.py"
    file.write_text(faulty("import threading; threading.database_is_up.wait()", "late"))
    (tmp_path / "manydoor.toml").write_text("limits.import_seconds = 0.3")
    with App(tmp_path, load=[file], installed=False) as app:
        with pytest.raises(Failure, match=r"still running after 0.3 s \(.*late_import.py:2\)"):
            app.call("late_ping")
        database_is_up.set()
        eventually(lambda: not app.catalog.plugins()[0].problems)
        assert app.call("late_ping") == "pong"


def test_a_dump_gives_the_main_threads_lines():
    dump = (
        "Timeout (0:00:01)!\n"
        'Thread 0x01 (most recent call first):\n  File "/other.py", line 9 in run\n\n'
        'Thread 0x02 [python] (most recent call first):\n  File "/caf\\xe9/\\u4e2d.py", line 2 in <module>\n'
    )
    assert places_of_dump(dump) == [Place("/café/中.py", 2)]
