"""A mount that acts as its caller."""

import logging
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from manydoor import App, Caller, Channel, load_config
from manydoor.doors import GivenCredentials
from manydoor.testing import Stage
from manydoor_mounts._config import read_mount
from tests.adapters.mounts.projects import mount, pids, project, refusal
from tests.waiting import eventually

PASSING = "credentials.Authorization = 'Bearer {X-Tracker-Key}'\n"


def key_of(server, person):
    return server.issue(person)["access_token"]


def table(server, keys=""):
    return f"[mounts.up]\nurl = '{server.url}'\n{PASSING}{keys}\n"


def with_service_account(server):
    return table(server, f"headers.authorization = 'Bearer {key_of(server, 'service')}'")


def call(app, name, key, caller="token", arguments=None):
    channel = Channel(Caller(caller), credentials=GivenCredentials({"X-Tracker-Key": key} if key else {}))
    return app.wait(app.gateway().request("tool", name, arguments or {}, channel)).value


def listed(app):
    return [spec.name for spec in app.gateway().served(Caller("token"))]


@pytest.mark.parametrize("caller", ["local", "token", "team"])
def test_callers_of_one_name_never_share_a_credential_or_a_session(tmp_path, guarded, caller):
    people = ["ann", "bo", "cy"]
    keys = {person: key_of(guarded, person) for person in people}
    with App(project(tmp_path, with_service_account(guarded))) as app, ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda person: call(app, "up_whoami", keys[person], caller), people * 4))
        assert [answer["person"] for answer in answers] == people * 4
        assert len({answer["seat"] for answer in answers}) == 3
        assert [name for name in listed(app) if "_for_" in name] == ["up_for_service"]
    sessions = {(sent.get("mcp-session-id"), sent["authorization"]) for _, sent in guarded.requests}
    ids = [id for id, _ in sessions if id]
    assert len(ids) == len(set(ids)) == 4


def test_a_password_in_the_url_does_not_replace_a_callers_credential(tmp_path, guarded, monkeypatch):
    monkeypatch.setenv("X_TRACKER_KEY", key_of(guarded, "operator"))
    with App(project(tmp_path, table(guarded).replace("//", "//service:its-word@"))) as app:
        assert call(app, "up_whoami", key_of(guarded, "ann"))["person"] == "ann"


def test_no_credential_stands_in_for_a_callers(tmp_path, guarded, monkeypatch):
    own = key_of(guarded, "operator")
    monkeypatch.setenv("X_TRACKER_KEY", own)
    with App(project(tmp_path, table(guarded))) as app:
        assert "up_for_operator" in listed(app)
        assert "X-Tracker-Key" in refusal("permission_denied", call, app, "up_whoami", None)
        assert "HTTP 401" in refusal("permission_denied", call, app, "up_whoami", "made-up")
        assert "tools/call" not in dict(guarded.requests)
        key = key_of(guarded, "ann")
        assert call(app, "up_echo", key) == "I was shown [redacted] today"
        del guarded.access[key]
        assert "HTTP 401" in refusal("permission_denied", call, app, "up_whoami", key)


def test_lists_are_never_read_with_a_callers_credential(tmp_path, guarded):
    with App(project(tmp_path, table(guarded))) as app:
        message = refusal("unavailable", call, app, "up_whoami", key_of(guarded, "ann"))
    assert "Start Manydoor with X_TRACKER_KEY set" in message
    assert not any("authorization" in sent for _, sent in guarded.requests)


def test_one_caller_cannot_take_every_session(tmp_path, guarded):
    with App(project(tmp_path, with_service_account(guarded) + "max_sessions = 2")) as app:
        for _ in range(2):
            call(app, "up_whoami", key_of(guarded, "ann"), "ann")
        refusal("unavailable", call, app, "up_whoami", key_of(guarded, "ann"), "ann")
        assert call(app, "up_whoami", key_of(guarded, "bo"), "bo")["person"] == "bo"
        refusal("unavailable", call, app, "up_whoami", key_of(guarded, "cy"), "cy")


def test_a_program_gets_the_credential_as_a_variable(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "manydoor")
    monkeypatch.setenv("X_TRACKER_KEY", "first secret")
    with App(project(tmp_path, mount() + "credentials.WHO = 'as {X-Tracker-Key}'")) as app:
        first = call(app, "up_whereabouts", "first secret", "local")
        assert pids(tmp_path) == [first["pid"]]
        second = call(app, "up_whereabouts", "second secret", "local")
        assert first["pid"] != second["pid"]
        assert (second["env"]["WHO"], "X_TRACKER_KEY" in second["env"]) == ("as [redacted]", False)
        call(app, "up_say", "second secret", "local", {"text": "I have second secret here"})
        assert eventually(lambda: "up: I have [redacted] here" in caplog.messages)
        call(app, "up_say", "Token marmalade", "local", {"text": "I have marmalade alone"})
        assert eventually(lambda: "up: I have [redacted] alone" in caplog.messages)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("credentials.Authorization = '{proxy-authorization}'", "never passed on"),
        ("credentials.KEY = '{Manydoor-Token}'", "never passed on"),
        ("credentials.KEY = '${KEY}'", "in braces"),
        ("credentials.KEY = 'X-Key'", "in braces"),
        (PASSING + "shared = true", "cannot go with"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, keys, words):
    assert words in refusal(
        "invalid_argument", read_mount, load_config(project(tmp_path, mount() + keys)), "up"
    )


@pytest.mark.slow
def test_a_door_passes_on_only_what_the_config_names(tmp_path, guarded):
    fixed = f"url = '{guarded.url}'\nheaders.Authorization = 'Bearer {key_of(guarded, 'bo')}'\n"
    others = f"[mounts.plain]\n{fixed}[mounts.whole]\n{fixed}credentials.Authorization = '{{Authorization}}'"
    stage = Stage(project(tmp_path, with_service_account(guarded) + others))
    with stage.serve("rest=127.0.0.1:0") as server, httpx2.Client(trust_env=False) as web:
        web.headers.update({"authorization": f"Bearer {server.token}", "x-other": "1"})

        def whoami(name, header, value):
            url = f"http://{server.addresses['rest']}/v1/tools/{name}_whoami"
            answer = web.post(url, json={}, headers={header: value}).json()
            return answer["result"]["person"] if "result" in answer else answer["error"]["code"]

        key = key_of(guarded, "ann")
        assert (whoami("up", "x-tracker-key", key), whoami("plain", "x-tracker-key", key)) == ("ann", "bo")
        assert whoami("whole", "x-tool-authorization", f"Bearer {key}") == "ann"
        assert whoami("whole", "x-tracker-key", key) == "permission_denied"
        assert whoami("up", "x-tracker-key", server.token) == "permission_denied"
    assert server.token not in str(guarded.requests)
    assert not any({"x-other", "x-tracker-key"} & sent.keys() for _, sent in guarded.requests)


@pytest.mark.slow
def test_a_kept_mount_acts_as_each_command(tmp_path, guarded):
    stage = Stage(project(tmp_path, with_service_account(guarded)), {"MANYDOOR_WARM": "1"})

    def whoami(key):
        return stage.run("tools", "call", "up_whoami", env=stage.env | {"X_TRACKER_KEY": key})

    try:
        assert "ann" in whoami(key_of(guarded, "ann")).stdout
        assert "bo" in whoami(key_of(guarded, "bo")).stdout
    finally:
        stage.run("down")
