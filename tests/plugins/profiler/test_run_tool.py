"""`profiler_run`, for an agent with no shell."""

import json
import re
import signal
import subprocess
import sys
from urllib.request import urlopen

import pytest

from tests.plugins.profiler.running import RECORDS, RUN, logged, started, stored
from tests.plugins.profiler.test_run_python import SERVER
from tests.waiting import ends, eventually

CALL = [RUN[0], "tools", "call", "profiler_run", "--format", "json", "--json"]
LEAVES_A_CHILD = ["sh", "-c", "sleep 100 & echo $!; wait"]


def call(project, *flags, **arguments):
    words = [*CALL, json.dumps(arguments), *flags]
    return json.loads(
        subprocess.run(words, cwd=project, stdin=subprocess.DEVNULL, capture_output=True).stdout
    )


def test_it_needs_approval(project):
    assert call(project, command=["touch", "made"])["error"]["code"] == "permission_denied"
    assert not (project / "made").exists()


def test_it_takes_a_symptom(project):
    (project / "post.py").write_text("print(50 // 100)")
    result = call(project, "--yes", command=[sys.executable, "post.py"], symptom="The postage is 0")["result"]
    assert "post.py:\n1  print(50 // 100)\nFor values:" in result["findings"]


def test_it_gives_the_status_the_end_of_the_output_and_the_findings(project):
    script = f"{RECORDS}print('line\\n' * 5000, 'password=hunter2hunter2'); raise SystemExit(3)"
    result = call(project, "--yes", command=[sys.executable, "-c", script])["result"]
    assert result["exit_status"] == 3
    assert result["output"].endswith("line\n password=[redacted]\n")
    assert len(result["output"]) < 3100
    assert result["findings"]
    assert "Nothing was recorded" not in result["findings"]


@pytest.mark.slow
def test_the_whole_group_ends_at_the_limit_even_if_it_ignores_the_request(project):
    command = ["sh", "-c", f"trap '' TERM; {LEAVES_A_CHILD[2]}"]
    result = call(project, "--yes", command=command, seconds=1)["result"]
    assert result["exit_status"] == 128 + signal.SIGKILL
    assert "stopped at the limit" in result["note"]
    ends(result["output"])


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_whole_group_ends_with_the_call(project, number):
    with started(project, *CALL, json.dumps({"command": LEAVES_A_CHILD}), "--yes") as caller:
        child = eventually(lambda: logged(project))
        caller.send_signal(number)
        ends(child)


@pytest.mark.slow
def test_a_server_keeps_running_until_it_is_stopped(project):
    (project / "server.py").write_text(SERVER)
    command = ["sh", "-c", f"echo $$; exec {sys.executable} server.py record"]
    result = call(project, "--yes", command=command, keep_running=True, seconds=60)["result"]
    with urlopen(f"http://127.0.0.1:{result['ports'][0]}/books") as response:
        response.read()
    assert [row["url"] for row in stored(project, "request")] == ["/books"]
    stop = json.loads(re.search(r"\[.*\]", result["note"])[0])
    assert call(project, "--yes", command=stop)["result"]["exit_status"] == 0
    ends(result["output"].split()[0])
