"""When a server starts, what it is given, and how it ends."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from manydoor import App, Plugin
from manydoor.testing import Stage
from tests.adapters.mounts.projects import UPSTREAM, events, mount, pids, project, refusal
from tests.waiting import ends, eventually

pytestmark = pytest.mark.slow


def test_only_a_needed_mount_starts(tmp_path):
    local = Plugin("local")
    local.tool(name="one")(lambda: 1)
    with App(project(tmp_path, mount() + mount("other")), plugins=[local]) as app:
        assert app.call("local_one") == 1
        assert pids(tmp_path) == []
        assert app.read("up:note://tree/x")["text"] == "note://tree/x"
        assert pids(tmp_path) == [app.call("up_whereabouts")["pid"]]


@pytest.mark.parametrize("rule", ['deny = ["up_*"]', 'allow = ["env_*", "upper_x"]'])
def test_a_list_starts_no_mount_that_the_door_cannot_use(tmp_path, rule):
    with App(project(tmp_path, f"{mount()}\n[doors.python]\n{rule}")) as app:
        assert app.gateway().specs("tool") == []
        assert pids(tmp_path) == []
        assert "up_say" in [spec.name for spec in app.gateway("cli").specs("tool")]


def test_the_hook_imports_nothing_heavy(tmp_path):
    code = "import sys, manydoor; manydoor.App().close(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=project(tmp_path, mount()), text=True)
    assert "manydoor_mounts" in modules.split()
    assert {"mcp", "mcp_types", "asyncio", "pydantic"}.isdisjoint(modules.split())


def test_environment_folder_and_stderr(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DEPLOY_PASSWORD", "kept-from-the-server")
    monkeypatch.setenv("CITY", "Oslo")
    monkeypatch.setenv("BLOB", "opaque-by-its-own-name")
    caplog.set_level(logging.INFO, "manydoor")
    table = 'env = { TZ = "Europe/${CITY}", API_KEY = "${BLOB}" }'
    with App(project(tmp_path, mount() + table)) as app:
        seen = app.call("up_whereabouts")
        assert app.call("up_say", {"text": "I know opaque-by-its-own-name"}) == "I know [redacted]"
    assert (seen["cwd"], seen["env"]["TZ"]) == (str(tmp_path), "Europe/Oslo")
    assert {"PATH", "API_KEY"} <= seen["env"].keys()
    assert {"DEPLOY_PASSWORD", "CITY", "BLOB"}.isdisjoint(seen["env"])
    assert "up: I know [redacted]" in caplog.messages


def test_variables_in_a_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PROGRAM", UPSTREAM[0])
    monkeypatch.setenv("CITY", "Oslo")
    config = mount("up", "--in=${CITY}", "$${CITY}", command=["${PROGRAM}", *UPSTREAM[1:]])
    with App(project(tmp_path, config)) as app:
        assert app.call("up_whereabouts")["argv"] == ["--in=Oslo", "${CITY}"]


@pytest.mark.parametrize(
    ("config", "is_secret"),
    [
        (mount("up", "--api-key", "${BLOB}"), True),
        (mount("up", "--access-token=${BLOB}"), True),
        (mount("up", "-e", "API_KEY=${BLOB}"), True),
        (mount("up", "--env=API_KEY=${BLOB}"), True),
        (mount("up", "--header", "Authorization: Bearer ${BLOB}"), True),
        (mount("up", "postgres://bo:${BLOB}@db/shop"), True),
        ("mounts.up.url = 'http://bo:${BLOB}@127.0.0.1/mcp'", True),
        ("mounts.up.url = 'http://127.0.0.1/mcp?api_key=${BLOB}'", True),
        (mount("up", "--folder", "${BLOB}"), False),
        (mount("up", "--api-key=short", "${BLOB}"), False),
    ],
)
def test_secrets_in_a_command_or_url_are_known(tmp_path, monkeypatch, config, is_secret):
    monkeypatch.setenv("BLOB", "opaque-by-its-own-name")
    with App(project(tmp_path, config)) as app:
        assert app.redactor.text("I know opaque-by-its-own-name")[1] == is_secret


def test_a_wrong_url_is_not_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("BLOB", "opaque-by-its-own-name")
    with App(project(tmp_path, "mounts.up.url = 'http://127.0.0.1:${BLOB}/mcp'")) as app:
        assert "Invalid port: '${BLOB}'" in refusal("unavailable", app.call, "up_say")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (mount() + 'env = { A = "${NO_SUCH_VARIABLE}" }', "variable NO_SUCH_VARIABLE, which is not set"),
        (mount("up", "${NO_SUCH_VARIABLE}"), "variable NO_SUCH_VARIABLE, which is not set"),
        ("mounts.up.url = '${NO_SUCH_VARIABLE}'", "variable NO_SUCH_VARIABLE, which is not set"),
        (mount(command=["${HOME}/none"]), "no program ${HOME}/none"),
        (mount(command=["no-such-program"]), "no program no-such-program"),
        (mount(command=[sys.executable, "-S", "-c", "1"]), "closed the connection"),
        (mount() + 'headers = { A = "b" }', "either `command`"),
        ("[mounts.up]", "either `command`"),
    ],
)
def test_a_mount_that_cannot_start_says_why(tmp_path, config, words):
    with App(project(tmp_path, config)) as app:
        assert words in refusal("unavailable", app.call, "up_say")


def test_a_project_cannot_mount_itself(tmp_path):
    stage = Stage(project(tmp_path, mount(command=[*Stage(tmp_path).command, "serve", "mcp"])))
    done = stage.run("tools", "call", "up_up_any")
    assert "It mounts its own project" in done.stdout + done.stderr


def test_a_server_that_knows_no_handshake(tmp_path):
    with App(project(tmp_path, mount("up", "modern"))) as app:
        assert app.call("up_say", {"text": "hi"}) == "hi"


def test_a_crash_repeats_no_call(tmp_path):
    with App(project(tmp_path, mount())) as app, ThreadPoolExecutor(8) as pool:
        waiting = pool.submit(refusal, "unavailable", app.call, "up_hang")
        assert eventually(lambda: events(tmp_path, "call"))
        assert "may have run" in refusal("unavailable", app.call, "up_crash")
        assert "may have run" in waiting.result()
        assert events(tmp_path, "call") == ["hang", "crash"]
        (second,) = {one["pid"] for one in pool.map(app.call, ["up_whereabouts"] * 8)}
        assert pids(tmp_path)[1:] == [second]

        os.kill(second, 9)
        assert eventually(lambda: not psutil.pid_exists(second))
        assert app.call("up_whereabouts")["pid"] == pids(tmp_path)[2]


def test_too_long_a_message_costs_one_call(tmp_path):
    with App(project(tmp_path, "limits.message_bytes = 5000\n" + mount())) as app:
        refusal("too_large", app.call, "up_say", {"text": "word ", "times": 2000})
        refusal("unavailable", app.call, "up_say", {"text": "word ", "times": 200_000})
        assert app.call("up_say", {"text": "hi"}) == "hi"


def test_a_hang_at_start_spares_the_rest_and_is_waited_for_once(tmp_path):
    (tmp_path / "mute").touch()
    with App(project(tmp_path, mount() + mount("slow", "mutable") + "start_seconds = 2")) as app:
        infos = {info.name: info for info in app.catalog.plugins()}
        assert infos["up"].specs
        assert "no answer in 2 s" in infos["slow"].problems[0]
        (tmp_path / "mute").unlink()
        told = []
        app.on_change(lambda: told.append(True))
        refusal("unavailable", app.call, "slow_say")
        assert eventually(lambda: told)
        assert app.call("slow_say", {"text": "hi"}) == "hi"
    assert all(map(ends, pids(tmp_path)))


def test_a_changed_list_is_followed(tmp_path):
    with App(project(tmp_path, mount())) as app:
        told = []
        app.on_change(lambda: told.append(True))
        app.call("up_grow")
        assert eventually(lambda: "up_grown" in [spec.name for spec in app.gateway().specs("tool")])
        assert told
        assert app.call("up_grown") == {"tool": "grown"}
        refusal("not_found", app.call, "up_grow")


def test_nothing_outlives_a_listing(tmp_path):
    stage = Stage(project(tmp_path, mount("a", "stubborn", "parent") + mount("b", "parent")))
    assert "b_say" in stage.run("tools", "list").stdout
    assert len(pids(tmp_path)) == 4
    assert all(map(ends, pids(tmp_path)))


def test_sigterm_cancels_upstream_and_leaves_nothing(tmp_path):
    stage = Stage(project(tmp_path, mount("up", "stubborn", "parent")))
    with subprocess.Popen([*stage.command, "tools", "call", "up_hang"], env=stage.env) as process:
        assert eventually(lambda: events(tmp_path, "call"))
        process.terminate()
    assert process.returncode == 130
    assert events(tmp_path, "notifications/cancelled")
    assert all(map(ends, pids(tmp_path)))


def test_an_http_server_that_forgets_its_session_or_goes(tmp_path):
    (tmp_path / "session").write_text("one 404")
    with subprocess.Popen([*UPSTREAM, "http"], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            with App(project(tmp_path, f"mounts.up.url = '{url}'\nlimits.message_bytes = 50_000")) as app:
                assert app.call("up_say", {"text": "1"}) == "1"
                (tmp_path / "session").write_text("two 404")
                assert app.call("up_say", {"text": "2"}) == "2"
                (tmp_path / "session").write_text("three 400")
                refusal("failed", app.call, "up_say", {"text": "3"})
                assert app.call("up_say", {"text": "4"}) == "4"
                refusal("unavailable", app.call, "up_say", {"text": "x" * 30_000, "times": 8})
                assert "may have run" in refusal("unavailable", app.call, "up_crash")
                assert events(tmp_path, "call") == ["say", "say", "say", "say", "crash"]
                server.wait()
                assert "cannot be reached" in refusal("unavailable", app.call, "up_say", {"text": "5"})
        finally:
            server.kill()
