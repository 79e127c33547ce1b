"""Each caller's own session: what it hides from others, how many there are, and how one ends."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psutil
import pytest

from manydoor import App, Caller, Channel, Failure, Plugin
from tests.adapters.mounts.projects import UPSTREAM, events, mount, pids, project, refusal
from tests.waiting import ends, eventually

pytestmark = pytest.mark.slow

NAMED = "access.tokens.ann.env = 'ANN'\naccess.tokens.bo.env = 'BO'\n"


class User:
    def __init__(self, app, name):
        self.app, self.caller, self.warnings = app, Caller(name), []

    def request(self, kind, name, arguments=None, timeout=None):
        channel = Channel(self.caller, log=lambda _, text: self.warnings.append(text), timeout=timeout)
        return self.app.wait(self.app.gateway().request(kind, name, arguments or {}, channel)).value

    def pid(self):
        return self.request("tool", "up_whereabouts")["pid"]

    def keep(self, name):
        self.request("tool", "up_keep", {"name": name})

    def read(self, uri):
        return self.request("resource", uri)["text"]

    def listed(self):
        return [spec.name for spec in self.app.gateway().served(self.caller)]


def users(app, *names):
    return [User(app, name) for name in names]


@contextmanager
def web_server(folder, *quirks):
    (folder / "session").write_text("one 404")
    with subprocess.Popen([*UPSTREAM, "http", *quirks], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield f"[mounts.up]\nurl = 'http://127.0.0.1:{int(server.stdout.readline())}/mcp'\n"
        finally:
            server.kill()


@pytest.mark.parametrize("config", ["", NAMED])
@pytest.mark.parametrize("name", ["local", "token"])
def test_a_single_user_has_a_single_process(tmp_path, config, name):
    with App(project(tmp_path, config + mount())) as app:
        user = User(app, name)
        assert "up_say" in user.listed()
        user.keep("mine")
        assert eventually(lambda: "up_mine" in user.listed())
        assert user.read("up:kept://mine") == "kept://mine"
        assert pids(tmp_path) == [user.pid()]


@pytest.mark.parametrize("first", ["ann", "local", "token"])
def test_what_a_session_adds_is_its_callers_alone(tmp_path, first):
    with App(project(tmp_path, NAMED + mount())) as app:
        owner, other = users(app, first, "bo")
        before = other.listed()
        owner.keep("diary")
        assert owner.read("up:kept://diary") == "kept://diary"
        assert eventually(lambda: owner.listed().count("up_diary") == 3)
        assert owner.request("tool", "up_diary") == {"tool": "diary"}
        assert owner.read("up:kept://diary") == "kept://diary"
        assert other.listed() == before
        refusal("not_found", other.read, "up:kept://diary")
        assert "up_diary" not in refusal("not_found", other.request, "tool", "up_diar")
        refusal("not_found", other.request, "prompt", "up_diary")
        assert other.listed() == before
        assert owner.pid() == owner.pid() != other.pid()
        assert other.read("up:note://tree/x") == "note://tree/x"
    assert all(map(ends, pids(tmp_path)))


def test_a_caller_that_no_config_names_is_kept_apart_too(tmp_path):
    with App(project(tmp_path, mount())) as app:
        local, ann = users(app, "local", "ann")
        local.keep("diary")
        assert eventually(lambda: "up_diary" in local.listed())
        ann.keep("notes")
        assert eventually(lambda: "up_diary" not in ann.listed())
        assert local.read("up:kept://diary") == "kept://diary"
        refusal("not_found", local.read, "up:kept://notes")


def test_rules_hold_for_what_a_session_adds(tmp_path):
    with App(project(tmp_path, NAMED + "doors.python.deny = ['up_private*']\n" + mount())) as app:
        ann = User(app, "ann")
        ann.keep("private-notes")
        refusal("permission_denied", ann.read, "up:kept://private-notes")


def test_a_shared_mount_has_one_session(tmp_path):
    with App(project(tmp_path, NAMED + mount() + "shared = true\nmax_sessions = 1")) as app:
        ann, bo = users(app, "ann", "bo")
        ann.keep("board")
        assert eventually(lambda: "up_board" in bo.listed())
        assert bo.read("up:kept://board") == "kept://board"
        assert pids(tmp_path) == [ann.pid()] == [bo.pid()]


def test_calls_that_come_together_start_one_session_each(tmp_path):
    with App(project(tmp_path, NAMED + mount())) as app, ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(User.pid, users(app, *["ann", "bo"] * 4)))
        assert len(set(seen[::2])) == len(set(seen[1::2])) == 1
        assert len(pids(tmp_path)) == 3  # One of them lists.


def test_at_the_limit_only_a_dead_session_makes_room(tmp_path):
    with App(project(tmp_path, NAMED + mount() + "max_sessions = 1")) as app:
        ann, bo = users(app, "ann", "bo")
        pid = ann.pid()
        assert "mounts.up.max_sessions" in refusal("unavailable", bo.pid)
        assert ann.pid() == pid
        assert "Anything kept in its session is gone" in refusal(
            "unavailable", ann.request, "tool", "up_crash"
        )
        assert bo.pid() != pid


def test_a_refused_argument_starts_no_session(tmp_path):
    with App(project(tmp_path, NAMED + mount())) as app:
        refusal("invalid_argument", User(app, "ann").request, "tool", "up_say", {"text": "x", "times": 3})
        assert len(pids(tmp_path)) == 1


def test_an_idle_session_ends_and_its_caller_is_told(tmp_path):
    with App(project(tmp_path, NAMED + mount() + "idle_seconds = 0.2")) as app:
        writer, reader = users(app, "ann", "bo")
        writer.keep("diary")
        reader.pid()
        assert all(map(ends, pids(tmp_path)[1:]))

        message = refusal("unavailable", writer.keep, "more")
        assert "ended after 0.2 s with no call" in message
        assert events(tmp_path, "call").count("keep") == 1
        refusal("not_found", writer.read, "up:kept://diary")

        assert reader.pid() == pids(tmp_path)[-1]
        assert ["anything kept in it is gone" in warning for warning in reader.warnings] == [True]


@pytest.mark.parametrize("name", ["ann", "local"])
def test_a_call_in_flight_is_not_idleness(tmp_path, name):
    with App(project(tmp_path, NAMED + mount() + "idle_seconds = 0.05")) as app:
        user = User(app, name)
        user.listed()
        refusal("timeout", partial(user.request, timeout=1), "tool", "up_hang")


def test_a_single_users_session_is_not_ended_for_idleness(tmp_path):
    with App(project(tmp_path, mount() + "idle_seconds = 0.01\n" + mount("other"))) as app:
        pid = app.call("up_whereabouts")["pid"]
        app.call("other_whereabouts")  # Starting a process takes longer than that.
        assert app.call("up_whereabouts")["pid"] == pid


@pytest.mark.parametrize("shared", ["true", "false"])
def test_a_writer_is_told_once_that_its_server_died(tmp_path, shared):
    with App(project(tmp_path, NAMED + mount() + f"shared = {shared}")) as app:
        ann, bo = users(app, "ann", "bo")
        ann.keep("diary")
        os.kill(pid := ann.pid(), 9)
        assert eventually(lambda: not psutil.pid_exists(pid))
        assert bo.pid() != pid
        assert "was lost, and anything kept in it is gone" in refusal("unavailable", ann.pid)
        assert ann.pid() != pid


def test_http_sessions(tmp_path):
    with web_server(tmp_path) as table, App(project(tmp_path, NAMED + table + "max_sessions = 2")) as app:
        ann, bo, cy = users(app, "ann", "bo", "cy")
        ann.keep("diary")
        bo.pid()
        assert len(events(tmp_path, "notifications/initialized")) == 3
        refusal("unavailable", cy.pid)
        (tmp_path / "session").write_text("two 404")
        assert "This call did not run" in refusal("unavailable", ann.keep, "more")
        bo.keep("notes")  # It had only read.
        assert len(bo.warnings) == 1
        assert events(tmp_path, "call") == ["keep", "whereabouts", "keep"]


def test_a_server_without_sessions_turns_nobody_away(tmp_path):
    with (
        web_server(tmp_path, "stateless") as table,
        App(project(tmp_path, NAMED + table + "max_sessions = 1")) as app,
    ):
        ann, bo = users(app, "ann", "bo")
        for user in (ann, bo, ann):
            user.keep("diary")
        assert events(tmp_path, "call") == ["keep"] * 3
        assert ann.warnings == []


@pytest.mark.parametrize(("path", "quirks"), [("/mcp", ["gzip"]), ("/moved", [])])
def test_the_size_limit_holds_after_decompression_and_redirects(tmp_path, caplog, path, quirks):
    with web_server(tmp_path, *quirks) as table:
        config = "limits.message_bytes = 50_000\n" + table.replace("/mcp", path)
        with App(project(tmp_path, config)) as app:
            refusal("unavailable", app.call, "up_say", {"text": "word ", "times": 50_000})
            assert "too long a message" in caplog.text
            assert app.call("up_say", {"text": "hi"}) == "hi"


@pytest.mark.parametrize("quirks", [[], ["events"], ["events", "gzip"]])
def test_a_large_result_over_http_arrives_whole_or_is_refused(tmp_path, quirks):
    limit = "limits.message_bytes = 500_000\n"
    with web_server(tmp_path, *quirks) as table, App(project(tmp_path, limit + table)) as app:
        with pytest.raises(Failure, match="exceeded the 2000000 byte limit" if quirks else None):
            app.call("up_say", {"text": "word ", "times": 500_000})
        assert app.call("up_say", {"text": "[é,\n", "times": 60_000}) == "[é,\n" * 60_000


@pytest.mark.parametrize("uri", ["up://guide", "up://pages/intro"])
def test_the_template_hides_no_other_plugins_resource(tmp_path, uri):
    other = Plugin("other")

    @other.resource("up://guide")
    def guide() -> str:
        return "up://guide"

    @other.resource("up://pages/{name}")
    def page(name: str) -> str:
        return f"up://pages/{name}"

    with App(project(tmp_path, NAMED + mount()), plugins=[other]) as app:
        ann = User(app, "ann")
        assert "up_own-session-resource" in ann.listed()
        assert ann.request("resource", uri) == uri
        refusal("not_found", ann.read, "up://missing")
