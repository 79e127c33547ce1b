"""A mount's server lasts from one shell command to the next."""

import json
import os
import re
import signal
import sys

import pytest

from tests.adapters.mounts.projects import UPSTREAM, events, mount, pids
from tests.waiting import ends, eventually

BANNER = ["sh", "-c", 'echo Welcome >&2; exec "$@"', "sh", *UPSTREAM]
COLD = {"MANYDOOR_WARM": "0"}


def seen(done):
    return done.returncode, re.sub(r"untrusted-\w+", "untrusted", done.stdout), done.stderr


@pytest.mark.slow
def test_using_a_mount_keeps_it_and_nothing_else(make_shell):
    shell = make_shell(mount("up", "skills", command=BANNER))
    first = shell.call("up_say", "--text", "hello")
    assert (first.returncode, "Welcome" in first.stderr) == (0, False)
    assert shell.call("up_say", "--text", "hello").stderr == first.stderr
    assert [shell.result("desk_count"), shell.result("desk_count")] == [1, 1]

    shell.result("up_keep", "--name", "pear")
    eventually(lambda: shell.call("up_pear").returncode == 0)
    assert "up_pear" in shell.run("tools", "list").stdout
    assert "Go." in shell.run("skills", "show", "up-sound").stdout
    status = shell.status()
    assert (status["serves"], list(status["mounts"])) == ("mounts", ["up"])

    shell.edit("desk.py", '"own": "a"', '"own": "b"')
    shell.edit("manydoor.toml", "audit.jsonl", "other.jsonl")
    assert shell.call("up_pear", variables={"ANOTHER": "1"}).returncode == 0
    (server,) = pids(shell.project)
    assert shell.run("down").returncode == 0
    for pid in (server, status["pid"], status["mounts"]["up"]):
        ends(pid)

    assert "up_say" in shell.run("tools", "list").stdout
    assert pids(shell.project) == [server]


@pytest.mark.slow
def test_first_calls_at_once_start_one_server_which_answers_as_a_cold_one(make_shell):
    shell = make_shell(mount())
    calls = [shell.begin("up_say", "--text", f"word{number}") for number in range(6)]
    for number, call in enumerate(calls):
        assert f"word{number}\n" in call.communicate()[0]
    assert (len(pids(shell.project)), len(events(shell.project, "call say"))) == (1, 6)

    image = {"content": [{"type": "image", "data": "AAEC", "mimeType": "image/png"}]}
    batch = "\n".join(map(json.dumps, [{"name": "up_answer", "arguments": image}, {"name": "up_refuse"}]))
    warm, cold = (shell.run("tools", "batch", input=batch, env=shell.env | more) for more in ({}, COLD))
    assert seen(warm) == seen(cold)


@pytest.mark.slow
def test_what_ends_a_session_is_told(make_shell):
    shell = make_shell(mount(command=BANNER) + 'env.SHADE = "${SHADE}"')
    shell.env["SHADE"] = "red"
    with shell.begin("up_hang") as call:
        eventually(lambda: events(shell.project, "call hang"))
        call.send_signal(signal.SIGINT)
        call.communicate()
    eventually(lambda: events(shell.project, "notifications/cancelled"))
    assert (call.returncode, len(pids(shell.project))) == (130, 1)

    keeper = shell.status()["mounts"]["up"]
    del shell.env["SHADE"]
    assert "needs the environment variable SHADE" in shell.call("up_whereabouts").stdout
    assert shell.status()["mounts"] == {"up": keeper}

    shell.env["SHADE"] = "blue"
    changed = shell.call("up_whereabouts")
    assert '"SHADE":"blue"' in changed.stdout
    assert "anything kept in the last one is gone" in changed.stderr

    crashed = shell.call("up_crash")
    assert ("was not repeated" in crashed.stdout, "Welcome" in crashed.stderr) == (True, True)
    keeper = shell.status()["mounts"]["up"]
    with shell.begin("up_hang") as call:
        eventually(lambda: len(events(shell.project, "call hang")) == 2)
        os.kill(keeper, signal.SIGKILL)
        assert "was not repeated" in call.communicate()[1]
    assert shell.call("up_say", "--text", "again").returncode == 0
    assert len(events(shell.project, "call hang")) == 2


@pytest.mark.slow
def test_a_server_that_does_not_start_shows_what_it_printed(make_shell):
    shell = make_shell(mount(command=[sys.executable, "-c", "raise SystemExit('No licence.')"]))
    done = shell.call("up_any")
    assert ("unavailable" in done.stdout, done.stderr) == (True, "manydoor: up: No licence.\n")
    eventually(lambda: not shell.status()["running"])
