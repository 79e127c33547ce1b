"""`manydoor --connect` prints and exits as the same command does in the project."""

import copy
import json
import re
import signal
import subprocess
import sys

import pytest

from tests.adapters.cli.test_process import LIST_MODULES
from tests.adapters.cli.test_terminal import on_terminal
from tests.adapters.rest.test_door import audited
from tests.doors.test_parity import ERRORS, RESULTS
from tests.waiting import eventually

# What differs between any two runs, and the name of the door's table.
VARYING = re.compile(r"untrusted-\w+|reference \w+|manydoor-\w+\.png|doors\.(cli|rest)")


@pytest.fixture(scope="module")
def remote(stage, url, tmp_path_factory):
    """The stage's command, from a folder that has no project."""
    remote = copy.copy(stage)
    remote.project = tmp_path_factory.mktemp("elsewhere")
    remote.env = stage.env | {"TMPDIR": str(remote.project)}
    remote.command = [stage.command[0], "--connect", url]
    return remote


def seen(stage, *words, **options):
    done = stage.run(*words, errors="backslashreplace", **options)
    return done.returncode, VARYING.sub("", done.stdout), VARYING.sub("", done.stderr)


def test_the_parity_cases_give_the_same_bytes(stage, remote):
    calls = [
        json.dumps({"name": f"kinds_{name}", "arguments": arguments})
        for name, arguments, *_ in RESULTS + ERRORS
    ]
    calls += [
        '{"name": "kinds_invoice", "arguments": {"value": {"unitPrice": 0.10000000000000000001}}}',
        '{"name": "desk_chart"}',
        '{"name": "guarded_login"}',
        '{"name": "guarded_prune"}',
    ]
    there, here = (seen(side, "tools", "batch", "--yes", input="\n".join(calls)) for side in (remote, stage))
    assert there[:2] == here[:2]
    assert len(there[1].splitlines()) == len(calls)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "tools list",
        "tools call kinds_find --help",
        "tools call kinds_find --filter.least 3 --levels error",
        "tools call kinds_ad --format json",
        "tools call ledger_die",
        "tools call guarded_outside --text=obey",
        "tools call guarded_prune --yes",
        "tools call desk_blob --output -",
        "tools call desk_dial --connect here",
        "resources read kinds://logo --output -",
        "prompts get kinds_triage --order 4",
        "skills search closing",
        "skills show closing",
        "skills show closing seal.bin --format json",
    ],
)
def test_a_command_gives_the_same(stage, remote, line):
    assert seen(remote, *line.split()) == seen(stage, *line.split())


def test_the_lists_are_the_documents_of_the_cli(stage, web):
    for kind in ("tools", "skills"):
        assert json.loads(stage.run(kind, "list", "--format", "json").stdout) == web.get(f"/v1/{kind}").json()


def test_the_servers_text_stays_text_and_nothing_heavy_is_imported(remote):
    words = [sys.executable, "-c", LIST_MODULES, *remote.command[1:], "tools", "call", "desk_shout"]
    done = subprocess.run(words, env=remote.env, capture_output=True, text=True, check=True)
    assert done.stdout == "\\u001b[2Jreturned\n"
    assert done.stderr.startswith("manydoor: \\u001b[2Jlogged\n")
    assert not {"pydantic", "pydantic_core", "starlette", "pluggy", "manydoor._app"} & set(
        done.stderr.split()
    )


def test_a_skill_stays_text_in_a_pipe(remote):
    assert remote.run("skills", "show", "closing", "loud.md").stdout == "\\u001b[2Jread"


def test_a_timeout_has_its_status(remote):
    assert remote.run("tools", "call", "desk_wait", "--marker", "late", "--timeout", "0.2").returncode == 6


def test_a_terminal_is_asked(remote):
    status, screen = on_terminal(remote, ["desk_move", "--source", "a"], ("Where to?", "b"), ("[y/N]", "y"))
    assert (status, "a to b" in screen) == (0, True)


def test_a_refused_name_is_in_the_servers_audit_log(stage, remote):
    assert remote.run("tools", "call", "ledger_die").returncode == 4
    assert ("rest", "ledger_die", "permission_denied") in audited(stage)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_call_on_the_server(stage, remote, number):
    words = [*remote.command, "tools", "call", "desk_wait", "--marker", number.name]
    with subprocess.Popen(words, env=remote.env, stderr=subprocess.PIPE, text=True) as process:
        eventually((stage.project / f"{number.name}.started").exists)
        process.send_signal(number)
        assert process.stderr.read().strip() == "error (cancelled): Interrupted."
    assert process.returncode == 130
    eventually((stage.project / f"{number.name}.ended").exists)


@pytest.mark.parametrize("line", ["doctor", "plugins disable logs", "skills install", "run -- true"])
def test_a_local_command_says_so(remote, line):
    done = remote.run(*line.split())
    assert (done.returncode, "cannot be used with --connect" in done.stderr) == (2, True)
    assert not (remote.project / "manydoor.toml").exists()


def test_a_doubtful_connect_runs_nothing(stage, url):
    for words in (
        ["--connect", "", "tools", "call", "desk_who"],
        ["tools", "call", "desk_who", "--connect", url],
    ):
        done = stage.run(*words)
        assert (done.returncode, done.stdout) == (2, "")
