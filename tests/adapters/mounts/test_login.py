"""Signing in to a mount, with an identity provider on loopback."""

import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest

from manydoor import App, Channel
from manydoor.doors import GivenCredentials
from manydoor.testing import Stage
from manydoor_mounts.logins import Login
from tests.adapters.mounts.guarded import guarded_server
from tests.adapters.mounts.projects import mount, project, refusal

RUN_LOGIN = "Run `manydoor mounts login up`"


def table(server, keys=""):
    return f"[mounts.up]\nurl = '{server.url}'\n{keys}\n"


def address_after_signing_in(url):
    return httpx2.get(url, trust_env=False).headers["location"]


def log_in(folder, *scopes):
    with App(folder) as app:
        Login("up", app).log_in(scopes, address_after_signing_in)


def ask(folder, method):
    with App(folder) as app:
        return getattr(Login("up", app), method)()


def whoami(folder):
    with App(folder) as app:
        return app.call("up_whoami")["person"]


def stored(folder):
    return folder / ".manydoor/logins/up.json"


@pytest.fixture
def signed_in(tmp_path, guarded):
    log_in(project(tmp_path, table(guarded)))
    return tmp_path


def test_a_running_app_follows_a_login_and_a_logout(tmp_path, guarded):
    with App(project(tmp_path, table(guarded))) as app:
        assert RUN_LOGIN in refusal("unavailable", app.call, "up_whoami")
        assert (guarded.codes, (tmp_path / ".manydoor").exists()) == ({}, False)
        log_in(tmp_path)
        assert ask(tmp_path, "status") == {"state": "signed in", "scopes": ["read"]}
        assert app.call("up_echo") == "I was shown [redacted] today"
        assert ask(tmp_path, "log_out") is True
        assert (guarded.refresh, stored(tmp_path).exists()) == ({}, False)
        assert RUN_LOGIN in refusal("unavailable", app.call, "up_whoami")
    assert (ask(tmp_path, "log_out"), ask(tmp_path, "status")) == (None, {"state": "signed out"})


def test_tokens_are_private_and_known_to_the_redactor(signed_in, guarded):
    assert stat.S_IMODE(stored(signed_in).stat().st_mode) == 0o600
    assert (signed_in / ".manydoor/.gitignore").read_text() == "*\n"
    with App(signed_in) as app:
        assert app.redactor.text(" ".join([*guarded.access, *guarded.refresh])) == (
            "[redacted] [redacted]",
            2,
        )


def test_tokens_go_only_to_the_url_that_they_are_for(signed_in):
    with guarded_server() as other:
        assert RUN_LOGIN in refusal("unavailable", whoami, project(signed_in, table(other)))
    assert not any("authorization" in sent for _, sent in other.requests)


def test_apps_that_refresh_at_once_use_the_refresh_token_once(signed_in, guarded):
    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        apps = [stack.enter_context(App(signed_in)) for _ in range(3)]
        for app in apps:
            app.call("up_whoami")
        guarded.access.clear()
        assert set(pool.map(lambda app: app.call("up_echo"), apps)) == {"I was shown [redacted] today"}
    assert guarded.refreshes == 1


def test_a_token_that_expired_while_nothing_ran_is_refreshed_before_it_is_sent(tmp_path, guarded):
    guarded.lifetime = 1e-3
    log_in(project(tmp_path, table(guarded)))
    guarded.lifetime = 3600
    (old,) = guarded.access
    assert (whoami(tmp_path), guarded.refreshes) == ("ann", 1)
    assert old not in str(guarded.requests)


def test_a_refused_refresh_says_what_to_run(signed_in, guarded):
    guarded.access.clear()
    guarded.refresh.clear()
    assert RUN_LOGIN in refusal("unavailable", whoami, signed_in)
    assert ask(signed_in, "status")["state"] == "expired"


def test_an_outage_of_the_provider_does_not_end_the_sign_in(signed_in, guarded):
    guarded.access.clear()
    guarded.is_down = True
    assert "Try again later" in refusal("unavailable", whoami, signed_in)
    assert ask(signed_in, "status")["state"] == "signed in"


