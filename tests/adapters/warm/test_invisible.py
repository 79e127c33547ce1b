"""A warm command gives what a cold one does."""

import json
import os
import re
import signal
import subprocess

import pytest

from tests.adapters.cli.test_terminal import on_terminal
from tests.waiting import eventually

BATCH = '{"name": "desk_echo", "arguments": {"text": "a"}}\n{"name": "desk_noisy"}\nnonsense\n'
CASES = {
    "printing": "manydoor tools call desk_noisy",
    "one pipe for both streams": "manydoor tools batch 2>&1 | cat",
    "a crash": "manydoor tools call desk_fail --no-politely --format json",
    "a wrong flag": "manydoor tools call desk_echo --txet a",
    "help in a narrow window": "COLUMNS=50 manydoor tools call --help",
    "piped input": """echo '{"text": "é"}' | manydoor tools call desk_echo --json -""",
    "a value from a file": "cd sub; manydoor tools call desk_echo --text@ ../note.txt",
    "a value from stdin": "echo é | manydoor tools call desk_echo --text@ /dev/stdin",
    "folder and variables": "cd sub; TRACEPARENT=x manydoor tools call desk_place --variable TRACEPARENT",
    "umask": "cd sub; umask 027; manydoor tools call desk_write --path a -o b; ls -l a b | cut -c-10; rm a b",
    "closed streams": "manydoor tools call desk_echo --text a >&- <&-",
    "a full disk": "manydoor resources read desk://notes/a >/dev/full",
}


def observe(shell, script, warm):
    audit = shell.project / "audit.jsonl"
    audit.unlink(missing_ok=True)
    done = subprocess.run(
        ["sh", "-c", f'manydoor() {{ {shell.command[0]} "$@"; }}; {script}'],
        cwd=shell.project,
        env=shell.env | {"MANYDOOR_WARM": warm},
        input=BATCH,
        capture_output=True,
        text=True,
    )
    entries = map(json.loads, audit.read_text().splitlines() if audit.exists() else [])
    fields = [[entry.get(key) for key in ("door", "capability", "arguments", "outcome")] for entry in entries]
    output = [re.sub(r"[0-9a-f]{8}", "REFERENCE", text) for text in (done.stdout, done.stderr)]
    return done.returncode, output, fields


@pytest.mark.parametrize("script", CASES.values(), ids=CASES)
@pytest.mark.slow
def test_warm_and_cold_agree(shell, script):
    (shell.project / "sub").mkdir(exist_ok=True)
    before = shell.result("desk_count")
    assert observe(shell, script, "1") == observe(shell, script, "0")
    assert shell.result("desk_count") == before + 1


def test_commands_run_in_the_process_unless_told_not_to(shell):
    pid = shell.status()["pid"]
    assert shell.result("desk_pid") == pid
    assert shell.result("desk_pid", "--project", str(shell.project)) == pid
    assert shell.result("--project", str(shell.project), "desk_pid", cwd="/") == pid
    assert shell.result("desk_pid", variables={"MANYDOOR_WARM": "0"}) != pid


def test_a_project_inside_another_is_not_taken_for_it(shell):
    inner = shell.project / "inner"
    inner.mkdir()
    (inner / "pyproject.toml").write_text("[tool.manydoor]\nplugins.desk.enabled = false")
    assert "disabled" in shell.call("desk_pid", cwd=inner).stdout


def test_prompts_on_a_terminal(shell):
    before = shell.result("desk_count")
    words = ["--project", str(shell.project), "desk_purge"]
    status, screen = on_terminal(shell, words, ("Which?", "all"), ("[y/N]", "y"))
    assert (status, screen.splitlines()[-1]) == (0, "purged all")
    assert shell.result("desk_count") == before + 1


def test_a_reader_that_has_left(shell):
    reading, writing = os.pipe()
    os.close(reading)
    with shell.begin("desk_echo", "--text", "a", stdout=writing) as process:
        os.close(writing)
        assert (process.stderr.read(), process.wait()) == ("", 1)
    assert shell.result("desk_echo", "--text", "b") == "b"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_call_leaves_the_state(shell, number, status):
    before = shell.result("desk_count")
    with shell.begin("desk_wait") as process:
        eventually((shell.project / "waiting").exists)
        process.send_signal(number)
        process.communicate()
    assert process.returncode == status
    eventually(lambda: shell.call("desk_pid").stderr == "")  # Until the call has ended, others may run cold.
    assert shell.result("desk_count") == before + 1


def test_a_lasting_child_does_not_hold_the_callers_pipes(shell):
    os.kill(shell.result("desk_spawn", timeout=30), signal.SIGKILL)