def test_a_call_that_needs_more_scopes_names_them(signed_in):
    with App(signed_in) as app:
        assert "Run `manydoor mounts login up --scope admin`." in refusal("unavailable", app.call, "up_audit")
        log_in(signed_in, "admin")
        assert app.call("up_audit")["person"] == "ann"
    assert ask(signed_in, "status")["scopes"] == ["read", "admin"]


def test_a_declined_login_keeps_the_earlier_one(signed_in, guarded):
    guarded.person = None
    assert "access_denied" in refusal("failed", log_in, signed_in)
    assert whoami(signed_in) == "ann"


def test_a_pre_registered_client(tmp_path, guarded, monkeypatch):
    guarded.registers, guarded.clients["ours"] = False, "plain words"
    monkeypatch.setenv("OURS", "plain words")
    assert "http://127.0.0.1:8765/callback" in refusal("failed", log_in, project(tmp_path, table(guarded)))
    client = "oauth.client_id = 'ours'\noauth.client_secret = '${OURS}'\n"
    assert guarded.origin in refusal("invalid_argument", log_in, project(tmp_path, table(guarded, client)))
    log_in(project(tmp_path, table(guarded, f"{client}oauth.issuer = '{guarded.origin}'")))
    guarded.access.clear()
    assert whoami(tmp_path) == "ann"
    assert "plain words" not in stored(tmp_path).read_text()


def test_a_sign_in_reads_the_lists_but_never_acts_for_a_caller_with_a_credential(signed_in, guarded):
    with App(project(signed_in, table(guarded, "credentials.X-User = '{X-Key}'"))) as app:
        channel = Channel(credentials=GivenCredentials({"X-Key": "made-up"}))
        refusal("permission_denied", app.wait, app.gateway().request("tool", "up_for_ann", {}, channel))
    assert not any({"authorization", "x-user"} <= sent.keys() for _, sent in guarded.requests)


def test_a_newer_file_is_refused_untouched_and_a_damaged_one_can_be_removed(signed_in):
    stored(signed_in).write_text('{"version": 2}')
    for attempt in (whoami, log_in, lambda folder: ask(folder, "log_out")):
        assert "Upgrade manydoor" in refusal("unavailable", attempt, signed_in)
    assert stored(signed_in).read_text() == '{"version": 2}'
    stored(signed_in).write_text('{"version": 1, "entries": {"a": 3}}')
    assert "manydoor mounts logout up" in refusal("unavailable", whoami, signed_in)
    assert (ask(signed_in, "log_out"), stored(signed_in).exists()) == (False, False)


@pytest.mark.parametrize(
    "config",
    [
        mount(),
        "[mounts.up]\nurl = 'http://a:b@127.0.0.1/mcp'",
        "[mounts.up]\nurl = 'http://127.0.0.1/mcp'\nheaders.authorization = 'x'",
    ],
)
def test_a_mount_with_another_way_in_takes_no_sign_in(tmp_path, config):
    refusal("invalid_argument", log_in, project(tmp_path, config))


@pytest.mark.slow
def test_the_commands(tmp_path, guarded):
    browser = tmp_path / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request as web\nweb.urlopen(sys.argv[1]).read()\n"
    )
    browser.chmod(0o755)
    variables = {"BROWSER": str(browser), "MANYDOOR_WARM": "1", "no_proxy": "*"}
    stage = Stage(project(tmp_path, table(guarded)), variables)
    try:
        assert stage.run("mounts", "login", "up").stdout == "Signed in to up.\n"
        assert "ann" in stage.run("tools", "call", "up_whoami").stdout
        guarded.access.clear()  # The keeper refreshes it, and the command redacts the result.
        assert "I was shown [redacted] today" in stage.run("tools", "call", "up_echo").stdout

        guarded.person = "bo"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*stage.command, "mounts", "login", "up", "--no-browser", "--format", "json"]
        with subprocess.Popen(command, env=stage.env, text=True, **pipes) as login:
            url = next(line.strip() for line in login.stderr if line.startswith("http"))
            printed, _ = login.communicate(address_after_signing_in(url) + "\r\n")
        assert json.loads(printed) == {"name": "up", "state": "signed in", "scopes": ["read"]}
        assert "up_for_bo" in stage.run("tools", "list").stdout
    finally:
        stage.run("down")
